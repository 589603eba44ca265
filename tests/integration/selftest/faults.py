# SPDX-License-Identifier: BSD-2-Clause
"""Planted faults, each of which has to be reported as a failure of the right checks."""
import os
import signal

from harness import (ALL, RC, after, expect, finish, first_port, from_peer, guest, listening,
                     on, only, run, same, start, tested_path)

WRONG_BYTE = r"byte \d+ of \d+ is 0x.. instead of 0x.."
OUT_OF_TIME = "the time ran out|no verdict in time"


def with_fault(fault, *arguments):
    return tested_path(run(first_port(), *arguments, shim="faulty_device", fault=fault))


@on("roce", "iwarp", "ib", "sim")
def damaged_writes_are_noticed():
    expect(with_fault("damage-write", *only(*RC)), {"rc-send", "rc-read"},
           {"rc-write": "receive a write: " + WRONG_BYTE, "rsocket-stream": WRONG_BYTE})


@on("ib", "sim")
def damaged_sends_are_noticed():
    damaged = ["rc-send", "ud", "multicast", "af-ib", "qkey", "loopback-ipv4", "loopback-ipv6",
               "loopback-gid", "rsocket-dgram"]
    expect(with_fault("damage-send", *only("rc-read", *damaged)), {"rc-read"},
           dict.fromkeys(damaged, WRONG_BYTE))


@on("sim")
def wrong_lengths_and_ignored_qkeys_are_noticed():
    for fault, check, cause in [
        ("short-read", "rc-read", WRONG_BYTE),
        ("long-write", "rc-write", "past the end"),
        ("right-qkey", "qkey", "with a wrong qkey was delivered"),
    ]:
        expect(with_fault(fault, *only(check)), failed={check: cause})


@on("sim")
def a_changed_ece_vendor_is_noticed():
    report = run(first_port(), *only("ece"), shim="faulty_device", fault="fickle-ece")
    expect(tested_path(report), failed={"ece": "were offered"})


@on("roce", "sim")
def a_crash_costs_one_check():
    path = with_fault("crash-write", *only("rc-send", "rc-write", "rc-read"))
    expect(path, {"rc-send", "rc-read"},
           {"rc-write": r"^the connecting side cannot write .* died \(Segmentation fault\)$"})


@on("roce")
def too_little_locked_memory_is_named():
    expect(tested_path(run(first_port(), *only("rc-send"), memlock=65536)),
           failed={"rc-send": "cannot register memory: .*ulimit -l"})


@on("sim")
def refusals_and_lost_routes_are_named():
    for fault, cause in ("reject request all", "REJECTED"), ("fail route all", "ROUTE_ERROR"):
        control = guest("SIMULATOR") + " --control "
        with after(control + fault, control + "clear"):
            with listening():
                report = run(*only("rc-send"), "--device", guest("OTHER_DEVICE"), guest("ADDR"))
        expect(tested_path(report), failed={"rc-send": cause})


@on("sim")
def datagrams_that_stay_on_udp_are_a_failure():
    control = guest("SIMULATOR") + " --control "
    with after(control + "fail route all", control + "clear"):
        with listening():
            report = run(*only("rsocket-dgram"), "--device", guest("OTHER_DEVICE"), guest("ADDR"))
    expect(tested_path(report), failed={"rsocket-dgram": "go by UDP"})


@on("ib")
def a_stopped_ibacm_is_a_failure():
    with after("fabric acm start", "fabric acm stop"):
        with open("/run/ibacm.process") as file:
            daemon = int(file.read())
        os.kill(daemon, signal.SIGSTOP)
        os.environ["RDMACM_ACM_TIMEOUT_MS"] = "300"
        try:
            report = run(first_port(), *only("ibacm"))
        finally:
            del os.environ["RDMACM_ACM_TIMEOUT_MS"]
            os.kill(daemon, signal.SIGCONT)
    same(report["host"]["ibacm"], "silent")
    expect(tested_path(report), failed={"ibacm": "the time ran out"})


@on("sim")
def everything_may_hang():
    """A check that the program had no time to start would have another cause."""
    report = run("--time-limit=8", shim="faulty_device", fault="hang-all")
    for path in report["paths"]:
        expect(path, failed=dict.fromkeys(ALL - {"ibacm"}, OUT_OF_TIME))
    report = run("--time-limit=1", shim="faulty_device", fault="hang-open")
    same(report["result"], "fail")
    same(report["detail"], "cannot list the devices: the time ran out")


@on("sim")
def a_hang_costs_one_check():
    expect(with_fault("hang-write", "--time-limit=20", *only("rc-write", "rc-read")), {"rc-read"},
           {"rc-write": OUT_OF_TIME})


@on("ib")
def a_fault_of_one_host_shows_on_both():
    with listening(shim="faulty_device", fault="damage-write") as server:
        path = tested_path(from_peer(*only("rc-write", "rc-read"), guest("ADDR")))
        expect(path, {"rc-read"}, {"rc-write": "^this host cannot receive a write: " + WRONG_BYTE})
        expect(tested_path(finish(server)), {"rc-read"}, {"rc-write": "^the peer cannot receive"})


@on("iwarp", "ib")
def either_host_may_die():
    checks = *only("rc-send", "rc-write", "rc-read"), guest("ADDR")
    with listening(shim="faulty_device", fault="kill-parent"):
        expect(tested_path(from_peer(*checks)), {"rc-send"},
               {"rc-write": "the peer has gone", "rc-read": "the peer has gone"})
    with listening() as server:
        start("--device", guest("OTHER_DEVICE"), *checks, on_peer=True, shim="faulty_device",
              fault="kill-parent").communicate()
        expect(tested_path(finish(server)), {"rc-send"},
               {"rc-write": "the peer has gone", "all": "went away before the end"})


@on("sim")
def an_absent_listener_is_a_failure():
    path = tested_path(run(first_port(), guest("ADDR")))
    expect(path, failed={"all": "reach the peer's rdma_selftest .*Connection refused"})
