# SPDX-License-Identifier: BSD-2-Clause
"""Holds the nodes' reports against each other, and against the faults."""

import math
from dataclasses import dataclass


@dataclass
class Outage:
    """A time in which sessions between two hosts may fail."""
    kind: str
    pair: tuple
    start: int
    end: float = math.inf


@dataclass
class Session:
    """One end's report; see `struct session`."""
    workload: str
    host: int
    peer: int
    link: int
    id: str
    failed_call: str
    error: int
    is_client: int
    has_deadline: int
    saw_end_of_file: int
    client_port: int
    sent: int
    received: int
    started: int
    ended: int

    @classmethod
    def parse(cls, workload, host, line):
        name, *flags, address, port, sent, received, started, ended, call, error = line.split()
        link, peer = map(int, address.split(".")[2:])
        return cls(workload, host, peer, link, name, call.strip("-"),
                   *map(int, (error, *flags, port, sent, received, started, ended)))

    def connection(self):
        hosts = (self.host, self.peer) if self.is_client else (self.peer, self.host)
        return self.workload, hosts, self.link, self.client_port


class Reports:
    def __init__(self, sessions):
        self.by_id = {(each.id, each.is_client): each for each in sessions}
        self.by_port = {}
        for each in sessions:
            self.by_port.setdefault((each.connection(), each.is_client), []).append(each)

    def other_end(self, session):
        """A stream's server may have failed before it has learnt the id."""
        if session.id != "0" and (session.id, not session.is_client) in self.by_id:
            return self.by_id[session.id, not session.is_client]
        return min((each for each in self.by_port.get((session.connection(),
                                                       not session.is_client), [])
                    if "0" in (each.id, session.id)),
                   key=lambda each: abs(each.started - session.started), default=None)


def faults_during(session, other, outages):
    pair = tuple(sorted((session.host, session.peer)))
    started = min(session.started, other.started if other else math.inf)
    return {outage.kind for outage in outages
            if outage.pair == pair and outage.start <= session.ended and started <= outage.end}


def is_false_end_of_file(session, other, accepted, faults):
    """A send may have arrived although it has failed, or its process was killed."""
    if session.received < accepted:
        return True
    if other:
        return session.received > accepted and other.failed_call != "send"
    # An end reports before it closes, so this peer has at most shut down, after its last byte.
    return bool(session.failed_call) and f"kill {session.peer}" not in faults


def judge(sessions, sends, outages):
    """Returns what is wrong. `sends` has the bytes that each end of a stream has accepted."""
    reports, complaints = Reports(sessions), []
    for session in sessions:
        other = reports.other_end(session)
        faults = faults_during(session, other, outages)
        accepted = sends[(other or session).id, not session.is_client]
        if session.saw_end_of_file and is_false_end_of_file(session, other, accepted, faults):
            complaints.append(f"a false end of file, after {accepted} bytes were sent: "
                              f"{session}; its peer: {other}")
        # A server cannot tell when the request of a client that has died was made.
        if (session.failed_call and (other or session.is_client) and
                not faults and not session.has_deadline):
            complaints.append(f"a failure without a fault: {session}; its peer: {other}")
    return complaints
