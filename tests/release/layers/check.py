#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-2-Clause
"""Checks that no file of librdmacm/ includes a header of a higher layer, and prints TAP."""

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


def place_of(path):
    """The product, the directory and the layer's height. Fails for an unknown directory."""
    product, directory = path.split("/")[0], "".join(path.split("/")[1:-1][:1])
    layers = [layer.split() or [""] for layer in LAYERS[product]]
    return product, directory, [directory in layer for layer in layers].index(True)


def may_include(path, header):
    product, directory, height = place_of(path)
    its_product, its_directory, its_height = place_of(header)
    if its_product != product:
        return header.startswith(IMPORTS.get(product, ()))
    return its_directory == directory or its_height < height


def main():
    includes = [
        (str(file.relative_to(SOURCE)), header)
        for file in sorted(SOURCE.rglob("*.[ch]"))
        for header in re.findall(r'^#include "([^"]+)"', file.read_text("utf-8"), re.MULTILINE)
    ]
    faults = [pair for pair in includes if not may_include(*pair)]
    for path, header in faults:
        print(f"# {path} must not include {header}")
    results = {
        "no file includes a header of a higher layer": includes and not faults,
        "an upward include would be refused": not may_include("cm/id/id.c", "cm/qp/qp.h"),
        "rsockets cannot reach into the core": not may_include("rsocket/api/io.c", "cm/id/id.h"),
    }
    print(f"1..{len(results)}")
    for title, passed in results.items():
        print(f"{'ok' if passed else 'not ok'} - {title}")
    return 0 if all(results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
