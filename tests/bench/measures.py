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
POLLING: list[Row] = [
]

# Data on rsockets.
STREAMS: list[Row] = [
]

ROWS = CONNECTION_MANAGER + POLLING + STREAMS
