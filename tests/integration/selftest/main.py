# SPDX-License-Identifier: BSD-2-Clause
"""main.py EXAMPLES SHIMS PLACE...: checks rdma_selftest on each fabric or on "sim" (TAP)."""
import os
import subprocess
import sys

import harness
# Each registers its checks, which run in this order.
import healthy  # noqa: F401
import faults  # noqa: F401
import strangers  # noqa: F401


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


results = []
for place in sys.argv[3:]:
    if place != "sim":
        switch_to(place)
    for places, check in harness.CHECKS:
        if place in places:
            results.append(passes(check))
            title = check.__name__.replace("_", " ")
            print(f"{'ok' if results[-1] else 'not ok'} - {place}: {title}", flush=True)
print(f"1..{len(results)}")
sys.exit(not (results and all(results)))
