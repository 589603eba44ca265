# SPDX-License-Identifier: BSD-2-Clause
"""Talks to itself by TCP until the trace says that the connection has moved to RDMA."""
import os
import socket
import time
from pathlib import Path

listener = socket.create_server(("127.0.0.1", 0))
client = socket.create_connection(listener.getsockname())
server = listener.accept()[0]
while "uses RDMA" not in Path(os.environ["RDMACM_LOG_FILE"]).read_text():
    for sender, receiver in (client, server), (server, client):
        sender.send(b"x")
        assert receiver.recv(1) == b"x"
    time.sleep(0.001)
