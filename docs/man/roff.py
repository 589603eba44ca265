# SPDX-License-Identifier: BSD-2-Clause
"""Turns a page's Markdown into roff with lowdown, and makes that follow the manual's customs."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Callable

VOLUMES = {"1": "RDMA Programs", "3": "RDMA Connection Manager", "7": "RDMA Connection Manager"}

LOWDOWN_OPTIONS = [
    "-Tman",
    "-Mshiftheadinglevelby=-1",
    "--out-no-smarty",
    "--parse-no-autolink",
    "--parse-no-intraemph",
    "--parse-no-metadata",
    "--parse-no-super",
]

# lowdown's way of taking back the empty line in front of an indented paragraph.
PULL_UP = r"\.if n \\\n\.sp -1v?\n\.if t \\\n\.sp -0\.25v\n"

NARROW_COLUMN = 32  # characters; a wider column is filled, and gets the room that is left


def lay_out_table(table: re.Match[str]) -> str:
    """lowdown fills every cell, which makes columns too narrow for long names."""
    rows = [[" ".join(cell.splitlines()) for cell in re.findall(r"T\{\n(.*?)T\}", row, re.S)]
            for row in re.findall(r"^T\{\n.*?T\}$", table[0], re.S | re.M)]
    wide = [max(len(re.sub(r"\\f.", "", cell)) for cell in column) > NARROW_COLUMN
            for column in zip(*rows)]
    formats = ["lx" if is_wide else "l" for is_wide in wide]
    lines = [".PP", ".TS", "allbox;", " ".join(key + "b" for key in formats),
             " ".join(formats) + "."]
    for row in rows:
        lines.append("\t".join(f"T{{\n.na\n\\&{cell}\nT}}" if is_wide else f"\\&{cell}"
                               for cell, is_wide in zip(row, wide)))
    return "\n".join([*lines, ".TE", ".sp", ""])


REPAIRS: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    (rf'^\.[LP]P\n((?:[^.].*\n)+){PULL_UP}\.IP "" \d+n\n',
     lambda found: ".TP\n" + " ".join(found[1].splitlines()) + "\n"),
    (rf"^{PULL_UP}", ""),
    (r"^(\.S[HS])\n(?!\.)", r"\1 "),  # whatis needs the heading on the macro's line
    (r"^\.TS\n(?s:.*?)^\.TE\n", lay_out_table),
    (r"^\.LP$", ".PP"),
    (r"^(\.S[HS] .*\n)\.PP\n", r"\1"),
    (r"^(\.EX\n(?s:.*?)^\.EE\n)", r".in +4n\n\1.in\n"),
    (r"^(\.SH SYNOPSIS\n)\.in \+4n\n((?s:.*?)^\.EE\n)\.in\n", r"\1\2"),
    (r"\\f(C|\(C[RB]|\[C[RB]\])", r"\\fB"),  # a terminal has no typewriter font
    (r"\\f(\(CI|\[CI\])", r"\\fI"),
    (r"(?<!\\) +$", ""),
]

# Characters that groff would typeset, so that they could be neither searched for nor pasted.
LITERALS = {"-": r"\-", "'": r"\(aq", "`": r"\(ga", "^": r"\(ha", "~": r"\(ti"}


def title(name: str, section: str, date: str, version: str) -> str:
    # Names must not be hyphenated, and long ones leave holes in justified lines.
    return (f"'\\\" t\n"
            f'.TH {name.upper()} {section} {date} "rdma-cm {version}" "{VOLUMES[section]}"\n'
            ".nr HY 0\n.nh\n.ad l\n")


def prepare(markdown: str) -> str:
    """Keeps only the text of a relative link, and stops <this> from being dropped as HTML."""
    def replace(found: re.Match[str]) -> str:
        return found["code"] or found["link"] or r"\<"

    return re.sub(r"(?P<code>^ *```(?s:.*?)^ *```|`[^`]*`)"
                  r"|\[(?P<link>[^][]+)\]\((?!\w+://)[^()\s]+\)"
                  r"|(?<!\\)<(?!\w+://)", replace, markdown, flags=re.M)


def as_glossary(bullets: re.Match[str]) -> str:
    """A list whose items all read "term: text" becomes tagged paragraphs, as options are."""
    items = [re.fullmatch(r"((?:`[^`]*`|[^`:.])+): (.+)", " ".join(item.split()))
             for item in re.split(r"^- ", bullets[0], flags=re.M)[1:]]
    if not all(items):
        return bullets[0]
    return "\n".join(f"{item[1]}\n: {item[2]}\n" for item in items if item)


def spell_out(line: str) -> str:
    if line.startswith("."):
        pattern = r"[^\0-\x7f]"
    else:
        pattern = r"\\(?:\(..|\[.*?\]|.)|[-'`^~]|[^\0-\x7f]"

    def replace(found: re.Match[str]) -> str:
        text = found[0]
        return text if text[0] == "\\" else LITERALS.get(text, f"\\[u{ord(text):04X}]")

    return re.sub(pattern, replace, line)


def convert(markdown: str, lowdown: str) -> str:
    """The body of a page, from the first heading of the second level on."""
    body = prepare(markdown[markdown.find("## "):])
    body = re.sub(r"^(?:- .*\n(?:  .*\n)*)+", as_glossary, body, flags=re.M)
    text = subprocess.run([lowdown, *LOWDOWN_OPTIONS], input=body, stdout=subprocess.PIPE,
                          encoding="utf-8", check=True).stdout
    for pattern, replacement in REPAIRS:
        text = re.sub(pattern, replacement, text, flags=re.M)
    return "".join(spell_out(line) + "\n" for line in text.splitlines())
