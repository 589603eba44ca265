# SPDX-License-Identifier: BSD-2-Clause
"""An ordinary socket program for test_hosts.py. It answers each line of its input with one line."""

import errno
import os
import socket
import sys
import threading

PORT = 7000
NAME = socket.gethostname().encode()
connection = None


def background(function, *arguments):
    threading.Thread(target=function, args=arguments, daemon=True).start()


def echo(stream):
    stream.sendall(NAME)
    while data := stream.recv(65536):
        stream.sendall(data)


def serve_streams(listener):
    while True:
        background(echo, listener.accept()[0])


def serve_datagrams(server):
    while True:
        server.sendto(NAME, server.recvfrom(1)[1])


def listen():
    background(serve_streams, socket.create_server(("", PORT), family=socket.AF_INET))
    server = socket.socket(type=socket.SOCK_DGRAM)
    server.bind(("", PORT))
    background(serve_datagrams, server)
    return "listening"


def tcp(host, seconds):
    global connection
    connection = socket.create_connection((host, PORT), float(seconds))
    return connection.recv(len(NAME)).decode()


def udp(host, seconds):
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.settimeout(float(seconds))
        client.connect((host, PORT))
        client.send(b"?")
        return client.recv(64).decode()


def send():
    connection.sendall(b"x")
    return "sent"


def receive(seconds):
    connection.settimeout(float(seconds))
    return connection.recv(1).decode() or "end"


def exchange(rounds):
    for _ in range(int(rounds)):
        data, echoed = os.urandom(10000), b""
        connection.sendall(data)
        while len(echoed) < len(data):
            echoed += connection.recv(len(data))
        assert echoed == data
    return "same"


def variable(name):
    return os.environ[name]


for line in sys.stdin:
    step, *words = line.split()
    try:
        print(globals()[step](*words), flush=True)
    except OSError as error:
        print(errno.errorcode.get(error.errno, "silence"), flush=True)
os._exit(0)
