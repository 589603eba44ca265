# SPDX-License-Identifier: BSD-2-Clause
"""vendors.py DIRECTORY: each provider in it loads, and declines a simulated device."""
import ctypes
import errno
import os
import sys
from pathlib import Path

directory = Path(sys.argv[1])
providers = list(directory.glob("libibverbs/lib*-rdmav*.so"))
assert len(providers) > 10, providers
for provider in providers:
    ctypes.CDLL(str(provider), os.RTLD_NOW)

verbs = ctypes.CDLL("libibverbs.so.1")
verbs.ibv_get_device_list.restype = ctypes.POINTER(ctypes.c_void_p)
verbs.ibv_open_device.restype = ctypes.c_void_p
device = ctypes.c_void_p(verbs.ibv_get_device_list(None)[0])
context = ctypes.c_void_p(verbs.ibv_open_device(device))
assert context
answer = ctypes.create_string_buffer(1024)

mlx5 = ctypes.CDLL(str(directory / "libmlx5.so.1"))
mlx5.mlx5dv_is_supported.restype = ctypes.c_bool
mlx5.mlx5dv_open_device.restype = ctypes.c_void_p
assert not mlx5.mlx5dv_is_supported(device)
assert not mlx5.mlx5dv_open_device(device, answer)
assert mlx5.mlx5dv_query_device(context, answer) == errno.EOPNOTSUPP
efa = ctypes.CDLL(str(directory / "libefa.so.1"))
assert efa.efadv_query_device(context, answer, len(answer)) == errno.EOPNOTSUPP
assert "/libibverbs.so" not in Path("/proc/self/maps").read_text()
