#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-2-Clause
"""check.py PROGRAM... -- COMPILER...: holds the docs against the programs and the source (TAP)."""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from pages import ROOT, all_pages, anchors, c_examples, relative_links, section

# For an example that includes nothing itself.
PRELUDE = "#include <rdma/rdma_verbs.h>\n#include <rdma/rsocket.h>\n#include <stdio.h>\n"
SECTIONS = ["NAME", "SYNOPSIS", "DESCRIPTION", "OPTIONS", "EXIT STATUS", "EXAMPLES", "SEE ALSO"]


def read(path: Path) -> str:
    return path.read_text(encoding="utf-8")


def mismatches(documented: set[str], real: set[str]) -> Iterator[str]:
    yield from (f"{name} is not documented" for name in sorted(real - documented))
    yield from (f"{name} is documented, but does not exist" for name in sorted(documented - real))


def broken_links(page: Path) -> Iterator[str]:
    for link in relative_links(read(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists():
            yield f"{link}: no such file"
        elif anchor and anchor not in anchors(read(target)):
            yield f"{link}: no such heading"


def compiler_errors(compiler: list[str], page: Path, line: int, code: str) -> Iterator[str]:
    source = ("" if "#include" in code else PRELUDE) + f'#line {line} "{page.name}"\n{code}'
    command = [*compiler, "-Wall", "-Werror", "-S", "-o", "-", "-x", "c", "-"]
    result = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
    if result.returncode:
        yield from result.stderr.splitlines() or ["the compiler failed"]


def options_in(text: str, separator: str) -> dict[str, str]:
    """Maps each option to its entry's text. The options are those that start an entry."""
    options = {}
    for entry in re.split(separator, text, flags=re.MULTILINE)[1:]:
        names = re.match(r"(--?[\w-]+(, )?)+", entry.replace("`", ""))
        options.update(dict.fromkeys(names[0].split(", ") if names else [], entry))
    return options


def numbers_in(text: str) -> set[str]:
    return set(re.findall(r"\b\d\w*(?:\.\d+)*", text))


def page_faults(program: Path) -> Iterator[str]:
    page = ROOT / "docs" / "man" / f"{program.name}.1.md"
    if not page.exists():
        yield "there is no page"
        return
    text = read(page)
    if not text.startswith(f"# {program.name}(1)\n\n## NAME\n\n{program.name} - "):
        yield "the page does not start with its title and name"
    yield from (f"there is no {title}" for title in SECTIONS if not section(text, title))

    usage = subprocess.check_output([program, "--help"], text=True)
    real = options_in(usage, r"^  (?=-)")
    documented = options_in(section(text, "OPTIONS"), r"^- (?=`-)")
    yield from mismatches(set(documented), set(real))
    for option in sorted(real.keys() & documented.keys()):
        entry = real[option].partition("\n\n")[0]
        for number in sorted(numbers_in(entry) - numbers_in(documented[option])):
            yield f"{option}: --help has the figure {number}, and the page does not"


def settings_faults() -> Iterator[str]:
    source = "".join(read(path) for path in sorted((ROOT / "librdmacm").rglob("*.[ch]")))
    patterns = [
        r'\b(?:\w*getenv|get|get_\w+|is_on)\("(\w+)"',
        r'"((?:RDMACM|RDMAV|RDMA_SIM|RS)_[A-Z_]+)"',
        r'\bappend\("([A-Z_]+)"',
        r'read_number\(directory, "(\w+)"',
        r'"(?:%s/)?(\w+_config|ibacm\.\w+)"',
    ]
    real = {name for pattern in patterns for name in re.findall(pattern, source)}
    rows = re.findall(r"^\| `([^`]+)` \|", read(ROOT / "docs" / "settings.md"), re.MULTILINE)
    yield from mismatches(set(rows), real)


def unlisted_pages() -> Iterator[str]:
    index = ROOT / "docs" / "README.md"
    listed = {ROOT / "README.md", index} | {
        (page.parent / link.partition("#")[0]).resolve()
        for page in (index, ROOT / "docs" / "examples.md")
        for link in relative_links(read(page))
    }
    yield from (f"{page.name} is not listed" for page in all_pages() if page not in listed)


def checks(programs: list[str], compiler: list[str]) -> Iterator[tuple[str, Iterator[str]]]:
    for page in all_pages():
        name = page.relative_to(ROOT)
        if relative_links(read(page)):
            yield f"the links of {name} resolve", broken_links(page)
        for line, code in c_examples(read(page)):
            yield f"{name}:{line} compiles", compiler_errors(compiler, page, line, code)
    for program in map(Path, programs):
        yield f"the page of {program.name} agrees with --help", page_faults(program)
    yield "settings.md has every variable and file", settings_faults()
    yield "the index or examples.md lists every page", unlisted_pages()


def main(arguments: list[str]) -> int:
    split = arguments.index("--")
    planned = list(checks(arguments[:split], arguments[split + 1 :]))
    print(f"1..{len(planned)}")
    status = 0
    for title, check in planned:
        faults = list(check)
        for fault in faults:
            print(f"# {fault}")
            status = 1
        print(f"{'not ok' if faults else 'ok'} - {title}")
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
