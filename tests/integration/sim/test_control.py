#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-2-Clause
"""rdma-sim's devices, faults and ACM, by what a program sees of them (TAP)."""

import random
import shutil
import socket
import struct
import subprocess
import sys
import time
from pathlib import Path

from harness import IS_ROOT, PATIENCE, USER, Skip, main, same

IB, ROCE = "127.0.0.2", "127.0.0.3"
GOOD, REJECTED, LOST = "ESTABLISHED 0", "REJECTED 28", "UNREACHABLE -110"
# Simulated connections send nothing to these addresses.
DEVICES = ["--device", "ib name hca address 198.18.0.1/25 address 198.18.0.129 pkey 0x8001 "
           "port address 198.18.1.1 interface second",
           "--device", "roce,name=nic,address=198.18.2.1/23"]


def listening(bench, *options, **settings):
    session = bench.session(*options, **settings)
    session.expect("listen", "listening")
    return session


def both_ways(bench, order):
    """Fabrics that were given the order: by option, and by control."""
    yield listening(bench, "--fault", order)
    session = listening(bench)
    session.control(order)
    yield session


def outcomes(session, address, count):
    return [session.ask(f"connect {address}") for _ in range(count)]


def faults_strike_the_operations_that_they_name(bench):
    for order, wanted in {
        "reject request": [REJECTED, GOOD],
        "reject request 2": [GOOD, REJECTED, GOOD],
        "reject request all": [REJECTED] * 3,
        "drop request 2; reject request 3": [GOOD, LOST, REJECTED, GOOD],
        "fail address 2": [GOOD, "ADDR_ERROR", GOOD],
        "fail route 2": [GOOD, "ROUTE_ERROR", GOOD],
        "fail route all; drop request all; clear": [GOOD],
    }.items():
        for address in IB, ROCE:
            for session in both_ways(bench, order):
                got = outcomes(session, address, len(wanted))
                same([each.split()[0] if "_ERROR -" in each else each for each in got], wanted)
                session.end()


def a_delay_holds_the_event_back(bench):
    for point, address in [("address", IB), ("route", IB), ("route", ROCE), ("request", ROCE)]:
        for session in both_ways(bench, f"delay {point} 100"):
            start = time.monotonic()
            session.expect(f"connect {address}", GOOD)
            assert time.monotonic() - start >= 0.1, point


def a_share_of_faults_repeats_with_the_seed(bench):
    first, again, other = (
        outcomes(listening(bench, "--seed", seed, "--fault", "reject request 50%"), IB, 40)
        for seed in "112")
    same(again, first)
    assert other != first and 10 <= first.count(REJECTED) <= 30, first


def the_status_shows_what_is_pending(bench):
    session = listening(bench, "--seed", "9", "--device", "ib", "--fault", "reject request 3",
                        "--fault", "delay route 1 all; fail address 1%; drop request")
    session.expect(f"connect {IB}", LOST)
    same(session.control("status").splitlines(), [
        "seed 9", "device simib0 ib present", "  port 1 up gid fe80::2:0:1:1 lid 2",
        "    address 127.0.0.2/32 interface simib0 pkey 0xffff",
        "    address ::1/128 interface simib0 pkey 0xffff",
        "    sent 0 messages 0 bytes", "    received 0 messages 0 bytes",
        "acm running", "ids 2", "listener 7471 on 0.0.0.0",
        "count request 1", "count address 1", "count route 1", "count path-query 0", "count join 0",
        "fault reject request 2", "fault delay route 1 all", "fault fail address 1%"])


def the_trace_names_the_seed_and_the_fault(bench):
    session = listening(bench, "--trace", "--seed", "4", "--fault", "reject request")
    session.expect(f"connect {IB}", REJECTED)
    trace = session.end()
    assert "the seed is 4" in trace and "as ordered: reject request number 1" in trace, trace


def the_trace_does_not_blame_a_check_for_a_disconnect(bench):
    session = listening(bench, "--trace")
    session.expect(f"connect {IB}", GOOD)
    session.expect("rts", "given")
    session.control("disconnect")
    session.expect("rts", "EINVAL")
    trace = session.end()
    assert "a QP's attributes" not in trace, trace


