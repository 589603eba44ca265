# SPDX-License-Identifier: BSD-2-Clause
"""Builds the manual: section 3 from the public headers, the others from NAME.SECTION.md here."""

import argparse
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import calls
import header
import roff

HERE = Path(__file__).resolve().parent
HEADERS = "../../include/rdma/*.h"


@dataclass
class Page:
    names: list[str]  # the first has the text, and the others lead to it
    section: str
    markdown: str
    source: Path


def read_pages(sources: list[Path]) -> list[Page]:
    pages = []
    for source in sources:
        if source.suffix == ".md":
            name, section = source.stem.rsplit(".", 1)
            pages.append(Page([name], section, source.read_text(encoding="utf-8"), source))

    library = header.Library([source for source in sources if source.suffix == ".h"])
    for comment in library.comments:
        markdown = calls.page(comment, library)
        pages.append(Page(list(comment.summaries), "3", markdown, comment.header))
    return pages


def write_page(page: Page, lowdown: str, version: str, output: Path) -> None:
    name, *aliases = page.names
    changed = float(os.environ.get("SOURCE_DATE_EPOCH") or page.source.stat().st_mtime)
    date = time.strftime("%Y-%m-%d", time.gmtime(changed))
    text = roff.title(name, page.section, date, version) + roff.convert(page.markdown, lowdown)

    (output / f"{name}.{page.section}").write_text(text, encoding="ascii")
    for alias in aliases:
        link = f".so man{page.section}/{name}.{page.section}\n"
        (output / f"{alias}.{page.section}").write_text(link, encoding="ascii")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("sources", help="list a section's sources").add_argument("section")
    names = commands.add_parser("names", help="list the files that sources give")
    build = commands.add_parser("build", help="write those files")
    build.add_argument("--lowdown", default="lowdown")
    build.add_argument("--version", required=True)
    build.add_argument("--output", type=Path, required=True)
    for command in names, build:
        command.add_argument("sources", type=Path, nargs="+")
    arguments = parser.parse_args()

    if arguments.command == "sources":
        pattern = HEADERS if arguments.section == "3" else f"*.{arguments.section}.md"
        print(*sorted(path.relative_to(HERE) for path in HERE.glob(pattern)), sep="\n")
        return
    for page in read_pages(arguments.sources):
        if arguments.command == "names":
            print(*(f"{name}.{page.section}" for name in page.names), sep="\n")
        else:
            write_page(page, arguments.lowdown, arguments.version, arguments.output)


if __name__ == "__main__":
    try:
        main()
    except (header.Error, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"generate.py: {error}")
