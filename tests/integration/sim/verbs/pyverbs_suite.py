# SPDX-License-Identifier: BSD-2-Clause
"""pyverbs_suite.py DIRECTORY: runs the tests in it that need no vendor's device."""
import collections
import gzip
import importlib
import os
import sys
import tempfile
import unittest
from pathlib import Path

FEWEST_PASSED = 135
VENDORS = ("test_mlx5", "test_efa", "test_cuda")


def unpack(packaged, copy):
    """Debian compresses the longer files."""
    copy.mkdir()
    for path in packaged.iterdir():
        if path.is_file() and not path.name.startswith(VENDORS):
            data = path.read_bytes()
            (copy / path.name.removesuffix(".gz")).write_bytes(
                gzip.decompress(data) if path.suffix == ".gz" else data)


def main():
    with tempfile.TemporaryDirectory() as top:
        unpack(Path(sys.argv[1]), Path(top, "tests"))
        sys.path[:0] = [top, f"{top}/tests"]
        sys.argv[1:] = ["--dev", os.environ["RDMA_TEST_DEVICE"]]
        tests = importlib.import_module("tests")
        importlib.import_module("args_parser").parser.parse_args()
        result = unittest.main(module=tests, exit=False).result
    for reason, count in collections.Counter(why for _, why in result.skipped).most_common():
        print(f"{count} do not apply: {reason}")
    failed = len(result.failures) + len(result.errors)
    passed = result.testsRun - len(result.skipped) - failed
    print(f"{passed} of {result.testsRun} passed, and {failed} failed")
    return bool(failed) or passed < FEWEST_PASSED


if __name__ == "__main__":
    sys.exit(main())
