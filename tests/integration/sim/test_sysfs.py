#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-2-Clause
"""The simulated /sys, /dev and netlink, for an ordinary user with no namespace (TAP)."""

import glob
import sys
import textwrap

from harness import main, same

CLASS = "/sys/class/infiniband"
PORT = f"{CLASS}/simib0/ports/1"
REAL_PORT = "/sys/devices/rdma-sim/hca0/infiniband/simib0/ports/1"
PRELUDE = f"""
import ctypes, errno, glob, os, socket, struct, subprocess
CLASS, PORT, REAL_PORT = {CLASS!r}, {PORT!r}, {REAL_PORT!r}
libc = ctypes.CDLL(None, use_errno=True)

def control(text):
    subprocess.run(["rdma-sim", "--control", text], check=True)

def error_of(call, *arguments):
    try:
        call(*arguments)
    except OSError as error:
        return errno.errorcode[error.errno]
"""


def shell(bench, script, program="sh"):
    output, errors = bench.run(bench.sim, "--device", "ib; roce", program, "-ec", script)
    same(errors, "")
    return output.split("\n")[:-1]


def python(bench, script):
    """The script asserts for itself."""
    bench.run(bench.sim, "--device", "ib; roce", "python3", "-c", PRELUDE + textwrap.dedent(script))


def the_usual_commands_see_the_tree(bench):
    for program in "sh", "bash":
        same(shell(bench, f"""
            echo {CLASS}/*/ports/*/state /dev/infini*/u*
            cat {PORT}/lid - <{PORT}/state
            realpath {PORT}; readlink {CLASS}/simib0/device
            ls -lR /sys/devices/rdma-sim | grep -c '^l.* device -> '
            find /sys/class /dev -maxdepth 2 -name 'uverbs1' -printf '%p %y\\n'
            grep -rl DOWN {PORT}/pkeys || uniq {PORT}/link_layer
            test -r {PORT}/lid -a ! -w {PORT}/lid -a -c /dev/infiniband/uverbs0""", program), [
            f"{PORT}/state {CLASS}/simroce0/ports/1/state "
            "/dev/infiniband/uverbs0 /dev/infiniband/uverbs1",
            "0x2", "4: ACTIVE", REAL_PORT, "../../../hca0", "6",
            "/sys/class/infiniband_verbs/uverbs1 l", "/dev/infiniband/uverbs1 c", "InfiniBand"])


def a_working_directory_in_the_tree_is_inherited_and_leaves_no_file(bench):
    for program in "sh", "bash":
        same(shell(bench, f"""
            cd {PORT}; env pwd -P; cat lid; ls ..; cat ../../../../../../../class/net/lo/ifindex
            cd -P pkeys; echo *
            cd /sys/class; ls infiniband; cd /usr/bin; ls ../../dev/infiniband/rdma_cm
            cd /sys/class/net; cat simib0/type""", program),
             [REAL_PORT, "0x2", "1", "1", "0 1", "simib0", "simroce0",
              "../../dev/infiniband/rdma_cm", "32"])
    same(glob.glob("/dev/shm/rdma-sim.*") + list(bench.home.iterdir()), [])


def the_hosts_own_files_stay_as_they_are(bench):
    script = "ls /sys/class/net /sys/class/net/lo/ /sys/devices/system; ls /dev | grep -v infini"
    same(shell(bench, script), bench.run("sh", "-c", script)[0].splitlines())


def the_tree_follows_ports_and_devices(bench):
    same(shell(bench, f"""
        rdma-sim --control 'port down simib0; lid simib0 77; address add simroce0 198.18.0.1'
        cat {PORT}/state {PORT}/lid {PORT}/counters/link_downed /sys/class/net/simib0/operstate
        cat {CLASS}/simroce0/ports/1/gids/3
        rdma link show simib0/1 | grep -o 'lid 77 .* state [A-Z]*'
        rdma-sim --control device remove simib0
        echo {CLASS}/* /dev/infiniband/u*; rdma dev | cut -d' ' -f1,2
        rdma-sim --control device add simib0
        cat /sys/class/infiniband_verbs/uverbs2/ibdev"""), [
        "1: DOWN", "0x4d", "1", "down", "0000:0000:0000:0000:0000:ffff:c612:0001",
        "lid 77 sm_lid 1 lmc 0 state DOWN", f"{CLASS}/simroce0 /dev/infiniband/uverbs1",
        "1: simroce0:", "simib0"])


def an_open_file_gives_the_new_value_from_its_start(bench):
    python(bench, """
        fd = os.open(PORT + "/lid", os.O_RDONLY)
        assert os.read(fd, 99) == b"0x2\\n"
        control("lid simib0 256")
        assert os.pread(fd, 99, 0) == b"0x100\\n"
        control("lid simib0 7")
        assert os.lseek(fd, 0, os.SEEK_SET) == 0 and os.read(fd, 99) == b"0x7\\n"
        assert os.path.samestat(os.fstat(fd), os.stat(PORT + "/lid"))""")


