#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-2-Clause
"""Runs the scenarios in the guest on Debian's library and on ours, and prints TAP."""

import argparse
import re
import subprocess
import sys
from pathlib import Path

import transcripts

HERE = Path(__file__).resolve().parent
GUEST = HERE.parent / "guest"
DIFFERENCES = HERE.parent.parent / "docs" / "differences.md"
MAX_PROBLEMS_SHOWN = 25


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="PREFIX", help="of the scenarios' names")
    parser.add_argument("scenarios", type=Path, help="the scenario program")
    parser.add_argument("library", type=Path, help="our shared library")
    parser.add_argument("output", type=Path, help="the folder that gets the transcripts")
    parser.add_argument("fabrics", nargs="+", help="also ibacm, for ib with the daemon")
    return parser.parse_args()


def record(options: argparse.Namespace) -> None:
    options.output.mkdir(exist_ok=True)
    for fabric in options.fabrics:
        for name in ("debian", "ours"):
            (options.output / f"{fabric}.{name}").unlink(missing_ok=True)
    paths = [path.resolve() for path in (options.scenarios, options.library, options.output)]
    # In Linux 6.1, siw does not report a QP's state.
    command = [GUEST / "run", "--kernel", "newest", "--fabric", "none"]
    command += ["--time-limit", "900"]
    command += ["--writable", options.output, "--", HERE / "record", *paths]
    if subprocess.run([*command, options.only, *options.fabrics], stdout=sys.stderr).returncode:
        sys.exit("the guest could not record the transcripts")


def load(path: Path, library: Path) -> transcripts.Transcript:
    transcript = transcripts.parse(path.read_text())
    if transcript.library != str(library.resolve()):
        sys.exit(f"{path} comes from {transcript.library}, not from {library}")
    if not transcript.complete or not transcript.scenarios:
        sys.exit(f"{path} is incomplete or has no scenario")
    return transcript


def main() -> int:
    options = parse_arguments()
    documented = set(re.findall(r"^\| *`([^`]+)` *\|", DIFFERENCES.read_text(), re.MULTILINE))
    distro = subprocess.check_output([GUEST / "fetch", "distro"], text=True).strip()
    debian_library = Path(distro, "usr/lib/x86_64-linux-gnu/librdmacm.so.1")
    record(options)

    count = failures = 0
    for fabric in options.fabrics:
        debian = load(options.output / f"{fabric}.debian", debian_library)
        ours = load(options.output / f"{fabric}.ours", options.library)
        for name, scenario in ours.scenarios.items():
            problems = transcripts.problems(debian.scenarios[name], scenario, documented)
            count += 1
            failures += bool(problems)
            print(f"{'not ok' if problems else 'ok'} {count} - {fabric} {name}")
            for problem in problems[:MAX_PROBLEMS_SHOWN]:
                print(f"{fabric} {name}: {problem}", file=sys.stderr)
    print(f"1..{count}")
    print(f"the transcripts are in {options.output}", file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
