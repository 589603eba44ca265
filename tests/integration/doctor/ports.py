# SPDX-License-Identifier: BSD-2-Clause
"""Ports, healthy and not."""
import os
import socket

from harness import OK, after, connections, diagnose, finding, guest, on, same, text

FABRICS = "roce", "iwarp", "ib"


def expected_ports():
    fabric = guest("FABRIC")
    ports = [("", "DEVICE", 1), ("OTHER_", "OTHER_DEVICE", 1)]
    if fabric == "ib":
        ports.insert(1, ("PORT2_", "DEVICE", 2))
    return [
        {
            "device": guest(device), "port": number,
            "transport": {"roce": "RoCE", "iwarp": "iWARP", "ib": "InfiniBand"}[fabric],
            "state": "active", "interface": guest(prefix + "NETDEV"),
            "address": guest(prefix + "ADDR"), "gid": os.environ.get(f"RDMA_TEST_{prefix}GID"),
            "loopback_ipv4": f"127.0.0.{index + 1}", "loopback_ipv6": f"::1%{index}",
            "connection": "ok",
        }
        for index, (prefix, device, number) in enumerate(ports, 1)
    ]


def addresses(report):
    return [(port["address"], port["interface"]) for port in report["ports"]]


def last_port():
    return guest("OTHER_DEVICE") + " port 1"


@on(*FABRICS)
def a_healthy_host():
    report = diagnose("ok", [])
    same((report["ports"], report["destination"]), (expected_ports(), None))
    same(report["ibacm"], "absent")
    # Only InfiniBand has a use for it.
    same([(each["code"], "start ibacm" in each["fix"]) for each in report["findings"]],
         [("ibacm-absent", True)] if guest("FABRIC") == "ib" else [])


@on("ib")
def the_report_as_text():
    expected = []
    for port in expected_ports():
        expected += """{device} port {port}: InfiniBand, active
  address     {address} on {interface}
  GID         {gid}
  loopback    {loopback_ipv4}, {loopback_ipv6}
  connection  ok""".format(**port).splitlines()
    address = guest("ADDR")
    expected += [
        f"destination {address}: address and route resolved", f"  address     {address}",
        f"  from        {address} on {guest('NETDEV')}", f"  through     {guest('DEVICE')} port 1",
        "  probe       answered", "locked memory: no limit", "ibacm: absent", "",
    ]
    lines = text(OK, address)
    same(lines[:-4], expected)
    same([line.split(":")[0] for line in lines[-4:]],
         ["note", "  fix", "RDMA works on this host.",
          "The destination is this host. No other host was checked."])


@on("roce")
def loopback_addresses_that_are_turned_off():
    report = diagnose("ok", [("loopback-off", "RDMACM_LOOPBACK_ADDR", "unset")],
                      RDMACM_LOOPBACK_ADDR="kernel")
    same(report["ports"], expected_ports())


@on("roce")
def a_port_without_an_address():
    netdev = guest("OTHER_NETDEV")
    ipv4, ipv6 = f"{guest('OTHER_ADDR')}/24 dev {netdev}", f"{guest('OTHER_ADDR6')}/64 dev {netdev}"
    lacking = [("port-no-address", last_port(), "ip address add")]
    with after(f"ip address delete {ipv4}", f"ip address add {ipv4}"):
        port = diagnose("ok", [])["ports"][-1]
        same((port["address"], port["connection"]), (guest("OTHER_ADDR6"), "ok"))
        with after(f"ip address delete {ipv6}", f"ip address add {ipv6} nodad"):
            port = diagnose("warning", lacking)["ports"][-1]
            assert port["address"].startswith("fe80:") and port["interface"] == netdev, port


@on("iwarp", "ib")
def a_port_without_even_a_link_local_address():
    netdev = guest("OTHER_NETDEV")
    with after(f"ip address flush dev {netdev}", f"ip address add {guest('OTHER_ADDR')}/24 dev {netdev}"):
        report = diagnose("warning", [("port-no-address", last_port(), "ip address add")])
    port = report["ports"][-1]
    same((port["address"], port["connection"]), (None, "ok" if port["gid"] else "untried"))


