# SPDX-License-Identifier: BSD-2-Clause
"""main.py FOLDER [--also PROGRAM] PLACE...: checks the rdma_doctor in FOLDER, and prints TAP.

A PLACE is the host or a fabric. PROGRAM shares the boot, and runs first on each fabric with devices.
"""
import subprocess
import sys

import harness

# Each registers its checks, which run in this order.
import usage
import settings
import ports
import access
import capacity
import destinations
import ibacm
import kernel


def the_other_program_passes():
    subprocess.run([program], check=True, stdout=sys.stderr)


wanted = sys.argv[2:]
if wanted[0] == "--also":
    _, program, *wanted = wanted
    harness.CHECKS.insert(0, (ports.FABRICS, the_other_program_passes))

harness.run_checks(wanted)