def disconnect_ends_connections(bench):
    session = listening(bench)
    session.expect(f"connect {IB}", GOOD)
    same(session.control("disconnect 9"), "disconnected 0\n")
    same(session.control("disconnect 7471"), "disconnected 1\n")
    session.expect("event", "DISCONNECTED 0")
    same(outcomes(session, ROCE, 2), [GOOD, GOOD])
    same(session.control("disconnect"), "disconnected 2\n")
    session.expect("event", "DISCONNECTED 0")


def a_port_goes_down_and_comes_up(bench):
    for session in both_ways(bench, "port down simib0"):
        session.expect(f"connect {IB}", "ENETDOWN")
        session.expect("connect 127.0.0.1", GOOD)
        assert session.ask("client").startswith("simroce0 ")
        session.control("port down 2")
        session.expect("async port error", "port 1")
        session.expect("interface simroce0", "simroce0 type 1 idle 127.0.0.3/32")
        session.control("port up simroce0:1")
        session.expect("async port active", "port 1")
        session.expect(f"connect {ROCE}", GOOD)


def a_device_is_removed_and_added(bench):
    for session in both_ways(bench, "device remove simroce0"):
        session.expect("devices", "simib0")
        session.expect(f"connect {IB}", GOOD)
        session.control("device add simroce0; device remove simib0")
        session.expect("event", "DEVICE_REMOVAL 0")
        session.expect("devices", "simroce0")
        session.expect("interface simib0", "")
        session.control("device add simib0; device remove simroce0")
        session.expect("connect 127.0.0.1", GOOD)
        assert session.ask("client").startswith("simib0 ")


def a_lid_changes(bench):
    for session in both_ways(bench, "lid 1 0x40"):
        session.expect(f"connect {IB}", GOOD)
        same(session.ask("client").split()[2], "64")
        session.control("lid 1 0")
        session.expect("async LID change", "port 1")
        session.expect(f"connect {IB}", "ENETDOWN")


def addresses_come_change_and_go(bench):
    for session in both_ways(bench, "address add 1 198.18.0.1 interface extra"):
        session.expect("connect 198.18.0.1", GOOD)
        session.control("address change 1 198.18.0.1 198.18.7.1/30")
        session.expect("event", "ADDR_CHANGE 0")
        session.expect("interface extra", "extra type 32 running 198.18.7.1/30")
        assert session.ask("connect 198.18.0.1") != GOOD
        session.expect("connect 198.18.7.1", GOOD)
        session.control("address remove 1 198.18.7.1")
        assert session.ask("connect 198.18.7.1") != GOOD


def devices_are_as_declared(bench):
    session = listening(bench, *DEVICES)
    session.expect("devices", "hca nic")
    session.expect("interface hca", "hca type 32 running 198.18.0.1/25")
    session.expect("interface hca.8001", "hca.8001 type 32 running 198.18.0.129/24")
    session.expect("interface nic", "nic type 1 running 198.18.2.1/23")
    for address, port in ("198.18.1.1", "hca 2"), ("127.0.0.3", "hca 2"), ("127.0.0.4", "nic 1"):
        session.expect(f"connect {address}", GOOD)
        assert session.ask("client").startswith(port), address


def programs_without_rdma_see_only_the_machines_interfaces(bench):
    command = ["hostname", "--all-ip-addresses"]
    same(bench.run(bench.sim, *DEVICES, *command), bench.run(*command))


