#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-2-Clause
"""usage: callgrind.py PROGRAM MEASURE [--quick]

Runs a measure on the simulator under Callgrind. For each repeat in counted(), it prints the calling
thread's instructions, its calls into the simulator, and its system calls. It leaves out the
program's own instructions, and all that the simulator does in place of a device or a kernel.
RDMA_BENCH_PROFILE names a folder in which to keep Callgrind's profile of each library.
"""

import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

SIMULATOR = "librdma-sim.so"
# The simulator only looks at these calls and passes them on, so libc's part of them counts.
PASSED_ON = ["free", "realloc", "send", "sendto", "sendmsg", "recvfrom", "recvmsg", "setsockopt"]
OPTIONS = ["--tool=callgrind", "-q", "--dump-before=counted", "--dump-after=counted",
           "--separate-threads=yes", "--collect-systime=yes", "--fair-sched=yes",
           "--compress-strings=no", "--compress-pos=no",
           *(f"--separate-callers1={name}" for name in PASSED_ON)]
SECOND_DUMP_OF_MAIN_THREAD = ".2-01"


@dataclass
class Costs:
    instructions: int = 0
    verbs_calls: int = 0
    system_calls: int = 0


def own_costs(profile: str, program: str) -> Costs:
    """A line of costs is a function's own, unless it follows `calls=`: then it is the callee's."""
    costs = Costs()
    caller = callee = function = called = ""
    calls = None
    # The wrappers, as "wrapper'caller", that others than the simulator have called.
    wrappers: set[str] = set()
    passed_on: list[tuple[str, int, int]] = []
    for line in profile.splitlines():
        key, _, value = line.partition("=")
        if key == "ob":
            caller = callee = Path(value).name
        elif key == "cob":
            callee = Path(value).name
        elif key == "fn":
            function = value
        elif key == "cfn":
            called = value
        elif key == "calls":
            calls = int(value.split()[0])
        elif line[:1].isdigit():
            _, instructions, system_calls, *_ = [*map(int, line.split()), 0, 0]
            if calls is None:
                costs.instructions += instructions if caller != program else 0
                costs.system_calls += system_calls
            elif caller != SIMULATOR and callee == SIMULATOR:
                costs.instructions -= instructions
                costs.system_calls -= system_calls
                if called.partition("'")[0] in PASSED_ON:
                    wrappers.add(called)
                else:
                    costs.verbs_calls += calls
            elif caller == SIMULATOR and callee != SIMULATOR:
                passed_on.append((function, instructions, system_calls))
            calls, callee = None, caller
    for function, instructions, system_calls in passed_on:
        costs.instructions += instructions * (function in wrappers)
        costs.system_calls += system_calls * (function in wrappers)
    return costs


def main() -> int:
    with tempfile.TemporaryDirectory() as directory:
        output = f"{directory}/profile"
        command = ["valgrind", *OPTIONS, f"--callgrind-out-file={output}", *sys.argv[1:]]
        run = subprocess.run(command, stdout=subprocess.PIPE, text=True)
        print(run.stdout, end="")
        if run.returncode:
            return run.returncode
        profile = Path(output + SECOND_DUMP_OF_MAIN_THREAD).read_text()
    if kept := os.environ.get("RDMA_BENCH_PROFILE"):
        library = Path(os.environ["LD_LIBRARY_PATH"]).name
        Path(kept, f"{Path(sys.argv[1]).name}-{sys.argv[2]}-{library}").write_text(profile)
    costs = own_costs(profile, Path(sys.argv[1]).name)
    repeats = float(run.stdout.partition("\nrepeats ")[2].split()[0])
    print("own", costs.instructions / repeats, "instructions")
    print("verbs", costs.verbs_calls / repeats, "calls")
    print("system", costs.system_calls / repeats, "calls")
    return 0


if __name__ == "__main__":
    sys.exit(main())
