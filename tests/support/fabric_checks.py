# SPDX-License-Identifier: BSD-2-Clause
"""Checks of a program that are registered for places, and run on each in turn."""
import contextlib
import os
import subprocess
import sys

# Only a failing test waits this long for a shell command.
COMMAND_LIMIT_S = 120
CHECKS = []


def on(*places):
    """Registers a check for these fabrics of the guest, or for "host" or "sim"."""
    return lambda function: CHECKS.append((places, function))


def guest(name):
    return os.environ["RDMA_TEST_" + name]


def same(actual, expected):
    assert actual == expected, f"{actual!r} instead of {expected!r}"


def sh(command):
    subprocess.run(["sh", "-ec", command], check=True, timeout=COMMAND_LIMIT_S, stdout=sys.stderr)


@contextlib.contextmanager
def after(command, undo):
    sh(command)
    try:
        yield
    finally:
        sh(undo)


def switch_to(fabric):
    variables = subprocess.check_output(["fabric", "run", fabric, "env", "-0"], text=True)
    os.environ.clear()
    os.environ.update(each.split("=", 1) for each in variables.split("\0") if each)


def passes(check):
    try:
        check()
        return True
    except Exception:
        sys.excepthook(*sys.exc_info())
        return False


def run_checks(wanted):
    """Prints TAP, and exits."""
    results = []
    for place in wanted:
        if place not in ("host", "sim"):
            switch_to(place)
        for places, check in CHECKS:
            if place in places:
                results.append(passes(check))
                title = check.__name__.replace("_", " ")
                print(f"{'ok' if results[-1] else 'not ok'} - {place}: {title}", flush=True)
    print(f"1..{len(results)}")
    sys.exit(not (results and all(results)))
