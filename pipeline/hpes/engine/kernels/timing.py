"""The clock, and the inputs that follow it."""

from hpes.engine.kernels.jit import LANES
from hpes.engine.kernels.jit.kernel import In, InOut, Kernel, Out
from hpes.engine.kernels.vectors import copy_unpadded
lazy from hpes.engine.kernels.jit.native import doubles_at
lazy from hpes.engine.kernels.jit.simd import offset


@Kernel
def tick(step: InOut, time: InOut, dt: float) -> None:
    step[0] += 1
    time[0] = step[0] * dt


@Kernel
def read_row(y: Out, table: In, span: In, step: In, n: int) -> None:
    """Takes this step's value from a table with a row for each step in `range(*span)`."""
    if span[0] <= step[0] < span[1]:
        copy_unpadded(y, offset(table, (step[0] - span[0]) * n), n)


@Kernel
def present_row(
    y: Out, time: In, address: int, n_rows: int, n: int, dt: float, shown: float
) -> None:
    """`PresentInput`. The table at `address` is not ours, so nothing beyond it may be read."""
    index = int((time[0] - dt) / shown + 1e-7) % n_rows
    row = offset(doubles_at(address), index * n)
    if (n_rows - index - 1) * n >= LANES:
        copy_unpadded(y, row, n)
    else:
        for j in range(n):
            y[j] = row[j]
