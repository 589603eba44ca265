#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-2-Clause
"""The benchmark's arithmetic, its reading of the guest's output, and its table."""

import subprocess
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import driver
import table
from measures import ROWS
from model import OURS, PLAIN_TCP, UNTRACED, UPSTREAM, Figure, Row, Run, Spread, Verdict
from model import at_most, ratio_at_least, ratio_at_most, summarise
from rounds import PRELOAD, SONAME, STAGE, BenchError, Transcript, Turn, schedule, script

RUN = Run("program", "measure", rounds=3)
PRELOADED = Run("program", "measure", baseline=PLAIN_TCP)


def rounds(*values):
    return [{"x": Figure(value, "ns")} for value in values]


def result(ours, upstream, target=None):
    return summarise(Row("row", "A `title`", RUN, "x", target), rounds(*ours), rounds(*upstream))


class Arithmetic(unittest.TestCase):
    def test_ratios_are_taken_within_each_round(self):
        summary = result([1, 30, 8], [4, 20, 2])
        self.assertEqual(summary.ours, Spread(8, 1, 30))
        self.assertEqual(summary.upstream, Spread(4, 2, 20))
        self.assertEqual(summary.ratio, Spread(1.5, 0.25, 4))

    def test_a_quotient_is_of_one_round_of_one_library(self):
        ours = [{"x": Figure(x, "ns"), "y": Figure(y, "ns")} for x, y in [(6, 2), (5, 5)]]
        summary = summarise(Row("row", "", RUN, "x", over="y"), ours, [])
        self.assertEqual((summary.ours, summary.unit), (Spread(2, 1, 3), "times"))

    def test_verdicts(self):
        for ours, target, verdict in [
            ([4, 5, 5], ratio_at_most(0.5), Verdict.MET),
            ([4, 5, 6], ratio_at_most(0.5), Verdict.MET_MOSTLY),
            ([5, 6, 6], ratio_at_most(0.5), Verdict.MISSED_MOSTLY),
            ([5.001, 5.001, 5.001], ratio_at_most(0.5), Verdict.MISSED),
            ([11, 12, 13], ratio_at_least(1.1), Verdict.MET),
            ([8, 9, 10], ratio_at_least(1.1), Verdict.MISSED),
            ([4, 4, 4], at_most(4), Verdict.MET),
            ([5, 5, 5], at_most(4), Verdict.MISSED),
            ([5, 5, 5], None, Verdict.NONE),
        ]:
            with self.subTest(ours=ours, target=target):
                self.assertEqual(result(ours, [10, 10, 10], target).verdict, verdict)

    def test_no_ratio_meets_no_target(self):
        for upstream in [], [0, 1]:
            self.assertEqual(result([1, 1], upstream, ratio_at_most(9)).verdict, Verdict.UNKNOWN)
            self.assertEqual(result([1, 1], upstream, at_most(9)).verdict, Verdict.MET)


class Schedule(unittest.TestCase):
    def test_the_libraries_take_turns_at_going_first(self):
        order = [turn.library for turn in schedule([RUN], None)]
        self.assertEqual(order, [OURS, UPSTREAM, UPSTREAM, OURS, OURS, UPSTREAM])

    def test_other_rounds_and_baselines(self):
        order = [turn.library for turn in schedule([Run("p", "m", baseline=UNTRACED)], 1)]
        self.assertEqual(order, [OURS, UNTRACED])

    def test_only_ours_runs_under_the_preload(self):
        libraries = {OURS: Path("a"), PRELOAD: Path("b")}
        commands = script(schedule([PRELOADED], 1), libraries, Path("c"), quick=False)
        ours, plain = commands.splitlines()[-2:]
        self.assertIn(f'LD_PRELOAD="{STAGE}/{PRELOAD}', commands)
        self.assertTrue(ours.startswith("turn preloaded "))
        self.assertNotIn("preloaded", plain)

    def test_the_script_keeps_odd_paths_and_stops_at_a_failure(self):
        with tempfile.TemporaryDirectory(prefix="it's $odd ") as name:
            folder = Path(name)
            for library, status in (OURS, "77"), (UPSTREAM, "3"):
                (folder / library).write_text(status)
            (folder / "program").write_text(f'#!/bin/sh\nexit $(cat "$LD_LIBRARY_PATH/{SONAME}")')
            (folder / "program").chmod(0o755)
            libraries = {library: folder / library for library in (OURS, UPSTREAM)}
            with mock.patch("rounds.STAGE", f"{folder}/stage"):
                commands = script(schedule([RUN], None), libraries, folder, quick=False)
            shell = subprocess.run(["sh", "-c", commands], capture_output=True, text=True)
        self.assertEqual((shell.returncode, shell.stdout), (1, "= 77\n= 3\n"))


