# SPDX-License-Identifier: BSD-2-Clause
"""usage: asyncio_server.py HOST PORT FILE. Listens, gives up root, and sends clients the file."""

import asyncio
import os
import sys

NOBODY = 65534


async def send_file(_, writer):
    with open(sys.argv[3], "rb") as file:
        writer.write(file.read())
    writer.close()


async def main():
    server = await asyncio.start_server(send_file, sys.argv[1], sys.argv[2])
    os.setuid(NOBODY)
    print("ready", flush=True)
    await server.serve_forever()


asyncio.run(main())
