# SPDX-License-Identifier: BSD-2-Clause
"""ctypes_write.py LIBRARY dlsym|dlvsym: an RDMA write on a QP that is connected to itself."""
import ctypes
import os
import sys
from ctypes import (CFUNCTYPE, POINTER, Structure, byref, c_char, c_char_p, c_int, c_size_t,
                    c_uint8, c_uint16, c_uint32, c_uint64, c_void_p)

SIZE = 4096
LOCAL_WRITE, REMOTE_WRITE = 1, 2
# Places in struct ibv_context, counted in pointers.
POLL_CQ, POST_SEND = 12, 26

library = ctypes.CDLL(sys.argv[1])


def struct(*fields, **values):
    """The leading fields of a struct, and zeros for the rest."""
    layout = type("Layout", (Structure,), {"_fields_": [*fields, ("rest", c_char * 256)]})
    return layout(**values)


def verb(name, result=c_int):
    if sys.argv[2] == "dlsym":
        function = getattr(library, name)
    else:
        dlvsym = CFUNCTYPE(c_void_p, c_void_p, c_char_p, c_char_p)(("dlvsym", ctypes.CDLL(None)))
        address = dlvsym(library._handle, name.encode(), b"IBVERBS_1.1")
        function = ctypes.cast(address, type(library.ibv_fork_init))
    function.restype = result
    return function


def new(name, *arguments):
    made = c_void_p(verb(name, c_void_p)(*arguments))
    assert made, name
    return made


def field(pointer, kind, offset):
    return kind.from_address(pointer.value + offset).value


def connect_to_itself(qp, lid):
    words = "state cur_state mtu migration qkey rq_psn sq_psn dest_qp access".split()
    attr = struct(*[(word, c_uint32) for word in words], ("cap", c_uint32 * 5),
                  ("grh", c_uint64 * 3), ("dlid", c_uint16), ("av", c_uint8 * 4),
                  ("av_port", c_uint8), ("alternate", c_uint64 * 4), ("pkeys", c_uint16 * 2),
                  ("depths", c_uint8 * 5), ("port", c_uint8),
                  mtu=3, dest_qp=field(qp, c_uint32, 52), access=REMOTE_WRITE, dlid=lid,
                  av_port=1, port=1)
    for attr.state, mask in (1, 0x39), (2, 0x129181), (3, 0x12e01):
        assert verb("ibv_modify_qp")(qp, byref(attr), mask) == 0


def write(context, qp, cq, mr, address):
    key = field(mr, c_uint32, 36)
    sge = struct(("address", c_uint64), ("length", c_uint32), ("key", c_uint32),
                 address=address, length=SIZE, key=key)
    wr = struct(("id", c_uint64), ("next", c_void_p), ("list", c_void_p), ("count", c_int),
                ("opcode", c_int), ("flags", c_int), ("address", c_uint64), ("key", c_uint32),
                list=ctypes.addressof(sge), count=1, address=address + SIZE, key=key)
    wc = struct(("id", c_uint64), ("status", c_int))
    operations = ctypes.cast(context, POINTER(c_void_p))
    post_send = CFUNCTYPE(c_int, c_void_p, c_void_p, c_void_p)(operations[POST_SEND])
    poll_cq = CFUNCTYPE(c_int, c_void_p, c_int, c_void_p)(operations[POLL_CQ])
    assert post_send(qp, byref(wr), byref(c_void_p())) == 0
    while not poll_cq(cq, 1, byref(wc)):
        pass
    assert wc.status == 0


def main():
    devices = new("ibv_get_device_list", None)
    context = new("ibv_open_device", c_void_p(field(devices, c_void_p, 0)))
    port = struct(("before", c_uint16 * 17), ("lid", c_uint16))
    assert verb("ibv_query_port")(context, 1, byref(port)) == 0
    pd = new("ibv_alloc_pd", context)
    cq = new("ibv_create_cq", context, 1, None, None, 0)
    qp = new("ibv_create_qp", pd, byref(struct(
        ("context", c_void_p), ("send_cq", c_void_p), ("recv_cq", c_void_p), ("srq", c_void_p),
        ("cap", c_uint32 * 5), ("type", c_int), ("signals_all", c_int),
        send_cq=cq, recv_cq=cq, cap=(1, 1, 1, 1, 0), type=2, signals_all=1)))
    data = os.urandom(SIZE)
    memory = ctypes.create_string_buffer(data, 2 * SIZE)
    mr = new("ibv_reg_mr", pd, memory, c_size_t(2 * SIZE), LOCAL_WRITE | REMOTE_WRITE)
    connect_to_itself(qp, port.lid)
    write(context, qp, cq, mr, ctypes.addressof(memory))
    assert memory.raw == 2 * data
    for name, made in (("destroy_qp", qp), ("dereg_mr", mr), ("destroy_cq", cq),
                       ("dealloc_pd", pd), ("close_device", context)):
        assert verb("ibv_" + name)(made) == 0


main()
