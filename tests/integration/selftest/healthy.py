# SPDX-License-Identifier: BSD-2-Clause
"""Hosts on which everything works, or on which something is merely absent."""
import os
import platform
import re
import subprocess

from harness import (ALL, DATAGRAMS, LOOPBACK, NATIVE, PROGRAM, RC, after, detail, expect, finish,
                     first_port, from_peer, guest, listening, on, only, run, same, sh, start,
                     tested_path)

IP_LOOPBACK = LOOPBACK - NATIVE
APPLICABLE = {
    "iwarp": RC | IP_LOOPBACK,
    "roce": RC | IP_LOOPBACK | DATAGRAMS,
    "ib": RC | LOOPBACK | DATAGRAMS | NATIVE,
}
# No device of the guest has these.
SIMULATED_ONLY = {"xrc", "ece"} if "RDMA_SIM_FABRIC" in os.environ else set()


def with_ibacm():
    if "RDMA_SIM_FABRIC" in os.environ:
        return after("fabric acm start", "fabric acm stop")
    return after("fabric acm start; fabric peer fabric acm start",
                 "fabric peer fabric acm stop; fabric acm stop")


@on("sim")
def wrong_usage_is_explained():
    for words, *arguments in [
        ("no check 'rc'", "--check", "rc"),
        ("name is missing", "--device", ":1"),
        ("from 1 to 255", "--device", "mlx5_0:0"),
        ("from 1 to 3600", "--time-limit", "0"),
        ("not a GID", "--gid", "192.0.2.1", "127.0.0.1"),
        ("exactly one PEER", "--gid", "fe80::1"),
        ("second host chooses", "--listen", "--check", "ud"),
        ("one ADDRESS at most", "--listen", "127.0.0.1", "127.0.0.2"),
        ("empty or too long", ""),
        ("16 peers at most", *["127.0.0.1"] * 17),
    ]:
        result = subprocess.run([PROGRAM, *arguments], capture_output=True, text=True)
        same((result.returncode, result.stdout), (2, ""))
        assert words in result.stderr, result
    usage = subprocess.check_output([PROGRAM, "--help"], text=True)
    same(set(usage.partition("Checks:")[2].split()), ALL)


@on("none")
def no_device_is_no_pass():
    report = run()
    same((report["result"], report["paths"]), ("skipped", []))
    assert "no usable RDMA device" in report["detail"], report


@on("roce", "iwarp", "ib", "sim")
def every_port_passes_what_applies():
    fabric = guest("FABRIC")
    report = run()
    ports = [guest("DEVICE") + ":1", *[guest("DEVICE") + ":2"] * (fabric == "ib"),
             guest("OTHER_DEVICE") + ":1"]
    same([path["port"]["name"] for path in report["paths"]], ports)
    for path in report["paths"]:
        same({check["name"] for check in path["checks"]}, ALL)
        expect(path, APPLICABLE[fabric] | SIMULATED_ONLY)

    host, port = report["host"], report["paths"][0]["port"]
    version = subprocess.check_output([PROGRAM, "--version"], text=True).split()[1]
    same((host["rdma_selftest"], host["rdma_cm"]), (version, version))
    same(host["libc"], os.confstr("CS_GNU_LIBC_VERSION"))
    assert platform.release() in host["kernel"] and os.path.isfile(host["library"]), host
    same(port["address"], guest("ADDR"))
    if "RDMA_SIM_FABRIC" in os.environ:
        same(port["driver"], "rdma-sim")
        return
    assert re.fullmatch(r"1\.\d+\.\d+\.\d+", host["libibverbs"]), host
    same(host["memlock"], "8192 KiB")
    same(port["driver"].split()[0], {"roce": "rdma_rxe", "iwarp": "siw", "ib": "memib"}[fabric])
    assert re.fullmatch(r"\d+\.\d+\.\d+", port["firmware"]), port


@on("sim")
def the_text_has_the_versions_and_a_line_for_each_check():
    process = start(first_port(), json=False)
    text = process.communicate()[0].decode("ascii")
    same(process.returncode, 0)
    for pattern in (r"  rdma_cm +\d", "  libc +glibc", "  kernel +Linux",
                    "  driver +rdma-sim", r"  firmware +\d", "pass +rc-read$",
                    "skipped +ibacm: ibacm is not running$", "14 passed, 0 failed, 1 skipped$"):
        assert re.search("^" + pattern, text, re.MULTILINE), (pattern, text)
    with open("/dev/full", "w") as full:
        result = subprocess.run([PROGRAM, *only("ud")], stdout=full, stderr=subprocess.PIPE)
    same(result.returncode, 1)


