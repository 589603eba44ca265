# SPDX-License-Identifier: BSD-2-Clause
"""Two hosts, one of which is a mock that breaks the protocol of examples/selftest/protocol.h."""
import contextlib
import socket
import struct
import threading

from harness import (TIMEOUT_S, detail, expect, finish, first_port, guest, listening, on, only,
                     run, same, tested_path)

FACT_SIZE = 192
REQUEST = struct.Struct(f"!16s24sQQQ16s{FACT_SIZE}s{19 * FACT_SIZE}s")
MESSAGE = struct.Struct("!I300sQ")
STEP, VERDICT = 1, 2
PASSED, SKIPPED = 1, 2
UNRULY_TEXT = b'\x1b[2J"\\\n\xff%s%n' * 500


def request(check=b"", token=0, timeout_ms=1000, gid=b"", facts=b"", magic=b"rdma_selftest 1"):
    return REQUEST.pack(magic, check, token, 1, timeout_ms, gid, b"", facts)


def message(kind, value, text=b""):
    return MESSAGE.pack(kind, text, value)


def read_to_end(connection):
    with contextlib.suppress(ConnectionResetError):
        return connection.makefile("rb").read()
    return b""


def against_mock(*answers, arguments=()):
    """Runs a client against a server that gives each connection in turn one of these answers."""
    def serve():
        for answer in answers:
            connections.append(listener.accept()[0])
            connections[-1].recv(REQUEST.size, socket.MSG_WAITALL)
            if answer is not None:
                connections[-1].sendall(answer)
                connections[-1].shutdown(socket.SHUT_WR)

    connections = []
    with socket.create_server((guest("ADDR"), 7475)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        path = tested_path(run(first_port(), *only("rc-send"), *arguments, guest("ADDR")))
    for connection in connections:
        connection.close()
    return path


@on("sim")
def a_client_refuses_another_protocol():
    for answer in b"", b"HTTP/1.1 400\r\n\r\n", request(magic=b"rdma_selftest 2"), request()[:-1]:
        expect(against_mock(answer), failed={"all": "no rdma_selftest of a matching release"})


@on("sim")
def a_client_does_not_take_the_peers_word():
    for answer, cause in [
        (message(VERDICT, PASSED), "this host was trying to start"),
        (message(VERDICT, SKIPPED, b"no"), "the peer would not take part: no"),
        (message(VERDICT, 99), "broke the self-test's protocol"),
        (message(77, 0), "broke the self-test's protocol"),
        (message(STEP, 0) + message(STEP, 65536), "listener's port: the other side broke"),
        (message(STEP, 0)[:-1], "the peer has gone"),
    ]:
        expect(against_mock(request(), answer), failed={"rc-send": cause})


@on("sim")
def a_client_makes_the_peers_texts_printable():
    path = against_mock(request(facts=UNRULY_TEXT), message(VERDICT, 3, UNRULY_TEXT))
    for text in *path["peer"]["host"].values(), *path["peer"]["port"].values():
        assert len(text) == FACT_SIZE - 1 and text.isprintable() and "%s%n" in text, text
    assert detail(path, "rc-send").startswith('the peer ?[2J"\\??%s%n'), path


@on("sim")
def a_client_outlasts_a_silent_peer():
    path = against_mock(request(), None, arguments=["--time-limit=8"])
    expect(path, failed={"rc-send": "the time ran out; the peer gave no verdict in time"})


def call(data):
    connection = socket.create_connection((guest("ADDR"), 7475), timeout=TIMEOUT_S)
    connection.sendall(data)
    return connection


@on("sim")
def a_server_ignores_strangers():
    with listening() as server, contextlib.ExitStack() as idle:
        for _ in range(50):
            idle.enter_context(call(b"rdma"))
        for data in b"x" * REQUEST.size, request(b"rc-send"), request(UNRULY_TEXT):
            with call(data) as stranger:
                same(read_to_end(stranger), b"")
        expect(tested_path(run(first_port(), *only("ud"), guest("ADDR"))), {"ud"})
        expect(tested_path(finish(server)), {"ud"})


@on("sim")
def a_server_binds_only_to_its_own_ports():
    with listening() as server:
        with call(request(gid=socket.inet_pton(socket.AF_INET6, "fe80::dead"))) as session:
            refusal = REQUEST.unpack(read_to_end(session))[6]
        assert refusal.startswith(b"cannot bind"), refusal
        expect(tested_path(finish(server)), failed={"all": "cannot bind"})


@on("sim")
def a_server_outlasts_a_client_that_stalls():
    with listening("--time-limit=8") as server, call(request(facts=UNRULY_TEXT)) as session:
        token = REQUEST.unpack(session.makefile("rb").read(REQUEST.size))[2]
        with call(request(b"rc-send", token, timeout_ms=2**64 - 1)) as stalled:
            same(MESSAGE.unpack(stalled.makefile("rb").read(MESSAGE.size))[0], STEP)
            for refused in request(b"rc-send", token), request(b"ud", token ^ 1):
                with call(refused) as connection:
                    same(read_to_end(connection), b"")
            path = tested_path(finish(server))
    expect(path, failed={"rc-send": "the time ran out", "all": "did not finish in time"})
    assert path["peer"]["host"]["name"].isprintable(), path
