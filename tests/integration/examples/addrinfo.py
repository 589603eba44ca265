# SPDX-License-Identifier: BSD-2-Clause
"""addrinfo.py FOLDER host|ib|ibacm: checks the rdma_addrinfo in FOLDER, one line a check."""
import codecs
import json
import os
import subprocess
import sys

FOLDER, GROUP = sys.argv[1:]
ALL_ONES, ANY_PORT = "0xffffffffffffffff", "0xffffffffffff0000"
TCP, UDP, IB = 0x106, 0x111, 0x13F


def guest(name):
    return os.environ["RDMA_TEST_" + name]


def check(group):
    def run_now(function):
        if group != GROUP:
            return
        title = f"rdma_addrinfo, {group}: {function.__name__.replace('_', ' ')}"
        try:
            print(f"ok - {title}{function() or ''}")
        except (AssertionError, LookupError, ValueError) as error:
            print(f"{error!r}\nnot ok - {title}")

    return run_now


def same(actual, expected):
    assert actual == expected, f"{actual} instead of {expected}"


def run(*arguments, status=0, stdout=subprocess.PIPE, **variables):
    result = subprocess.run(
        [FOLDER + "/rdma_addrinfo", *arguments],
        stdout=stdout, stderr=subprocess.PIPE, env=os.environ | variables, timeout=60,
    )
    assert result.returncode == status, result
    return result


def text(*arguments, **options):
    return run(*arguments, **options).stdout.decode().splitlines()


def parsed(*arguments, **options):
    result = run(*arguments, "--json", **options)
    same(result.stderr, b"")
    # Python would let NaN through.
    return json.loads(result.stdout.decode(), parse_constant=lambda word: same(word, "JSON"))


def answers(who, entries, *arguments, **options):
    answer = parsed(*arguments, **options)
    same((answer["answered_by"], answer["entries"]), (who, entries))


def fails(kind, words, *arguments):
    status = 2 if kind == "usage" else 1
    error = parsed(*arguments, status=status)["error"]
    assert error["kind"] == kind and words in error["message"], error
    result = run(*arguments, status=status)
    assert not result.stdout and words in result.stderr.decode(), result


def ip(address, port=0):
    return {"address": address, "port": port}


def gid(address, space, port=0, pkey=0xFFFF):
    return ip(address, port) | {
        "pkey": pkey,
        "service_id": f"0x{space << 16 | port:016x}",
        "service_id_mask": ALL_ONES if port else ANY_PORT,
    }


def header(source, destination):
    return {"source": source, "source_port": 0, "destination": destination}


def entry(family, source, destination, paths=(), **rest):
    return {
        "family": family, "qp_type": "rc", "port_space": "tcp", "flags": [], "source": source,
        "destination": destination, "ip_header": None, "paths": list(paths),
    } | rest


class Lifetime:
    """The port or the subnet administrator chooses the exponent."""

    def __eq__(self, value):
        return any(abs(value / (4.096 * 2**n) - 1) < 1e-9 for n in range(32))


def path_to(dgid, dlid, pkey=0xFFFF):
    return {
        "flags": ["gmp", "primary", "outbound", "inbound-reverse"],
        "sgid": guest("GID"), "dgid": dgid, "slid": 2, "dlid": dlid, "reversible": True,
        "flow_label": 0, "pkey": pkey, "sl": 0, "mtu_bytes": 2048, "rate_gbps": 10,
        "lifetime_us": Lifetime(),
    }


def twins(source, destination, path, space=TCP, **rest):
    """The AF_IB entry and the IP entry, for port 7471."""
    ends = gid(path["sgid"], space, 0, path["pkey"]), gid(path["dgid"], space, 7471, path["pkey"])
    family = "AF_INET6" if ":" in source else "AF_INET"
    return [
        entry("AF_IB", *ends, [path], ip_header=header(source, destination), **rest),
        entry(family, ip(source), ip(destination, 7471), [path], **rest),
    ]


@check("host")
def help_names_every_option():
    lines = "\n".join(text("--help"))
    for name in "json passive numeric no-route family qp-type port-space source".split():
        assert f", --{name} " in lines, name


@check("host")
def bad_arguments_are_usage_errors():
    fails("usage", "name a NODE")
    fails("usage", "name a NODE", "", "")
    fails("usage", "invalid option '-Z'", "-nZn", "::1")
    fails("usage", "invalid option '--zero'", "--zero", "::1")
    fails("usage", "invalid option '--passive=1'", "--passive=1", "::1")
    fails("usage", "unexpected argument 'c'", "a", "b", "c")
    fails("usage", "'lid' is no family", "-f", "lid", "::1")
    fails("usage", "'' is no QP type", "--qp-type=", "::1")
    fails("usage", "'sctp' is no port space", "-P", "sctp", "::1")
    fails("usage", "leave --source out", "-p", "-s", "::1", "::1")
    for port in "65536", "+70000", "18446744073709551617":
        fails("usage", "0 to 65535", "::1", port)
    assert b"'-s' requires an argument" in run("-j", "::1", "-s", status=2).stdout


@check("host")
def no_device_is_a_failure():
    if os.path.isdir("/sys/class/infiniband") and os.listdir("/sys/class/infiniband"):
        return " # SKIP this machine has one"
    return fails("system", "no usable RDMA device", "127.0.0.1")


