#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-2-Clause
"""extract.py PAGE NAME: prints the page's block that starts with the comment NAME."""

import sys
from pathlib import Path

from pages import named_example


def main(page: str, name: str) -> None:
    code = named_example(Path(page).read_text(encoding="utf-8"), name)
    if not code:
        sys.exit(f"{page} has no example called {name}")
    print(code, end="")


if __name__ == "__main__":
    main(*sys.argv[1:])
