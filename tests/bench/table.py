# SPDX-License-Identifier: BSD-2-Clause
"""Results as text, or as Markdown."""

from model import Result, Spread, Target

HEADINGS = ["Measure", "Unit", "Ours", "Upstream", "Ratio", "Spread", "Target", "Result"]
NUMERIC = {"Ours", "Upstream", "Ratio"}
ABSENT = "-"


def number(value: float) -> str:
    if abs(value) >= 100 or value == round(value):
        return f"{value:,.0f}"
    return f"{value:.1f}" if abs(value) >= 10 else f"{value:.3f}"


def middle(spread: Spread | None) -> str:
    return number(spread.median) if spread else ABSENT


def extent(result: Result) -> str:
    spread = result.judged
    if not spread:
        return ABSENT
    if result.rounds == 1:
        return "one round"
    low, high = number(spread.low), number(spread.high)
    return "none" if low == high else f"{low} to {high}"


def goal(target: Target | None) -> str:
    if not target:
        return ""
    subject = "ratio" if target.on_ratio else "ours"
    return f"{subject} {'<=' if target.is_ceiling else '>='} {target.limit:.4g}"


def cells(result: Result) -> list[str]:
    figures = [middle(spread) for spread in (result.ours, result.upstream, result.ratio)]
    judgement = [extent(result), goal(result.row.target), result.verdict.value]
    return [result.row.title, result.unit, *figures, *judgement]


def as_markdown(results: list[Result]) -> str:
    rule = "|" + "".join("--:|" if heading in NUMERIC else "---|" for heading in HEADINGS)
    lines = ["| " + " | ".join(line) + " |" for line in [HEADINGS, *map(cells, results)]]
    return "\n".join([lines[0], rule, *lines[1:]])


def as_text(results: list[Result]) -> str:
    lines = [HEADINGS, *([cell.replace("`", "") for cell in cells(r)] for r in results)]
    widths = [max(map(len, column)) for column in zip(*lines)]
    return "\n".join(
        "  ".join(
            cell.rjust(width) if heading in NUMERIC else cell.ljust(width)
            for cell, width, heading in zip(line, widths, HEADINGS)
        ).rstrip()
        for line in lines
    )
