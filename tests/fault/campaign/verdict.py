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
    stalls: tuple = ()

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


def is_excused(session, other, outages):
    pair = tuple(sorted((session.host, session.peer)))
    started = min(session.started, other.started if other else math.inf)
    return session.has_deadline or any(
        outage.pair == pair and outage.start <= session.ended and started <= outage.end
        for outage in outages)


def has_lost_data(session, other):
    """A send that has failed may have arrived. An end that has not reported has not closed."""
    if not session.saw_end_of_file:
        return False
    if not other:
        return bool(session.failed_call)
    return session.received < other.sent or (session.received > other.sent and
                                             other.failed_call != "send")


def judge(sessions, outages):
    """Returns the faults, and how often the one loss that rsocket(7) admits to has happened."""
    reports, faults, ambiguous = Reports(sessions), [], 0
    for session in sessions:
        other = reports.other_end(session)
        if has_lost_data(session, other):
            if other and session.received in other.stalls and is_excused(session, other, outages):
                ambiguous += 1
            else:
                faults.append(f"end of file after a loss: {session}; its peer: {other}")
        # A server cannot tell when the request of a client that has crashed was made.
        if (session.failed_call and (other or session.is_client) and
                not is_excused(session, other, outages)):
            faults.append(f"a failure without a fault: {session}; its peer: {other}")
    return faults, ambiguous
