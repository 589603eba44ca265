# SPDX-License-Identifier: BSD-2-Clause
"""A process for rdma_stat to look at. It runs each line of its input, and answers with JSON."""
import ctypes
import json
import os
import resource
import socket
import struct
import sys
import threading  # noqa: F401
import time

rdmacm = ctypes.CDLL(sys.argv[1], use_errno=True)
libc = ctypes.CDLL(None)


def call(name, *arguments):
    result = getattr(rdmacm, name)(*arguments)
    if result < 0:
        raise OSError(ctypes.get_errno(), name)
    return result


def sockaddr(host, port):
    return struct.pack("=H", socket.AF_INET) + struct.pack("!H4s8x", port, socket.inet_aton(host))


def rbound(host, port, kind=socket.SOCK_STREAM):
    fd = call("rsocket", socket.AF_INET, kind, 0)
    call("rbind", fd, sockaddr(host, port), 16)
    return fd


def rlistener(host, port):
    fd = rbound(host, port)
    call("rlisten", fd, 8)
    return fd


def rclient(host, port):
    """Returns the negative errno if the connection fails."""
    fd = call("rsocket", socket.AF_INET, socket.SOCK_STREAM, 0)
    try:
        call("rconnect", fd, sockaddr(host, port), 16)
    except OSError as error:
        call("rclose", fd)
        return -error.errno
    return fd


def rsend(fd, size):
    return call("rsend", fd, bytes(size), ctypes.c_size_t(size), 0)


def rrecv(fd, size, flags=socket.MSG_WAITALL):
    return call("rrecv", fd, ctypes.create_string_buffer(size), ctypes.c_size_t(size), int(flags))


def rtalk(one, other, rounds, size):
    for _ in range(rounds):
        rsend(one, size)
        rrecv(other, size)


def pair(host):
    with socket.create_server((host, 0)) as listener:
        client = socket.create_connection(listener.getsockname())
        return client, listener.accept()[0]


def talk(client, server, rounds):
    """Each round passes 10 bytes to the server, and 3 back."""
    for _ in range(rounds):
        client.sendall(bytes(10))
        server.recv(10, socket.MSG_WAITALL)
        server.sendall(bytes(3))
        client.recv(3, socket.MSG_WAITALL)


def count_microseconds(file):
    """Sets the first record's `sent` and `counted_at`, ten times a second."""
    while True:
        now = time.monotonic_ns() // 1000
        file[888:968] = struct.pack("=Q64xq", now, now * 1000)
        time.sleep(0.1)


def limit_descriptors(count):
    resource.setrlimit(resource.RLIMIT_NOFILE,
                       (count, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))


def kill_for_memfd_create():
    """Installs a seccomp filter."""
    number = {"x86_64": 319, "aarch64": 279}[os.uname().machine]
    load, jump_if_equal, give, kill, allow = 0x20, 0x15, 0x06, 0x80000000, 0x7fff0000
    program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in (
        (load, 0, 0, 0), (jump_if_equal, 0, 1, number), (give, 0, 0, kill), (give, 0, 0, allow))))
    set_no_new_privs, set_seccomp = 38, 22
    assert not libc.prctl(set_no_new_privs, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    assert not libc.prctl(set_seccomp, ctypes.c_ulong(2),
                          struct.pack("HP", 4, ctypes.addressof(program)))


def fill_descriptors(make):
    """Returns how many calls succeed."""
    made = []
    try:
        while True:
            made.append(make())
    except OSError:
        return len(made)


for line in sys.stdin:
    result = None
    exec(line)
    print(json.dumps(result), flush=True)