def descriptors_of_directories_work_as_real_ones(bench):
    python(bench, """
        fd = os.dup(os.open(PORT, os.O_RDONLY | os.O_DIRECTORY))
        assert os.listdir(fd) == os.listdir(fd) == os.listdir(PORT)
        assert os.read(os.open("pkeys/1", os.O_RDONLY, dir_fd=fd), 9) == b"0x8001\\n"
        assert os.readlink("../../device", dir_fd=fd) == "../../../hca0"
        os.fchdir(fd)
        import ctypes
        assert ctypes.CDLL(None).fchdir(-100) == -1  # AT_FDCWD is no descriptor
        assert os.getcwd() == REAL_PORT
        assert subprocess.check_output(["cat", "0"], cwd="pkeys") == b"0xffff\\n"
        paths = [f"{top}/{name}" for top, folders, files, _ in os.fwalk("/sys/devices/rdma-sim")
                 for name in folders + files]
        assert len({os.lstat(path).st_ino for path in paths}) == len(paths) > 200""")


def mistakes_get_the_kernels_errors(bench):
    python(bench, """
        for path, flags, wanted in [
                ("/absent", os.O_RDONLY, "ENOENT"), ("/../2", os.O_RDONLY, "ENOENT"),
                ("/lid/", os.O_RDONLY, "ENOTDIR"), ("/lid", os.O_DIRECTORY, "ENOTDIR"),
                ("/lid", os.O_WRONLY, "EACCES"), ("/new", os.O_WRONLY | os.O_CREAT, "EACCES"),
                ("", os.O_RDWR, "EISDIR"), ("/../../device", os.O_NOFOLLOW, "ELOOP"),
                ("/" + "x" * 3000, os.O_RDONLY, "ENOENT")]:
            assert error_of(os.open, PORT + path, flags) == wanted, (path, wanted)
        assert error_of(os.readlink, PORT) == "EINVAL"
        assert error_of(os.chdir, PORT + "/lid") == "ENOTDIR"
        os.chdir(PORT)
        control("device remove simib0")
        assert error_of(os.getcwd) == error_of(os.stat, "lid") == "ENOENT" """)


def libcs_own_searches_see_the_tree(bench):
    python(bench, """
        found = (ctypes.c_size_t * 16)()
        assert libc.glob(b"/sys/cl*/infini*/*roce*/ports/?/lid", 0, None, found) == 0
        assert found[0] == 1
        assert ctypes.cast(found[1], ctypes.POINTER(ctypes.c_char_p))[0].endswith(b"0/ports/1/lid")
        entries = ctypes.POINTER(ctypes.c_size_t)()
        count = libc.scandir64(CLASS.encode(), ctypes.byref(entries), None, libc.versionsort64)
        assert [ctypes.string_at(entry + 19) for entry in entries[:count]] == [
            b".", b"..", b"simib0", b"simroce0"]
        libc.realpath.restype = ctypes.c_char_p
        assert libc.realpath(PORT.encode(), None) == REAL_PORT.encode()
        assert libc.realpath(CLASS.encode() + b"/../net", None) == b"/sys/class/net" """)


def netlink_answers_at_once_and_refuses_bad_requests(bench):
    python(bench, """
        link = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW | socket.SOCK_NONBLOCK, 20)
        link.bind((0, 0))
        assert link.getsockname() == (os.getpid(), 0)

        def ask(command, attributes=b""):
            header = struct.pack("IHHII", 16 + len(attributes), 5 << 10 | command, 1, 9, 0)
            link.sendto(header + attributes, (0, 0))
            reply, sender = link.recvfrom(4096)
            assert sender == (0, 0) and struct.unpack_from("I", reply, 8) == (9,)
            is_error = struct.unpack_from("H", reply, 4) == (2,)
            return errno.errorcode[-struct.unpack_from("i", reply, 16)[0]] if is_error else reply

        assert b"simroce0\\0" in ask(1, struct.pack("HHI", 8, 1, 1))
        for attributes in (8, 1, 99), (999, 1, 1), (0, 1, 1), (5, 1, 1):
            assert ask(1, struct.pack("HHI", *attributes)) == "EINVAL"
        assert ask(999) == "EINVAL" and ask(4, struct.pack("HHI", 8, 1, 1)) == "EPERM" """)


def a_long_netlink_dump_is_whole(bench):
    python(bench, """
        cm, id = ctypes.CDLL("librdmacm.so.1"), ctypes.c_void_p()
        cm.rdma_create_event_channel.restype = ctypes.c_void_p
        channel = ctypes.c_void_p(cm.rdma_create_event_channel())
        address = struct.pack("HH4s8x", socket.AF_INET, 0, socket.inet_aton("198.18.0.1"))
        control("address add simib0 198.18.0.1")
        for _ in range(2000):
            assert not cm.rdma_create_id(channel, ctypes.byref(id), None, 0x106)
            assert not cm.rdma_bind_addr(id, address)
        listed = subprocess.check_output("rdma resource show cm_id".split(), text=True)
        assert listed.count(f"state ADDR_BOUND ps TCP pid {os.getpid()} ") == 2000, listed[:300]""")


if __name__ == "__main__":
    sys.exit(main([
        the_usual_commands_see_the_tree,
        a_working_directory_in_the_tree_is_inherited_and_leaves_no_file,
        the_hosts_own_files_stay_as_they_are,
        the_tree_follows_ports_and_devices,
        an_open_file_gives_the_new_value_from_its_start,
        descriptors_of_directories_work_as_real_ones,
        mistakes_get_the_kernels_errors,
        libcs_own_searches_see_the_tree,
        netlink_answers_at_once_and_refuses_bad_requests,
        a_long_netlink_dump_is_whole,
    ]))
