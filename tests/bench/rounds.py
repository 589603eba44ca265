# SPDX-License-Identifier: BSD-2-Clause
"""The script that one boot runs, and the reading of what it printed."""

import math
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from model import OURS, PLAIN_TCP, Clock, Figure, Rounds, Run

SONAME = "librdmacm.so.1"
PRELOAD = "librspreload.so"
SIMULATOR = "librdma-sim.so"
STATUS_UNSUPPORTED = 77
SCRIPTS = Path(__file__).resolve().parent

# In the guest's memory, so that no figure includes a wait for the host's files. Each library is
# alone in its folder there: an RPATH cannot bring in another libibverbs.
STAGE = "/run/bench"

PROLOGUE = f"""set -e
turn() {{
    status=0
    "$@" || status=$?
    echo "= $status"
    [ $status = 0 ] || [ $status = {STATUS_UNSUPPORTED} ]
}}
preloaded() {{
    env LD_PRELOAD="{STAGE}/{PRELOAD}${{LD_PRELOAD:+ $LD_PRELOAD}}" "$@"
}}"""


class BenchError(Exception):
    pass


class Turn(NamedTuple):
    run: Run
    library: str

    def __str__(self) -> str:
        return f"'{self.run.program} {self.run.measure}' on {self.run.fabric} ({self.library})"


def schedule(runs: Iterable[Run], rounds: int | None) -> list[Turn]:
    """The libraries take turns at going first, so that a drift favours neither."""
    return [
        Turn(run, library)
        for run in runs
        for index in range(rounds or run.rounds)
        for library in ((run.baseline, OURS) if index % 2 else (OURS, run.baseline))
    ]


def source_of(run: Run, programs: Path) -> Path:
    return (SCRIPTS if run.program.endswith(".py") else programs) / run.program


def script(turns: list[Turn], libraries: dict[str, Path], programs: Path, quick: bool) -> str:
    """Ends the output of each turn with `= STATUS`, and stops at the first failure."""
    used = sorted({turn.library for turn in turns} - {PLAIN_TCP})
    commands = [["mkdir", "-p", *(f"{STAGE}/{name}" for name in used)]]
    commands += [["cp", str(libraries[name]), f"{STAGE}/{name}/{SONAME}"] for name in used]
    commands += [["cp", *sorted({str(source_of(turn.run, programs)) for turn in turns}), STAGE]]
    if any(turn.run.is_preloaded for turn in turns):
        commands.append(["cp", str(libraries[PRELOAD]), f"{STAGE}/{PRELOAD}"])
    if turns[0].run.fabric == "ib":
        commands.append(["fabric", "peer", "true"])  # sets up the remote host
    for run, library in turns:
        environment = [f"LD_LIBRARY_PATH={STAGE}/{library}", *run.environment]
        start = "preloaded" if run.is_preloaded and library == OURS else "env"
        counter = [str(SCRIPTS / "callgrind.py")] if run.clock == Clock.CALLGRIND else []
        arguments = [run.measure, "--quick"] if quick else [run.measure]
        turn = ["turn", start, *environment, *counter, f"{STAGE}/{run.program}", *arguments]
        link = ["fabric", "control", "link"]
        commands += [[*link, run.link], turn, [*link, "reset"]] if run.link else [turn]
    return "\n".join([PROLOGUE, *map(shlex.join, commands)])


def parse_figure(turn: Turn, line: str) -> tuple[str, Figure]:
    try:
        name, value, unit = line.split()
        if math.isfinite(float(value)):
            return name, Figure(float(value), unit)
    except ValueError:
        pass
    raise BenchError(f"{turn} printed {line!r}, which is not NAME VALUE UNIT")


class Transcript:
    """Takes in the lines of one boot."""

    def __init__(self, turns: list[Turn]) -> None:
        self.pending = list(turns)
        self.rounds: dict[Turn, Rounds] = {turn: [] for turn in turns}
        self.libibverbs: str | None = None
        self._notes: dict[str, str] = {}
        self._figures: dict[str, Figure] = {}

    def add(self, line: str) -> None:
        if not self.pending:
            raise BenchError(f"the guest printed {line!r} after the last measure")
        if line.startswith("= "):
            self._end_turn(self.pending.pop(0), line[2:])
        elif line.startswith("# "):
            key, _, value = line[2:].partition(" ")
            self._notes[key] = value
        else:
            name, figure = parse_figure(self.pending[0], line)
            self._figures[name] = figure

    def _end_turn(self, turn: Turn, status: str) -> None:
        if status not in ("0", str(STATUS_UNSUPPORTED)):
            raise BenchError(f"{turn} failed with status {status}")
        self._check_libraries(turn)
        if status == "0":
            self.rounds[turn].append(self._figures)
        elif turn.library == OURS:
            raise BenchError(f"{turn} lacks {self._notes.get('unsupported', 'a feature')}")
        self._notes, self._figures = {}, {}

    def _check_libraries(self, turn: Turn) -> None:
        librdmacm = self._notes.get("rdma_create_id")
        libibverbs = self._notes.get("ibv_get_device_list")
        sockets = self._notes.get("connect")
        if turn.library == PLAIN_TCP:
            if librdmacm or (libibverbs and not libibverbs.endswith(SIMULATOR)):
                raise BenchError(f"{turn} loaded {librdmacm or libibverbs}")
            return
        if turn.run.is_preloaded and sockets != f"{STAGE}/{PRELOAD}":
            raise BenchError(f"{turn} has its sockets from {sockets}")
        if librdmacm != f"{STAGE}/{turn.library}/{SONAME}":
            raise BenchError(f"{turn} loaded the wrong librdmacm: {librdmacm}")
        self.libibverbs = self.libibverbs or libibverbs
        if not libibverbs or libibverbs != self.libibverbs:
            raise BenchError(f"{turn} loaded {libibverbs}, and the others {self.libibverbs}")
