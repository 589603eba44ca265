# SPDX-License-Identifier: BSD-2-Clause
"""Sums up meson's test logs in one line. The cases of a TAP test count one by one.

usage: summary.py BUILD LOG...

Shows what each failed case said. meson leaves that out of a TAP test's report, and prints only the
last lines of any other.
Fails if a test failed, if none passed or, with CI=true, if one was skipped.
"""

import json
import os
import re
import sys
from collections import Counter
from pathlib import Path
from typing import Any

# A case's comments come before its verdict.
TAP_CASE = re.compile(r"^((?:#.*\n)*)(not )?ok\b(.*)$", re.MULTILINE)
TAP_SKIP = re.compile(r"#\s*skip", re.IGNORECASE)
CHECK_FAILURE = re.compile(r"^\S+:\d+:[FE]:.*$", re.MULTILINE)
VERDICTS = {"OK": "passed", "EXPECTEDFAIL": "passed", "SKIP": "skipped"}


def outcomes(record: dict[str, Any], is_tap: bool) -> list[tuple[str, str]]:
    """The verdict and description of each case in one run of one meson test."""
    cases = []
    for comments, negated, text in TAP_CASE.findall(record.get("stdout") or "") if is_tap else []:
        verdict = "failed" if negated else "skipped" if TAP_SKIP.search(text) else "passed"
        reasons = f"\n{comments}".rstrip() if negated else ""
        cases.append((verdict, f"{record['name']}:{text}{reasons}"))
    # A crash or a time-out fails the test even when every case so far passed.
    overall = VERDICTS.get(record["result"], "failed")
    if all(verdict != overall for verdict, _ in cases):
        output = f"{record.get('stdout') or ''}\n{record.get('stderr') or ''}"
        failures = CHECK_FAILURE.findall(output) if overall == "failed" else []
        cases.append((overall, "\n".join([record["name"], *failures])))
    return cases


def main() -> int:
    tests = json.loads(Path(sys.argv[1], "meson-info/intro-tests.json").read_text())
    tap_names = {test["name"] for test in tests if test["protocol"] == "tap"}
    counts: Counter[str] = Counter()
    for log in sys.argv[2:]:
        for line in Path(log).read_text().splitlines():
            record = json.loads(line)
            # The log puts the suites in front of the name.
            is_tap = record["name"].split(" / ", 1)[-1] in tap_names
            for verdict, name in outcomes(record, is_tap):
                counts[verdict] += 1
                if verdict != "passed":
                    print(f"{verdict}: {name}")
    bad_skips = counts["skipped"] > 0 and os.environ.get("CI") == "true"
    if bad_skips:
        print("With CI=true, no test may be skipped.")
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
    return 1 if counts["failed"] or bad_skips or not counts["passed"] else 0


if __name__ == "__main__":
    sys.exit(main())
