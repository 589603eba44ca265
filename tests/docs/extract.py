#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-2-Clause
"""extract.py PAGE NAME: prints the page's C block whose first line is /* NAME */."""

import sys
from pathlib import Path

from pages import c_examples


def main(page: str, name: str) -> None:
    for _, code in c_examples(Path(page).read_text(encoding="utf-8")):
        if code.startswith(f"/* {name} */\n"):
            print(code, end="")
            return
    sys.exit(f"{page} has no example called {name}")


if __name__ == "__main__":
    main(*sys.argv[1:])
