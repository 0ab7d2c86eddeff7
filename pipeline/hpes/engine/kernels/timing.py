"""The clock, and what enters and leaves the loop by it."""

import math

from hpes.engine.kernels.jit import LANES
from hpes.engine.kernels.jit.kernel import In, InOut, Kernel, Out
from hpes.engine.kernels.vectors import copy_unpadded
lazy from hpes.engine.kernels.jit.native import doubles_at
lazy from hpes.engine.kernels.jit.simd import load, offset, store

ADDRESS, COUNT = range(2)  # the slots of a probe's `log`


@Kernel
def tick(step: InOut, time: InOut, dt: float) -> None:
    step[0] += 1
    time[0] = step[0] * dt


@Kernel
def read_row(y: Out, table: In, first_step: In, step: In, n: int) -> None:
    """Takes this step's value from a table that holds one row a step."""
    copy_unpadded(y, offset(table, (step[0] - first_step[0]) * n), n)


@Kernel
def record(log: InOut, x: In, step: In, after: In, n: int, period: float) -> None:
    """Appends `x` to the rows that `log` points to and counts, when it is due.

    `after` is not read: it only places this call after the ones that write to it.
    """
    if period > 1:
        # The exact remainder is slow, so an estimate first rules out most steps.
        since_due = step[0] - period * math.floor(step[0] / period)
        if 1.5 < since_due < period - 0.5 or step[0] % period >= 1:
            return
    row = offset(doubles_at(log[ADDRESS]), log[COUNT] * n)
    for j in range(0, n, LANES):
        store(row, j, load(x, j))
    log[COUNT] += 1
