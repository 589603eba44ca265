# SPDX-License-Identifier: BSD-2-Clause
"""What a row of the benchmark's table is, and the arithmetic that fills it in."""

import math
from dataclasses import dataclass
from enum import Enum
from statistics import median
from typing import NamedTuple

# The libraries. The last is ours, compiled without its trace points.
OURS, UPSTREAM, UNTRACED = "ours", "upstream", "untraced"
# A baseline with no library. Against it, ours runs under librspreload.
PLAIN_TCP = "plain-tcp"


class Clock(Enum):
    INSTRUCTIONS = "instructions"  # one CPU; also for whatever is counted, not timed
    WALL = "wall-clock"  # two CPUs
    # These two are on the simulator.
    NATIVE = "native"
    CALLGRIND = "callgrind"


@dataclass(frozen=True)
class Run:
    """`PROGRAM MEASURE`. Runs with the same clock and fabric share a boot."""

    program: str
    measure: str
    clock: Clock = Clock.INSTRUCTIONS
    fabric: str = "roce"
    environment: tuple[str, ...] = ()  # NAME=VALUE
    rounds: int = 5
    baseline: str = UPSTREAM
    link: str = ""  # on the simulator, what follows `link` in its control language

    @property
    def is_preloaded(self) -> bool:
        return self.baseline == PLAIN_TCP


@dataclass(frozen=True)
class Target:
    limit: float
    on_ratio: bool  # or else on this library's own figure
    is_ceiling: bool

    def allows(self, value: float) -> bool:
        return value <= self.limit if self.is_ceiling else value >= self.limit


def at_most(limit: float) -> Target:
    return Target(limit, on_ratio=False, is_ceiling=True)


def ratio_at_most(limit: float) -> Target:
    return Target(limit, on_ratio=True, is_ceiling=True)


def ratio_at_least(limit: float) -> Target:
    return Target(limit, on_ratio=True, is_ceiling=False)


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    run: Run
    figure: str  # a NAME that the run prints
    target: Target | None = None
    over: str | None = None  # another NAME of the same run, by which the figure is divided
    is_newer: bool = False  # an older upstream leaves the figure out of its run


class Figure(NamedTuple):
    value: float
    unit: str


# What one library printed in each round of a run. Empty if it lacks the feature.
Rounds = list[dict[str, Figure]]


class Spread(NamedTuple):
    median: float
    low: float
    high: float


class Verdict(Enum):
    NONE = ""
    MET = "met"
    MET_MOSTLY = "met, not in every round"
    MISSED_MOSTLY = "missed, not in every round"
    MISSED = "missed"
    UNKNOWN = "not measured"


@dataclass(frozen=True)
class Result:
    row: Row
    unit: str
    rounds: int
    ours: Spread | None
    upstream: Spread | None
    ratio: Spread | None

    @property
    def judged(self) -> Spread | None:
        """What the target is about; without one, the ratio if there is any."""
        if self.row.target:
            return self.ratio if self.row.target.on_ratio else self.ours
        return self.ratio or self.ours

    @property
    def verdict(self) -> Verdict:
        target, judged = self.row.target, self.judged
        if not target:
            return Verdict.NONE
        if not judged:
            return Verdict.UNKNOWN
        unanimous = target.allows(judged.low) == target.allows(judged.high)
        if target.allows(judged.median):
            return Verdict.MET if unanimous else Verdict.MET_MOSTLY
        return Verdict.MISSED if unanimous else Verdict.MISSED_MOSTLY


def spread(values: list[float]) -> Spread | None:
    """None if there is no value, or if one is undefined."""
    if not values or not all(map(math.isfinite, values)):
        return None
    return Spread(median(values), min(values), max(values))


def divide(value: float, divisor: float) -> float:
    return value / divisor if divisor else math.nan


def values_of(row: Row, rounds: Rounds) -> list[float]:
    return [
        divide(figures[row.figure].value, figures[row.over].value if row.over else 1)
        for figures in rounds
    ]


def summarise(row: Row, ours: Rounds, upstream: Rounds) -> Result:
    """Ratios are taken within a round, where both libraries met the same conditions."""
    if row.is_newer and not any(row.figure in figures for figures in upstream):
        upstream = []
    our_values, their_values = values_of(row, ours), values_of(row, upstream)
    ratios = [divide(mine, theirs) for mine, theirs in zip(our_values, their_values)]
    units = [figures[row.figure].unit for figures in ours + upstream]
    unit = "times" if row.over else next(iter(units), "")
    return Result(row, unit, len(ours), spread(our_values), spread(their_values), spread(ratios))
