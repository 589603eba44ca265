# SPDX-License-Identifier: BSD-2-Clause
"""Runs clang-tidy or sparse on source files, in parallel, with the flags of a meson build.

usage: analyse.py clang-tidy|sparse BUILD FILE...
"""

import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

Command = list[str]
PUBLIC_HEADERS = Path(__file__).resolve().parents[2] / "include"


def read_flags(build: Path) -> dict[Path, Command]:
    """The preprocessor and language flags of each file, from the first target that has it."""
    flags: dict[Path, Command] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = iter(shlex.split(entry["command"]))
        kept = []
        for word in words:
            if word in ("-include", "-isystem"):
                kept += [word, next(words)]
            elif word.startswith(("-I", "-D", "-U", "-std=", "-isystem")):
                kept.append(word)
        flags.setdefault((build / entry["file"]).resolve(), kept)
    return flags


def flags_for(source: Path, flags: dict[Path, Command]) -> Command:
    """A file that meson does not compile itself borrows the flags of its nearest neighbour."""
    if source in flags:
        return flags[source]
    nearest = max(flags, key=lambda other: len(os.path.commonpath([source, other])))
    standard = source.suffix == nearest.suffix
    borrowed = [flag for flag in flags[nearest] if standard or not flag.startswith("-std=")]
    return [*borrowed, f"-I{PUBLIC_HEADERS}"]


def annotate_socket_header(build: Path) -> Path:
    """A folder with a copy of netinet/in.h whose wire fields have big-endian types."""
    text = Path("/usr/include/netinet/in.h").read_text()
    for pattern, replacement in (
        (r"typedef uint16_t in_port_t", "typedef __be16 in_port_t"),
        (r"in_addr_t s_addr", "__be32 s_addr"),
        (r"uint32_t sin6_flowinfo", "__be32 sin6_flowinfo"),
        (r"uint(16|32)_t (__u6_addr\d+)", r"__be\1 \2"),
    ):
        text = re.sub(pattern, replacement, text)
    header = build / "sparse-include/netinet/in.h"
    header.parent.mkdir(parents=True, exist_ok=True)
    header.write_text("#include <linux/types.h>\n" + text)
    return header.parents[1]


def sparse_command(build: Path) -> Command:
    multiarch = subprocess.check_output(["gcc", "-print-multiarch"], text=True).strip()
    return [
        "sparse",
        "-Wsparse-error",
        "-Wbitwise",
        # glibc's socket calls take transparent unions, and `= { 0 }` is ordinary C.
        "-Wno-transparent-union",
        "-Wno-universal-initializer",
        "-D__STDC_NO_VLA__",
        f"-I{annotate_socket_header(build)}",
        *("-multiarch-dir", multiarch),
        *("-include", str(Path(__file__).resolve().with_name("sparse.h"))),
    ]


def passes(command: Command, build: Path) -> bool:
    result = subprocess.run(
        command, cwd=build, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    if result.returncode:
        print(result.stdout, end="", flush=True)
    return result.returncode == 0


def main() -> int:
    tool, build = sys.argv[1], Path(sys.argv[2]).resolve()
    sources = [Path(name).resolve() for name in sys.argv[3:]]
    flags = read_flags(build)
    if tool == "sparse":
        sparse = sparse_command(build)
        commands = [[*sparse, *flags_for(file, flags), str(file)] for file in sources]
    else:
        commands = [[tool, "--quiet", str(file), "--", *flags_for(file, flags)] for file in sources]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda command: passes(command, build), commands))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
