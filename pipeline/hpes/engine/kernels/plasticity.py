"""Learning on spikes: weights that follow `W += a(t) ⊗ g(t)` without being touched at each step.

Steps are taken in windows. Within one, `drives[s]` holds g at its step s, and `kicks[i, s]` what
was added to neuron i's trace, so that a_i(s) = Σ_{u ≤ s} λ^(s−u) kicks[i, u]. Only a spike kicks,
except at s = 0, which carries the trace over. Then, at step k of the window, exactly:

    W[i] = W₀[i] + Σ_{s < k} a_i(s) drives[s]                          which `matvec_deferred` reads
         = W₀[i] + Σ_{u < k} kicks[i, u] Σ_{u ≤ s < k} λ^(s−u) drives[s]     which `fold` adds up

W₀ is the sum of two matrices. Spikes read `high`; `low` gathers what is too small to change
`high`, so that a very small learning rate still learns in float32.

`mask` multiplies every change. Where all synapses learn it is one row of ones, with a stride of 0.
"""

from hpes.engine.kernels.jit import LANES
from hpes.engine.kernels.jit.kernel import In, InOut, Kernel, Out, inline
from hpes.engine.kernels.matrices import add_rows, add_widened, list_nonzero
lazy from hpes.engine.kernels.jit.simd import (
    fma,
    lanes,
    load,
    offset,
    prefetch,
    splat,
    store,
    total,
    where,
)

# Smaller values are zeroed: products of the two would be denormal in float32, and slow.
SMALLEST_TRACE = 1e-10
SMALLEST_DRIVE = 1e-27

FILLED, DRIVEN = range(2)
"""The slots of `status`: k, and whether any drive is not zero, so that a pause costs little."""

FOLDED_COLUMNS = 1280
"""A fold takes this many at a time, so that their drives stay in the cache."""


@inline
def sum_backwards(sums: Out, drives: In, steps: int, stride: int, decay: float) -> None:
    """`sums[u] = Σ_{u ≤ s < steps} λ^(s−u) drives[s]`"""
    for j in range(0, stride, lanes(drives)):
        later = splat(drives, 0.0)
        for s in range(steps - 1, -1, -1):
            later = fma(decay, later, load(drives, s * stride + j))
            store(sums, s * stride + j, later)


@inline
def list_kicks(kicked: Out, own_kicks: In, steps: int) -> None:
    """The steps before `steps` at which a neuron's trace was kicked."""
    list_nonzero(kicked, own_kicks, steps)
    while kicked[0] and kicked[kicked[0]] >= steps:
        kicked[0] -= 1


@inline
def fold(
    high: InOut,
    low: InOut,
    kicks: InOut,
    drives: InOut,
    kicked: Out,
    sums: Out,
    zeros: In,
    mask: In,
    mask_stride: int,
    n_pre: int,
    stride: int,
    window: int,
    decay: float,
) -> None:
    """Adds a whole window to the weights."""
    sum_backwards(drives, drives, window, stride, decay)
    for first in range(0, stride, FOLDED_COLUMNS):
        n = min(FOLDED_COLUMNS, stride - first)
        for i in range(n_pre):
            own_kicks = offset(kicks, i * window)
            list_nonzero(kicked, own_kicks, window)
            if kicked[0] == 0:
                continue
            high_row, low_row = offset(high, i * stride + first), offset(low, i * stride + first)
            add_rows(sums, zeros, offset(drives, first), stride, own_kicks, kicked, n)
            for j in range(0, n, lanes(high)):
                prefetch(high_row, stride + j)  # arrives while the next row's sums are made
                prefetch(low_row, stride + j)
                learns, before = load(mask, i * mask_stride + first + j), load(high_row, j)
                change = fma(learns, load(sums, j), load(low_row, j))
                after = before + change
                store(high_row, j, after)
                store(low_row, j, change - (after - before))


