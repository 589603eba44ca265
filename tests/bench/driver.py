# SPDX-License-Identifier: BSD-2-Clause
"""Measures this library beside upstream's in the test guest and on the simulator.

See docs/performance.md.
"""

import argparse
import hashlib
import subprocess
import sys
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import table
from measures import ROWS
from model import OURS, UNTRACED, UPSTREAM, Clock, Result, Row, summarise
from rounds import PRELOAD, SONAME, STAGE, BenchError, Transcript, Turn, schedule, script

GUEST = Path(__file__).resolve().parent.parent / "guest"
CLOCK_OPTIONS = {Clock.INSTRUCTIONS: ["--count-instructions"], Clock.WALL: ["--cpus", "2"]}
GRACE_SECONDS = 5  # for a guest that is stopping to say why
LIBRARY_FOLDERS = [".", "lib", "lib64", "usr/lib64", "usr/lib/x86_64-linux-gnu"]


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive number")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="only the measures whose names start with this")
    add("--list", action="store_true", help="print the measures' names")
    add("--upstream", type=Path, metavar="FOLDER", help=f"holds {SONAME} (default: Debian's)")
    add("--kernel", choices=["default", "newest"], default="newest", help="(default: newest)")
    add("--rounds", type=positive, metavar="N", help="(default: each measure's own number)")
    add("--quick", action="store_true", help="one short round, whose times mean little")
    add("--markdown", action="store_true", help="print the table as Markdown")
    add("--build", type=Path, required=True, help=argparse.SUPPRESS)
    return parser.parse_intermixed_args()


def select(names: list[str]) -> list[Row]:
    for name in names:
        if not any(row.name.startswith(name) for row in ROWS):
            raise BenchError(f"no measure's name starts with {name!r}; try --list")
    return [row for row in ROWS if row.name.startswith(tuple(names) or "")]


def find_library(folder: Path) -> Path:
    for below in LIBRARY_FOLDERS:
        if (folder / below / SONAME).is_file():
            return (folder / below / SONAME).resolve()
    raise BenchError(f"there is no {SONAME} in {folder}")


def package_folder(name: str) -> Path:
    fetch = subprocess.run([GUEST / "fetch", name], stdout=subprocess.PIPE, text=True)
    if fetch.returncode:
        raise BenchError(f"could not fetch Debian's packages of the set {name!r}")
    return Path(fetch.stdout.rstrip("\n"))


def relay_once(messages: Iterable[str]) -> None:
    """The loader repeats its remarks on a foreign library in every round."""
    seen = set()
    for message in messages:
        gist = message.partition(": ")[2] if message.startswith(STAGE) else None
        if gist is None or gist not in seen:
            sys.stderr.write(message)
        seen.add(gist)


def launcher(turns: list[Turn], options: argparse.Namespace) -> list[str]:
    run = turns[0].run
    common = ["--time-limit", "3600", "--fabric", run.fabric]
    if run.clock in CLOCK_OPTIONS:
        machine = ["--memory", "4096", *CLOCK_OPTIONS[run.clock], "--kernel", options.kernel]
        return [str(GUEST / "run"), *common, *machine, "--"]
    simulator = ["--simulator", str(options.build / "librdmacm/sim/rdma-sim")]
    command = [str(GUEST.parent / "sim/run"), *common, *simulator, "--"]
    if any(turn.run.program == "services.py" for turn in turns):
        command += ["env", f"RDMA_BENCH_PROGRAMS={package_folder('preload-programs')}"]
    return command


def boot(turns: list[Turn], commands: str, options: argparse.Namespace) -> Transcript:
    transcript = Transcript(turns)
    command = [*launcher(turns, options), "sh", "-c", commands]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, **pipes, text=True, errors="replace") as guest:
        relay = threading.Thread(target=relay_once, args=[guest.stderr])
        relay.start()
        try:
            follow(guest, transcript)
        except BaseException:
            with suppress(subprocess.TimeoutExpired):
                guest.wait(GRACE_SECONDS)
            guest.terminate()
            raise
        finally:
            relay.join()
    if guest.returncode or transcript.pending:
        raise BenchError(f"the measures failed with status {guest.returncode}")
    return transcript


def follow(guest: subprocess.Popen[str], transcript: Transcript) -> None:
    """Feeds the transcript, and reports each run as it ends."""
    assert guest.stdout
    run, since = transcript.pending[0].run, time.monotonic()
    for line in guest.stdout:
        transcript.add(line.rstrip("\n"))
        following = transcript.pending[0].run if transcript.pending else None
        if following != run:
            seconds = time.monotonic() - since
            print(f"  {run.program} {run.measure}: {seconds:.0f} s", file=sys.stderr)
            run, since = following or run, time.monotonic()


def measure(
    rows: list[Row], libraries: dict[str, Path], options: argparse.Namespace
) -> list[Result]:
    runs = list(dict.fromkeys(row.run for row in rows))
    programs = options.build.resolve() / "tests/bench"
    count = options.rounds or (1 if options.quick else None)
    rounds = {}
    for machine in dict.fromkeys((run.clock, run.fabric) for run in runs):
        turns = schedule((run for run in runs if (run.clock, run.fabric) == machine), count)
        commands = script(turns, libraries, programs, options.quick)
        rounds |= boot(turns, commands, options).rounds
    try:
        return [
            summarise(row, rounds[Turn(row.run, OURS)], rounds[Turn(row.run, row.run.baseline)])
            for row in rows
        ]
    except KeyError as missing:
        raise BenchError(f"a program did not print the figure {missing}") from None


def describe(library: Path) -> str:
    return f"{library.name} (SHA-256 {hashlib.sha256(library.read_bytes()).hexdigest()[:12]})"


def main() -> None:
    options = parse_arguments()
    rows = select(options.names)
    upstream = options.upstream and find_library(options.upstream)
    if options.list:
        print("\n".join(f"{row.name:24}{row.title.replace('`', '')}" for row in rows))
        return
    libraries = {
        OURS: find_library(options.build / "librdmacm"),
        UPSTREAM: upstream or find_library(package_folder("distro")),
        UNTRACED: options.build.resolve() / "tests/bench/librdmacm-untraced.so",
        PRELOAD: options.build.resolve() / "librdmacm/preload" / PRELOAD,
    }
    heading = f"Ours is {describe(libraries[OURS])}; upstream's is {describe(libraries[UPSTREAM])}"
    if options.quick:
        heading += "\nThis was a quick run: all sizes were smaller than the table says."
    results = measure(rows, libraries, options)
    print(heading, end="\n\n")
    print(table.as_markdown(results) if options.markdown else table.as_text(results))


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError) as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
