#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-2-Clause
"""Checks that no file of librdmacm/ includes a header of a higher layer, and prints TAP."""

import posixpath
import re
import sys
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[3] / "librdmacm"

# Each product's directories, from the lowest layer up. Those in one string cannot use each other.
LAYERS = {
    "common": [""],
    "cm": ["wire", "kernel", "device", "acm", "id", "qp", "event", "api"],
    "rsocket": ["proto", "core", "stream dgram poll", "api"],
    "preload": ["base", "tcp direct", "wrappers"],
    "sim": ["common", "daemon libc", "launcher verbs"],
}
# All that a product may include from the others.
IMPORTS = {
    "cm": ("common/",),
    "rsocket": ("common/", "cm/api/private.h"),
    "preload": ("common/", "rsocket/proto/address.h", "rsocket/core/config.h"),
    "sim": ("common/",),
}
INCLUDE = re.compile(r'^\s*#\s*include\s*(["<])([^">]+)', re.MULTILINE)


def place_of(path):
    """The product, the directory and the layer's height."""
    product, directory = path.split("/")[0], "".join(path.split("/")[1:-1][:1])
    for height, layer in enumerate(LAYERS.get(product, [])):
        if directory in (layer.split() or [""]):
            return product, directory, height
    sys.exit(f"Bail out! {path} is in no directory that LAYERS lists")


def may_include(path, header):
    product, directory, height = place_of(path)
    its_product, its_directory, its_height = place_of(header)
    if its_product != product:
        return header.startswith(IMPORTS.get(product, ()))
    return its_directory == directory or its_height < height


def own_headers(path, text):
    """The headers of librdmacm/ that a file includes, however it spells them."""
    for bracket, name in INCLUDE.findall(text):
        beside = posixpath.join(posixpath.dirname(path), name)
        if bracket == '"' and (SOURCE / beside).is_file():
            yield posixpath.normpath(beside)
        elif bracket == '"' or (SOURCE / name).is_file():
            yield posixpath.normpath(name)


def forbidden(path, text):
    return [header for header in own_headers(path, text) if not may_include(path, header)]


def main():
    files = sorted(SOURCE.rglob("*.[ch]"))
    faults = [
        f"# {path} must not include {header}"
        for path in (str(file.relative_to(SOURCE)) for file in files)
        for header in forbidden(path, (SOURCE / path).read_text("utf-8"))
    ]
    for fault in faults:
        print(fault)
    spellings = ['"cm/qp/qp.h"', "<cm/qp/qp.h>", '"../qp/qp.h"', '"cm/id/../qp/qp.h"']
    results = {
        "no file includes a header of a higher layer": files and not faults,
        "an upward include would be refused in any spelling": all(
            forbidden("cm/id/id.c", f"# include {each}") == ["cm/qp/qp.h"] for each in spellings
        ),
        "rsockets cannot reach into the core":
            forbidden("rsocket/api/io.c", '#include "cm/id/id.h"'),
    }
    print(f"1..{len(results)}")
    for title, passed in results.items():
        print(f"{'ok' if passed else 'not ok'} - {title}")
    return 0 if all(results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