def output(library, *lines, libibverbs="/lib/libibverbs.so.1"):
    loaded = [f"# rdma_create_id {STAGE}/{library}/{SONAME}", f"# ibv_get_device_list {libibverbs}"]
    return [*loaded, *lines]


def read(lines, run=RUN):
    transcript = Transcript(schedule([run], 1))
    for line in lines:
        transcript.add(line)
    return transcript.rounds


class Reading(unittest.TestCase):
    GOOD = output(OURS, "x 2.5 ns", "= 0")

    def test_figures_and_a_feature_that_upstream_lacks(self):
        found = read(self.GOOD + output(UPSTREAM, "# unsupported repoll", "= 77"))
        self.assertEqual(found, {Turn(RUN, OURS): rounds(2.5), Turn(RUN, UPSTREAM): []})

    def test_the_preload_is_loaded_and_its_baseline_loads_nothing(self):
        ours = output(OURS, f"# connect {STAGE}/{PRELOAD}", "x 2 ns", "= 0")
        found = read([*ours, "x 1 ns", "= 0"], PRELOADED)
        self.assertEqual(found[Turn(PRELOADED, PLAIN_TCP)], rounds(1))
        self.assertRaisesRegex(BenchError, "sockets from", read, self.GOOD, PRELOADED)
        self.assertRaisesRegex(BenchError, "loaded", read, ours + ours, PRELOADED)

    def test_refusals(self):
        for lines, message in [
            (output(UPSTREAM, "= 0"), "wrong librdmacm"),
            (self.GOOD + ["x 1 ns", "= 0"], "wrong librdmacm"),
            (self.GOOD + output(UPSTREAM, "= 0", libibverbs="/other"), "loaded /other"),
            (output(OURS, "x 1 ns", "= 139"), "status 139"),
            (output(OURS, "# unsupported repoll", "= 77"), "lacks repoll"),
            (output(OURS, "x nan ns"), "not NAME VALUE UNIT"),
            (output(OURS, "x 1"), "not NAME VALUE UNIT"),
            (self.GOOD + output(UPSTREAM, "= 0", "x 1 ns"), "after the last"),
        ]:
            with self.subTest(lines=lines), self.assertRaisesRegex(BenchError, message):
                read(lines)


class Table(unittest.TestCase):
    RESULTS = [result([1500, 3000, 1200], [2000] * 3, ratio_at_most(0.97)), result([35], [])]

    def test_markdown(self):
        self.assertEqual(table.as_markdown(self.RESULTS).splitlines()[1:], [
            "|---|---|--:|--:|--:|---|---|---|",
            "| A `title` | ns | 1,500 | 2,000 | 0.750 | 0.600 to 1.500 | ratio <= 0.97 "
            "| met, not in every round |",
            "| A `title` | ns | 35 | - | - | one round |  |  |",
        ])

    def test_text(self):
        self.assertEqual(table.as_text(self.RESULTS[1:]).splitlines(), [
            "Measure  Unit  Ours  Upstream  Ratio  Spread     Target  Result",
            "A title  ns      35         -      -  one round",
        ])

    def test_a_target_is_not_rounded(self):
        self.assertEqual(table.goal(ratio_at_most(1.005)), "ratio <= 1.005")


class Selection(unittest.TestCase):
    def test_names_are_unique(self):
        self.assertEqual(len({row.name for row in ROWS}), len(ROWS))

    def test_by_prefix(self):
        self.assertEqual(driver.select([]), ROWS)
        self.assertEqual([row.name for row in driver.select(["id-"])],
                         ["id-lone", "id-lone-ib", "id-scale"])
        self.assertRaisesRegex(BenchError, "nonsense", driver.select, ["id-", "nonsense"])

    def test_a_folder_without_a_library(self):
        with self.assertRaisesRegex(BenchError, "there is no"):
            driver.find_library(Path(__file__).parent)


if __name__ == "__main__":
    unittest.main()