@check("host")
def any_bytes_give_valid_json():
    import random

    codecs.register_error("bytewise", lambda error: ("\ufffd", error.start + 1))
    edges = b"\"\\\n\x7f\x80\x8f\x90\x9f\xa0\xbf\xc0\xc1\xc2\xdf\xe0\xed\xef\xf0\xf4\xf5\xf8\xff"
    for node in (
        bytes(range(1, 256)),
        "a\u00e9\u20ac\ud7ff\ue000\U0001f600\U0010ffff".encode(),
        b"cut short \xf0\x9f\x98",
        bytes(random.Random(1).choices(edges, k=100000)),
    ):
        answer = parsed(node, "1", b"x" + node, status=2)
        expected = node.decode(errors="bytewise")
        assert answer["node"] == expected, node[:40]
        assert answer["error"]["message"] == f"unexpected argument 'x{expected}'", node[:40]


@check("host")
def arguments_cannot_control_the_terminal():
    assert b"'?[2J??' is no" in run("-f", b"\x1b[2J\n\x9b", "::1", status=2).stderr


ODD = {"LD_PRELOAD": FOLDER + "/../tests/integration/examples/odd_route.so",
       "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"}


@check("host")
def every_field_of_every_path_is_decoded():
    paths = parsed("::1", **ODD)["entries"][0]["paths"]
    same(paths[0], {
        "flags": ["alternate", "inbound"], "sgid": "fe80::1", "dgid": "fe80::2", "slid": 0x102,
        "dlid": 0x304, "reversible": False, "flow_label": 0x12345, "pkey": 0x8002, "sl": 5,
        "mtu_bytes": 4096, "rate_gbps": 2.5, "lifetime_us": 32.768,
    })
    same([(path["mtu_bytes"], path["rate_gbps"]) for path in paths[1:]], [(None, 100), (None, None)])
    lines = [line.strip() for line in text("::1", **ODD)]
    same(lines[2:5], [
        "path 1       fe80::1 LID 258 -> fe80::2 LID 772, one way, flow label 0x12345",
        "pkey 0x8002, SL 5, MTU 4096 bytes, rate 2.5 Gb/s, lifetime 32.768 us",
        "flags alternate inbound",
    ])
    assert "MTU unknown, rate unknown" in lines[9], lines


@check("host")
def lost_output_is_a_failure():
    with open("/dev/full", "wb") as full:
        assert b"cannot write" in run("::1", status=1, stdout=full, **ODD).stderr


@check("ib")
def the_resolver_alone_answers_for_a_remote_address():
    peer = guest("PEER_ADDR")
    answers("resolver", [entry("AF_INET", None, ip(peer, 7471))], peer, "7471")
    same(text("-t", "ud", "::1%2", "7"), [
        "answered by the system resolver alone",
        "entry 1: AF_INET6, QP type ud, port space udp, flags none",
        "  destination  ::1%2 port 7",
    ])


@check("ib")
def the_local_port_answers_for_its_own_address():
    own = guest("ADDR")
    both = twins(own, own, path_to(guest("GID"), 2), flags=["local-route"])
    answers("local-port", both[::-1], own, "7471")
    same(text(own)[0], "answered by the local port")
    answers("resolver", [entry("AF_INET", None, ip(own))], "--no-route", own)


@check("ib")
def the_local_port_answers_for_its_own_gid():
    own = guest("GID")
    only = entry("AF_IB", gid(own, IB), gid(own, IB, 9), [path_to(own, 2)],
                 flags=["local-route"], qp_type="ud", port_space="ib")
    answers("local-port", [only], "-f", "gid", "-t", "ud", "-P", "ib", own, "9")


@check("ib")
def passive_entries_have_only_a_source():
    answers("resolver", [entry("AF_INET6", ip("::", 9), None, flags=["passive"])],
            "--passive", "--family", "ipv6", "", "9")


@check("ib")
def failed_lookups_say_what_failed():
    fails("lookup", "cannot resolve 'localhost'", "--numeric", "localhost")
    fails("lookup", "not a GID", "-f", "gid", guest("ADDR"))
    fails("lookup", "the service 'no-such'", guest("ADDR"), "no-such")


@check("ibacm")
def the_gid_entry_comes_first():
    path = path_to(guest("PEER_GID"), 4)
    answers("ibacm", twins(guest("ADDR"), guest("PEER_ADDR"), path), guest("PEER_ADDR"), "7471")
    both = twins(guest("ADDR6"), guest("PEER_ADDR6"), path, UDP, qp_type="ud", port_space="udp")
    answers("ibacm", both, "-P", "udp", "--source", guest("ADDR6"), guest("PEER_ADDR6"), "7471")


@check("ibacm")
def the_second_partition_gives_its_pkey():
    path = path_to(guest("PEER_GID"), 4, int(guest("PKEY2"), 16))
    peer = guest("PEER_PKEY2_ADDR")
    answers("ibacm", twins(guest("PKEY2_ADDR"), peer, path), peer, "7471")


@check("ibacm")
def a_gid_gets_one_entry():
    own, peer = guest("GID"), guest("PEER_GID")
    only = entry("AF_IB", gid(own, TCP), gid(peer, TCP, 9), [path_to(peer, 4)])
    answers("ibacm", [only], "-f", "gid", "-s", own, peer, "9")


@check("ibacm")
def the_text_has_the_same_facts():
    own, peer = guest("GID"), guest("PEER_GID")
    lines = [" ".join(line.split()) for line in text(guest("PEER_ADDR"), "7471")]
    same(lines[:6], [
        "answered by ibacm",
        "entry 1: AF_IB, QP type rc, port space tcp, flags none",
        f"source {own} port 0, pkey 0xffff, service ID 0x1060000, mask {ANY_PORT}",
        f"destination {peer} port 7471, pkey 0xffff, service ID 0x1061d2f, mask {ALL_ONES}",
        f"IP header {guest('ADDR')} port 0 -> {guest('PEER_ADDR')}",
        f"path 1 {own} LID 2 -> {peer} LID 4, reversible, flow label 0x0",
    ])
    same(lines[8], "entry 2: AF_INET, QP type rc, port space tcp, flags none")
