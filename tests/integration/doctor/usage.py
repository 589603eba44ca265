# SPDX-License-Identifier: BSD-2-Clause
"""The command line."""
from harness import ERROR, OK, USAGE, on, run, same, text


@on("host")
def help_names_every_option_and_status():
    for option in "--help", "-h":
        lines = text(OK, option)
        assert lines[0].startswith("Usage: rdma_doctor "), lines
        named = ["--" + line.split("--")[1].split()[0] for line in lines if line.startswith("  -")]
        same(named, ["--json", "--gid", "--timeout", "--help", "--version"])
        assert lines[-1].startswith("Exit status"), lines


@on("host")
def wrong_usage_is_explained():
    for words, *arguments in [
        ("invalid option", "-Z"),
        ("unrecognized option", "--cure"),
        ("requires an argument", "-t"),
        ("one ADDRESS at most", "127.0.0.1", "127.0.0.2"),
        ("ADDRESS is missing", ""),
        ("ADDRESS is missing", "--gid"),
        *(("needs a number from 1", "-t", bad) for bad in ("", "0", "-1", "1s", "3600001")),
    ]:
        result = run(*arguments)
        same((result.returncode, result.stdout), (USAGE, b""))
        assert words.encode() in result.stderr and b"rdma_doctor --help" in result.stderr, result


@on("roce")
def a_lost_report_is_a_failure():
    with open("/dev/full", "w") as full:
        result = run(stdout=full)
    same(result.returncode, ERROR)
    assert b"cannot write the output" in result.stderr, result
