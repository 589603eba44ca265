#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-2-Clause
"""usage: EXAMPLES=DIRECTORY test_capture.py ...

What Wireshark's decoder makes of --capture.
"""

import os
import shutil
import sys
from pathlib import Path

from decoder import decode, frames_of, has_valid_icrc
from runs import (COMPARE_SWAP, FETCH_ADD, IB, READ, ROCE, SEND_WITH_IMM, UC, UD, WRITE,
                  WRITE_WITH_IMM, main, same, send)

FILE = "capture.pcapng"
REQ, REJ, REP, RTU, DREQ, DREP, SIDR_REQ, SIDR_REP = 0x10, 0x12, 0x13, 0x14, 0x15, 0x16, 0x17, 0x18
ACK = 0x11
LISTENING = "until rdma-sim --control status | grep -q ^listener; do sleep 0.02; done"


def captured(bench, runs, *fields):
    """Decodes several runs at once, since the decoder starts slowly."""
    parts = []
    for faults, settings in runs:
        send(bench, faults, "--capture", FILE, **settings)
        parts.append((bench.home / FILE).read_bytes())
    (bench.home / "all").write_bytes(b"".join(parts))
    return decode(bench.home / "all", *fields)


def run_script(bench, script, *options, **expectations):
    for program in "rping", "rstream", "udaddy":
        shutil.copy(Path(os.environ["EXAMPLES"], program), bench.sim.parent)
    return bench.run(bench.sim, "--capture", FILE, *options, "sh", "-c", script, **expectations)


def each_operation_has_its_packets(bench):
    operations = [
        ({"size": 2500}, [(0, 0), (1, 1), (2, 2), (ACK, 2)]),
        ({"opcode": SEND_WITH_IMM, "size": 7}, [(5, 0), (ACK, 0)]),
        ({"opcode": WRITE, "size": 40000},
         [(6, 0), *((7, psn) for psn in range(1, 39)), (8, 39), (ACK, 39)]),
        ({"opcode": WRITE_WITH_IMM, "size": 2048}, [(6, 0), (9, 1), (ACK, 1)]),
        ({"opcode": READ, "size": 2500}, [(12, 0), (13, 0), (14, 1), (15, 2)]),
        ({"opcode": FETCH_ADD, "size": 8}, [(20, 0), (18, 0)]),
        ({"opcode": COMPARE_SWAP, "size": 8}, [(19, 0), (18, 0)]),
        ({"type": UC, "opcode": WRITE}, [(0x2a, 0)]),
        ({"type": UD, "count": 2}, [(0x64, 0), (0x64, 1)]),
    ]
    runs = [("", {"device": device, **settings})
            for device in (IB, ROCE) for settings, _ in operations]
    same(captured(bench, runs, "bth.opcode", "bth.psn"),
         2 * [packet for _, packets in operations for packet in packets])
    assert all(map(has_valid_icrc, frames_of(bench.home / "all")))


def the_headers_hold_the_requests_values(bench):
    runs = [("", {"opcode": WRITE_WITH_IMM, "size": 5}),
            ("", {"opcode": COMPARE_SWAP, "size": 8, "count": 2}), ("", {"type": UD})]
    same(captured(bench, runs, "bth.padcnt", "reth.dmalen", "immdt", "atomiceth.cmpdt",
                  "atomiceth.swapdt", "atomicacketh.origremdt", "aeth.msn", "deth.q_key"),
         [(3, 5, "01020304"), (0, 1), (0, 0, 1), (0, 0, 1), (0, 1, 2), (0, 1, 2), (0, 0x1234)])


def refusals_and_retries_are_shown(bench):
    runs = [("", {"opcode": WRITE, "rkey_error": 1}), ("", {"receives": 0, "rnr_retry": 0}),
            ("partition host0", {"timeout": 1, "retry_cnt": 2})]
    same(captured(bench, runs, "bth.opcode", "aeth.syndrome"),
         [(10,), (ACK, 0x62), (4,), (ACK, 0x21), (4,), (4,), (4,)])
    packets = captured(bench, [("link loss 2%", {"size": 200000, "timeout": 8})], "bth.psn",
                       "aeth.syndrome")
    naks = [i for i, packet in enumerate(packets) if packet[1:] == (0x60,)]
    assert naks and all(packets[i - 1] == packets[i][:1] == packets[i + 1] for i in naks), packets


