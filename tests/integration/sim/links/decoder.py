# SPDX-License-Identifier: BSD-2-Clause
"""Reading captures, with Debian's tshark."""

import functools
import struct
import subprocess
import zlib
from pathlib import Path

FETCH = Path(__file__).resolve().parents[3] / "guest/fetch"


@functools.cache
def tshark():
    root = subprocess.check_output([FETCH, "tshark"], text=True).strip()
    return ["env", f"LD_LIBRARY_PATH={root}/usr/lib/x86_64-linux-gnu", "HOME=/nonexistent",
            f"WIRESHARK_DATA_DIR={root}/usr/share/wireshark", f"{root}/usr/bin/tshark"]


def value_of(field, text):
    if field == "comment":
        return text
    return text if "." in text or field.endswith(("immdt", "private")) else int(text, 0)


def decode(path, *fields):
    """For each packet, those of InfiniBand's fields that it has. Each packet must be flawless."""
    columns = ["frame.protocols", "_ws.malformed", "ip.checksum.status",
               *(f"{'frame' if field == 'comment' else 'infiniband'}.{field}" for field in fields)]
    run = subprocess.run([*tshark(), "-n", "-r", path, "-o", "ip.check_checksum:TRUE",
                          "--disable-protocol", "rpcordma",  # it claims any short send
                          "-T", "fields", "-E", "occurrence=f", *(f"-e{name}" for name in columns)],
                         capture_output=True, text=True)
    assert not run.returncode, run.stderr
    packets = []
    for line in run.stdout.splitlines():
        protocols, malformed, checksum, *values = line.split("\t")
        assert "infiniband" in protocols and not malformed and checksum in ("", "1"), line
        packets.append(tuple(value_of(*pair) for pair in zip(fields, values) if pair[1]))
    return packets


def frames_of(path):
    """The Ethernet frames of the simulator's pcapng."""
    data, position = Path(path).read_bytes(), 0
    while position < len(data):
        kind, size, interface, length = struct.unpack_from(">III8xI", data, position)
        if kind == 6 and interface == 0:
            yield data[position + 28:position + 28 + length]
        position += size


def has_valid_icrc(frame):
    """Wireshark does not check this. Soft-RoCE's own packets confirm the computation."""
    packet = bytearray(frame[14:-4])
    if packet[0] >> 4 == 4:
        udp, variable = 20, [1, 8, 10, 11]
    else:
        udp, variable = 40, [1, 2, 3, 7]
        packet[0] |= 0x0f
    for index in *variable, udp + 6, udp + 7, udp + 12:
        packet[index] = 0xff
    return zlib.crc32(b"\xff" * 8 + packet).to_bytes(4, "little") == frame[-4:]