def the_machines_addresses_are_on_the_roce_port(bench):
    if bench.start("unshare", "-rn", "true").wait(PATIENCE):
        raise Skip("user namespaces are forbidden here")
    script = ("PATH=$PATH:/usr/sbin:/sbin; ip link add real type veth peer name wire; "
              "ip link set real up; ip address add 198.18.0.1/19 dev real label real:1; "
              "ip link set lo up; ip address add 198.19.0.1/32 dev lo; "
              f"exec rdma-sim {bench.probe}")
    steps = "listen\nconnect 198.18.0.1\nconnect 198.19.0.1\nclient\ninterface real:1\ninterface lo\n"
    lines = bench.run("unshare", "-rn", "sh", "-ec", script, text=steps)[0].splitlines()
    same(lines[1:3], [GOOD, GOOD])
    assert lines[3].startswith("simroce0 "), lines
    same(lines[4:], ["198.18.0.1/19 ", "lo type 772 running 127.0.0.1/8 198.19.0.1/32 "])


def the_acm_gives_native_addresses(bench):
    for scope in "", "%simib0":
        bench.session().expect(f"lookup fe80::202:0:1:1{scope}", "ib fe80::2:0:1:1 ffff")
    session = bench.session(*DEVICES)
    session.expect("lookup 198.18.0.129", "ib fe80::2:0:1:1 8001")
    session.expect("lookup 198.18.2.1", "ip")
    session.expect("lookup 198.18.9.9", "ip")
    for order in "acm stop", "port down 2":
        session.control(order)
        session.expect("lookup 198.18.1.1", "ip")
        session.control("acm start; port up 2")
        session.expect("lookup 198.18.1.1", "ib fe80::2:0:1:2 ffff")
    bench.session(*DEVICES, "--fault", "acm stop").expect("lookup 198.18.1.1", "ip")


def a_users_own_acm_is_asked_instead(bench):
    with socket.socket(socket.AF_UNIX) as own:
        own.bind(str(bench.top / "ibacm.sock"))
        (bench.top / "ibacm.sock").chmod(0o777)
        own.listen()
        own.settimeout(PATIENCE)
        settings = {"RDMACM_ACM_DIR": str(bench.top), "RDMACM_ACM_TIMEOUT_MS": "50"}
        bench.session(*DEVICES, env=settings).expect("lookup 198.18.1.1", "ip")
        own.accept()[0].close()


def the_machines_acm_is_hidden_from_both_libraries(bench):
    if bench.start("unshare", "-rnm", "true").wait(PATIENCE):
        raise Skip("user namespaces are forbidden here")
    distro = subprocess.check_output([Path(__file__).parent / "../../guest/fetch", "distro"], text=True)
    (bench.top / "debian").mkdir()
    shutil.copy(next(Path(distro.strip()).glob("**/librdmacm.so.1")), bench.top / "debian")
    script = "mount -t tmpfs none /run; echo 6125 >/run/ibacm.port; exec \"$@\""
    for settings in {}, {"LD_LIBRARY_PATH": str(bench.top / "debian")}:
        same(bench.run("unshare", "-rnm", "sh", "-ec", script, "-", bench.sim, *DEVICES, bench.probe,
                       text="lookup 198.18.1.1\n", env=settings)[0], "ib fe80::2:0:1:2 ffff\n")


def the_acm_survives_nonsense(bench):
    # The fabric is this process's own user's.
    session, dice = bench.session(*DEVICES, user=0 if IS_ROOT else USER), random.Random(1)

    def exchange(request):
        with socket.socket(socket.AF_UNIX) as client:
            client.settimeout(PATIENCE)
            client.connect(f"\0rdma-sim/{session.fabric}/acm")
            client.send(request)
            return client.recv(1000)

    def entry():
        host = dice.choice([bytes([198, 18, dice.randrange(3), 1]), dice.randbytes(64), b""])
        return struct.pack("IH2x64s", dice.randrange(4), dice.choice([0, 1, 2, 2, 3, 16]), host)

    statuses = set()
    for number in range(500):
        body = b"".join(entry() for _ in range(dice.choice([0, 1, 1, 2, 2, 8])))
        request = struct.pack("BB4xHQ", 1, 1, 16 + len(body), number) + body
        reply = exchange(request)
        same(struct.unpack_from("6xHQ", reply), (len(reply), number))
        statuses.add(reply[2])
        same(exchange(request[:dice.randrange(1, len(request))]), b"")
    same(statuses, {0, 3, 7, 8, 9, 10})


