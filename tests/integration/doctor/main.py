# SPDX-License-Identifier: BSD-2-Clause
"""main.py FOLDER [--also PROGRAM] PLACE...: checks the rdma_doctor in FOLDER, and prints TAP.

A PLACE is the host or a fabric. PROGRAM shares the boot, and runs first on each fabric with devices.
"""
import os
import subprocess
import sys

import harness

# Each registers its checks, which run in this order.
import usage
import ports
import access
import destinations
import ibacm
import kernel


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


def the_other_program_passes():
    subprocess.run([program], check=True, stdout=sys.stderr)


wanted = sys.argv[2:]
if wanted[0] == "--also":
    _, program, *wanted = wanted
    harness.CHECKS.insert(0, (ports.FABRICS, the_other_program_passes))

results = []
for place in wanted:
    if place != "host":
        switch_to(place)
    for places, check in harness.CHECKS:
        if place in places:
            results.append(passes(check))
            title = check.__name__.replace("_", " ")
            print(f"{'ok' if results[-1] else 'not ok'} - {place}: {title}", flush=True)
print(f"1..{len(results)}")
sys.exit(not (results and all(results)))
