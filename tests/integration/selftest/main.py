# SPDX-License-Identifier: BSD-2-Clause
"""main.py EXAMPLES SHIMS PLACE...: checks rdma_selftest on each fabric or on "sim" (TAP)."""
import sys

import harness
# Each registers its checks, which run in this order.
import healthy  # noqa: F401
import faults  # noqa: F401
import strangers  # noqa: F401

harness.run_checks(sys.argv[3:])
