# SPDX-License-Identifier: BSD-2-Clause
"""Reads the transcripts that the scenario program prints, and compares them."""

import re
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Optional

# Labels of the lines that say what the following ones describe.
HEADINGS = ("state of", "event", "look up", "hints", "option")

# What may differ on the simulator, as docs/sim-differences.md explains: patterns for the fabric and
# the scenario, for a line's label, and for the part of its value.
LEEWAY = (
    (".*", r"fcntl\(fd, F_GETFL\)", "^(32770|2)$"),
    ("roce .*", "(send|recv)_cq", r"\d+ entries"),
    ("roce .*", "srq", r"max_wr \d+"),
    ("roce .*", "cap.max_(send|recv)_wr|dlid|slid|raw_traffic", r"\d+"),
    ("roce given_path/0", "flow label", "^0x8?"),
    ("roce (connect_parameters|accept_while_holding_request)/.*", "max_(dest_)?rd_atomic", r"\d+"),
    ("roce .*", "path_mtu|is_global", "^[01]$"),
    ("roce .*", "qp_access_flags", "^(782|14)$"),
    ("roce tos_and_ack_timeout/0", "sl", r"\d+"),
    ("ib .*", "dlid", r"^49\d\d\d$"),
    ("ib (already_connected|(native|synchronous)_connection)/.*", "sq_psn", r"\d+"),
    ("ib.*", "cap.max_inline_data", r"\d+"),
    ("ibacm acm_gid/0", "ai_src_addr", r"GID \S+"),
)


@dataclass(frozen=True)
class Difference:
    key: str
    our_value: str


@dataclass(frozen=True)
class Line:
    label: str
    value: str
    difference: Optional[Difference]


@dataclass
class Scenario:
    lines: list[Line] = field(default_factory=list)
    ending: str = "cut short"


@dataclass
class Transcript:
    library: str = ""
    scenarios: dict[str, Scenario] = field(default_factory=dict)
    complete: bool = False


def parse(text: str) -> Transcript:
    transcript = Transcript()
    scenario = Scenario()
    difference = None
    for line in text.splitlines():
        label, _, value = line.partition("\t")
        if label == "@library":
            transcript.library = value
        elif label == "@scenario":
            scenario = transcript.scenarios[value] = Scenario()
            difference = None
        elif label == "@differs":
            difference = Difference(*value.split("\t"))
        elif label == "@end":
            scenario.ending = value
        elif label == "@done":
            transcript.complete = True
        else:
            scenario.lines.append(Line(label, value, difference))
            difference = None
    return transcript


def line_problem(debian: Optional[Line], ours: Line, documented: set[str]) -> Optional[str]:
    """What is wrong with our line. Debian's is None if its library had crashed by then."""
    theirs = debian.value if debian else "a crash"
    if not ours.difference:
        return None if theirs == ours.value else f"Debian's gives {theirs}, ours {ours.value}"
    key, expected = ours.difference.key, ours.difference.our_value
    if key not in documented:
        return f"`{key}` is not in docs/differences.md"
    if ours.value != expected:
        return f"`{key}` promises {expected}, but ours gives {ours.value}"
    if theirs == ours.value:
        return f"`{key}` promises a difference, but both give {theirs}"
    return None


def problems(debian: Scenario, ours: Scenario, documented: set[str]) -> list[str]:
    found = []
    heading = "at the start"
    for number, (theirs, line) in enumerate(zip_longest(debian.lines, ours.lines), 1):
        if not line or (theirs.label != line.label if theirs else debian.ending != "crashed"):
            found.append(f"line {number}: the runs part: Debian's {theirs}, ours {line}")
            break
        if problem := line_problem(theirs, line, documented):
            found.append(f"line {number} ({heading}): {line.label}: {problem}")
        if line.label in HEADINGS:
            heading = f"{line.label} {line.value}"

    explained_crash = debian.ending == "crashed" and len(ours.lines) > len(debian.lines)
    if debian.ending != "finished" and not explained_crash:
        found.append(f"on Debian's library: {debian.ending} after {debian.lines[-1:]}")
    if ours.ending != "finished":
        found.append(f"on our library: {ours.ending} after {ours.lines[-1:]}")
    if not ours.lines:
        found.append("the scenario recorded nothing")
    return found


def without_leeway(line: Line, title: str) -> str:
    for titles, labels, part in LEEWAY:
        if re.fullmatch(titles, title) and re.fullmatch(labels, line.label):
            return re.sub(part, "any", line.value)
    return line.value


def departures(real: Scenario, simulated: Scenario, title: str) -> list[str]:
    """Where one library has shown something else on the simulator than in the guest."""
    found = []
    for number, (theirs, line) in enumerate(zip_longest(real.lines, simulated.lines), 1):
        if not theirs or not line or theirs.label != line.label:
            found.append(f"line {number}: the runs part: the guest {theirs}, the simulator {line}")
            break
        if theirs != line and without_leeway(theirs, title) != without_leeway(line, title):
            found.append(f"line {number}: {line.label}: the guest gives {theirs.value}, "
                         f"the simulator {line.value}")
    if real.ending != simulated.ending:
        found.append(f"the guest's run {real.ending}, the simulator's {simulated.ending}")
    return found
