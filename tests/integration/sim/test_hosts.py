#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-2-Clause
"""rdma-sim's hosts, and the connection manager on faulty links between them (TAP)."""

import os
import re
import shutil
import signal
import sys
import time
from pathlib import Path

from harness import IS_ROOT, PATIENCE, USER, Skip, eventually, main, names, same

GOOD, LOST, NOBODY = "ESTABLISHED 0", "UNREACHABLE -110", "REJECTED 8"
# How long to wait for an answer that must not come, and for one that must.
BRIEFLY, LONG = 0.3, PATIENCE / 2
IB, ROCE = 1, 2


def ip(host, port=IB):
    return f"198.18.{port}.{host}"


def need_namespaces(bench):
    if bench.start("unshare", "-cn", "true").wait():
        raise Skip("user namespaces are forbidden here")


class Cluster:
    def __init__(self, bench, hosts, *options):
        need_namespaces(bench)
        self.bench, self.head = bench, bench.session("--hosts", str(hosts), *options)
        self.name, self.control = self.head.name, self.head.control

    def probe(self, host, **settings):
        return self.bench.session("--host", f"host{host}", name=self.name, **settings)

    def sockets(self, host, **settings):
        script = shutil.copy(Path(__file__).with_name("sockets.py"), self.bench.top)
        return self.probe(host, program=["python3", "-IS", script], **settings)

    def run(self, host, script, **settings):
        return self.bench.run(self.bench.sim, "--name", self.name, "--rsh", f"host{host}", script,
                              **settings)[0]

    def received(self):
        return sum(map(int, re.findall(r"received \d+ messages (\d+)", self.control("status"))))


def listening(session):
    session.expect("listen", "listening")
    return session


def each_host_has_its_name_devices_and_addresses(bench):
    need_namespaces(bench)
    look = ("uname -n; id -u; pwd; getent hosts host1 host3-simroce0; cd /sys/class; "
            "ls infiniband; cat infiniband/simib0/ports/1/lid; rdma link; ip -o -4 address")
    output = bench.run(bench.sim, "--hosts", "3", "sh", "-c",
                       'uname -n; rdma-sim --host host1 rdma-sim --host host2 sh -c "$0"', look)[0]
    user = USER if IS_ROOT else os.geteuid()
    same(output.split()[:12], ["host0", "host2", str(user), str(bench.home), ip(1), "host1",
                               "host1-simib0", ip(3, ROCE), "host3-simroce0", "simib0", "simroce0",
                               "0x6"])
    same(re.findall(r"^link (\S+)(?:.* lid (\d+))?", output, re.M),
         [("simib0/1", "6"), ("simroce0/1", "")])
    same(re.findall(r"inet (\S+)", output), ["127.0.0.1/8", f"{ip(2)}/24", f"{ip(2, ROCE)}/24"])
    same(list(bench.home.iterdir()), [])


def each_host_has_one_ipc_namespace_of_its_own(bench):
    cluster = Cluster(bench, 2)
    first, again, other = (cluster.run(host, "readlink /proc/self/ns/ipc") for host in (1, 1, 2))
    same((first == again, first == other), (True, False))


def an_interface_shows_no_address_that_would_lead_a_peer_home(bench):
    Cluster(bench, 1).probe(1).expect("interface simib0", f"simib0 type 32 running {ip(1)}/24")


def servers_share_a_port_number_and_loopback_stays_at_home(bench):
    cluster = Cluster(bench, 4)
    for host in 1, 2, 3:
        listening(cluster.probe(host))
        listening(cluster.sockets(host))
    client, sockets = cluster.probe(4), cluster.sockets(4)
    for port, device in (IB, "simib0"), (ROCE, "simroce0"):
        for host in 1, 2, 3:
            client.expect(f"connect {ip(host, port)}", GOOD)
            sockets.expect(f"tcp host{host}-{device} {LONG}", f"host{host}")
            sockets.expect(f"udp host{host}-{device} {LONG}", f"host{host}")
        client.expect(f"connect {ip(4, port)}", NOBODY)
        client.expect(f"connect 127.0.0.{1 + port}", NOBODY)
    same(re.findall(r"^listener 7471 on 0.0.0.0 (.*)", cluster.control("status"), re.M),
         ["host1", "host2", "host3"])
    for host, states in (2, ["CONNECT", "CONNECT", "LISTEN", "LISTEN"]), (0, []):
        listed = cluster.run(host, "rdma resource show cm_id")
        same(sorted(re.findall(r"state (\w+)", listed)), states)


