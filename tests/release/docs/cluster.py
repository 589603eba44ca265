#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-2-Clause
"""cluster.py RDMA_SIM LIBRDMACM: types the commands of docs/cluster.md into one shell (TAP).

Each must print what the page shows, apart from numbers, which depend on the simulator's draws.
"""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from pages import FENCE, ROOT, named_example

sys.path.append(str(ROOT / "tests/integration/sim/links"))
from decoder import tshark  # noqa: E402

SEPARATOR = "-- next command --"


def commands_of(page):
    """Each command of the page's console blocks, with its output."""
    return [entry.partition("\n")[::2] for block in FENCE.finditer(page) if block[1] == "console"
            for entry in re.split(r"^\$ ", block[2], flags=re.MULTILINE)[1:]]


def shape(output):
    """A seed may lose several packets, so lines that are repeated count once."""
    return list(dict.fromkeys(re.sub(r"0x[0-9a-f]+|\d+", "N", line).strip()
                              for line in output.splitlines()))


def run(page, commands, simulator, library):
    script = [f'tshark() {{ {shlex.join(tshark())} "$@" 2>/dev/null; }}']
    script += [f"{command}\necho '{SEPARATOR}'" for command, _ in commands]
    with tempfile.TemporaryDirectory() as top:
        for name in "journal.c", "test.sh", "fix.sh":
            Path(top, name).write_text(named_example(page, name))
        Path(top, "rdma-cm.pc").write_text(
            "Name: rdma-cm\nDescription: the build\nVersion: 0\nRequires: libibverbs\n"
            f"Cflags: -I{ROOT}/include\n"
            f"Libs: -L{library.parent} -Wl,-rpath,{library.parent} -lrdmacm\n")
        environment = {**os.environ, "PKG_CONFIG_PATH": top,
                       "PATH": f"{simulator.parent}:{os.environ['PATH']}"}
        return subprocess.run(["sh", "-c", "\n".join(script)], cwd=top, env=environment, text=True,
                              stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT).stdout.split(SEPARATOR + "\n")


def main(simulator, library):
    if subprocess.run(["unshare", "-cn", "true"], stderr=subprocess.DEVNULL).returncode:
        print("1..0 # SKIP user namespaces are forbidden here")
        return False
    page = (ROOT / "docs/cluster.md").read_text(encoding="utf-8")
    commands = commands_of(page)
    outputs = run(page, commands, Path(simulator).resolve(), Path(library).resolve())
    failed = not commands or len(outputs) <= len(commands)
    print(f"1..{len(commands)}")
    for (command, shown), output in zip(commands, outputs):
        differs = shape(output) != shape(shown)
        failed |= differs
        for line in output.splitlines() if differs else []:
            print("#", line)
        print("not ok" if differs else "ok", "-", command)
    return failed


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
