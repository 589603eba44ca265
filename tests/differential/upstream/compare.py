#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-2-Clause
"""Runs the scenarios on Debian's library and on ours, and prints TAP."""

import argparse
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import transcripts

HERE = Path(__file__).resolve().parent
GUEST = HERE.parents[1] / "guest"
DIFFERENCES = HERE.parents[2] / "docs" / "differences.md"
LIBRARIES = ("debian", "ours")
STATUS_SKIPPED = 77
MAX_PROBLEMS_SHOWN = 25

Records = dict[tuple[str, str], transcripts.Transcript]
Results = Iterator[tuple[str, list[str]]]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="PREFIX", help="of the scenarios' names")
    parser.add_argument("--simulator", type=Path, metavar="RDMA-SIM",
                        help="also run them on this, and expect what the guest has shown")
    parser.add_argument("--no-guest", action="store_true", help="run them only on the simulator")
    parser.add_argument("scenarios", type=Path, help="the scenario program")
    parser.add_argument("library", type=Path, help="our shared library")
    parser.add_argument("output", type=Path, help="the folder that gets the transcripts")
    parser.add_argument("fabrics", nargs="+", help="also ibacm, for ib with the daemon")
    options = parser.parse_args()
    if options.no_guest and not options.simulator:
        parser.error("--no-guest needs --simulator")
    return options


def load(path: Path, library: Path) -> transcripts.Transcript:
    transcript = transcripts.parse(path.read_text())
    if transcript.library != str(library.resolve()):
        sys.exit(f"{path} comes from {transcript.library}, not from {library}")
    if not transcript.complete or not transcript.scenarios:
        sys.exit(f"{path} is incomplete or has no scenario")
    return transcript


def record(options: argparse.Namespace, runner: list, output: Path, fabrics: list[str]) -> Records:
    distro = subprocess.check_output([GUEST / "fetch", "distro"], text=True).strip()
    libraries = Path(distro, "usr/lib/x86_64-linux-gnu/librdmacm.so.1"), options.library
    files = {(fabric, name): (output / f"{fabric}.{name}", library)
             for fabric in fabrics for name, library in zip(LIBRARIES, libraries)}
    output.mkdir(exist_ok=True, parents=True)
    for file, _ in files.values():
        file.unlink(missing_ok=True)
    paths = [path.resolve() for path in (options.scenarios, options.library, output)]
    command = [*runner, "--time-limit", "900", "--", HERE / "record", *paths, options.only]
    status = subprocess.run([*command, *fabrics], stdout=sys.stderr).returncode
    if status == STATUS_SKIPPED:
        return {}
    if status:
        sys.exit(f"{runner[0]} could not record the transcripts")
    return {key: load(*source) for key, source in files.items()}


def record_in_guest(options: argparse.Namespace) -> Records:
    # In Linux 6.1, siw does not report a QP's state.
    runner = [GUEST / "run", "--kernel", "newest", "--fabric", "none", "--writable", options.output]
    return record(options, runner, options.output, options.fabrics)


def record_on_simulator(options: argparse.Namespace) -> Records:
    records: Records = {}
    for fabric in options.fabrics:
        if fabric != "iwarp":
            runner = [HERE.parents[1] / "sim" / "run", "--simulator", options.simulator,
                      "--fabric", fabric.removesuffix("acm")]
            records |= record(options, runner, options.output / "simulator", [fabric])
    return records


def compare_libraries(records: Records) -> Results:
    documented = set(re.findall(r"^\| *`([^`]+)` *\|", DIFFERENCES.read_text(), re.MULTILINE))
    for (fabric, library), transcript in records.items():
        for name, ours in transcript.scenarios.items() if library == "ours" else ():
            debian = records[fabric, "debian"].scenarios[name]
            yield f"{fabric} {name}", transcripts.problems(debian, ours, documented)


def compare_with_guest(simulated: Records, real: Records) -> Results:
    for (fabric, library), transcript in simulated.items():
        for name, scenario in transcript.scenarios.items():
            expected = real[fabric, library].scenarios[name]
            departures = transcripts.departures(expected, scenario, f"{fabric} {name}")
            yield f"simulated {fabric} {name} on {library}", departures


def main() -> int:
    options = parse_arguments()
    real = {} if options.no_guest else record_in_guest(options)
    simulated = record_on_simulator(options) if options.simulator else {}
    results = list(compare_libraries(real or simulated))
    results += compare_with_guest(simulated, real) if real else []
    if options.simulator and not simulated:
        results.append(("the simulator # SKIP user namespaces are forbidden here", []))

    for number, (title, problems) in enumerate(results, 1):
        print(f"{'not ok' if problems else 'ok'} {number} - {title}")
        for problem in problems[:MAX_PROBLEMS_SHOWN]:
            print(f"{title}: {problem}", file=sys.stderr)
    print(f"1..{len(results)}")
    print(f"the transcripts are in {options.output}", file=sys.stderr)
    return 1 if any(problems for _, problems in results) else 0


if __name__ == "__main__":
    sys.exit(main())