def commands_reach_one_hosts_devices_and_acm(bench):
    cluster = Cluster(bench, 2)
    first, second = cluster.probe(1), cluster.probe(2)
    first.expect(f"lookup {ip(2)}", "ib fe80::2:0:5:1 ffff")
    cluster.control("acm stop host1")
    first.expect(f"lookup {ip(2)}", "ip")
    second.expect(f"lookup {ip(1)}", "ib fe80::2:0:3:1 ffff")
    cluster.control("device remove host2/simib0")
    cluster.run(1, "rdma-sim --control device remove simroce0")
    same([each.ask("devices") for each in (cluster.head, first, second)],
         ["simib0 simroce0", "simib0", "simroce0"])


def the_preload_and_datagram_rsockets_work_between_hosts(bench):
    cluster = Cluster(bench, 2)
    preloaded = {"env": {"LD_PRELOAD": bench.extra("librspreload.so"),
                         "LD_LIBRARY_PATH": bench.sim.parent / bench.arguments.libdir}}
    listening(cluster.sockets(1, **preloaded))
    client = cluster.sockets(2, **preloaded)
    udpong = bench.extra("udpong")
    for name in "host1", "host1-simroce0":
        client.expect(f"tcp {name} {LONG}", "host1")
        before = cluster.received()
        eventually(lambda: client.ask("exchange 20") == "same" and
                   cluster.received() - before > 200000, "the connection to move to RDMA")
    bench.start(bench.sim, "--name", cluster.name, "--host", "host1", udpong)
    eventually(lambda: ":1C06 " in cluster.run(1, "cat /proc/net/udp"), "udpong's server")
    for name in "host1", "host1-simroce0":
        before = cluster.received()
        cluster.run(2, f"{udpong} -s {name} -C 200 -S 500 -T echo")
        assert cluster.received() - before > 50000, "the datagrams went by UDP"


def a_partition_cuts_one_pair_until_it_heals(bench):
    cluster = Cluster(bench, 3)
    listening(cluster.probe(1))
    listening(cluster.sockets(1))
    client, sockets = cluster.probe(3), cluster.sockets(3)
    client.expect(f"connect {ip(1)}", GOOD)
    sockets.expect(f"tcp host1 {LONG}", "host1")
    cluster.control("partition host1 host3; cm timeout 20ms")
    assert "fault cm timeout 20ms\nfault partition host1 host3\n" in cluster.control("status")
    client.expect("disconnect", "DISCONNECTED -110")
    client.expect(f"connect {ip(1, ROCE)}", "ADDR_ERROR -110")
    sockets.expect("send", "sent")
    sockets.expect(f"receive {BRIEFLY}", "silence")
    sockets.expect(f"udp host1-simroce0 {BRIEFLY}", "silence")
    cluster.sockets(2).expect(f"udp host1 {LONG}", "host1")
    cluster.control("cm timeout 0")
    cluster.probe(2).expect(f"connect {ip(1)}", GOOD)
    cluster.control("heal")
    sockets.expect(f"receive {LONG}", "x")
    client.expect(f"connect {ip(1)}", GOOD)
    cluster.control("port down host1/simib0")
    sockets.expect(f"udp host1 {BRIEFLY}", "silence")
    sockets.expect(f"udp host1-simroce0 {LONG}", "host1")


def each_step_of_a_connection_obeys_a_partition(bench):
    cluster = Cluster(bench, 2, "--fault", "cm timeout 20ms; acm stop")
    listening(cluster.probe(1))
    client = cluster.probe(2)
    client.expect(f"resolve {ip(1)}", "ADDR_RESOLVED 0")
    cluster.control("partition host1")
    client.expect("route", "ROUTE_ERROR -110")
    cluster.control("heal")
    client.expect("route", "ROUTE_RESOLVED 0")
    cluster.control("partition host1")
    client.expect("request", "sent")
    client.expect("event", LOST)
    # A request that is retried arrives once the partition is over.
    cluster.control("heal; cm timeout 1s")
    client.expect(f"resolve {ip(1, ROCE)}", "ADDR_RESOLVED 0")
    client.expect("route", "ROUTE_RESOLVED 0")
    cluster.control("partition host1")
    client.expect("request", "sent")
    cluster.control("heal")
    client.expect("event", GOOD)