@on("sim")
def a_port_that_is_down_or_absent_is_no_pass():
    with after("fabric port-down 2", "fabric port-up 2"):
        report = run("--device", guest("DEVICE") + ":2")
    same(report["result"], "skipped")
    same(detail(tested_path(report), "all"), "the port is not active")
    for name in "absent0", guest("DEVICE") + ":3":
        report = run("--device", name)
        same(report["result"], "fail")
        assert "matches no port" in report["detail"], report


def two_hosts(passed, *arguments, **options):
    with listening(**options) as server:
        client = tested_path(from_peer(*arguments, **options))
        expect(client, passed)
        report = finish(server)
    expect(tested_path(report), passed)
    same(client["peer"]["host"], report["host"])
    same(client["peer"]["port"], tested_path(report)["port"])
    same(client["port"], tested_path(report)["peer"]["port"])
    same((client["port"]["name"], client["peer"]["port"]["name"]),
         (guest("OTHER_DEVICE") + ":1", guest("DEVICE") + ":1"))


@on("iwarp")
def ports_that_tcp_has_are_passed_over():
    checks = {"rc-send", "rc-read", "loopback-ipv4"}
    report = run(first_port(), *only(*checks), shim="faulty_device", fault="tcp-has-port")
    expect(tested_path(report), checks)


@on("roce", "iwarp")
def two_hosts_pass_on_ethernet():
    # The guest's wire between its two links carries only unicast.
    sh("fabric peer true")
    for sender, receiver in ("NETDEV", "OTHER_NETDEV"), ("OTHER_NETDEV", "NETDEV"):
        sh(f"tc filter add dev {guest(sender)} egress u32 match u32 0xefc00000 0xffff0000 at 16 "
           f"action mirred ingress mirror dev {guest(receiver)}")
    two_hosts(APPLICABLE[guest("FABRIC")] - LOOPBACK, guest("ADDR"))


@on("ib")
def infiniband_passes_with_ibacm_on_one_host_and_two():
    with with_ibacm():
        expect(tested_path(run(first_port(), *only("ibacm"))), {"ibacm"})
        two_hosts(APPLICABLE["ib"] - LOOPBACK | {"ibacm"}, guest("ADDR"))


@on("sim")
def the_simulated_ibacm_passes():
    with with_ibacm():
        expect(tested_path(run(first_port(), *only("ibacm"))), {"ibacm"})


@on("ib")
def two_hosts_pass_by_ipv6_and_by_gid():
    two_hosts({"rc-read", "multicast"}, *only("rc-read", "multicast"), guest("ADDR6"))
    two_hosts(RC | {"ud", "af-ib", "qkey"}, "--gid", guest("GID"), guest("ADDR"))


@on("sim")
def each_peer_address_is_a_path():
    with listening() as server:
        report = run(*only("rc-send"), guest("ADDR"), guest("OTHER_ADDR"))
        same(finish(server)["passed"], 2)
    same([(path["port"]["name"], path["checks"][0]["result"]) for path in report["paths"]],
         [(guest("DEVICE") + ":2", "skipped"), (guest("DEVICE") + ":1", "pass"),
          (guest("OTHER_DEVICE") + ":1", "pass")])


@on("ib")
def a_port_without_ipoib_is_tested_by_its_gid():
    link = "ip link set " + guest("PORT2_NETDEV")
    with after(link + " down", link + " up"):
        path = tested_path(run("--device", guest("DEVICE") + ":2"))
    expect(path, RC | NATIVE | {"ud"})


@on("sim")
def xrc_and_ece_need_both_hosts():
    both = {"xrc", "ece"}
    two_hosts(both, *only(*both), guest("ADDR"))
    same(detail(tested_path(run(first_port(), *only("ece"))), "ece"),
         "vendor 0xffffff, options 0xfff and 0xfff")
    with listening(shim="faulty_device", fault="no-xrc-or-ece"):
        path = tested_path(from_peer(*only(*both), guest("ADDR")))
    same(detail(path, "xrc"), "on the peer, the device has no XRC")
    same(detail(path, "ece"), "on the peer, the device has no ECE")


@on("ib")
def the_traits_of_adapters_are_no_failures():
    traits = ("grh_required=3 omni_path=1 limited_pkey=1 only_limited=2 strict_masks=1 "
              "strict_inline=1 strict_keys=1 strict_queues=1")
    with after("fabric traits " + traits, "fabric traits"):
        first, _, limited = run()["paths"]
    expect(first, APPLICABLE["ib"])
    expect(limited)
    assert "limited member" in detail(limited, "all"), limited
