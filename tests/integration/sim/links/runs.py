# SPDX-License-Identifier: BSD-2-Clause
"""Runs link-sender on the simulator. The harness installs that program as its probe."""

import json
import sys
import types
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import harness  # noqa: E402

main, same = harness.main, harness.same

IB, ROCE = 0, 1
RC, UC, UD = 2, 3, 4
WRITE, WRITE_WITH_IMM, SEND, SEND_WITH_IMM, READ, COMPARE_SWAP, FETCH_ADD = range(7)
REM_ACCESS_ERR, RETRY_EXC_ERR, RNR_RETRY_EXC_ERR = 10, 12, 13


def send(bench, faults="", *options, hosts=(), seed=1, **settings):
    """The result for the one receiver, or with `hosts` a list of them."""
    output, _ = bench.run(bench.sim, "--seed", str(seed), "--memlock", "unlimited", *options,
                          *(["--fault", faults] if faults else []), "--", bench.probe,
                          *(f"{name}={value}" for name, value in settings.items()), *hosts)
    results = [types.SimpleNamespace(**json.loads(line)) for line in output.splitlines()]
    return results if hosts else results[0]


def timeout_ms(exponent):
    return 0.004096 * 2**exponent