def lost_packets_have_a_comment(bench):
    runs = [("partition host0", {"type": UD}), ("link loss 100%", {"timeout": 1, "retry_cnt": 1}),
            ("", {})]
    same(captured(bench, runs, "bth.opcode", "comment"),
         [(0x64, "lost"), (4, "lost"), (4, "lost"), (4,), (ACK,)])
    runs = [("link loss 20%", {"count": 60, "timeout": 1})]
    packets = captured(bench, runs, "bth.opcode", "bth.psn", "comment")
    late = [i for i, packet in enumerate(packets) if "earlier acknowledgement" in str(packet)]
    assert late and all(packets[i - 1] == packets[i][:2] for i in late), packets
    assert all(packets[i + 1][:2] == (4, packets[i][1]) for i in late), packets


def a_connection_is_shown_from_both_processes(bench):
    for device, address in ("ib", "198.18.0.1"), ("roce", "198.18.0.2"):
        run_script(bench, f"rping -s -C 1 -p 7000 & {LISTENING}; rping -c -a {address} -p 7001; "
                          f"rping -c -a {address} -p 7000 -C 1 && wait",
                   "--device", f"{device},address={address}")
        packets = decode(bench.home / FILE, "mad.attributeid", "cm.req.serviceid.dport",
                         "cm.req.ip_cm.dip4", "cm.rej.reason")
        same([packet for packet in packets if packet][:6],
             [(REQ, 7001, address), (REJ, 8), (REQ, 7000, address), (REP,), (RTU,), (DREQ,)])
        # The REQ and the REP name the QPs and the PSNs that the data then uses.
        packets = decode(bench.home / FILE, "bth.opcode", "bth.destqp", "bth.psn",
                         "cm.req.localqpn", "cm.req.startpsn", "cm.rep.localqpn", "cm.rep.startpsn")
        ends = [packet[3:] for packet in packets if packet[3:]][1:]
        firsts = [next(packet[1:3] for packet in packets if packet[0] in opcodes)
                  for opcodes in ([12], [4])]
        same(firsts, ends)
        assert b"rdma-ping-0: ABCDEF" in (bench.home / FILE).read_bytes()


def private_data_is_shown(bench):
    run_script(bench, f"rstream -S 1 -C 1 -I 1 & {LISTENING}; "
                      "rstream -s 127.0.0.2 -S 1 -C 1 -I 1 && wait")
    # Each end's hello has the key of the ring to which the other end then writes.
    packets = decode(bench.home / FILE, "cm.req.ip_cm.private", "cm.rep.private")
    hellos = [packet[0] for packet in packets if packet]
    keys = {packet[0] for packet in decode(bench.home / FILE, "reth.r_key") if packet}
    same([(len(hello) // 2, hello[:2]) for hello in hellos], [(56, "01"), (196, "01")])
    assert all(any(f"{key:08x}" in hello for key in keys) for hello in hellos), (hellos, keys)


def a_lookup_is_shown(bench):
    run_script(bench, f"udaddy -C 1 & {LISTENING}; udaddy -s 127.0.0.3 -C 1 && wait")
    same(decode(bench.home / FILE, "bth.opcode", "mad.attributeid"),
         [(0x64, SIDR_REQ), (0x64, SIDR_REP), (0x65,), (0x65,)])


def killed_processes_leave_a_whole_file(bench):
    run_script(bench, f"rping -s -S 20000 & server=$!; {LISTENING}; "
                      "rping -c -a 127.0.0.3 -S 20000 & "
                      f"until [ $(stat -c %s {FILE}) -gt 200000 ]; do :; done; "
                      "kill -9 $server $! $$", status=-9)
    assert len(decode(bench.home / FILE, "bth.opcode")) > 150


def a_file_that_cannot_be_written_is_an_error(bench):
    bench.refused("cannot open missing/file", "--capture", "missing/file", "true")
    bench.refused("No space left", "--capture", "/dev/full", "true")
    _, errors = bench.run("prlimit", "--fsize=4000000", bench.sim, "--capture", FILE, bench.probe,
                          "size=5000000", status=125)
    assert "ends early: File too large" in errors, errors
    assert len(decode(bench.home / FILE, "bth.opcode")) > 3000


CHECKS = [
    each_operation_has_its_packets,
    the_headers_hold_the_requests_values,
    refusals_and_retries_are_shown,
    lost_packets_have_a_comment,
    a_connection_is_shown_from_both_processes,
    private_data_is_shown,
    a_lookup_is_shown,
    killed_processes_leave_a_whole_file,
    a_file_that_cannot_be_written_is_an_error,
]

if __name__ == "__main__":
    sys.exit(main(CHECKS))
