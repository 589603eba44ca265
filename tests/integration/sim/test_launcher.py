#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-2-Clause
"""rdma-sim as a launcher: statuses, cleaning up, and who shares a fabric (TAP)."""

import os
import re
import signal
import socket
import sys
from pathlib import Path

from harness import IS_ROOT, PATIENCE, USER, Skip, eventually, main, names, same

CONNECT = "listen\nconnect 127.0.0.1\n"
CONNECTED = "listening\nESTABLISHED 0\n"


def the_status_and_the_streams_are_the_commands(bench):
    same(bench.run(bench.sim, "--", "sh", "-c", "cat; echo e >&2; exit 7", text="i", status=7),
         ("i", "e\n"))
    same(bench.run(bench.sim, "echo", "--seed", "--")[0], "--seed --\n")
    bench.run(bench.sim, "sh", "-c", "kill -SEGV $$", status=-signal.SIGSEGV)
    assert "cannot run absent" in bench.run(bench.sim, "absent", status=127)[1]
    bench.run(bench.sim, "/", status=126)
    bench.run("env", "--ignore-signal=CHLD", bench.sim, "sh", "-c", "exit 3", status=3)


def signals_reach_the_command(bench):
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGTERM, signal.SIGUSR1:
        process = bench.start("env", "--default-signal", bench.sim, "sh", "-c",
                              f"trap 'exit 9' {number.value}; echo; while :; do sleep 0.02; done")
        process.stdout.readline()
        process.send_signal(number)
        same(process.wait(PATIENCE), 9)


def the_command_inherits_nothing_of_the_launchers(bench):
    for command in ["ls", "/proc/self/fd"], ["grep", "^Sig[BI]", "/proc/self/status"]:
        same(bench.run(bench.sim, *command), bench.run(*command))


def no_process_and_no_file_is_left(bench):
    script = f"setsid sleep 600 & (trap '' TERM; exec sleep 600) & exec {bench.probe}"
    process = bench.start(bench.sim, "sh", "-c", script)
    print(CONNECT, end="", file=process.stdin)
    process.stdin.close()
    same(process.wait(PATIENCE), 0)
    same(bench.processes(), [])
    same(process.stdout.read(), CONNECTED)
    same(list(bench.home.iterdir()), [])


def nor_is_one_when_the_launcher_is_killed(bench):
    process = bench.start(bench.sim, "sh", "-c", "setsid sleep 600 & (sleep 600; :) & echo; wait")
    process.stdout.readline()
    eventually(lambda: len(bench.processes()) >= 6, "the command's processes to start")
    process.kill()
    eventually(lambda: not bench.processes(), "the command's processes to end")


def the_children_of_the_launchers_predecessor_are_spared(bench):
    script = "exec 3<&0; cat <&3 & exec rdma-sim true"
    process = bench.start("sh", "-c", script)
    same(process.wait(PATIENCE), 0)
    print("alive", file=process.stdin, flush=True)
    same(process.stdout.readline(), "alive\n")


def a_copy_runs_under_an_awkward_path(bench):
    session = bench.session(sim=bench.install(bench.top / "a b:c"))
    session.expect("listen", "listening")
    session.expect("connect 127.0.0.1", "ESTABLISHED 0")
    maps = "".join(Path(f"/proc/{pid}/maps").read_text() for pid in bench.processes())
    assert re.search("a b:c/.*/librdma-sim.so", maps) and re.search("a b:c/.*/librdmacm.so", maps)


def a_named_fabric_is_shared_and_outlives_its_starter(bench):
    first = bench.session("--seed", "5")
    second, third = bench.session(name=first.name), bench.session(name=first.name)
    second.expect("listen", "listening")
    first.expect("connect 127.0.0.1", "ESTABLISHED 0")
    first.end()
    third.expect("connect 127.0.0.1", "ESTABLISHED 0")
    assert third.control("status").startswith("seed 5\n")
    second.end()
    third.end()
    bench.refused("not running", "--name", first.name, "--control", "status")


def launchers_that_race_for_a_name_all_run(bench):
    name = next(names)
    loop = f"for i in 1 2 3 4 5 6 7 8; do rdma-sim --name {name} rdma-sim --control clear || exit; done"
    for process in [bench.start("sh", "-c", loop) for _ in range(6)]:
        same((process.communicate(timeout=PATIENCE), process.returncode), (("", ""), 0))


def a_joiner_can_order_faults_but_not_shape_the_fabric(bench):
    session = bench.session()
    for option in ["--seed", "1"], ["--device", "ib"], ["--trace"]:
        bench.refused(f"too late for {option[0]}", "--name", session.name, *option, "echo")
    bench.refused("no port", "--name", session.name, "--fault=drop request", "--fault=port up 9",
                  "echo")
    bench.run(bench.sim, "--name", session.name, "--fault", "fail route 3", "true")
    same(re.findall("fault .*", session.control("status")), ["fault fail route 3"])


def two_fabrics_do_not_meet(bench):
    one, other = bench.session(), bench.session()
    one.expect("listen", "listening")
    other.expect("connect 127.0.0.1", "REJECTED 8")
    other.expect("listen", "listening")


def a_nested_run_has_its_own_fabric(bench):
    script = f"rdma-sim --device ib,name=inner {bench.probe}; echo devices | {bench.probe}"
    same(bench.run(bench.sim, "--device", "roce,name=outer", "sh", "-c", script,
                   text="devices\n" + CONNECT)[0], f"inner \n{CONNECTED}outer \n")
    preloaded = bench.run(bench.sim, bench.sim, "printenv", "LD_PRELOAD",
                          env={"LD_PRELOAD": "libm.so.6"})[0]
    same([Path(path).name for path in preloaded.strip().split(":")], ["libm.so.6", "librdma-sim.so"])


