#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-2-Clause
"""usage: test_soft_roce.py RDMA_SIM RPING

Compares the simulator's capture of an rping with that of the same rping on Soft-RoCE in the guest.
"""

import socket
import struct
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from decoder import decode, frames_of, has_valid_icrc

TESTS = Path(__file__).resolve().parents[3]
# Between two devices, since a device's packets to itself pass no interface.
SCRIPT = """"$0" -s -C 2 -S 2500 >&2 &
until fabric peer "$0" -c -I "$RDMA_TEST_PEER_ADDR" -a "$RDMA_TEST_ADDR" -C 2 -S 2500 >&2; do
    kill -0 $! && sleep 1 || exit
done
wait $!"""
ETH_P_ALL = 3
ROCE_PORT = (4791).to_bytes(2, "big")
FIELDS = [
    "bth.opcode", "mad.attributeid", "bth.se", "bth.padcnt", "bth.p_key", "reth.dmalen",
    "aeth.syndrome", "deth.q_key", "deth.srcqp", "mad.baseversion", "mad.mgmtclass",
    "mad.classversion", "mad.method", "cm.req.serviceid.dport", "cm.req.responderres",
    "cm.req.initdepth", "cm.req.remoteresptout", "cm.req.transpsvctype", "cm.req.e2eflowctrl",
    "cm.req.localresptout", "cm.req.retrcount", "cm.req.pkey", "cm.req.pppmtu",
    "cm.req.rnrretrcount", "cm.req.maxcmretr", "cm.req.srq", "cm.req.prim_locallid",
    "cm.req.prim_hoplim", "cm.req.prim_localacktout", "cm.req.ip_cm.ipv", "cm.req.ip_cm.sip4",
    "cm.req.ip_cm.dip4", "cm.rep.respres", "cm.rep.initdepth", "cm.rep.tgtackdelay",
    "cm.rep.failoveracc", "cm.rep.e2eflowctrl", "cm.rep.rnrretrcount", "cm.rep.srq",
]
REQ, DREQ = 0x10, 0x15
ACK, UD_SEND = 0x11, 0x64


def sniff(rping):
    """Runs in the guest, and prints each RoCE frame."""
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(ETH_P_ALL)) as tap:
        subprocess.run(["sh", "-c", SCRIPT, rping], check=True)
        tap.settimeout(0.5)
        try:
            while True:
                frame, (_, _, direction, *_) = tap.recvfrom(65536)
                if frame[36:38] == ROCE_PORT and direction != socket.PACKET_OUTGOING:
                    print(frame.hex())
        except TimeoutError:
            pass


def write_pcap(path, frames):
    path.write_bytes(struct.pack("IHH8xII", 0xa1b2c3d4, 2, 4, 65536, 1) + b"".join(
        struct.pack("8xII", len(frame), len(frame)) + frame for frame in frames))


def conversation(path, frames):
    """The fields and sizes of the packets from the last REQ up to the first DREQ.

    The CM's messages, the data and the acknowledgements race, so each kind has only its own order.
    """
    packets = [(*fields, len(frame))
               for fields, frame in zip(decode(path, *FIELDS), frames, strict=True)]
    kinds = [kind and kind[0] for kind in decode(path, "mad.attributeid")]
    start = len(kinds) - 1 - kinds[::-1].index(REQ)
    others = [packet for packet in packets[start:kinds.index(DREQ) + 1] if packet[0] != ACK]
    others.sort(key=lambda packet: packet[0] != UD_SEND)
    return others + [packet for packet in packets if packet[0] == ACK]


class SameRping(unittest.TestCase):
    maxDiff = None

    def test_the_packets_agree(self):
        output = subprocess.check_output([TESTS / "guest/run", "--kernel", "newest", "--fabric",
                                          "roce", "--", "python3", "-B", __file__, "--sniff",
                                          RPING], text=True)
        real = [bytes.fromhex(line) for line in output.split()]
        with tempfile.TemporaryDirectory() as directory:
            theirs, ours = Path(directory, "guest.pcap"), Path(directory, "simulator.pcapng")
            write_pcap(theirs, real)
            self.assertTrue(real and all(map(has_valid_icrc, real)))
            expected = conversation(theirs, real)
            subprocess.run([TESTS / "sim/run", "--simulator", SIMULATOR, "--fabric", "roce",
                            "--capture", ours, "--", "sh", "-c", SCRIPT, RPING], check=True)
            simulated = list(frames_of(ours))
            self.assertTrue(all(map(has_valid_icrc, simulated)))
            self.assertEqual(conversation(ours, simulated), expected)


if __name__ == "__main__":
    SIMULATOR, RPING = (str(Path(path).resolve()) for path in sys.argv[1:])
    if sys.argv[1] == "--sniff":
        sniff(RPING)
    else:
        unittest.main(argv=sys.argv[:1])