@on(*FABRICS)
def addresses_are_shown_without_the_connection_manager():
    node = "/dev/infiniband/rdma_cm"
    with after(f"mount --bind /dev/null {node}", f"umount {node}"):
        report = diagnose("error", [("node-wrong", node, "mknod")])
    same(addresses(report), addresses({"ports": expected_ports()}))


@on("ib")
def an_interface_that_is_down():
    netdev = guest("OTHER_NETDEV")
    with after(f"ip link set {netdev} down", f"ip link set {netdev} up"):
        report = diagnose("warning", [("interface-down", last_port(), f"ip link set {netdev} up")])
    same(addresses(report)[-1], (guest("OTHER_ADDR"), netdev))


@on("ib")
def an_address_that_is_still_tentative():
    netdev, address = guest("OTHER_NETDEV"), guest("OTHER_ADDR6")
    probes = f"/proc/sys/net/ipv6/conf/{netdev}"
    with after(f"""ip address flush dev {netdev}
                   echo 1 >{probes}/accept_dad; echo 1000 >{probes}/dad_transmits
                   ip address add {address}/64 dev {netdev}""",
               f"""ip address flush dev {netdev}; echo 0 >{probes}/dad_transmits
                   ip address add {guest('OTHER_ADDR')}/24 dev {netdev}"""):
        report = diagnose("warning", [("address-unusable", last_port(), "tentative")])
    same(addresses(report)[-1], (address, netdev))


@on(*FABRICS)
def a_container_with_its_own_network_namespace():
    """The container's own interface has the name and the index of the host's RDMA interface."""
    netdev, peer = guest("NETDEV"), "203.0.113.2"
    expected = [("port-other-namespace", "{device} port {port}".format(**port), "--network=host")
                for port in expected_ports()]
    expected.append(("destination-not-rdma", peer, "port-other-namespace"))
    with after(f"""ip netns add box; ip -n box link set lo up
                   ip -n box link add {netdev} index {socket.if_nametoindex(netdev)} type dummy
                   ip -n box address add 203.0.113.1/24 dev {netdev}
                   ip -n box link set {netdev} up""", "ip netns delete box"):
        report = diagnose("error", expected, peer, wrapper="ip netns exec box")
    same(set(addresses(report)), {(None, None)})


@on("roce", "ib")
def a_port_that_is_down():
    count = len(expected_ports())
    with after(f"fabric port-down {count}", f"fabric port-up {count}"):
        report = diagnose("warning", [("port-down", last_port(), "check the cable")])
        same(connections(report), ["ok"] * (count - 1) + ["untried"])
        same(report["ports"][-1]["state"], "down")
        same(addresses(report), addresses({"ports": expected_ports()}))
        if guest("FABRIC") == "roce":
            with after("fabric port-down 1", "fabric port-up 1"):
                diagnose("error", [
                    ("port-down", guest("DEVICE") + " port 1", f"ip link set {guest('NETDEV')} up"),
                    ("port-down", last_port(), f"ip link set {guest('OTHER_NETDEV')} up"),
                ])


@on("ib")
def a_port_that_no_subnet_manager_has_configured():
    with after("fabric set-lid 2 0", "fabric set-lid 2 3"):
        report = diagnose("warning", [("no-subnet-manager", guest("DEVICE") + " port 2", "opensm")])
    same(connections(report), ["ok", "untried", "ok"])


@on("iwarp")
def a_connection_that_hangs_is_given_up():
    failures = [("connection-failed", guest(each) + " port 1", "lo is up")
                for each in ("DEVICE", "OTHER_DEVICE")]
    with after("ip link set lo down", "ip link set lo up"):
        report = diagnose("error", failures, "--timeout", "2000")
    assert "the time ran out" in finding(report, "connection-failed")["problem"], report
    same(connections(report), ["failed", "failed"])
