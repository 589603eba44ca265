# SPDX-License-Identifier: BSD-2-Clause
"""usage: memcached_client.py HOST PORT FILE. Stores and fetches the file on three connections."""

import asyncio
import sys


async def store_and_fetch(key, data):
    reader, writer = await asyncio.open_connection(sys.argv[1], sys.argv[2])
    writer.write(b"set %d 0 0 %d\r\n%s\r\nget %d\r\n" % (key, len(data), data, key))
    expected = b"STORED\r\nVALUE %d 0 %d\r\n%s\r\nEND\r\n" % (key, len(data), data)
    if await reader.readexactly(len(expected)) != expected:
        sys.exit(f"the value of {key} differs")
    writer.close()


async def main():
    with open(sys.argv[3], "rb") as file:
        data = file.read()
    await asyncio.gather(*(store_and_fetch(key, data) for key in range(3)))


asyncio.run(main())
