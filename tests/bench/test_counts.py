#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-2-Clause
"""usage: test_counts.py BUILD

A quick run of the benchmark, beside Debian's library. Only counts are checked, never times.
"""

import subprocess
import sys
import unittest
from pathlib import Path

from measures import ROWS

BUILD = sys.argv.pop(1)
# All in one boot.
NAMES = ["calls-ib", "connection-rc-ib", "paths-serial", "paths-burst", "preload-fork-ib"]
QUICK_CONNECTIONS = 100


class QuickRun(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        driver = [sys.executable, Path(__file__).with_name("driver.py"), "--build", BUILD]
        output = subprocess.check_output([*driver, "--quick", "--markdown", *NAMES], text=True)
        print(output)
        lines = [line[2:-2].split(" | ") for line in output.splitlines() if line.startswith("| ")]
        names = {row.title: row.name for row in ROWS}
        cls.rows = {names[cells[0]]: dict(zip(lines[0], cells)) for cells in lines[1:]}

    def figure(self, name, column):
        return float(self.rows[name][column].replace(",", ""))

    def test_a_connection_takes_35_calls_at_most(self):
        self.assertEqual(self.figure("calls-ib", "Upstream"), 41)
        self.assertLessEqual(self.figure("calls-ib", "Ours"), 35)
        self.assertEqual(self.rows["calls-ib"]["Result"], "met")

    def test_connections_share_a_path_query(self):
        for name in "paths-serial", "paths-burst":
            self.assertGreaterEqual(self.figure(name, "Upstream"), QUICK_CONNECTIONS)
            self.assertIn(self.figure(name, "Ours"), range(1, 11))

    def test_connections_stay_on_rdma_across_forks(self):
        """The program gives no figure otherwise."""
        self.assertGreater(self.figure("preload-fork-ib", "Ours"), 0)

    def test_the_ratio_is_ours_over_upstreams(self):
        ours, upstream, ratio = (
            self.figure("connection-rc-ib", column) for column in ("Ours", "Upstream", "Ratio")
        )
        self.assertAlmostEqual(ratio, ours / upstream, places=2)


if __name__ == "__main__":
    unittest.main()
