# SPDX-License-Identifier: BSD-2-Clause
"""Builds a probe from all that a set of headers declares, and measures it against any headers."""

import re
import struct
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

HEADERS = (
    "infiniband/ib.h",
    "rdma/rdma_cma.h",
    "rdma/rdma_cma_abi.h",
    "rdma/rdma_verbs.h",
    "rdma/rsocket.h",
)
INCLUDES = "".join(f"#include <{header}>\n" for header in HEADERS)


def compile_text(compiler: list[str], source: str, *options: str, language: str = "c") -> str:
    command = [*compiler, "-x", language, "-", *options]
    result = subprocess.run(command, input=source, text=True, capture_output=True)
    if result.returncode:
        raise AssertionError(f"{' '.join(command)} failed:\n{result.stderr}")
    return result.stdout


def own_text(compiler: list[str], include: Path) -> str:
    """The preprocessed text of the headers themselves, with their macro definitions."""
    wanted = {str(include / header) for header in HEADERS}
    lines, inside = [], False
    for line in compile_text(compiler, INCLUDES, f"-I{include}", "-E", "-dD").splitlines():
        if marker := re.match(r'# \d+ "(.*)"', line):
            inside = marker[1] in wanted
        elif inside:
            lines.append(line)
    return "\n".join(lines)


def members(tokens: Iterator[str]) -> list[str]:
    """The members up to the closing brace; nested ones are named as offsetof wants them."""
    found: list[str] = []
    nested: list[str] = []
    name = ""
    for token in tokens:
        if token == "}":
            break
        if token == "{":
            nested, name = members(tokens), ""
        elif token == ";":
            found += [name, *(f"{name}.{inner}" for inner in nested)] if name else nested
            nested, name = [], ""
        elif not token.startswith("["):
            name = token
    return found


def member_expressions(tag: str, member: str) -> list[str]:
    offset = f"offsetof({tag}, {member})"
    # The size of the first element also stands for an array of open length.
    element = "[0]" if member == "path_data" else ""
    return [offset, f"sizeof((({tag} *)0)->{member}{element})"]


def layout_expressions(text: str) -> Iterator[str]:
    code = re.sub(r"^#.*", "", text, flags=re.MULTILINE)
    for start in re.finditer(r"^(struct \w+)\s*\{", code, re.MULTILINE):
        tag = start[1]
        yield from (f"sizeof({tag})", f"_Alignof({tag})")
        tokens = re.findall(r"\[[^]]*\]|\w+|[{};]", code[start.end() :])
        for member in members(iter(tokens)):
            yield from member_expressions(tag, member)


def constant_expressions(text: str) -> Iterator[str]:
    for tag, body in re.findall(r"\benum\s*(\w*)\s*\{([^}]*)\}", text):
        if tag:
            yield f"sizeof(enum {tag})"
        yield from re.findall(r"(?:^|,)\s*(\w+)", body)
    # Include guards have no value, and are no part of the interface.
    for name in re.findall(r"^#define (\w+) +\S", text, re.MULTILINE):
        if name.startswith("sib_"):
            yield from member_expressions("struct ib_addr", name)
        else:
            yield from (name, f"sizeof({name})")


def function_expressions(compiler: list[str], include: Path) -> Iterator[str]:
    with tempfile.NamedTemporaryFile("r") as listing:
        options = (f"-I{include}", "-fsyntax-only", "-aux-info", listing.name)
        compile_text(compiler, INCLUDES, *options)
        prototypes = Path(listing.name).read_text()
    pattern = r"^/\* (.*):\d+:\w+ \*/ (?:extern|static) (.*?)(\w+) (\(.*?\));"
    for file, result, name, parameters in re.findall(pattern, prototypes, re.MULTILINE):
        if file in (str(include / header) for header in HEADERS):
            yield f"__builtin_types_compatible_p(__typeof__({name}), {result}{parameters})"


def expressions(compiler: list[str], include: Path) -> list[str]:
    text = own_text(compiler, include)
    functions = function_expressions(compiler, include)
    return [*layout_expressions(text), *constant_expressions(text), *functions]


def measure(compiler: list[str], include: Path, wanted: list[str]) -> dict[str, int]:
    """Reads the values from an object file, so the target need not be able to run here."""
    source = f"{INCLUDES}#include <stddef.h>\n"
    source += '__attribute__((section(".probe"))) const unsigned long long values[] = {\n'
    source += "".join(f"{expression},\n" for expression in wanted) + "};\n"
    with tempfile.TemporaryDirectory() as folder:
        code, data = f"{folder}/probe.o", f"{folder}/probe"
        compile_text(compiler, source, f"-I{include}", "-c", "-o", code)
        subprocess.run(["objcopy", "-O", "binary", "-j", ".probe", code, data], check=True)
        values = struct.unpack(f"={len(wanted)}Q", Path(data).read_bytes())
    return dict(zip(wanted, values))
