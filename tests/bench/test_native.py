#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-2-Clause
"""usage: test_native.py BUILD

A quick run of the benchmark on the simulator, beside Debian's library. Only counts are checked.
"""

import subprocess
import sys
import unittest
from pathlib import Path

from callgrind import Costs, own_costs
from driver import select

BUILD = sys.argv.pop(1)
NAMES = ["own-", "native-small-sends", "native-sends-of-1m", "native-link", "service-"]
STATUS_SKIPPED = 77

PROFILE = """ob=/bin/program
fn=main
1 5
cob=/lib/library.so
cfn=call
calls=2 1
2 170 3
ob=/lib/library.so
fn=call
1 70 1
cob=/lib/librdma-sim.so
cfn=verb
calls=4 1
2 100 2
ob=/lib/librdma-sim.so
fn=verb
1 60
cob=/lib/libc.so
cfn=write
calls=4 1
2 40 2
ob=/lib/libc.so
fn=write
1 40 2
"""


class Attribution(unittest.TestCase):
    def test_the_program_and_all_below_the_simulator_are_left_out(self):
        self.assertEqual(own_costs(PROFILE, "program"), Costs(70, 4, 1))


class QuickRun(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        driver = [sys.executable, Path(__file__).with_name("driver.py"), "--build", BUILD]
        output = subprocess.check_output([*driver, "--quick", "--markdown", *NAMES], text=True)
        print(output)
        lines = [line[2:-2].split(" | ") for line in output.splitlines() if line.startswith("| ")]
        cls.rows = {row.name: dict(zip(lines[0], cells))
                    for row, cells in zip(select(NAMES), lines[1:], strict=True)}

    def figure(self, name, column="Ours"):
        return float(self.rows[name][column].replace(",", ""))

    def test_a_pair_takes_fewer_verbs_calls_than_upstreams(self):
        self.assertLess(self.figure("own-pair-verbs"), self.figure("own-pair-verbs", "Upstream"))

    def test_a_pair_takes_the_fast_paths(self):
        """The general paths take four times upstream's instructions."""
        for name in "own-pair", "own-pair-epoll", "own-preload":
            self.assertLess(self.figure(name), 3 * self.figure("own-pair", "Upstream"), name)

    def test_the_preload_does_not_block_signals_for_a_pair(self):
        """That would take four system calls."""
        self.assertLess(self.figure("own-preload-system"), 4)

    def test_rdma_carries_a_part_of_each_service(self):
        for name in "service-redis-tcp", "service-iperf3-tcp":
            self.assertLess(self.figure(name), self.figure(name, "Upstream"), name)


if __name__ == "__main__":
    if subprocess.run(["unshare", "-rnm", "true"]).returncode:
        print("skipped: user namespaces are forbidden here")
        sys.exit(STATUS_SKIPPED)
    unittest.main()
