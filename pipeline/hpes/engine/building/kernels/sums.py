"""Computes rates a block of points at a time, and sums their products."""

from typing import Any

from hpes.engine.building.kernels.strips import BLOCK, STRIP, add_products, clear, strip_start
from hpes.engine.kernels.jit import LANES
from hpes.engine.kernels.jit.kernel import In, InOut, Kernel, Out, inline
from hpes.engine.kernels.neurons import lif_rate, rectify
lazy from hpes.engine.kernels.jit.simd import any_lane, load, offset, prefetch, splat, store, where


@inline
def _copy_group(lane: Any, matrix: Any, width: int, first: int, count: int) -> None:
    """Fills a group of a strip from the columns of a plain matrix that start at `first`."""
    for j in range(min(LANES, width - first)):
        for k in range(count):
            lane[k * STRIP + j] = matrix[k * width + first + j]


@Kernel
def accumulate(
    gram: InOut,
    highest: InOut,
    firing: InOut,
    scratch: Out,
    indices: Out,
    tuning: In,
    inputs: In,
    targets: In,
    threshold: float,
    amplitude: float,
    tau_rc: float,
    tau_ref: float,
    n_points: int,
    width: int,
    n_targets: int,
    rows: int,
    columns: int,
    part: int,
    parts: int,
) -> None:
    """Adds some points' share to every `parts`-th strip of `gram`.

    `inputs` has `width` values for each point: its coordinates, if the `threshold` current is 1
    (LIF) or 0 (rectified), and otherwise the rates themselves. A group is packed to the points at
    which it is not all zero, and only those are multiplied. This also notes the `highest` computed
    rates, and counts the points at which each neuron is `firing`.
    """
    panel, packed = scratch, offset(scratch, BLOCK * STRIP)
    points = offset(packed, BLOCK * rows + LANES)
    starts, active = indices, offset(indices, columns // LANES + 1)
    peak, tuned = load(highest, 0), rows if threshold >= 0 else 0
    for first in range(0, n_points, BLOCK):
        count, given = min(BLOCK, n_points - first), offset(inputs, first * width)
        if tuned:  # products are made for LANES points at a time, which may pass the last
            clear(points, BLOCK * width)
            for j in range(count * width):
                points[j] = given[j]
        filled = starts[0] = 0
        for strip in range((columns + STRIP - 1) // STRIP):
            clear(panel, BLOCK * STRIP)
            encoders = offset(tuning, strip * STRIP * (width + 2))
            if strip * STRIP < tuned:
                for k in range(0, count, LANES):
                    tile, some = offset(panel, k * STRIP), offset(points, k * width)
                    add_products(tile, 1.0, some, 1, width, encoders, None, width)
            for column in range(strip * STRIP, min((strip + 1) * STRIP, columns), LANES):
                lane = offset(panel, column - strip * STRIP)
                if column >= rows:
                    wanted = offset(targets, first * n_targets)
                    _copy_group(lane, wanted, n_targets, column - rows, count)
                    continue
                begun, fired = filled, load(firing, column)
                if tuned:
                    gain = load(encoders, width * STRIP + column - strip * STRIP)
                    bias = load(encoders, (width + 1) * STRIP + column - strip * STRIP)
                    for k in range(count):
                        # Rounded as in Nengo: a LIF rate leaps by 1 Hz in the last bit above 1.
                        current = gain * load(lane, k * STRIP) + bias
                        store(lane, k * STRIP, splat(lane, 0.0))
                        store(packed, filled * LANES, current)
                        active[filled] = k
                        filled += any_lane(current > threshold)
                    rates, size = offset(packed, begun * LANES), (filled - begun) * LANES
                    if threshold == 1:
                        lif_rate(rates, rates, size, tau_rc, tau_ref, amplitude)
                    else:
                        rectify(rates, rates, size, amplitude)
                else:
                    _copy_group(lane, given, width, column, count)
                    for k in range(count):
                        values = load(lane, k * STRIP)
                        store(packed, filled * LANES, values)
                        active[filled] = k
                        filled += any_lane(values != 0.0)
                for k in range(begun, filled):
                    rate = load(packed, k * LANES)
                    peak = where(rate > peak, rate, peak)
                    fired = where(rate != 0.0, fired + 1.0, fired)
                    store(lane, active[k] * STRIP, rate)
                store(firing, column, fired)
                starts[column // LANES + 1] = filled
            if strip % parts == part:
                for g in range(min((strip + 1) * STRIP, rows) // LANES):
                    at, size = starts[g], starts[g + 1] - starts[g]
                    if size:
                        tile = offset(gram, strip_start(strip, rows) + g * LANES * STRIP)
                        left, used = offset(packed, at * LANES), offset(active, at)
                        for line in range(0, LANES * STRIP, LANES):
                            prefetch(tile, line)
                        add_products(tile, 1.0, left, LANES, 1, panel, used, size)
    store(highest, 0, peak)