def each_message_takes_the_latency_of_its_own_link(bench):
    cluster = Cluster(bench, 3, "--fault", "acm stop; link host1 host2 latency 50ms; "
                      "link host2 host3 latency 60s")
    listening(cluster.probe(1))
    client = cluster.probe(2)
    for step, answer in [(f"resolve {ip(1)}", "ADDR_RESOLVED 0"), ("route", "ROUTE_RESOLVED 0"),
                         ("request", "sent"), ("disconnect", "DISCONNECTED 0")]:
        start = time.monotonic()
        client.expect(step, answer)
        if step == "request":
            client.expect("event", GOOD)
        assert time.monotonic() - start >= 0.1, f"{step} took less than a round trip"
    cluster.probe(3).expect(f"connect {ip(1)}", GOOD)


def retries_make_up_for_lost_and_late_messages(bench):
    cluster = Cluster(bench, 2, "--seed", "1", "--fault", "link loss 20% latency 1ms jitter 30ms; "
                      "cm timeout 50ms")
    server, client = listening(cluster.probe(1)), cluster.probe(2)
    for port in [IB, ROCE] * 5:
        client.expect(f"connect {ip(1, port)}", GOOD)
        assert client.ask("disconnect") in ("DISCONNECTED 0", "DISCONNECTED -110")
    server.expect("requests", "10")


def the_seed_repeats_the_losses(bench):
    def outcomes(seed):
        cluster = Cluster(bench, 2, "--seed", seed, "--fault", "link loss 30%")
        client = cluster.probe(2)
        return [client.ask(f"try {ip(1)}") for _ in range(12)]

    first = outcomes("1")
    same(set(first), {"ADDR_RESOLVED 0", "ADDR_ERROR -110"})
    same(outcomes("1"), first)
    assert outcomes("2") != first


def a_crashed_host_says_nothing_and_starts_afresh(bench):
    cluster = Cluster(bench, 2)
    servers = listening(cluster.probe(1)), listening(cluster.sockets(1))
    clients, sockets = (cluster.probe(2), cluster.probe(2)), cluster.sockets(2)
    for client in clients:
        client.expect(f"connect {ip(1)}", GOOD)
    sockets.expect(f"tcp host1 {LONG}", "host1")
    cluster.control("crash host1; cm timeout 20ms")
    for server in servers:
        same(server.process.wait(PATIENCE), -signal.SIGKILL)
    assert "host host1 crashed" in cluster.control("status")
    bench.refused("host1 has crashed", "--name", cluster.name, "--host", "host1", "true")
    sockets.expect(f"receive {BRIEFLY}", "silence")
    clients[0].expect("disconnect", "DISCONNECTED -110")
    cluster.control("start host1; cm timeout 0")
    sockets.expect(f"receive {BRIEFLY}", "silence")
    clients[1].expect("pending", "no event")
    # Only now do the peers learn, from answers to what they send.
    sockets.expect("send", "sent")
    sockets.expect(f"receive {LONG}", "ECONNRESET")
    clients[1].expect("disconnect", "DISCONNECTED 0")
    clients[1].expect(f"connect {ip(1)}", NOBODY)
    listening(cluster.probe(1))
    listening(cluster.sockets(1))
    clients[1].expect(f"connect {ip(1)}", GOOD)
    sockets.expect(f"tcp host1 {LONG}", "host1")


def a_run_whose_host_crashes_still_ends_what_it_has_started(bench):
    need_namespaces(bench)
    script = ("rdma-sim --host host2 sh -c 'sleep 1000 &'; rdma-sim --control crash host1; "
              "echo alive")
    output = bench.run(bench.sim, "--hosts", "2", "--host", "host1", "sh", "-c", script,
                       status=-signal.SIGKILL)[0]
    same((output, bench.processes()), ("", []))


def hosts_work_from_a_path_that_the_loader_cannot_list(bench):
    need_namespaces(bench)
    sim = bench.install(bench.top / "a b:c")
    same(bench.run(sim, "--hosts", "1", "ls", "/sys/class/infiniband"), ("simib0\nsimroce0\n", ""))


def a_container_joins_a_named_fabric(bench):
    need_namespaces(bench)
    container = ["unshare", "-rnpf", "--mount-proc", "--kill-child"]
    rping = bench.extra("rping")
    for options, host, address in [([], [], "127.0.0.2"),
                                   (["--hosts", "2"], ["--host", "host2"], ip(2))]:
        lab = bench.session(*options)
        join = [bench.sim, "--name", lab.name]
        server = bench.start(*container, *join, *host, "sh", "-c", f"rdma link && {rping} -s -C 3")
        eventually(lambda: "listener 7174" in lab.control("status"), "the container's server")
        assert "listener 7174" in bench.run(*container, *join, "--control", "status")[0]
        bench.run(*join, "--require-traffic", rping, "-c", "-a", address, "-C", "3", "-V")
        assert "link simib0/1" in server.communicate(timeout=PATIENCE)[0]
        same(server.returncode, 0)
        lab.end()
        same(list(bench.home.iterdir()), [])


