# SPDX-License-Identifier: BSD-2-Clause
"""Settings, good and bad. These checks need no device."""
import re
import tempfile
from pathlib import Path

from harness import examine, on, same

PAGE = (Path(__file__).resolve().parents[3] / "docs" / "settings.md").read_text()
VARIABLES = re.findall(r"^\| `((?:RDMACM|RS)_\w+)` \|", PAGE, re.M)
FILES = dict(re.findall(r"^\| `([a-z_]+)` \| (\d+) \|", PAGE, re.M))


def examine_settings(files, **variables):
    """The settings that take effect, and the (severity, code, problem) of each finding on them."""
    with tempfile.TemporaryDirectory() as directory:
        for name, content in files.items():
            Path(directory, name).write_bytes(content)
        report = examine(**{"RDMACM_RSOCKET_DIR": directory} | variables)
    return report["settings"], [
        (each["severity"], each["code"], each["problem"].replace(directory + "/", ""))
        for each in report["findings"] if each["subject"] == "settings"
    ]


def each_is_invalid(findings, names):
    same({each[:2] for each in findings}, {("warning", "setting-invalid")})
    same(sorted(each[2].split()[0] for each in findings), sorted(names))


@on("host")
def the_defaults_are_the_documented_ones():
    defaults = {name: int(value) for name, value in FILES.items()} | {"preload_config": False}
    same(examine_settings({}), (defaults, []))


@on("host")
def every_documented_variable_is_known():
    assert len(VARIABLES) > 15, VARIABLES
    empty = {name: "" for name in VARIABLES if name != "RDMACM_RSOCKET_DIR"}
    same(examine_settings({}, **empty)[1], [])


@on("host")
def every_bad_variable_is_reported():
    # The library reports the first two on standard error, and ibacm need not be running.
    names = set(VARIABLES) - {"RDMACM_LOG", "RDMACM_LOG_FILE", "RDMACM_ACM_DIR"}
    each_is_invalid(examine_settings({}, **dict.fromkeys(names, "/no/such/thing"))[1], names)


@on("host")
def every_bad_file_is_reported():
    for content in b"64k\n", b"-1", b"4294967295", "128".encode("utf-16"):
        each_is_invalid(examine_settings(dict.fromkeys(FILES, content))[1], FILES)


@on("host")
def files_from_windows_are_accepted():
    settings, findings = examine_settings({"sqsize_default": b"\xef\xbb\xbf200\r\n",
                                           "preload_config": b"\xef\xbb\xbfredis * * TCP\r\n"})
    same((settings["sqsize_default"], settings["preload_config"], findings), (200, True, []))


@on("host")
def bad_preload_rules_are_reported():
    for content, words in [(b"redis * * *\nnginx inet steam tcp\n", "line 2 of preload_config"),
                           ("* * * *".encode("utf-16"), "no socket uses RDMA")]:
        ((severity, _, problem),) = examine_settings({"preload_config": content})[1]
        assert severity == "warning" and words in problem, problem


@on("host")
def a_flood_of_faults_is_cut_short():
    findings = examine_settings({"preload_config": b"bad\n" * 1000})[1]
    same([each[1] for each in findings], ["setting-invalid"] * 40 + ["settings-unchecked"])


@on("host")
def clamped_and_misspelled_settings_are_noted():
    findings = examine_settings({"sqsize_default": b"4\n", "preload_config.txt": b""},
                                RS_INLINE="5000", RDMACM_PRELOAD_FALBACK="none")[1]
    same(findings, [("note", "setting-clamped", "sqsize_default holds 4, but 16 is used"),
                    ("note", "setting-clamped", "RS_INLINE is 5000, but 1024 is used"),
                    ("note", "setting-unknown", "preload_config.txt is not read"),
                    ("note", "setting-unknown", "RDMACM_PRELOAD_FALBACK is not read")])