@inline
def carry_over(kicks: InOut, carry: In, n_pre: int, window: int) -> None:
    """Starts each neuron's next window with its trace. `carry[u]` is λ^(window − u)."""
    for i in range(n_pre):
        own_kicks, carried = offset(kicks, i * window), splat(kicks, 0.0)
        for u in range(0, window, lanes(kicks)):
            carried = fma(load(own_kicks, u), load(carry, u), carried)
            store(own_kicks, u, splat(kicks, 0.0))
        trace = total(carried)
        own_kicks[0] = 0.0 if abs(trace) < SMALLEST_TRACE else trace


@Kernel
def advance(
    status: InOut,
    high: InOut,
    low: InOut,
    kicks: InOut,
    drives: InOut,
    carry: In,
    kicked: Out,
    sums: Out,
    zeros: In,
    mask: In,
    mask_stride: int,
    n_pre: int,
    stride: int,
    window: int,
    decay: float,
) -> None:
    """Lets the last step's change take effect. Folding at fixed steps keeps runs repeatable."""
    status[FILLED] += 1
    if status[FILLED] == window:
        if status[DRIVEN]:
            sizes = mask_stride, n_pre, stride, window, decay
            fold(high, low, kicks, drives, kicked, sums, zeros, mask, *sizes)
        carry_over(kicks, carry, n_pre, window)
        status[FILLED] = status[DRIVEN] = 0


@Kernel
def log_change(
    kicks: InOut,
    drives: InOut,
    status: InOut,
    drive: In,
    spikes: In,
    active: In,
    n: int,
    stride: int,
    window: int,
    gain: float,
) -> None:
    """Notes this step's change."""
    step, size = status[FILLED], splat(drive, 0.0)
    for j in range(0, n, LANES):
        value = load(drive, j)
        value = where(abs(value) < SMALLEST_DRIVE, 0.0, value)
        store(drives, step * stride + j, value)
        size = size + abs(value)
    status[DRIVEN] |= total(size) != 0
    for k in range(active[0]):
        i = active[k + 1]
        kicks[i * window + step] += gain * spikes[i]


@Kernel
def matvec_deferred(
    y: Out,
    base: In,
    x: In,
    active: In,
    status: In,
    high: In,
    kicks: In,
    drives: In,
    sums: Out,
    traces: Out,
    steps: InOut,
    zeros: In,
    n: int,
    stride: int,
    window: int,
    decay: float,
) -> None:
    """`y = base + Σ x[i] W[i]` over the active rows. `steps` lists 0, 1, 2, …"""
    steps[0] = status[FILLED] * status[DRIVEN]
    if steps[0]:
        add_rows(traces, zeros, kicks, window, x, active, steps[0])
        trace = 0.0
        for s in range(steps[0]):
            trace = trace * decay + traces[s]
            traces[s] = trace
    add_rows(sums, zeros, high, stride, x, active, stride)
    add_rows(sums, sums, drives, stride, traces, steps, stride)
    add_widened(y, base, sums, n)


@Kernel
def matvec_masked(
    y: Out,
    base: In,
    x: In,
    active: In,
    status: In,
    high: In,
    kicks: In,
    drives: In,
    mask: In,
    later: Out,
    kicked: Out,
    changes: Out,
    sums: Out,
    zeros: In,
    n: int,
    stride: int,
    window: int,
    decay: float,
) -> None:
    """As `matvec_deferred`. Rows have masks of their own, so each one's change is summed apart."""
    steps = status[FILLED] * status[DRIVEN]
    sum_backwards(later, drives, steps, stride, decay)
    add_rows(sums, zeros, high, stride, x, active, stride)
    for k in range(active[0] if steps else 0):
        i = active[k + 1]
        list_kicks(kicked, offset(kicks, i * window), steps)
        add_rows(changes, zeros, later, stride, offset(kicks, i * window), kicked, stride)
        for j in range(0, stride, lanes(high)):
            change = load(mask, i * stride + j) * load(changes, j)
            store(sums, j, fma(x[i], change, load(sums, j)))
    add_widened(y, base, sums, n)
