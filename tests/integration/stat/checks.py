# SPDX-License-Identifier: BSD-2-Clause
"""usage: checks.py EXAMPLES LIBRDMACM LIBRSPRELOAD PLACE...

Checks what rdma_stat says of processes whose traffic is known to the byte.
"""
import contextlib
import errno
import json
import os
import re
import signal
import statistics
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent.parent / "support"))
from fabric_checks import after, guest, on, run_checks, same  # noqa: E402

EXAMPLES, LIBRDMACM, LIBRSPRELOAD = map(os.path.abspath, sys.argv[1:4])
# Only a failing check waits this long.
LIMIT_S = 30
NOBODY = 65534


def host():
    return guest("ADDR")


class Subject:
    def __init__(self, process):
        self.process, self.pid = process, process.pid

    def run(self, line):
        print(line, file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def value(self, expression):
        return self.run("result = " + expression)

    def report(self, *options):
        found = stat_json("--pid", str(self.pid), *options)["processes"]
        return found[0] if found else {"sockets": []}

    def socket(self, port, *options):
        """The one socket that has this local port, and is not listening."""
        found = [each for each in self.report(*options)["sockets"] if each["local"]["port"] == port]
        same(len(found), 1)
        return found[0]


@contextlib.contextmanager
def subject(preloaded=False, **variables):
    variables = {**os.environ, "LD_LIBRARY_PATH": os.path.dirname(LIBRDMACM), **variables}
    if preloaded:
        variables["LD_PRELOAD"] = f"{LIBRSPRELOAD} {os.environ.get('LD_PRELOAD', '')}"
    with subprocess.Popen([sys.executable, "-BS", HERE / "subject.py", LIBRDMACM], env=variables,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            started = Subject(process)
            started.run(f"host = {host()!r}")
            yield started
        finally:
            process.kill()


@contextlib.contextmanager
def child_of(parent, fork="os.fork()"):
    """The child answers on its parent's pipes, while the parent waits for it to end."""
    child = Subject(parent.process)
    child.pid = parent.run(f"pid = {fork}; result = os.waitpid(pid, 0) if pid else os.getpid()")
    try:
        yield child
    finally:
        os.kill(child.pid, signal.SIGKILL)
        parent.process.stdout.readline()


def run_stat(*options, **how):
    return subprocess.run([EXAMPLES + "/rdma_stat", *options], capture_output=True, text=True,
                          timeout=LIMIT_S, **how)


def stat(*options, **how):
    done = run_stat(*options, **how)
    same((done.returncode, done.stderr), (0, ""))
    return done.stdout


def stat_json(*options, **how):
    return json.loads(stat("--json", *options, **how))


def has(found, **expected):
    same({key: found[key] for key in expected}, expected)


def eventually(check):
    """The library publishes the counts of its fast paths at its next tick."""
    deadline = time.monotonic() + LIMIT_S
    while True:
        try:
            return check()
        except AssertionError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)


def file_descriptors(process):
    found = []
    for each in Path(f"/proc/{process.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            found += [int(each.name)] * ("rdma-cm-stat" in os.readlink(each))
    return found


def connect_rsockets(process):
    process.run("listener = rlistener(host, 7100); client = rclient(host, 7100); "
                "server = call('raccept', listener, None, None)")


def connect_tcp(process):
    return process.run("client, server = pair(host); "
                       "result = client.getsockname()[1], server.getsockname()[1]")


def talk_until_moved(process, port):
    rounds = 0

    def has_moved():
        nonlocal rounds
        process.run("talk(client, server, 100)")
        rounds += 100
        has(process.socket(port), transport="rdma")
    eventually(has_moved)
    process.run("talk(client, server, 100)")
    return rounds + 100


@on("sim", "ib")
def a_stream_is_counted_to_the_byte():
    with subject() as process:
        connect_rsockets(process)
        # The short sends take the fast paths.
        process.run("rtalk(client, server, 301, 64); rtalk(client, server, 3, 5000); "
                    "rsend(server, 700); rrecv(client, 200); rrecv(client, 500, "
                    "socket.MSG_PEEK | socket.MSG_WAITALL)")
        eventually(lambda: has(process.socket(7100), sent=700, received=34264))
        server = process.socket(7100)
        eventually(lambda: has(process.socket(server["peer"]["port"]), sent=34264, received=200))
        client = process.socket(server["peer"]["port"])
        has(server, type="stream", state="established", transport="rdma", reason=None,
            local={"address": host(), "port": 7100}, sent=700, received=34264, receive_queue=0)
        has(client, peer=server["local"], sent=34264, rdma_sent=34264, received=200,
            receive_queue=500, send_queue=0, device=guest("DEVICE"))
        assert client["pinned"] >= 8192, client
        has(process.report()["totals"], on_rdma=2, on_tcp=0, connected=2, refused=0, reset=0,
            pinned=client["pinned"] + server["pinned"])


@on("sim")
def states_and_totals_follow_a_stream():
    with subject() as process:
        connect_rsockets(process)
        same(process.value("rclient(host, 7101)"), -errno.ECONNREFUSED)
        process.run("call('rshutdown', client, 1); rrecv(server, 1)")
        same(sorted(each["state"] for each in process.report("--all")["sockets"]),
             ["close-wait", "fin-wait-2", "listening"])
        process.run("rsend(server, 9); rrecv(client, 1); call('rclose', client)")
        eventually(lambda: has(process.report()["totals"], connected=2, refused=1, reset=1,
                               on_rdma=0))
        process.run("waiting = rclient(host, 7100)")
        eventually(lambda: has(process.socket(7100, "--listening"), receive_queue=1))


@on("sim", "ib")
def datagrams_are_counted_on_each_transport():
    with subject() as process:
        process.run("one = rbound(host, 7102, socket.SOCK_DGRAM); "
                    "other = rbound(host, 7103, socket.SOCK_DGRAM); "
                    "call('rconnect', one, sockaddr(host, 7103), 16)")
        has(process.socket(7103), state="unconnected", reason="it has carried nothing yet")
        process.run("rtalk(one, other, 1, 50)")
        has(process.socket(7102), type="dgram", state="established", transport="udp", sent=50,
            rdma_sent=0, reason="the peer has not told of a QP")
        sent = 50

        def has_moved():
            nonlocal sent
            process.run("rtalk(one, other, 10, 50)")
            sent += 500
            has(process.socket(7102), transport="rdma", sent=sent, reason=None)
        eventually(has_moved)
        has(process.socket(7103), received=sent, receive_queue=0,
            rdma_received=process.socket(7102)["rdma_sent"])


@on("sim")
def routes_are_counted_by_their_source():
    remote = guest("PEER_ADDR")

    def totals(port):
        with subject() as process:
            process.run(f"listener = rlistener({remote!r}, {port})")
            process.run(f"[rclient({remote!r}, {port}) for _ in range(3)]")
            return process.report()["totals"]
    has(totals(7110), ibacm_hits=0, path_cache_hits=2)
    control = guest("SIMULATOR") + " --control acm "
    with after(control + "start", control + "stop"):
        has(totals(7111), ibacm_hits=3, path_cache_hits=0)


@on("sim", "ib")
def a_preloaded_connection_is_followed_to_rdma_and_back():
    with subject(preloaded=True) as process:
        client, server = connect_tcp(process)
        process.run("talk(client, server, 2)")
        has(process.socket(client), type="preload", transport="tcp", reason="it is not busy",
            pinned=0, device=None, peer={"address": host(), "port": server})
        rounds = 2 + talk_until_moved(process, client)
        moved = process.socket(client)
        has(moved, reason=None, device=guest("DEVICE"))
        assert moved["pinned"] >= 65536, moved
        eventually(lambda: has(process.report()["totals"], on_rdma=2, moves=2, connected=2))

        process.run("client.sendall(bytes(77)); client.shutdown(socket.SHUT_WR)")
        eventually(lambda: has(process.socket(server), transport="tcp", state="close-wait",
                               pinned=0, sent=3 * rounds, received=10 * rounds, receive_queue=77))
        returned = process.socket(client)
        has(returned, transport="tcp", reason="it is shut down", sent=10 * rounds + 77,
            received=3 * rounds)
        assert 1000 <= returned["rdma_sent"] < 10 * rounds, returned
        has(process.report()["totals"], on_rdma=0, on_tcp=2, returns=2, reset=0, pinned=0)


@on("sim")
def the_reason_for_tcp_is_given():
    with subject(preloaded=True) as process:
        client, _ = connect_tcp(process)
        process.run("client.send(b'x', socket.MSG_OOB)")
        has(process.socket(client), reason="the program sends urgent data")

        with subject() as plain:
            port = process.run("listener = socket.create_server((host, 0)); "
                               "result = listener.getsockname()[1]")
            plain.run(f"client = socket.create_connection((host, {port})); "
                      "client.sendall(bytes(200))")
            process.run("server = listener.accept()[0]; [server.recv(1) for _ in range(200)]")
            has(process.socket(port), transport="tcp", received=200,
                reason="the client has no preload, or has not reserved its port")
        has(process.report()["totals"], fallbacks=2, moves=0)

        client, _ = connect_tcp(process)
        process.run("kill_for_memfd_create()")
        assert "restricts its system calls" in process.socket(client)["reason"]
        assert "restricts its system calls" in process.socket(connect_tcp(process)[0])["reason"]
        with child_of(process) as worker:
            assert "restricts its system calls" in worker.socket(connect_tcp(worker)[0])["reason"]
        process.run("limit_descriptors(64); fill_descriptors(socket.socket); socket.socket()")

    with subject(preloaded=True) as process:
        process.run("libc._Fork() or os._exit(0)")
        with child_of(process) as worker:
            assert "fork" in worker.socket(connect_tcp(worker)[0])["reason"]


@on("sim")
def a_connection_that_was_reset_keeps_its_reason():
    with subject(preloaded=True) as process:
        client, _ = connect_tcp(process)
        with child_of(process) as child:
            talk_until_moved(child, client)
        process.run("client.setblocking(False); libc.recv(client.fileno(), bytes(1), 1, 0)")
        has(process.socket(client), state="closed", sent=None,
            reason="the process that had it on RDMA was killed, or is stopped")

    # With this threshold an idle connection stays on RDMA.
    at_once = {"preloaded": True, "RDMACM_PRELOAD_AFTER_BYTES": "0"}
    with subject(**at_once) as process, subject(**at_once) as peer:
        port = process.run("listener = socket.create_server((host, 0)); "
                           "result = listener.getsockname()[1]")
        peer.run(f"client = socket.create_connection((host, {port}))")
        process.run("server = listener.accept()[0]")

        def has_moved():
            peer.run("client.send(b'x')")
            process.run("server.recv(1)")
            has(process.socket(port), transport="rdma")
            has(peer.report()["sockets"][0], transport="rdma")
        eventually(has_moved)
        peer.process.kill()
        eventually(lambda: has(process.socket(port), state="closed", transport="tcp"))
        assert process.socket(port)["reason"]
        has(process.report()["totals"], on_rdma=0, on_tcp=0, reset=1)


@on("sim")
def a_child_has_its_own_sockets_and_totals():
    with subject(preloaded=True) as process:
        client, _ = connect_tcp(process)
        talk_until_moved(process, client)
        with child_of(process) as child:
            everything = stat_json("--port", str(client))["processes"]
            same([(each["pid"], len(each["sockets"])) for each in everything], [(process.pid, 2)])
            has(child.report()["totals"], moves=0, pinned=0)
            assert "rdma-cm-stat" not in Path(f"/proc/{child.pid}/maps").read_text()
        with child_of(process, "libc._Fork()") as child:
            has(child.report()["totals"], moves=0)


@on("sim")
def a_childs_move_shows_in_its_parent_and_outlasts_it():
    with subject(preloaded=True) as process:
        client, _ = connect_tcp(process)
        with child_of(process) as child:
            rounds = talk_until_moved(child, client)
            has(process.socket(client), transport="rdma")
            has(process.report()["totals"], on_rdma=0, pinned=0)
            child.run("client.close(); server.close()")
        process.run("talk(client, server, 1)")
        returned = process.socket(client)
        has(returned, transport="tcp", sent=10 * rounds + 10, received=3 * rounds + 3)
        assert returned["rdma_sent"] >= 1000, returned

        with child_of(process) as child:
            rounds += 1 + talk_until_moved(child, client)
            child.run("client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, 2); server.close()")
        process.run("talk(client, server, 1)")
        has(process.socket(client), sent=10 * rounds + 10,
            reason="it has to stay on TCP, for what a process that shares it has done")


@on("sim")
def filters_select_sockets():
    with subject() as rsockets, subject(preloaded=True) as preloaded:
        connect_rsockets(rsockets)
        port, _ = connect_tcp(preloaded)
        preloaded.run("libc.prctl(15, b'a-very-long-command-name')")

        def count(*options):
            return {each["pid"]: len(each["sockets"]) for each in stat_json(*options)["processes"]
                    if each["pid"] in (rsockets.pid, preloaded.pid)}
        same(count(), {rsockets.pid: 2, preloaded.pid: 2})
        same(count("--all"), {rsockets.pid: 3, preloaded.pid: 2})
        same(count("--listening"), {rsockets.pid: 1})
        same(count("--state", "close-wait"), {})
        same(count("--transport", "tcp"), {preloaded.pid: 2})
        same(count("--port", str(port)), {preloaded.pid: 2})
        same(count("--device", guest("DEVICE")), {rsockets.pid: 2})
        same(count("--address", host()), {rsockets.pid: 2, preloaded.pid: 2})
        same(count("--address", "2001:db8::99"), {})
        same(count("--command", "a-very-long-command-name"), {preloaded.pid: 2})
        assert "sockets" not in rsockets.report("--summary")


@on("sim")
def rates_are_those_of_the_interval():
    with subject() as process:
        connect_rsockets(process)
        process.run("rtalk(client, server, 1, 999)")
        command = [EXAMPLES + "/rdma_stat", "-j", "-p", str(process.pid), "-i", "0.05"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as repeating:
            def server():
                found = json.loads(repeating.stdout.readline())["processes"][0]["sockets"]
                return next(each for each in found if each["local"]["port"] == 7100)
            try:
                has(server(), receive_rate=None)
                has(server(), receive_rate=0)
                process.run("rtalk(client, server, 1, 1000)")
                changed = next(each for each in iter(server, None) if each["received"] > 999)
                assert 0 < changed["receive_rate"] <= 1000 / 0.05, changed
                has(changed, send_rate=0)
            finally:
                repeating.kill()
        same(stat("-p", str(process.pid), "-i", "0.01", "-n", "3").count("SENT/S"), 3)


@on("sim")
def a_rate_uses_the_time_at_which_the_counts_were_copied():
    """The record is forged, so that its time and its count keep step exactly."""
    with subject() as process:
        process.run("import mmap; fd = os.memfd_create('rdma-cm-stat'); "
                    "os.ftruncate(fd, 1024); file = mmap.mmap(fd, 1024); "
                    "file[:8] = struct.pack('=II', 1, os.getpid()); file[520] = 1; "
                    "threading.Thread(target=count_microseconds, args=[file], daemon=True).start()")
        reports = stat("-jap", str(process.pid), "-i", "0.07", "-n", "9").splitlines()
        rates = [json.loads(each)["processes"][0]["sockets"][0]["send_rate"] for each in reports]
        same(round(statistics.median_low(rate for rate in rates if rate is not None)), 10**6)


@on("sim")
def a_name_stays_text_in_every_format():
    with subject() as process:
        connect_rsockets(process)
        process.run(r"""libc.prctl(15, b'a"}\\ \n\x1b[2J\xff\xc3\xa9')""")
        same(process.report()["command"], 'a"}\\ \n\x1b[2J\ufffd\u00e9')
        rows = stat("--pid", str(process.pid)).splitlines()
        same(len(rows), 6)
        same(rows[1].split()[:3],
             [str(process.pid), r"a\x22}\x5c\x20\x0a\x1b[2J\xff\xc3\xa9", "stream"])

        label = r'[a-z_]+="(?:[ !#-\[\]-~]|\\\\)*"'
        lines = stat("--prometheus", "--pid", str(process.pid)).splitlines()
        series = [line for line in lines if not line.startswith("# ")]
        for line in series:
            assert re.fullmatch(rf"rdmacm_[a-z_]+\{{{label}(,{label})*\}} \d+", line), line
        same(len({line.rpartition(" ")[0] for line in series}), len(series))
        assert any(re.fullmatch(r"rdmacm_connected_total.* 2", line) for line in series)


@on("sim")
def a_forged_file_does_no_harm():
    with subject() as process:
        process.run("import mmap, random; random.seed(1); fd = os.memfd_create('rdma-cm-stat'); "
                    "slots = [bytes(8) + bytes([i % 5]) + random.randbytes(503) "
                    "for i in range(300)]; "
                    "os.write(fd, struct.pack('=II', 1, os.getpid()) + b'x' * 504 + "
                    "b''.join(slots) + b'end'); "
                    "os.ftruncate(fd, 1 << 40); mapping = mmap.mmap(fd, 4096)")
        same(len(process.report("--all")["sockets"]), 120)
        for options in [], ["--prometheus"]:
            assert re.fullmatch("[\n -~]*", stat("--all", "--pid", str(process.pid), *options))
        process.run("mapping[:4] = struct.pack('=I', 99)")
        assert "newer release" in run_stat("--pid", str(process.pid)).stderr


@on("sim")
def the_file_goes_with_the_last_rsocket_and_grows_with_many():
    with subject() as process:
        process.run("many = [rbound('0.0.0.0', 7200 + i) for i in range(200)]; "
                    "[call('rclose', fd) for fd in many[::2]]; many = many[1::2]; "
                    "many += [rbound('0.0.0.0', 7500 + i) for i in range(50)]")
        same(sorted(each["local"]["port"] for each in process.report("--all")["sockets"]),
             [*range(7201, 7400, 2), *range(7500, 7550)])
        same(len(file_descriptors(process)), 1)
        process.run("[call('rclose', fd) for fd in many]")
        eventually(lambda: same(file_descriptors(process), []))
        assert "rdma-cm-stat" not in Path(f"/proc/{process.pid}/maps").read_text()


@on("sim")
def limits_cost_only_the_report():
    with subject() as process:
        process.run("listener = rlistener(host, 7100)")
        process.run("import signal; signal.signal(signal.SIGXFSZ, signal.SIG_DFL); "
                    "resource.setrlimit(resource.RLIMIT_FSIZE, (4096, -1))")
        same(process.value("len([rbound(host, 7600 + i) for i in range(20)])"), 20)
        same(len(process.report("--all")["sockets"]), 7)

    with subject(preloaded=True) as process:
        client, _ = connect_tcp(process)
        process.run("limit_descriptors(64)")
        room = process.value("fill_descriptors(socket.socket)")
        process.run("client.send(b'x', socket.MSG_OOB)")
        same(process.value("fill_descriptors(lambda: socket.socket(socket.AF_UNIX))"), room)
        assert re.search(r"figures_known.* 0\n", stat("--prometheus", "--pid", str(process.pid)))
        has(process.report(), totals=None)
        has(process.socket(client), sent=None,
            reason="unknown, since a process that has it has run out of descriptors")
        process.run("socket.socket().close()")
        has(process.socket(client), reason="the program sends urgent data")


@on("sim")
def a_program_may_take_the_files_descriptor():
    with subject(preloaded=True) as process:
        client, _ = connect_tcp(process)
        process.run("client.send(b'x', socket.MSG_OOB)")
        process.run(f"os.dup2(0, {file_descriptors(process)[0]})")
        has(process.socket(client), reason="the program sends urgent data")
        talk_until_moved(process, connect_tcp(process)[0])


@on("sim")
def mistakes_are_explained():
    for options, status, words in (
        (["--pid", "2147483647"], 1, "no process"), (["--pid", str(os.getpid())], 1, "no rsocket"),
        (["--address", "somewhere"], 2, "numeric"), (["--interval", "nan"], 2, "interval"),
        (["--prometheus", "--json"], 2, "one report"), (["--transport", "x"], 2, "rdma"),
    ):
        done = run_stat(*options)
        assert (done.returncode, done.stdout) == (status, "") and words in done.stderr, done


@on("ib")
def the_capability_to_lock_memory_lifts_a_low_limit():
    with subject(preloaded=True) as process:
        # PR_SET_KEEPCAPS, and then only CAP_IPC_LOCK.
        process.run("resource.setrlimit(resource.RLIMIT_MEMLOCK, (65536, 65536)); "
                    f"libc.prctl(8, 1); os.setuid({NOBODY}); "
                    "libc.capset(struct.pack('II', 0x20080522, 0), "
                    "struct.pack('6I', 1 << 14, 1 << 14, 0, 0, 0, 0))")
        talk_until_moved(process, connect_tcp(process)[0])


@on("ib")
def a_user_sees_only_their_own_processes():
    as_nobody = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
    with subject() as roots, subject() as own:
        roots.run("listener = rlistener(host, 7105)")
        own.run(f"os.setgroups([]); os.setgid({NOBODY}); os.setuid({NOBODY}); libc.prctl(4, 1); "
                "listener = rlistener(host, 7106)")
        # The build directory may be closed to other users.
        with open(EXAMPLES + "/rdma_stat", "rb") as program, open(LIBRDMACM, "rb") as library:
            seen = subprocess.check_output(
                [f"/proc/self/fd/{program.fileno()}", "--json", "--all"], **as_nobody,
                pass_fds=(program.fileno(), library.fileno()),
                env={"LD_PRELOAD": f"/proc/self/fd/{library.fileno()}"})
        same([each["pid"] for each in json.loads(seen)["processes"]], [own.pid])
        same([each["pid"] for each in stat_json("--all")["processes"]], [roots.pid, own.pid])


run_checks(sys.argv[4:])
