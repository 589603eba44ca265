# SPDX-License-Identifier: BSD-2-Clause
"""The rows of the benchmark's table. docs/performance.md says how each is measured."""

from model import Clock, Row, Run, at_most, ratio_at_least, ratio_at_most

CONNECTION_MANAGER = [
    Row("id-lone", "Create, bind and destroy a lone id", Run("ids", "lone"), "lone",
        ratio_at_most(0.6)),
    Row("id-scale", "Cost per id, 10,000 against 1,000", Run("ids", "scale", rounds=3), "many",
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
STREAMS: list[Row] = [
]

ROWS = CONNECTION_MANAGER + POLLING + STREAMS
