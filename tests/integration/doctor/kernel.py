# SPDX-License-Identifier: BSD-2-Clause
"""Missing modules and devices."""
import contextlib

from harness import ERROR, after, connections, diagnose, follow_fix, on, same, sh, text, write

NO_DEVICE = ("no-device", "kernel", "rdma link add")


@contextlib.contextmanager
def no_loading_on_demand():
    setting = "/proc/sys/kernel/modprobe"
    with open(setting) as file:
        program = file.read()
    write(setting, "\n")
    try:
        yield
    finally:
        write(setting, program)


@on("none")
def no_device():
    report = diagnose("error", [NO_DEVICE], "192.0.2.1")
    same((report["ports"], report["destination"]["resolved"]), ([], False))


@on("none")
def no_rdma_in_the_kernel():
    sh("rmmod rdma_ucm rdma_cm iw_cm ib_cm ib_uverbs ib_core")
    report = diagnose("error", [("no-kernel-rdma", "kernel", "CONFIG_INFINIBAND")])
    found = report["findings"][0]
    lines = text(ERROR)
    assert f"error: kernel: {found['problem']} [no-kernel-rdma]" in lines, lines
    assert f"  fix: {found['fix']}" in lines, lines

    sh("modprobe ib_core")
    with no_loading_on_demand():
        diagnose("error", [("no-ib-uverbs", "kernel", "modprobe ib_uverbs"),
                           ("no-rdma-ucm", "kernel", "modprobe rdma_ucm"), NO_DEVICE])
    follow_fix(report, "no-kernel-rdma", r"modprobe [^,]+")
    diagnose("error", [NO_DEVICE])


@on("none")
def no_sysfs():
    with after("mount -t tmpfs empty /sys", "umount /sys"):
        diagnose("error", [("no-sysfs", "kernel", "mount -t sysfs")])


@on("roce")
def rdma_ucm_is_not_loaded():
    sh("rmmod rdma_ucm")
    with no_loading_on_demand():
        report = diagnose("error", [("no-rdma-ucm", "kernel", "modprobe rdma_ucm")])
    same(connections(report), ["untried", "untried"])
    report = diagnose("ok", [("rdma-ucm-on-demand", "kernel", "modules-load.d")])
    same(connections(report), ["ok", "ok"])
