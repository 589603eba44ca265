# SPDX-License-Identifier: BSD-2-Clause
"""What a container or a user may lack: nodes, providers and locked memory."""
import os

from harness import after, connections, diagnose, finding, follow_fix, guest, on, same, sh

MANAGER, FIRST, SECOND = (f"/dev/infiniband/{name}" for name in ("rdma_cm", "uverbs0", "uverbs1"))


def without(capability):
    return f"setpriv --bounding-set=-{capability}"


@on("roce")
def a_container_with_no_nodes():
    nodes = MANAGER, FIRST, SECOND
    with after("mount -t tmpfs empty /dev/infiniband", "umount /dev/infiniband"):
        report = diagnose("error", [("node-missing", each, f"--device={each}") for each in nodes])
        same(report["ports"], [])
        report["findings"] = [each for each in report["findings"] if each["subject"] != FIRST]
        while report["findings"]:
            follow_fix(report, "node-missing", "mknod .*")
            del report["findings"][0]

        # The one device that is left has the first loopback address.
        (port,) = diagnose("warning", [("node-missing", FIRST, "mknod")])["ports"]
        same((port["device"], port["loopback_ipv4"], port["connection"]),
             (guest("OTHER_DEVICE"), "127.0.0.2", "ok"))


@on("roce")
def a_node_of_another_device():
    with after(f"mount --bind /dev/null {MANAGER}", f"umount {MANAGER}"):
        report = diagnose("error", [("node-wrong", MANAGER, "mknod")])
    same(connections(report), ["untried", "untried"])


@on("roce")
def unreadable_nodes():
    for node, status, expected in (MANAGER, "error", ["untried"] * 2), (SECOND, "warning", ["ok"]):
        os.chmod(node, 0)
        report = diagnose(status, [("node-unreadable", node, f"chmod 666 {node}")],
                          wrapper=without("dac_override"))
        follow_fix(report, "node-unreadable", r"chmod [^,]+")
        same(connections(report), expected)


@on("roce")
def a_node_that_the_device_rules_forbid():
    number = os.stat(MANAGER).st_rdev
    rule = f"{os.major(number)}:{os.minor(number)}"
    sh(f"""mkdir /run/rules; mount -t cgroup -o devices rules /run/rules; mkdir /run/rules/box
           echo 'c {rule} rw' >/run/rules/box/devices.deny""")
    with after(f"echo {os.getpid()} >/run/rules/box/tasks", f"echo {os.getpid()} >/run/rules/tasks"):
        diagnose("error", [("node-unreadable", MANAGER, f"allow the device {rule}")])


@on("roce")
def no_provider_library():
    expected = [("no-provider", guest(each), "ibverbs-providers")
                for each in ("DEVICE", "OTHER_DEVICE")]
    with after("mv /etc/libibverbs.d/rxe.driver /run", "mv /run/rxe.driver /etc/libibverbs.d"):
        same(diagnose("error", expected)["ports"], [])


@on("roce")
def a_low_memlock_limit():
    low = ("memlock-low", "memlock", "ulimit -l")
    limited = without("ipc_lock") + " prlimit --memlock="
    report = diagnose("warning", [low], wrapper=f"{limited}{8 << 20}")
    assert "8192 KiB" in finding(report, "memlock-low")["problem"], report
    same(connections(report), ["ok", "ok"])

    failures = [("connection-failed", guest(each) + " port 1", "ulimit -l")
                for each in ("DEVICE", "OTHER_DEVICE")]
    report = diagnose("error", [low, *failures], wrapper=f"{limited}0")
    assert "cannot register memory" in finding(report, "connection-failed")["problem"], report


@on("roce")
def a_memlock_limit_that_does_no_harm():
    diagnose("ok", [], wrapper=f"{without('ipc_lock')} prlimit --memlock={64 << 20}")
    diagnose("ok", [], wrapper="prlimit --memlock=65536")
