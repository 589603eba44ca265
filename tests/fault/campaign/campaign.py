#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-2-Clause
"""campaign.py RDMA_SIM NODE PRELOAD: random faults against every workload, on three hosts (TAP).

RDMA_TEST_SEED chooses the faults and the sessions, and RDMA_TEST_STEPS is the number of faults.
"""

import collections
import itertools
import os
import random
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from verdict import Outage, Session, judge

WORKLOADS = ["rc-sync", "rc-async", "ud-sync", "ud-async", "stream", "dgram", "preload"]
HOSTS = [1, 2, 3]
DEVICES = {1: "simib0", 2: "simroce0"}
PAIRS = list(itertools.combinations(HOSTS, 2))
# Longer than a node lets a call take, so that a call that hangs is named.
PATIENCE = 100
SEED = int(os.environ.get("RDMA_TEST_SEED", "1"))
STEPS = int(os.environ.get("RDMA_TEST_STEPS", "14"))


class Failure(Exception):
    pass


class Node:
    def __init__(self, cluster, workload, host, seed):
        self.workload, self.host = workload, host
        self.name = f"{workload}-host{host}-{len(cluster.all_nodes)}"
        self.log = cluster.logs / f"{self.name}.log"
        self.words, self.sessions, self.unread = set(), [], ""
        self.sends = cluster.sends
        settings = ["RDMACM_LOG=info"]
        if workload == "preload":
            settings += [f"LD_PRELOAD={cluster.preload} {os.environ['LD_PRELOAD']}",
                         f"RDMACM_PRELOAD_AFTER_BYTES={(0, 0, 30000, 200000)[seed % 4]}"]
        peers = [f"host{peer}-{device}" for peer in HOSTS if peer != host
                 for device in DEVICES.values()]
        report = cluster.logs / f"{self.name}.report"
        with report.open("w") as output, self.log.open("w") as errors:
            self.process = subprocess.Popen(
                [cluster.sim, "--host", f"host{host}", "--", "env", *settings, cluster.program,
                 workload, str(seed), *peers],
                stdin=subprocess.PIPE, stdout=output, stderr=errors, bufsize=0)
        self.report = report.open()

    def read(self):
        *lines, self.unread = (self.unread + self.report.read()).split("\n")
        for line in lines:
            word, _, rest = line.partition(" ")
            if word == "violation":
                raise Failure(f"{self.name}: {rest}")
            if word == "session":
                self.sessions.append(Session.parse(self.workload, self.host, rest))
            if word == "send":
                name, is_client, size = rest.split()
                self.sends[name, int(is_client)] += int(size)
            self.words.add(word)

    def check(self):
        status = self.process.poll()
        self.read()
        if status is not None and (status or "finished" not in self.words):
            raise Failure(f"{self.name} has ended with status {status}")


