# SPDX-License-Identifier: BSD-2-Clause
"""Runs rdma_selftest as an ordinary user, and checks what every report has in common."""
import contextlib
import json
import os
import re
import subprocess
import sys

sys.path.append(os.path.dirname(os.path.realpath(__file__)) + "/../../support")
from fabric_checks import CHECKS, after, guest, on, run_checks, same, sh  # noqa: E402, F401

PROGRAM = os.path.abspath(sys.argv[1] + "/rdma_selftest")
SHIMS = os.path.abspath(sys.argv[2])
# A time limit that only a failing test reaches.
TIMEOUT_S = 300

RC = {"rc-send", "rc-write", "rc-read", "rsocket-stream"}
DATAGRAMS = {"ud", "multicast", "rsocket-dgram"}
LOOPBACK = {"loopback-ipv4", "loopback-ipv6", "loopback-gid"}
NATIVE = {"af-ib", "qkey", "loopback-gid"}
ALL = RC | DATAGRAMS | LOOPBACK | NATIVE | {"ibacm", "xrc", "ece"}


def start(*arguments, on_peer=False, shim=None, fault="", memlock=8 << 20, json=True):
    command = [PROGRAM, "--time-limit", str(TIMEOUT_S), *["--json"] * json, *arguments]
    if shim:
        preload = f"{SHIMS}/{shim}.so {os.environ.get('LD_PRELOAD', '')}"
        command = ["env", f"LD_PRELOAD={preload}", f"FAULT={fault}", *command]
    # The simulator's namespace has only one user. The capability is for a checkout under /root.
    if "RDMA_SIM_FABRIC" not in os.environ:
        command = [
            "prlimit", f"--memlock={memlock}", "setpriv", "--reuid=65534", "--regid=65534",
            "--clear-groups", "--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search",
            *command,
        ]
    return subprocess.Popen(["fabric", "peer"] * on_peer + command, stdin=subprocess.DEVNULL,
                            stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def finish(process):
    """The JSON report, whose totals agree with its checks and with the exit status."""
    output, errors = process.communicate(timeout=TIMEOUT_S + 60)
    assert output.count(b"\n") == 1, (process.returncode, output, errors)
    report = json.loads(output.decode("ascii"))
    checks = [check for path in report["paths"] for check in path["checks"]]
    assert all(check["detail"] for check in checks if check["result"] != "pass"), report
    if not report["detail"]:
        for total, result in ("passed", "pass"), ("failed", "fail"), ("skipped", "skipped"):
            same(report[total], sum(check["result"] == result for check in checks))
    verdict = "fail" if report["failed"] else "pass" if report["passed"] else "skipped"
    same(report["result"], verdict)
    same(process.returncode, {"pass": 0, "fail": 1, "skipped": 3}[report["result"]])
    return report


def run(*arguments, **options):
    return finish(start(*arguments, **options))


def only(*checks):
    return [f"--check={check}" for check in checks]


def first_port():
    return f"--device={guest('DEVICE')}:1"


@contextlib.contextmanager
def listening(*arguments, **options):
    server = start("--listen", *arguments, **options)
    try:
        same(server.stderr.readline(), b"listening on port 7475\n")
        yield server
    finally:
        server.kill()
        server.wait()


def from_peer(*arguments, **options):
    """Runs the second host's half. The peer of the guest and the simulator is the second device."""
    return run("--device", guest("OTHER_DEVICE"), *arguments, on_peer=True, **options)


def tested_path(report):
    (path,) = [path for path in report["paths"] if path["peer"]] or report["paths"]
    return path


def expect(path, passed=(), failed=None):
    """Exactly these passed, and these failed with a cause that matches. The rest was skipped."""
    failed = failed or {}
    for result, names in ("pass", passed), ("fail", failed):
        found = {check["name"] for check in path["checks"] if check["result"] == result}
        assert found == set(names), (result, sorted(names), path["checks"])
    for name, pattern in failed.items():
        assert re.search(pattern, detail(path, name)), (pattern, detail(path, name))


def detail(path, name):
    return next(check["detail"] for check in path["checks"] if check["name"] == name)
