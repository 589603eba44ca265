#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-2-Clause
"""The comparison must notice every way in which two transcripts can disagree."""

import unittest

import transcripts

PIN = "@differs\tkey\t-1 EINVAL\n"
GOOD = "call\t0\n"
REFUSED = "call\t-1 EINVAL\n"


def problems(debian, ours, debian_end="finished", our_end="finished", documented=("key",)):
    def scenario(lines, ending):
        return transcripts.parse(f"@scenario\ts\n{lines}@end\t{ending}\n").scenarios["s"]

    found = transcripts.problems(
        scenario(debian, debian_end), scenario(ours, our_end), set(documented)
    )
    return "\n".join(found)


class Comparison(unittest.TestCase):
    def test_equal_lines_pass(self):
        self.assertEqual(problems(GOOD + REFUSED, GOOD + REFUSED), "")

    def test_declared_difference_passes(self):
        self.assertEqual(problems(PIN + GOOD, PIN + REFUSED), "")

    def test_declared_crash_passes(self):
        self.assertEqual(problems(PIN, PIN + REFUSED, debian_end="crashed"), "")

    def test_undeclared_difference(self):
        self.assertIn("Debian's gives 0", problems(GOOD, REFUSED))

    def test_declaration_covers_one_line(self):
        self.assertIn("line 2", problems(PIN + GOOD * 2, PIN + REFUSED * 2))

    def test_undeclared_crash(self):
        self.assertIn("a crash", problems("", REFUSED, debian_end="crashed"))
        self.assertIn("crashed", problems(GOOD, GOOD, debian_end="crashed"))

    def test_undocumented_key(self):
        self.assertIn("not in docs", problems(PIN + GOOD, PIN + REFUSED, documented=()))

    def test_difference_that_does_not_occur(self):
        self.assertIn("both give", problems(PIN + REFUSED, PIN + REFUSED))

    def test_broken_promise(self):
        self.assertIn("but ours gives 0", problems(PIN + REFUSED, PIN + GOOD))

    def test_missing_extra_or_other_lines(self):
        for debian, ours in ((GOOD * 2, GOOD), (GOOD, GOOD * 2), (GOOD, "other\t0\n")):
            self.assertIn("the runs part", problems(debian, ours))

    def test_failing_alike_is_no_pass(self):
        for ending in ("crashed", "hung", "broken"):
            self.assertIn(f"our library: {ending}", problems(GOOD, GOOD, ending, ending))

    def test_empty_scenario(self):
        self.assertIn("nothing", problems("", ""))


class Simulator(unittest.TestCase):
    @staticmethod
    def departures(real, simulated, title="roce s/0", ending="finished"):
        both = transcripts.parse(f"@scenario\ta\n{real}@end\tfinished\n"
                                 f"@scenario\tb\n{simulated}@end\t{ending}\n").scenarios
        return transcripts.departures(both["a"], both["b"], title)

    def test_any_other_value_length_or_ending_departs(self):
        self.assertFalse(self.departures(GOOD, GOOD))
        self.assertTrue(self.departures(GOOD, REFUSED))
        self.assertTrue(self.departures(GOOD, GOOD * 2))
        self.assertTrue(self.departures(GOOD * 2, GOOD))
        self.assertTrue(self.departures(GOOD, GOOD, ending="hung"))

    def test_leeway_covers_only_its_fabric_and_its_part(self):
        real, rounded = "send_cq\tobject 1, 7 entries\n", "send_cq\tobject 1, 5 entries\n"
        self.assertFalse(self.departures(real, rounded))
        self.assertTrue(self.departures(real, rounded, title="ib s/0"))
        self.assertTrue(self.departures(real, "send_cq\tobject 2, 7 entries\n"))


if __name__ == "__main__":
    unittest.main()
