#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-2-Clause
"""Checks the pages that meson installs: that none is missing, and that each is well made."""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
HEADERS = sorted((ROOT / "include" / "rdma").glob("*.h"))

# Upstream added these after the release that Debian 12 has.
NEWER_PAGES = ["rdma_freeaddrinfo.3", "rdma_query_addrinfo.3", "rdma_resolve_addrinfo.3",
               "rdma_write_cm_event.3"]
# Other packages' pages, whose names look like ours.
FOREIGN_PAGES = {"rdma.8", "read.2", "readv.2", "recv.2", "recvfrom.2", "recvmsg.2", "rename.2",
                 "rxe.7"}
# These set no errno, though they return something.
INFALLIBLE = {"rdma_cm_version.3",
              "rdma_event_status_str.3", "rdma_event_str.3", "rdma_get_dst_port.3",
              "rdma_get_local_addr.3", "rdma_get_peer_addr.3", "rdma_get_src_port.3",
              "rdma_seterrno.3"}


def plain(roff):
    return re.sub(r"\\f.|\\&", "", roff).replace("\\-", "-")


def sections(roff):
    parts = re.split(r"^\.SH (.*)\n", plain(roff), flags=re.M)
    return dict(zip(parts[1::2], parts[2::2]))


class Manual:
    def __init__(self, pages, programs):
        self.programs = programs
        self.files = {page.name: page for page in pages}
        self.texts, self.links = {}, {}
        for name, page in self.files.items():
            text = page.read_text()
            if link := re.fullmatch(r"\.so man\d/(.*)\n", text):
                self.links[name] = link[1]
            else:
                self.texts[name] = text

    def lacks(self, names, at_least):
        if len(names) < at_least:
            yield f"only {len(names)} names were found to look for"
        yield from (f"{name} is missing" for name in names if name not in self.files)

    def calls(self):
        return {name: sections(text) for name, text in self.texts.items() if name.endswith(".3")}


def every_exported_symbol_has_a_page(manual):
    lines = (ROOT / "tests" / "release" / "abi" / "symbols.txt").read_text().splitlines()
    return manual.lacks([line.split()[1] + ".3" for line in lines if line[:1] not in "#"], 74)


def every_inline_call_has_a_page(manual):
    names = [name + ".3" for header in HEADERS
             for name in re.findall(r"^static inline [^(]*?(\w+)\(", header.read_text(), re.M)
             if not name.startswith("rdma_inline_")]
    return manual.lacks(names, 18)


def every_program_has_a_page(manual):
    return manual.lacks([program.name + ".1" for program in manual.programs], 13)


def every_page_of_upstream_exists(manual):
    distro = subprocess.check_output([ROOT / "tests" / "guest" / "fetch", "distro"], text=True)
    names = [page.stem for page in Path(distro.strip()).glob("usr/share/man/man?/*.gz")]
    return manual.lacks([*names, *NEWER_PAGES, "rdma_cm.7", "rsocket.7"], 70)


def name_lines_are_parsable_and_list_every_alias(manual):
    for name in manual.files:
        text = manual.texts.get(manual.links.get(name, name), "")
        line = re.search(r"^\.SH NAME\n([-\\\w, ]+?) \\- \S", text, re.M)
        if not line or name[:-2] not in plain(line[1]).split(", "):
            yield f"{name} is not in its page's NAME line"


def calls_have_all_sections(manual):
    for name, parts in manual.calls().items():
        wanted = ["SYNOPSIS", "DESCRIPTION", "RETURN VALUE", "SEE ALSO"]
        if parts.get("RETURN VALUE") != "None.\n" and name not in INFALLIBLE:
            wanted.append("ERRORS")
        yield from (f"{name} has no {heading}" for heading in wanted if not parts.get(heading))


def synopses_and_errors_agree_with_the_compiler(manual):
    code = ["#include <errno.h>"]
    for parts in manual.calls().values():
        code.append(re.search(r"^\.EX\n(.*?)^\.EE", parts["SYNOPSIS"], re.S | re.M)[1])
        code += [f"_Static_assert(({names}) > 0, \"\");".replace(", E", " + E")
                 for names in re.findall(r"^\.TP\n(.*)", parts.get("ERRORS", ""), re.M)]
    result = subprocess.run(["cc", "-fsyntax-only", f"-I{ROOT / 'include'}", "-xc", "-"],
                            input="\n".join(code), text=True, capture_output=True)
    return result.stderr.splitlines() or ["the compiler failed"] if result.returncode else []


def references_resolve(manual):
    for name, text in manual.texts.items():
        for page, section in re.findall(r"\b(r[\w-]+|cmtime|mckey|ucmatose|udaddy|udpong)\(([1-8])\)",
                                        plain(text)):
            if f"{page}.{section}" not in {*manual.files, *FOREIGN_PAGES}:
                yield f"{name} refers to {page}({section})"


def no_markdown_is_left(manual):
    for name, text in manual.texts.items():
        prose = plain(re.sub(r"^\.EX\n.*?^\.EE\n", "", text, flags=re.S | re.M))
        for found in re.findall(r"^.*(?:\*\*\w|\]\(|\|--|\\\(ga|(?<!\w)@[a-z]).*", prose, re.M):
            yield f"{name}: {found}"


def mandoc_has_no_warning(manual):
    result = subprocess.run(["mandoc", "-Tlint", "-Wwarning", *map(manual.files.get, manual.texts)],
                            text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return result.stdout.splitlines() or ["mandoc failed"] if result.returncode else []


def a_comment_that_has_drifted_stops_the_build(_):
    cases = {
        " * f() - do\n * @old: gone\n": "disagree on new, old",
        " * g() - do\n": "no declaration",
        " * f() - do\n * @new: it\n *\n * Types: absent\n": "no header defines absent",
        " * f() - do\n * @new: it\n *\n * Errors: as for nothing.\n": "errors of nothing",
    }
    with tempfile.NamedTemporaryFile(suffix=".h") as header:
        for comment, complaint in cases.items():
            Path(header.name).write_text(f"/**\n{comment} */\nint f(int new);\n")
            command = [sys.executable, ROOT / "docs" / "man" / "generate.py", "names", header.name]
            result = subprocess.run(command, text=True, capture_output=True)
            if not result.returncode or complaint not in result.stderr:
                yield f"expected '{complaint}', got '{result.stderr.strip()}'"


CHECKS = [
    every_exported_symbol_has_a_page,
    every_inline_call_has_a_page,
    every_program_has_a_page,
    every_page_of_upstream_exists,
    name_lines_are_parsable_and_list_every_alias,
    calls_have_all_sections,
    synopses_and_errors_agree_with_the_compiler,
    references_resolve,
    no_markdown_is_left,
    mandoc_has_no_warning,
    a_comment_that_has_drifted_stops_the_build,
]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=Path, nargs="*")
    parser.add_argument("--pages", type=Path, nargs="*")
    arguments = parser.parse_args()
    if not arguments.pages or not shutil.which("mandoc"):
        print("1..0 # SKIP needs mandoc, and a build that was configured with lowdown")
        return 0

    manual = Manual(arguments.pages, arguments.programs)
    failed = False
    print(f"1..{len(CHECKS)}")
    for number, check in enumerate(CHECKS, 1):
        faults = list(check(manual))
        failed |= bool(faults)
        for fault in faults:
            print("#", fault)
        print("not ok" if faults else "ok", number, "-", check.__name__.replace("_", " "))
    return failed


if __name__ == "__main__":
    sys.exit(main())