def a_crash_kills_a_containers_programs_too(bench):
    cluster = Cluster(bench, 2)
    server = bench.start("unshare", "-rn", bench.sim, "--name", cluster.name, "--host", "host1",
                         bench.extra("rping"), "-s")
    eventually(lambda: "listener 7174" in cluster.control("status"), "the container's server")
    cluster.control("crash host1")
    same(server.wait(PATIENCE), -signal.SIGKILL)


def a_killed_fabrics_file_is_no_obstacle(bench):
    lab = bench.session()
    for pid in bench.processes():
        if Path(f"/proc/{pid}/comm").read_text() == "rdma-sim-fabric\n":
            os.kill(pid, signal.SIGKILL)
    lab.process.communicate(timeout=PATIENCE)
    same(len(list(bench.home.iterdir())), 1)
    bench.session(name=lab.name).end()
    same(list(bench.home.iterdir()), [])


def sixty_four_hosts_connect_to_each_other(bench):
    need_namespaces(bench)
    script = 'for n in $(seq 64); do rdma-sim --host host$n "$0" 64 & done; wait'
    process = bench.start(bench.sim, "--hosts", "64", f"--require-traffic={64 * 63 * 512}", "sh",
                          "-c", script, bench.extra("mesh"))
    output, errors = process.communicate(timeout=4 * PATIENCE)
    same((process.returncode, errors), (0, ""))
    same(output.count("has exchanged messages with 63 hosts"), 64)


def without_namespaces_only_hosts_are_refused(bench):
    need_namespaces(bench)
    forbid = ["unshare", "-r", "sh", "-c", "echo 0 >/proc/sys/user/max_user_namespaces && "
              'exec setpriv --bounding-set=-all "$@"', "-", bench.sim]
    bench.run(*forbid, "--name", next(names), "true")
    errors = bench.run(*forbid, "--hosts", "2", "true", status=125)[1]
    assert "--hosts: this needs user and network namespaces" in errors, errors


def mistakes_are_explained(bench):
    lab = ["--name", Cluster(bench, 2).name]
    for complaint, *arguments in [
        ("from 1 to 64, not 65", "--hosts", "65"),
        ("from 1 to 64, not 0", "--hosts", "0"),
        ("from host0 to host64, not 'node1'", "--host", "node1"),
        ("makes no host3", "--hosts", "2", "--host", "host3"),
        ("--host needs --name", "--host", "host1"),
        ("--host goes with no other option", "--host", "host1", "--trace"),
        ("not running", "--name", next(names), "--host", "host1"),
        ("has no host3", *lab, "--host", "host3"),
        ("too late for --hosts", *lab, "--hosts", "2"),
        ("at most 260 devices", "--hosts", "64", "--device", "ib; ib; ib; ib; ib"),
        ("gets its addresses by itself", "--hosts", "2", "--device", "ib address 198.18.0.1"),
        ("cannot crash", *lab, "--fault", "crash host0"),
        ("from host0 to host2, not 'host3'", *lab, "--fault", "crash host3"),
        ("whole milliseconds", *lab, "--fault", "cm timeout 5us"),
    ]:
        bench.refused(complaint, *arguments, "true")


if __name__ == "__main__":
    sys.exit(main([
        each_host_has_its_name_devices_and_addresses,
        each_host_has_one_ipc_namespace_of_its_own,
        an_interface_shows_no_address_that_would_lead_a_peer_home,
        servers_share_a_port_number_and_loopback_stays_at_home,
        commands_reach_one_hosts_devices_and_acm,
        the_preload_and_datagram_rsockets_work_between_hosts,
        a_partition_cuts_one_pair_until_it_heals,
        each_step_of_a_connection_obeys_a_partition,
        each_message_takes_the_latency_of_its_own_link,
        retries_make_up_for_lost_and_late_messages,
        the_seed_repeats_the_losses,
        a_crashed_host_says_nothing_and_starts_afresh,
        a_run_whose_host_crashes_still_ends_what_it_has_started,
        hosts_work_from_a_path_that_the_loader_cannot_list,
        a_container_joins_a_named_fabric,
        a_crash_kills_a_containers_programs_too,
        a_killed_fabrics_file_is_no_obstacle,
        sixty_four_hosts_connect_to_each_other,
        without_namespaces_only_hosts_are_refused,
        mistakes_are_explained,
    ]))
