# SPDX-License-Identifier: BSD-2-Clause
"""The connections that are said to fit in the locked-memory limit, against those that do."""
import os
import subprocess
import sys

from harness import PATIENCE_S, examine, guest, on, same

LIMIT = int(os.environ.get("RDMA_TEST_MEMLOCK_KIB", 700)) << 10
LIMITED = f"setpriv --bounding-set=-ipc_lock prlimit --memlock={LIMIT}"
EXAMPLES = sys.argv[1]


def count_connections(kind, wrapper, **variables):
    """The server has no limit, so the count is that of one process's ends."""
    command = [*wrapper, EXAMPLES + "/../tests/integration/doctor/fill-memlock", kind,
               guest("ADDR")]
    options = {"stdout": subprocess.PIPE, "text": True, "env": os.environ | variables}
    with subprocess.Popen(command, **options) as server:
        try:
            port = server.stdout.readline().strip()
            return int(subprocess.run([*LIMITED.split(), *command, port], check=True,
                                      timeout=PATIENCE_S * 4, **options).stdout)
        finally:
            server.kill()


@on("roce", "iwarp", "ib")
def as_many_connections_fit_as_it_says():
    said = examine(wrapper=LIMITED)["memlock"]
    print("#", said)
    same(said, {
        "limit": LIMIT,
        "rsockets": count_connections("rsocket", []),
        "moved_connections": count_connections("tcp", [EXAMPLES + "/rdma_run"],
                                               RDMACM_PRELOAD_AFTER_BYTES="0"),
    })


@on("roce")
def a_privileged_process_has_no_limit():
    same(examine(wrapper=f"prlimit --memlock={1 << 30}")["memlock"],
         {"limit": None, "rsockets": None, "moved_connections": None})
