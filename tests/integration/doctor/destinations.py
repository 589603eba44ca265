# SPDX-License-Identifier: BSD-2-Clause
"""The ADDRESS argument."""
from harness import ERROR, OK, after, diagnose, examine, finding, follow_fix, guest, on, same, sh, text


def reaches(address, source, interface, device, *arguments):
    same(diagnose("ok", [], address, *arguments)["destination"], {
        "name": address, "address": address, "source": source, "interface": interface,
        "device": device, "port": 1, "resolved": True,
        "probe": "untried" if guest("FABRIC") == "iwarp" else "answered",
    })


@on("iwarp")
def an_address_of_this_host():
    address = guest("OTHER_ADDR")
    reaches(address, address, guest("OTHER_NETDEV"), guest("OTHER_DEVICE"))


@on("roce")
def a_loopback_address():
    same(diagnose("ok", [], "127.0.0.3")["destination"]["device"], guest("OTHER_DEVICE"))


@on("ib")
def another_host():
    sh("fabric peer true")
    for version in "ADDR", "ADDR6":
        reaches(guest("PEER_" + version), guest(version), guest("NETDEV"), guest("DEVICE"))
    reaches(guest("PEER_GID"), guest("GID"), None, guest("DEVICE"), "--gid")


@on("ib")
def the_verdict_says_what_was_checked():
    same(text(OK)[-1], "RDMA works on this host.")
    same(text(OK, guest("PEER_ADDR"))[-1],
         "The peer's RDMA answers. Its listeners and the transfer of data were not checked.")
    for local in ["127.0.0.3"], ["--gid", guest("GID")]:
        assert text(OK, *local)[-1].startswith("The destination is this host."), local


@on("roce", "iwarp")
def a_peer_that_has_no_rdma():
    peer, driver = "203.0.113.2", "rxe" if guest("FABRIC") == "roce" else "siw"
    with after(f"""ip netns add plain; ip link add near type veth peer name far netns plain
                   ip -n plain address add {peer}/24 dev far; ip -n plain link set far up
                   ip address add 203.0.113.1/24 dev near; ip link set near up
                   until ip link show near | grep -q 'state UP'; do sleep 0.1; done
                   rdma link add near type {driver} netdev near""",
               "rdma link delete near; ip link delete near; ip netns delete plain"):
        if driver == "rxe":
            report = examine("--timeout", "4000", peer)
            same(finding(report, "destination-silent")["severity"], "error")
            same([report["destination"][key] for key in ("resolved", "probe")], [True, "failed"])
        else:
            diagnose("ok", [("destination-unchecked", peer, "rdma_selftest")], peer)
            same(text(OK, peer)[-1], "Whether the peer has RDMA was not checked.")


@on("ib")
def a_gid_that_nobody_has():
    gid = "fe80::2:0:9:9"
    diagnose("error", [("destination-no-path", gid, "subnet manager")], "--gid", gid)


@on("roce")
def a_route_over_an_interface_with_no_rdma_device():
    with after("""ip link add plain0 type dummy; ip link set plain0 up arp on
                  ip address add 203.0.113.1/24 dev plain0
                  ip address add 2001:db8:9::1/64 dev plain0 nodad""", "ip link delete plain0"):
        for address in "2001:db8:9::7", "203.0.113.7", "203.0.113.1":
            report = diagnose("error", [("destination-not-rdma", address, "netdev plain0")], address)
            same([report["destination"][key] for key in ("interface", "device", "resolved")],
                 ["plain0", None, False])
        follow_fix(report, "destination-not-rdma", "rdma link add .*")
        reaches(address, address, "plain0", "NAME")
        sh("rdma link delete NAME")


@on("roce")
def no_ip_route():
    diagnose("error", [("destination-no-route", "203.0.113.7", "ip route add")], "203.0.113.7")


@on("roce")
def a_neighbour_that_does_not_answer():
    report = examine("--timeout", "8000", "192.0.2.99")
    found = finding(report, "destination-unreachable")
    assert found["severity"] == "error" and "does not answer ARP" in found["problem"], found
    same(report["destination"]["device"], guest("DEVICE"))


@on("roce")
def a_name_stays_text():
    name = b'"\\\nerror: forged\x1b[2J\xff%n'
    unknown = ("destination-unknown", name.decode(errors="replace"), "spelling")
    diagnose("error", [unknown], name)
    lines = text(ERROR, "--gid", name)
    assert all(line.isprintable() for line in lines), lines
    (error,) = (line for line in lines if line.startswith("error"))
    assert error.startswith('error: "\\?error: forged?[2J?%n: ') and "not a GID" in error, error
