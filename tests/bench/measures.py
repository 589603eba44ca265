# SPDX-License-Identifier: BSD-2-Clause
"""The rows of the benchmark's table. docs/performance.md says how each is measured."""

from model import PLAIN_TCP, UNTRACED, Clock, Row, Run, at_most, ratio_at_least, ratio_at_most

CALLS = Run("connections", "calls", rounds=1)
IB_CALLS = Run("connections", "calls", fabric="ib", rounds=1)
PATH_QUERIES = Run("connections", "path-queries", fabric="ib", rounds=1)

CONNECTION_MANAGER = [
    Row("calls-roce", "CM commands plus `modify_qp` per RC connection, RoCE", CALLS, "calls",
        at_most(35)),
    Row("calls-roce-qp", "Of those, `modify_qp`", CALLS, "modify_qp"),
    Row("calls-ib", "The same sum on InfiniBand", IB_CALLS, "calls", at_most(35)),
    Row("connection-rc", "RC connection", Run("connections", "rc"), "cost", ratio_at_most(0.98)),
    Row("connection-rc-ib", "RC connection, InfiniBand", Run("connections", "rc", fabric="ib"),
        "cost", ratio_at_most(0.97)),
    Row("connection-ud", "UD connection", Run("connections", "ud"), "cost", ratio_at_most(1)),
    Row("connection-no-qp", "Connection without a QP", Run("connections", "no-qp"), "cost",
        ratio_at_most(1)),
    Row("connection-scale", "Cost per connection, 1,000 against 100",
        Run("connections", "scale", rounds=1), "many", at_most(1.1), over="few"),
    Row("paths-serial", "SA path queries for 1,000 connections, one by one", PATH_QUERIES, "serial",
        at_most(10)),
    Row("paths-burst", "SA path queries for 1,000 connections, in a burst", PATH_QUERIES, "burst",
        at_most(10)),
    Row("tracing", "Tracing off, against no trace points: connection without a QP",
        Run("connections", "no-qp", baseline=UNTRACED), "cost", ratio_at_most(1.005)),
    Row("threads", "Waits for the library's locks per 1,000 connections, two threads",
        Run("threads", "contention", Clock.WALL, rounds=3), "waits", at_most(0)),
    Row("id-lone", "Create, bind and destroy a lone id", Run("ids", "lone"), "lone",
        ratio_at_most(0.6)),
    Row("id-lone-ib", "The same on InfiniBand", Run("ids", "lone", fabric="ib"), "lone",
        ratio_at_most(0.6)),
    Row("id-scale", "Cost per id, 10,000 against 1,000", Run("ids", "scale", rounds=1), "many",
        at_most(1.1), over="few"),
]

# Waiting for rsockets.
WAKE_UPS = Run("polling", "wake-ups", rounds=2)
ORDINARY = Run("polling", "ordinary", rounds=2)
POLLING = [
    Row("rpoll-wake-up", "`rpoll` wake-up, one of 1,000 idle sockets", WAKE_UPS, "rpoll-many",
        ratio_at_most(1 / 3)),
    Row("repoll-wake-up", "`repoll_wait` wake-up, one of 1,000 idle sockets", WAKE_UPS,
        "repoll-many", is_newer=True),
    Row("repoll-scale", "`repoll_wait` wake-up, 1,000 idle sockets against 10", WAKE_UPS,
        "repoll-many", at_most(1.5), over="repoll-few", is_newer=True),
    Row("rpoll-ordinary-one", "`rpoll` against `poll`, 1 ordinary descriptor", ORDINARY, "one",
        at_most(1.2)),
    Row("rpoll-ordinary-few", "`rpoll` against `poll`, 10 ordinary descriptors", ORDINARY, "few",
        at_most(1.2)),
    Row("rpoll-ordinary-many", "`rpoll` against `poll`, 1,000 ordinary descriptors", ORDINARY,
        "many", at_most(1.2)),
]

# Data on rsockets.
MEMORY = Run("streams", "memory", rounds=1)
STREAMS = [
    Row("memory-unused", "Memory per idle rsocket end that has never sent", MEMORY, "unused",
        ratio_at_most(0.5)),
    Row("memory-used", "Memory per idle rsocket end, 2 s after sending 64 KiB", MEMORY, "used",
        ratio_at_most(0.5)),
    Row("latency", "rsocket latency, 64 bytes", Run("streams", "latency", Clock.WALL), "latency",
        ratio_at_most(0.9)),
    Row("bandwidth-64k", "rsocket bandwidth, 64 KiB", Run("streams", "bandwidth-64k", Clock.WALL),
        "bandwidth", ratio_at_least(1.1)),
    Row("bandwidth-1m", "rsocket bandwidth, 1 MiB", Run("streams", "bandwidth-1m", Clock.WALL),
        "bandwidth", ratio_at_least(1.1)),
]

