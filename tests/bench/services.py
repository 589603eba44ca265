#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-2-Clause
"""usage: services.py redis|iperf3 [--quick]

Loads a server on loopback with its own benchmark, and prints as a measuring program does. Both come
from the packages in RDMA_BENCH_PROGRAMS. TCP's share is counted at the interface.
"""

import ctypes
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

HOST, PORT = "127.0.0.1", 7300
REQUESTS, VALUE_SIZE = 60_000, 64
VOLUME = 2**31
QUICK_DIVISOR = 20
START_SECONDS = 30


class SymbolInfo(ctypes.Structure):
    _fields_ = [("file", ctypes.c_char_p), ("rest", ctypes.c_void_p * 3)]


def report_providers() -> None:
    """The programs inherit this process's libraries."""
    libraries, info = ctypes.CDLL(None), SymbolInfo()
    for name in "rdma_create_id", "ibv_get_device_list", "connect":
        if hasattr(libraries, name):
            libraries.dladdr(getattr(libraries, name), ctypes.byref(info))
            print("#", name, info.file.decode())


def tcp_bytes() -> int:
    return int(Path("/proc/net/dev").read_text().partition("lo:")[2].split()[0])


def is_listening() -> bool:
    listener = f":{PORT:04X} 00000000:0000 0A"
    return listener in Path("/proc/net/tcp").read_text()


@contextmanager
def serving(*command: str) -> Iterator[None]:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            deadline = time.monotonic() + START_SECONDS
            while not is_listening():
                if server.poll() is not None or time.monotonic() > deadline:
                    sys.exit(f"{command[0]} has not started")
                time.sleep(0.05)
            yield
        finally:
            server.kill()


def redis(divisor: int) -> int:
    """Returns the number of bytes in the values."""
    requests = REQUESTS // divisor
    with serving("redis-server", "--bind", HOST, "--port", str(PORT), "--save", ""):
        for name, clients in ("one", 1), ("many", 10):
            command = ["redis-benchmark", "-h", HOST, "-p", str(PORT), "-t", "set", "--csv",
                       "-n", str(requests), "-c", str(clients), "-d", str(VALUE_SIZE)]
            last_line = subprocess.check_output(command, text=True).splitlines()[-1]
            print(name, last_line.split(",")[1].strip('"'), "requests/s")
    return 2 * requests * VALUE_SIZE


def iperf3(divisor: int) -> int:
    volume = VOLUME // divisor
    with serving("iperf3", "-s", "-B", HOST, "-p", str(PORT)):
        output = subprocess.check_output(
            ["iperf3", "-c", HOST, "-p", str(PORT), "-n", str(volume), "--json"])
    print("rate", json.loads(output)["end"]["sum_received"]["bits_per_second"] / 8e6, "MB/s")
    return volume


def main() -> None:
    root = os.environ["RDMA_BENCH_PROGRAMS"]
    os.environ["PATH"] = f"{root}/usr/bin:{os.environ['PATH']}"
    os.environ["LD_LIBRARY_PATH"] += f":{root}/usr/lib/x86_64-linux-gnu:{root}/lib/x86_64-linux-gnu"
    report_providers()
    before = tcp_bytes()
    load = {"redis": redis, "iperf3": iperf3}[sys.argv[1]]
    payload = load(QUICK_DIVISOR if "--quick" in sys.argv else 1)
    print("tcp", 100 * (tcp_bytes() - before) / payload, "%")
    print("processor", 1000 * sum(os.times()[2:4]), "ms")


if __name__ == "__main__":
    main()
