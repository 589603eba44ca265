# SPDX-License-Identifier: BSD-2-Clause
"""Debian's ibacm in each of its states, and something else in its place."""
import os
import socket
import threading

from harness import after, diagnose, finding, on, same, write

DAEMON = "$(cat /run/ibacm.process)"


@on("ib")
def ibacm_answers_then_falls_silent_then_recovers_then_dies():
    with after("fabric acm start", "fabric acm stop"):
        report = diagnose("ok", [])
        same((report["ibacm"], report["findings"]), ("answering", []))
        stop = f"kill -STOP {DAEMON}; until grep -q stopped /proc/{DAEMON}/status; do :; done"
        with after(stop, f"kill -CONT {DAEMON}"):
            report = diagnose("warning", [("ibacm-silent", "ibacm", "restart ibacm")],
                              RDMACM_ACM_TIMEOUT_MS="300")
            same(report["ibacm"], "silent")
            same(diagnose("ok", [], RDMACM_ACM_TIMEOUT_MS="0")["ibacm"], "disabled")
        with after("true", f"kill -KILL {DAEMON}; while [ -e /proc/{DAEMON} ]; do sleep 0.1; done"):
            same(diagnose("ok", [])["ibacm"], "answering")
        # Its socket is still there.
        same(finding(diagnose("ok", []), "ibacm-absent")["severity"], "note")


@on("roce")
def something_else_answers_on_its_tcp_port():
    def serve():
        with server.accept()[0] as client:
            client.recv(16)
            client.send(b"this is not ibacm speaking")

    folder = "/run/not-ibacm"
    os.mkdir(folder)
    with socket.socket() as server:
        server.bind((b"127.0.0.1", 0))
        server.listen()
        write(folder + "/ibacm.port", f"{server.getsockname()[1]}\n")
        threading.Thread(target=serve, daemon=True).start()
        report = diagnose("warning", [("ibacm-unusable", "ibacm", folder)], RDMACM_ACM_DIR=folder)
    same(report["ibacm"], "unusable")
    assert "not ibacm's protocol" in report["findings"][0]["problem"], report