# The preload library. With a threshold of 0, a connection moves at once and stays when it is idle.
FORK = {"environment": ("RDMACM_PRELOAD_AFTER_BYTES=0",), "rounds": 2, "baseline": PLAIN_TCP}
PRELOADED = [
    Row("preload-short", "Preload, against plain TCP: a short connection",
        Run("preload", "short", baseline=PLAIN_TCP), "cost", ratio_at_most(1.2)),
    Row("preload-fork", "Preload, against plain TCP: `fork` with 1,000 moved connections",
        Run("preload", "fork", **FORK), "cost", ratio_at_most(2)),
    Row("preload-fork-ib", "The same `fork` on InfiniBand",
        Run("preload", "fork", fabric="ib", **FORK), "cost", ratio_at_most(2)),
]

# On the simulator, by Callgrind.
PAIR = Run("messages", "plain", Clock.CALLGRIND, rounds=1)
MOVED = {"environment": ("RDMACM_PRELOAD_AFTER_BYTES=0",), "rounds": 1, "baseline": PLAIN_TCP}
MOVED_PAIR = Run("preloaded-messages", "plain", Clock.CALLGRIND, **MOVED)
COUNTED = [
    Row("own-pair", "A 64-byte `rsend` and `rrecv`", PAIR, "own", at_most(480)),
    Row("own-pair-verbs", "Their verbs calls", PAIR, "verbs", ratio_at_most(1)),
    Row("own-pair-epoll", "The same two, on sockets in a `repoll` set",
        Run("messages", "epoll", Clock.CALLGRIND, rounds=1), "own", at_most(480)),
    Row("own-preload", "Preload, against plain TCP: the same two", MOVED_PAIR, "own",
        at_most(480 + 150)),
    Row("own-preload-system", "Their system calls", MOVED_PAIR, "system", at_most(0)),
    Row("own-connection", "A connection without a QP",
        Run("connections", "no-qp-counted", Clock.CALLGRIND, rounds=1), "own", ratio_at_most(1.1)),
]


def timed(measure, title, time_target=None, processor_target=None):
    run = Run("traffic", measure, Clock.NATIVE, rounds=15)
    return [Row(f"native-{measure}", title, run, "time", time_target),
            Row(f"native-{measure}-cpu", "Its processor time", run, "processor", processor_target)]


# On the simulator, by the clock.
SLOW = Run("traffic", "slow", Clock.NATIVE)
IDLE = Run("traffic", "idle", Clock.NATIVE, rounds=1)
DISTANT = Run("traffic", "bandwidth", Clock.NATIVE, rounds=9, link="latency 50us")
NATIVE = [
    *timed("round-trips", "200,000 round trips of 64 bytes", ratio_at_most(0.9)),
    *timed("small-sends", "A million sends of 64 bytes", ratio_at_most(0.67)),
    *timed("sends-of-64k", "1 GiB in sends of 64 KiB", ratio_at_most(0.8)),
    *timed("sends-of-1m", "1 GiB in sends of 1 MiB", ratio_at_most(0.8)),
    Row("native-link", "Bandwidth over a link with 50 us of latency each way", DISTANT, "bandwidth",
        ratio_at_least(3)),
    Row("native-slow-cpu", "Processor time for 1,000 round trips, 1 ms apart", SLOW, "processor"),
    Row("native-idle-cpu", "Processor time for 2 s in `rrecv`", IDLE, "processor"),
]

REDIS = Run("services.py", "redis", Clock.NATIVE, rounds=3, baseline=PLAIN_TCP)
IPERF3 = Run("services.py", "iperf3", Clock.NATIVE, rounds=3, baseline=PLAIN_TCP)
SERVICES = [
    Row("service-redis-one", "Preload, against plain TCP: redis-benchmark, 1 client", REDIS, "one"),
    Row("service-redis-many", "The same with 10 clients", REDIS, "many"),
    Row("service-redis-cpu", "Processor time of both runs", REDIS, "processor"),
    Row("service-redis-tcp", "Bytes on TCP, as a share of the values", REDIS, "tcp"),
    Row("service-iperf3", "Preload, against plain TCP: iperf3, 2 GiB", IPERF3, "rate"),
    Row("service-iperf3-cpu", "Processor time of that run", IPERF3, "processor"),
    Row("service-iperf3-tcp", "Bytes on TCP, as a share of the data", IPERF3, "tcp"),
]

ROWS = CONNECTION_MANAGER + POLLING + STREAMS + PRELOADED + COUNTED + NATIVE + SERVICES
