# SPDX-License-Identifier: BSD-2-Clause
"""Runs a copy of rdma-sim as an ordinary user, and reports checks as TAP."""

import argparse
import contextlib
import itertools
import os
import shutil
import subprocess
import tempfile
import time
import traceback
from pathlib import Path

PATIENCE = 30
USER = 65534
IS_ROOT = os.geteuid() == 0
names = (f"test-{os.getpid()}-{number}" for number in itertools.count())


class Skip(Exception):
    pass


def same(got, wanted):
    assert got == wanted, f"got {got!r}, not {wanted!r}"


def eventually(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)


class Bench:
    """The build tree may be closed to the user, so everything runs from an installed copy."""

    def __init__(self, arguments, top):
        self.arguments, self.top, self.started = arguments, top, []
        top.chmod(0o755)
        self.sim = self.install(top / "usr")
        self.probe = shutil.copy(arguments.probe, top)
        self.connections = shutil.copy(arguments.connections, top)
        self.home = top / "home"
        self.home.mkdir()
        self.home.chmod(0o777)
        # Every process that a check starts inherits this, and can be found by it.
        self.mark = f"TMPDIR={self.home}".encode()
        self.environment = {"PATH": f"{self.sim.parent}:/usr/bin:/bin:/usr/sbin:/sbin",
                            "HOME": str(self.home), "TMPDIR": str(self.home)}

    def install(self, prefix):
        (prefix / "bin").mkdir(parents=True)
        libdir = prefix / "bin" / self.arguments.libdir
        (libdir / "rdma-sim").mkdir(parents=True)
        shutil.copy(self.arguments.library, libdir / "rdma-sim")
        shutil.copy(self.arguments.rdmacm, libdir / "librdmacm.so.1")
        return Path(shutil.copy(self.arguments.simulator, prefix / "bin"))

    def extra(self, name):
        """A copy of a file that was given with --extra."""
        return shutil.copy(next(each for each in self.arguments.extra if each.name == name),
                           self.top)

    def start(self, *command, env=(), user=USER, **options):
        if IS_ROOT:
            options.update(user=user, group=user, extra_groups=[])
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        self.started.append(subprocess.Popen(command, env={**self.environment, **dict(env)},
                                             cwd=self.home, text=True, **pipes, **options))
        return self.started[-1]

    def run(self, *command, status=0, text="", **options):
        """Returns the output and the errors."""
        process = self.start(*command, **options)
        output, errors = process.communicate(text, timeout=PATIENCE)
        assert process.returncode == status, f"{command}: {process.returncode}: {errors}"
        return output, errors

    def refused(self, complaint, *arguments, **options):
        output, errors = self.run(self.sim, *arguments, status=125, **options)
        assert complaint in errors and errors.count("\n") == 1, f"{arguments}: {errors}"
        same(output, "")

    def session(self, *options, **settings):
        return Session(self, *options, **settings)

    def processes(self):
        found = []
        for path in Path("/proc").glob("[0-9]*/environ"):
            with contextlib.suppress(OSError):
                if self.mark in path.read_bytes().split(b"\0"):
                    found.append(int(path.parent.name))
        return found

    def clean_up(self):
        for process in self.started:
            with process:
                process.kill()
        self.started = []
        eventually(lambda: not self.processes(), "all processes to end")


class Session:
    """The probe on a named fabric, which it has started or joined."""

    def __init__(self, bench, *options, name=None, sim=None, program=None, **settings):
        self.bench, self.name = bench, name or next(names)
        self.process = bench.start(sim or bench.sim, "--name", self.name, *options,
                                   *(program or [bench.probe]), **settings)
        self.fabric = self.ask("variable RDMA_SIM_FABRIC")

    def ask(self, step):
        print(step, file=self.process.stdin, flush=True)
        line = self.process.stdout.readline()
        assert line, f"{step}: {self.process.communicate(timeout=PATIENCE)[1]}"
        return line.strip()

    def expect(self, step, answer):
        same(self.ask(step), answer)

    def control(self, text):
        return self.bench.run(self.bench.sim, "--name", self.name, "--control", *text.split())[0]

    def end(self):
        errors = self.process.communicate(timeout=PATIENCE)[1]
        same(self.process.returncode, 0)
        return errors


def run_check(check, bench):
    """Returns what follows "ok N" in the report, and the trouble if there was any."""
    title = check.__name__.replace("_", " ")
    try:
        try:
            check(bench)
        finally:
            bench.clean_up()
    except Skip as reason:
        return f"{title} # SKIP {reason}", ""
    except (AssertionError, OSError, subprocess.SubprocessError):
        return title, traceback.format_exc()
    return title, ""


def main(checks):
    parser = argparse.ArgumentParser()
    for option in "simulator", "library", "rdmacm", "libdir", "probe", "connections":
        parser.add_argument(f"--{option}", type=Path, required=True)
    parser.add_argument("--extra", type=Path, action="append", default=[])
    parser.add_argument("only", nargs="?", default="", help="part of the checks' names")
    arguments = parser.parse_args()
    checks = [check for check in checks if arguments.only in check.__name__]
    os.umask(0o022)
    failed = False
    print(f"1..{len(checks)}")
    with tempfile.TemporaryDirectory() as top:
        bench = Bench(arguments, Path(top))
        for number, check in enumerate(checks, 1):
            title, trouble = run_check(check, bench)
            failed |= bool(trouble)
            for line in trouble.splitlines():
                print("#", line)
            print("not ok" if trouble else "ok", number, "-", title, flush=True)
    return failed
