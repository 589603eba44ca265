#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-2-Clause
"""Counting traffic, requiring it, and long series of connections (TAP)."""

import os
import re
import subprocess
import sys
from pathlib import Path

from harness import PATIENCE, eventually, main, names, same

MESSAGE = 5000
CONNECTIONS = int(os.environ.get("RDMA_TEST_CONNECTIONS", 600))
PORT = "/sys/class/infiniband/{}/ports/1"


def traffic(bench, kind="verbs", address="127.0.0.2"):
    return f"{bench.connections} {kind} {address}"


def the_status_counts_for_each_port_what_killed_processes_sent(bench):
    script = f"echo 3 | {traffic(bench, 'processes')}; rdma-sim --control status"
    counts = re.findall("^    ((?:sent|received) .*)", bench.run(bench.sim, "sh", "-c", script)[0],
                        re.MULTILINE)
    same(counts, ["sent 3 messages 15000 bytes", "received 3 messages 15000 bytes",
                  "sent 0 messages 0 bytes", "received 0 messages 0 bytes"])


def sysfs_and_netlink_count_packets_of_one_mtu(bench):
    files = "counters/port_xmit_packets counters/unicast_rcv_packets counters/port_rcv_data " \
            "counters/multicast_rcv_packets hw_counters/sent_bytes"
    for device, address, packets, headers in ("simib0", "127.0.0.2", 6, 24), \
                                             ("simroce0", "127.0.0.3", 10, 58):
        script = f"""echo 2 | {traffic(bench, address=address)} >/dev/null
                     cd {PORT.format(device)} && cat {files}; rdma statistic show link {device}/1"""
        same(bench.run(bench.sim, "sh", "-c", script)[0].split(),
             f"{packets} {packets} {(2 * MESSAGE + packets * headers) // 4} 0 10000 "
             f"link {device}/1 sent_pkts {packets} rcvd_pkts {packets} "
             "sent_bytes 10000 rcvd_bytes 10000".split())


def a_run_without_traffic_fails_on_request(bench):
    errors = bench.run(bench.sim, "--require-traffic", bench.probe, status=123,
                       text="listen\nconnect 127.0.0.1\n")[1]
    same(errors, "rdma-sim: the command succeeded, but no RDMA message was delivered\n")
    bench.run(bench.sim, "--require-traffic", *traffic(bench).split(), text="1\n")
    bench.run(bench.sim, "--require-traffic", "sh", "-c", "exit 7", status=7)
    bench.refused("--require-traffic takes a decimal number", "--require-traffic=1M", "true")


def so_does_a_run_with_too_few_bytes(bench):
    bench.run(bench.sim, "--require-traffic=10000", *traffic(bench).split(), text="2\n")
    errors = bench.run(bench.sim, "--require-traffic=10001", *traffic(bench).split(), text="2\n",
                       status=123)[1]
    assert "only 10000 of the 10001 bytes" in errors, errors


def earlier_traffic_on_a_named_fabric_does_not_count(bench):
    name = next(names)
    bench.session(name=name)
    bench.run(bench.sim, "--name", name, "--require-traffic", *traffic(bench).split(), text="1\n")
    bench.run(bench.sim, "--name", name, "--require-traffic", "true", status=123)


def holdings(bench):
    """What all processes of the run have, the daemon among them."""
    held = dict.fromkeys(["descriptors", "mappings", "KiB", "queued bytes"], 0)
    sockets = subprocess.check_output(["ss", "-xanpH"], text=True, env=bench.environment)
    for pid in bench.processes():
        process = Path(f"/proc/{pid}")
        held["descriptors"] += len(os.listdir(process / "fd"))
        held["mappings"] += (process / "maps").read_text().count("\n")
        held["KiB"] += int(re.search(r"RssAnon:\s*(\d+)", (process / "status").read_text())[1])
        held["queued bytes"] += sum(int(line.split()[2]) for line in sockets.splitlines()
                                    if f",pid={pid}," in line)
    return held


def run_series(bench, kind, count):
    """The slack is for a connection that is still being closed, and is less than one each."""
    slack = {"descriptors": 10, "mappings": 20, "KiB": 1024, "queued bytes": 20}
    process = bench.start(bench.sim, f"--require-traffic={count * MESSAGE}",
                          *traffic(bench, kind).split())
    measured = []
    for part in count // 4, count - count // 4:
        print(part, file=process.stdin, flush=True)
        assert process.stdout.readline(), process.communicate(timeout=PATIENCE)[1]
        if measured:
            eventually(lambda: all(now <= measured[0][what] + slack[what]
                                   for what, now in holdings(bench).items()), "a steady state")
        measured.append(holdings(bench))
    print(f"# {kind}: after {count // 4} connections {measured[0]}, after {count} {measured[1]}")
    same(process.communicate(timeout=PATIENCE), ("", ""))
    same(process.returncode, 0)


def nothing_fills_up_over_many_connections(bench):
    run_series(bench, "verbs", CONNECTIONS)


def nor_over_many_rsockets(bench):
    run_series(bench, "rsockets", CONNECTIONS)


def nor_over_many_killed_clients(bench):
    run_series(bench, "processes", CONNECTIONS // 2)


if __name__ == "__main__":
    sys.exit(main([
        the_status_counts_for_each_port_what_killed_processes_sent,
        sysfs_and_netlink_count_packets_of_one_mtu,
        a_run_without_traffic_fails_on_request,
        so_does_a_run_with_too_few_bytes,
        earlier_traffic_on_a_named_fabric_does_not_count,
        nothing_fills_up_over_many_connections,
        nor_over_many_rsockets,
        nor_over_many_killed_clients,
    ]))
