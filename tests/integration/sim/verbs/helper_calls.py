# SPDX-License-Identifier: BSD-2-Clause
"""helper_calls.py LIBRARY: prints what the calls of libibverbs that need no device return."""
import ctypes
import sys

verbs = ctypes.CDLL(sys.argv[1])

# Release 44 has no name for the event after these.
for kind, end in ("node_type", 10), ("port_state", 8), ("event_type", 20), ("wc_status", 26):
    name = getattr(verbs, f"ibv_{kind}_str")
    name.restype = ctypes.c_char_p
    print([name(value) for value in range(-1, end)])
for rate in range(25):
    multiple, mbps = verbs.ibv_rate_to_mult(rate), verbs.ibv_rate_to_mbps(rate)
    print(multiple, mbps, verbs.mult_to_ibv_rate(multiple), verbs.mbps_to_ibv_rate(mbps))
for call in "ah_attr_from", "qp_attr_from", "path_rec_from", "path_rec_to":
    result = ctypes.create_string_buffer(200)
    getattr(verbs, f"ibv_copy_{call}_kern")(result, bytes(range(1, 201)))
    print(call, result.raw.hex())
for file, size in (b"ostype", 20), (b"ostype", 6), (b"ostype", 3), (b"none", 20):
    text = ctypes.create_string_buffer(21)
    print(verbs.ibv_read_sysfs_file(b"/proc/sys/kernel", file, text, size), text.value)