def another_user_is_refused(bench):
    if not IS_ROOT:
        raise Skip("only root can be two users")
    session, other = bench.session(), USER - 1
    bench.refused("not running", "--name", session.name, "--control", "status", user=other)
    bench.refused("another user's", "--control", "port down 1", user=other,
                  env={"RDMA_SIM_FABRIC": session.fabric})
    # The fabric does not rely on its callers' checks: it hangs up even on root.
    for role, kind in ("calls", socket.SOCK_SEQPACKET), ("acm", socket.SOCK_STREAM):
        with socket.socket(socket.AF_UNIX, kind) as caller:
            caller.settimeout(PATIENCE)
            caller.connect(f"\0rdma-sim/{session.fabric}/{role}")
            same(caller.recv(1), b"")
    assert "port 1 up" in session.control("status")


def closed_standard_descriptors_stay_closed(bench):
    inner = ("for fd in 0 1 2; do [ ! -e /proc/$$/fd/$fd ] || exit 1; done; "
             f"printf \"{CONNECT}\" | {bench.probe} >&5")
    same(bench.run("sh", "-c", f"exec rdma-sim --trace sh -c '{inner}' 5>&1 <&- >&- 2>&-")[0],
         CONNECTED)
    bench.run("sh", "-c", "exec rdma-sim --fault nonsense true <&- >&- 2>&-", status=125)


def no_network_socket_is_opened(bench):
    steps = CONNECT + "connect 127.0.0.3\nlookup fe80::202:0:1:1\ninterface simroce0\n"
    output, calls = bench.run("strace", "-fqq", "-e", "trace=socket,socketpair", bench.sim,
                              bench.probe, text=steps)
    assert output.startswith(CONNECTED + "ESTABLISHED 0\nib "), output
    same(set(re.findall(r"\((AF_\w+)", calls)), {"AF_UNIX", "AF_NETLINK"})


def a_fabric_that_dies_is_reported(bench):
    session = bench.session()
    fabric, = [pid for pid in bench.processes()
               if Path(f"/proc/{pid}/comm").read_text() == "rdma-sim-fabric\n"]
    os.kill(fabric, signal.SIGKILL)
    eventually(lambda: fabric not in bench.processes(), "the fabric to die")
    assert "the fabric ended before the command" in session.end()


def every_descriptor_limit_works_or_is_named(bench):
    statuses = set()
    for limit in range(4, 17):
        process = bench.start("prlimit", f"--nofile={limit}", bench.sim, "true")
        errors = process.communicate(timeout=PATIENCE)[1]
        statuses.add(process.returncode)
        assert not process.returncode or "Too many open files" in errors, f"{limit}: {errors}"
    same(statuses, {0, 125})


def a_failed_run_tells_the_seed_that_repeats_it(bench):
    command, steps = ["sh", "-c", f"{bench.probe}; exit 1"], CONNECT + "client\n"
    output, errors = bench.run(bench.sim, *command, text=steps, status=1)
    seed = int(re.search(r"--seed (\d+) repeats", errors)[1])
    same(bench.run(bench.sim, f"--seed={seed}", *command, text=steps, status=1), (output, ""))
    assert bench.run(bench.sim, f"--seed={seed + 1}", bench.probe, text=steps)[0] != output
    same(bench.run(bench.sim, "false", status=1), ("", ""))


def mistakes_on_the_command_line_are_explained(bench):
    bench.refused("--memlock takes a decimal number", "--memlock", "8M", "true")
    for complaint, *arguments in [
        ("no command",),
        ("no command", "--trace", "--"),
        ("unknown option --loud", "--loud", "echo"),
        ("--seed needs a value", "--seed"),
        *(("--seed takes", "--seed", seed, "echo") for seed in ("", "-1", "1x", str(2**64))),
        *(("--name takes", "--name", name, "echo") for name in ("", "a/b", "~a", "a" * 41)),
        ("--device is empty", "--device", " ", "echo"),
        ("at most 8191 bytes", "--fault", "clear;" * 1400, "echo"),
        ("needs --name", "--control", "status"),
        ("no other option", "--seed", "1", "--control", "status"),
        ("before --control", "--control", "status", "--name", "a"),
    ]:
        bench.refused(complaint, *arguments)
    assert bench.run(bench.sim, "--help")[0].startswith("Usage: rdma-sim")
    assert re.fullmatch(r"rdma-sim \d+\.\d+\.\d+\n", bench.run(bench.sim, "--version")[0])


if __name__ == "__main__":
    sys.exit(main([
        the_status_and_the_streams_are_the_commands,
        signals_reach_the_command,
        the_command_inherits_nothing_of_the_launchers,
        no_process_and_no_file_is_left,
        nor_is_one_when_the_launcher_is_killed,
        the_children_of_the_launchers_predecessor_are_spared,
        a_copy_runs_under_an_awkward_path,
        a_named_fabric_is_shared_and_outlives_its_starter,
        launchers_that_race_for_a_name_all_run,
        a_joiner_can_order_faults_but_not_shape_the_fabric,
        two_fabrics_do_not_meet,
        a_nested_run_has_its_own_fabric,
        another_user_is_refused,
        closed_standard_descriptors_stay_closed,
        no_network_socket_is_opened,
        a_fabric_that_dies_is_reported,
        every_descriptor_limit_works_or_is_named,
        a_failed_run_tells_the_seed_that_repeats_it,
        mistakes_on_the_command_line_are_explained,
    ]))