class Cluster:
    def __init__(self, sim, program, preload, logs):
        self.sim, self.program, self.preload, self.logs = sim, program, preload, Path(logs)
        self.random = random.Random(SEED)
        self.nodes, self.all_nodes, self.outages = {}, [], []
        self.counts = collections.Counter()
        self.sends = collections.Counter()

    def note(self, fault):
        with (self.logs / "faults").open("a") as log:
            print(f"{time.time():.6f} {time.monotonic_ns()} {fault}", file=log)

    def control(self, command):
        self.note(command)
        subprocess.run([self.sim, "--control", command], check=True, stdout=subprocess.DEVNULL)

    def running(self):
        return [node for nodes in self.nodes.values() for node in nodes]

    def sessions(self):
        return [session for node in self.all_nodes for session in node.sessions]

    def wait(self, what, find_missing):
        deadline = time.monotonic() + PATIENCE
        while True:
            for node in self.running():
                node.check()
            if not (missing := find_missing()):
                return
            if time.monotonic() > deadline:
                raise Failure(f"gave up waiting for {what}: {missing}")
            time.sleep(0.1)

    def wait_for_word(self, word):
        self.wait(f"'{word}'", lambda: [n.name for n in self.running() if word not in n.words])

    def begin(self, kind, pairs):
        self.outages += [Outage(kind, pair, time.monotonic_ns()) for pair in pairs]

    def end(self, kind, pairs):
        for outage in self.outages:
            if outage.kind == kind and outage.pair in pairs:
                outage.end = min(outage.end, time.monotonic_ns())

    def boot(self, host):
        self.nodes[host] = []
        for workload in WORKLOADS:
            self.nodes[host].append(Node(self, workload, host, self.random.getrandbits(63)))
            self.all_nodes.append(self.nodes[host][-1])
        self.wait_for_word("ready")
        self.end(f"crash {host}", PAIRS)
        self.end(f"kill {host}", PAIRS)

    def take_down(self, kind, host):
        """After a kill the host's kernel tells the peers, and after a crash it cannot."""
        self.begin(f"{kind} {host}", [pair for pair in PAIRS if host in pair])
        if kind == "crash":
            self.control(f"crash host{host}")
        else:
            self.note(f"kill the nodes of host{host}")
            for node in self.nodes[host]:
                node.process.kill()
        for node in self.nodes.pop(host):
            node.process.wait(PATIENCE)
            node.read()
            node.process.stdin.close()
            node.report.close()

    def inject(self, kind):
        """Starts a fault, and returns the function that ends it."""
        choose = self.random.choice
        pair, host = choose(PAIRS), choose(HOSTS)
        hosts = "host%d host%d" % pair
        if kind in ("crash", "kill"):
            host = host if host in self.nodes else min(self.nodes, default=None)
            if not host:
                return lambda: None
            self.counts[kind] += 1
            self.take_down(kind, host)
            if kind == "kill":
                return lambda: self.boot(host)
            return lambda: (self.control(f"start host{host}"), self.boot(host))
        start, end, pairs = {
            "partition": (f"partition {hosts}", f"heal {hosts}", [pair]),
            "loss": (f"link {hosts} loss {choose([0.1, 1, 5, 30])}%", f"link {hosts} loss 0",
                     [pair]),
            "error": (f"fail work retry_exc_err {choose([1, 2, 5])}%", "clear", PAIRS),
            # No session may fail because of these two.
            "delay": (f"link {hosts} latency {choose([50, 1000, 20000])}us "
                      f"jitter {choose([0, 100, 10000])}us", f"link {hosts} latency 0 jitter 0",
                      []),
            "limit": (f"link {hosts} bandwidth {choose([100, 1000])}mbit",
                      f"link {hosts} bandwidth 0", []),
        }[kind]
        self.counts[kind] += 1
        self.begin(kind, pairs)
        self.control(start)
        return lambda: (self.control(end), self.end(kind, pairs))

    def kinds(self):
        """A short run has every kind. Later only a few mix, or crashes would end all else early."""
        kinds = ["partition", "crash", "kill", "loss", "error", "delay", "limit"]
        while True:
            yield from self.random.sample(kinds, len(kinds))
            yield from self.random.choices(self.random.sample(kinds, 3), k=30)

    def disturb(self):
        """Time is counted in steps, so that the order of the commands depends on the seed alone."""
        endings = collections.defaultdict(list)
        for step, kind in zip(range(STEPS), self.kinds()):
            # A few partitions outlast a QP's retries.
            lengths = {"partition": [1, 1, 2, 4, 8, 25], "error": [0]}.get(kind, [0, 1, 2, 4])
            endings[min(step + self.random.choice(lengths), STEPS - 1)].append(self.inject(kind))
            time.sleep(self.random.uniform(0.1, 1.5))
            for end in endings.pop(step, []):
                end()
            for node in self.running():
                node.check()

    def await_recovery(self):
        """Each client must succeed with each server, on each link type."""
        since = time.monotonic_ns()
        wanted = set(itertools.product(WORKLOADS, itertools.permutations(HOSTS, 2), DEVICES))
        self.wait("sessions that succeed", lambda: wanted - {
            (each.workload, (each.host, each.peer), each.link) for each in self.sessions()
            if each.is_client and each.started > since and not each.failed_call})

    def connected_qps(self):
        return [line for host in HOSTS for line in subprocess.check_output(
            [self.sim, "--rsh", f"host{host}", "rdma resource show qp"], text=True).splitlines()
                if " type RC " in line]

    def stop(self):
        for word in "stopped", "idle":
            for node in self.running():
                node.process.stdin.write(b"\n")
            self.wait_for_word(word)
        self.wait("the last QPs to be destroyed", self.connected_qps)
        for node in self.running():
            node.process.stdin.close()
        self.wait("exit", lambda: [n.name for n in self.running() if n.process.poll() is None])
        self.wait_for_word("finished")

    def run(self):
        for host in HOSTS:
            self.begin(f"crash {host}", [pair for pair in PAIRS if host in pair])
        for host in HOSTS:
            self.boot(host)
        self.await_recovery()
        self.disturb()
        self.await_recovery()
        self.stop()

    def summarise(self):
        print("# faults:", ", ".join(f"{count} {kind}" for kind, count in self.counts.items()))
        for workload in WORKLOADS:
            own = [each for each in self.sessions() if each.workload == workload]
            clients = [each for each in own if each.is_client]
            print(f"# {workload}: {len(clients)} sessions, "
                  f"{sum(bool(each.failed_call) for each in clients)} cut short, "
                  f"{sum(each.received for each in own)} bytes checked")

    def count_moves(self):
        return sum(node.log.read_text(errors="replace").count(" uses RDMA: ")
                   for node in self.all_nodes if node.workload == "preload")


def run_inside(*arguments):
    cluster = Cluster(*arguments)
    try:
        cluster.run()
        faults = judge(cluster.sessions(), cluster.sends, cluster.outages)
        if not cluster.count_moves():
            faults.append("the preload library has moved no connection to RDMA")
    except Failure as failure:
        faults = [str(failure)]
    cluster.summarise()
    for fault in faults[:10]:
        print("#", fault)
    return bool(faults)


def main(*paths):
    if subprocess.run(["unshare", "-cn", "true"], stderr=subprocess.DEVNULL).returncode:
        print("1..0 # SKIP user namespaces are forbidden here")
        return 0
    paths = [os.path.abspath(path) for path in (__file__, *paths)]
    logs = tempfile.mkdtemp(prefix="campaign-")
    print("1..1", flush=True)
    status = subprocess.call([paths[1], "--hosts", str(len(HOSTS)), "--seed", str(SEED),
                              "--memlock", "unlimited", "--fault", "cm timeout 250ms", "--",
                              sys.executable, "-B", paths[0], "--inside", *paths[1:], logs])
    if status:
        print(f"# The faults, the sessions and the traces are in {logs}. To repeat the run:")
        print(f"# RDMA_TEST_SEED={SEED} RDMA_TEST_STEPS={STEPS} {shlex.join(paths)}")
    else:
        shutil.rmtree(logs)
    print("not ok" if status else "ok", f"1 - {STEPS} faults from seed {SEED}")
    return bool(status)


if __name__ == "__main__":
    sys.exit(run_inside(*sys.argv[2:]) if sys.argv[1:2] == ["--inside"] else main(*sys.argv[1:]))