def a_mistake_is_explained_and_changes_nothing(bench):
    session = bench.session(*DEVICES)
    before = session.control("status")
    for order, complaint in {
        "explode": "expected a control command",
        "reject route": "expected 'request', not 'route'",
        "fail request": "expected address, route or work",
        "drop request 0": "a count from 1",
        "drop request 101%": "not '101%'",
        "delay route": "expected milliseconds",
        "delay route 3600001": "from 1 to 3600000",
        "clear now": "expected the command's end",
        "disconnect 65536": "from 1 to 65535",
        "port sideways 1": "expected up or down",
        "port down hca:3": "there is no port",
        "lid 1 3": "port 2 has LID 3",
        "lid 1 1": "subnet manager",
        "lid 1 0xc000": "from 0 to 49151",
        "lid nic 9": "has no LID",
        "device add hca": "present already",
        "device remove mlx5_0": "there is no device",
        "address add 1 198.18.2.1": "port 3 has 198.18.2.1",
        "address add 1 224.0.0.1": "cannot be given",
        "address add 1 198.18.3.1/33": "no prefix length",
        "address add 1 198.18.3.1 interface second": "is on port 2",
        "address add 3 198.18.3.1 pkey 0x8001": "ports have the pkey",
        "address remove 1 198.18.1.1": "has no address",
        "address change 1 198.18.0.1 nowhere": "expected an IP address",
        "port up " + "x" * 64: "xxx...",
        "drop request;" * 64: "at most 64 faults",
        "clear;" * 128: "at most 128 commands",
        ";".join(f"address add 2 198.18.4.{n}" for n in range(32)): "at most 32 addresses",
    }.items():
        bench.refused(complaint, "--name", session.name, "--control",
                      f"port down 1; acm stop; fail route; {order}")
    same(session.control("status"), before)
    for device, complaint in {
        "iwarp": "expected ib or roce",
        "ib mtu 4096": "expected address or port",
        "ib port port": "at most 2 ports",
        "ib name 7": "a letter first",
        "ib; roce name simib0": "two devices",
        "ib;" * 9: "at most 8 devices",
    }.items():
        bench.refused(complaint, "--device", device, "echo")
    bench.refused("--fault: there is no port '3'", "--fault", "port down 3", "echo")


def the_guests_topology_is_repeated(bench):
    steps = 'fabric remove-device; fabric port-down 1; printf "%s\\n" devices "lookup $RDMA_TEST_ADDR"'
    script = f'printf "%s\\n" listen "connect $RDMA_TEST_OTHER_ADDR" | "$0"; {{ {steps}; }} | "$0"'
    for fabric, device in ("ib", "memib0"), ("roce", "rxe0"):
        result = subprocess.run([Path(__file__).parent / "../../sim/run", "--fabric", fabric, "--simulator",
                                 bench.sim, "sh", "-ec", script, bench.probe],
                                text=True, stdout=subprocess.PIPE, check=False)
        if result.returncode == 77:
            raise Skip("user namespaces are forbidden here")
        same(result.stdout, f"listening\n{GOOD}\n{device} \nip\n")


if __name__ == "__main__":
    sys.exit(main([
        faults_strike_the_operations_that_they_name,
        a_delay_holds_the_event_back,
        a_share_of_faults_repeats_with_the_seed,
        the_status_shows_what_is_pending,
        the_trace_names_the_seed_and_the_fault,
        the_trace_does_not_blame_a_check_for_a_disconnect,
        disconnect_ends_connections,
        a_port_goes_down_and_comes_up,
        a_device_is_removed_and_added,
        a_lid_changes,
        addresses_come_change_and_go,
        devices_are_as_declared,
        programs_without_rdma_see_only_the_machines_interfaces,
        the_machines_addresses_are_on_the_roce_port,
        the_acm_gives_native_addresses,
        a_users_own_acm_is_asked_instead,
        the_machines_acm_is_hidden_from_both_libraries,
        the_acm_survives_nonsense,
        a_mistake_is_explained_and_changes_nothing,
        the_guests_topology_is_repeated,
    ]))
