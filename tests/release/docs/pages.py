# SPDX-License-Identifier: BSD-2-Clause
"""Reads the project's Markdown: code blocks, sections, links and anchors."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def all_pages() -> list[Path]:
    return [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def c_examples(text: str) -> list[tuple[int, str]]:
    """Each C block, with the number of its first line."""
    return [
        (text.count("\n", 0, block.start(2)) + 1, block[2])
        for block in FENCE.finditer(text)
        if block[1] == "c"
    ]


def named_example(text: str, name: str) -> str:
    """The block that starts with a comment of just this name; empty if there is none."""
    start = re.compile(rf"(#!.*\n)?(/\* {re.escape(name)} \*/|# {re.escape(name)})\n")
    return next((block[2] for block in FENCE.finditer(text) if start.match(block[2])), "")


def section(text: str, title: str) -> str:
    """What stands under a second-level heading; empty if there is none."""
    return text.partition(f"\n## {title}\n")[2].partition("\n## ")[0]


def relative_links(text: str) -> list[str]:
    prose = re.sub(r"`[^`]*`", "", FENCE.sub("", text))
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", prose) if ":" not in link]


def anchors(text: str) -> set[str]:
    """The names that GitHub and its like give to the headings."""
    titles = re.findall(r"^#+ (.*)", FENCE.sub("", text), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}
