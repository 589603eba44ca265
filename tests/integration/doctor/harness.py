# SPDX-License-Identifier: BSD-2-Clause
"""Runs rdma_doctor, and checks what every report has in common."""
import json
import os
import re
import subprocess
import sys

sys.path.append(os.path.dirname(os.path.realpath(__file__)) + "/../../support")
from fabric_checks import CHECKS, after, guest, on, run_checks, same, sh  # noqa: E402, F401

DOCTOR = sys.argv[1] + "/rdma_doctor"
OK, ERROR, USAGE, WARNING = range(4)
# Only a failing test waits this long.
PATIENCE_S = 120


def write(path, text):
    with open(path, "w") as file:
        file.write(text)


def run(*arguments, wrapper="", stdout=subprocess.PIPE, **variables):
    patience = str(PATIENCE_S * 1000 // 2)
    return subprocess.run(
        [*wrapper.split(), DOCTOR, "--timeout", patience, *arguments], stdout=stdout,
        stderr=subprocess.PIPE, timeout=PATIENCE_S,
        env=os.environ | {"RDMACM_ACM_TIMEOUT_MS": patience} | variables,
    )


def examine(*arguments, **options):
    """The JSON report, whose status agrees with its findings and with the exit status."""
    result = run("--json", *arguments, **options)
    assert result.stdout.count(b"\n") == 1, result
    report = json.loads(result.stdout.decode())
    same(list(report), ["status", "ports", "destination", "memlock", "settings", "ibacm", "findings"])
    for finding in report["findings"]:
        same(list(finding), ["severity", "code", "subject", "problem", "fix"])
        assert all(finding.values()), finding
    severities = [finding["severity"] for finding in report["findings"]]
    worst = next((each for each in ("error", "warning") if each in severities), "ok")
    same(report["status"], worst)
    same(result.returncode, {"ok": OK, "error": ERROR, "warning": WARNING}[worst])
    return report


def diagnose(status, expected, *arguments, **options):
    """Apart from an absent ibacm, the findings are exactly these: (code, subject, part of fix)."""
    report = examine(*arguments, **options)
    findings = [each for each in report["findings"] if each["code"] != "ibacm-absent"]
    assert [(each["code"], each["subject"]) for each in findings] == [
        each[:2] for each in expected
    ], report
    for finding, (_, _, fix) in zip(findings, expected):
        assert fix in finding["fix"], finding
    same(report["status"], status)
    return report


def finding(report, code):
    found = [each for each in report["findings"] if each["code"] == code]
    assert found, report
    return found[0]


def follow_fix(report, code, pattern):
    """Runs the command that the fix names."""
    sh(re.search(pattern, finding(report, code)["fix"]).group())


def connections(report):
    return [port["connection"] for port in report["ports"]]


def text(status, *arguments, **options):
    result = run(*arguments, **options)
    assert result.returncode == status, result
    return result.stdout.decode("ascii").splitlines()
