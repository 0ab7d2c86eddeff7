"""Regularised least squares over tuning curves, skipping the points at which neurons are silent.

With rates A (points × neurons) and targets Y, decoders X solve (AᵀA + λI) X = AᵀY. The columns of
[A Y] come in groups of LANES, and three groups make a strip. `gram` holds the upper triangle of
Aᵀ[A Y] a strip after another, each strip row by row, and is factorised where it lies.
"""

import math
from typing import Any

from hpes.engine.kernels.jit import LANES
from hpes.engine.kernels.jit.kernel import In, InOut, Kernel, Out, inline
from hpes.engine.kernels.neurons import lif_rate, rectify
lazy from hpes.engine.kernels.jit.simd import (
    any_lane,
    fma,
    load,
    offset,
    prefetch,
    splat,
    store,
    where,
)

STRIP = 3 * LANES
BLOCK = 128
"""Points at a time. Their rates in one strip take 24 kB, and so stay in the nearest cache."""
BAND = 8 * STRIP
"""Rows that are factorised together. A square of them stays in the second cache."""
GROUPING_EFFORT = 512
"""Of neurons × dimensions, the most that are compared to fill one group."""


@inline
def _start(strip: int, rows: int) -> int:
    """Where a strip begins in `gram`. Each is a square taller than the last, up to `rows`."""
    tallest = (rows + STRIP - 1) // STRIP
    growing = min(strip, tallest)
    return STRIP * STRIP * (growing * (growing + 1) // 2 + (strip - growing) * tallest)


@inline
def _load_row(strip: Any, at: int) -> Any:
    return load(strip, at), load(strip, at + LANES), load(strip, at + 2 * LANES)


@inline
def _store_row(strip: Any, at: int, row: Any) -> None:
    store(strip, at, row[0])
    store(strip, at + LANES, row[1])
    store(strip, at + 2 * LANES, row[2])


@inline
def _axpy(factor: float, row: Any, sums: Any) -> Any:
    return fma(factor, row[0], sums[0]), fma(factor, row[1], sums[1]), fma(factor, row[2], sums[2])


@inline
def _add_row(strip: Any, row: int, sign: float, sums: Any) -> None:
    _store_row(strip, row * STRIP, _axpy(sign, sums, _load_row(strip, row * STRIP)))


@inline
def _add_products(
    tile: Any, sign: float, left: Any, step: int, stride: int, right: Any, rows: Any, count: int
) -> None:
    """`tile[i] += sign Σₖ left[k step + i stride] right[rows[k]]` for LANES rows of a strip.

    The sums take 24 of the 32 registers that AVX-512 has. Without `rows`, k itself is the row.
    """
    zero = splat(tile, 0.0)
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = (zero, zero, zero)
    for k in range(count):
        row = _load_row(right, (k if rows is None else rows[k]) * STRIP)
        factors = offset(left, k * step)
        s0 = _axpy(factors[0], row, s0)
        s1 = _axpy(factors[stride], row, s1)
        s2 = _axpy(factors[2 * stride], row, s2)
        s3 = _axpy(factors[3 * stride], row, s3)
        s4 = _axpy(factors[4 * stride], row, s4)
        s5 = _axpy(factors[5 * stride], row, s5)
        s6 = _axpy(factors[6 * stride], row, s6)
        s7 = _axpy(factors[7 * stride], row, s7)
    _add_row(tile, 0, sign, s0)
    _add_row(tile, 1, sign, s1)
    _add_row(tile, 2, sign, s2)
    _add_row(tile, 3, sign, s3)
    _add_row(tile, 4, sign, s4)
    _add_row(tile, 5, sign, s5)
    _add_row(tile, 6, sign, s6)
    _add_row(tile, 7, sign, s7)


@inline
def _clear(values: Any, count: int) -> None:
    for j in range(0, count, LANES):
        store(values, j, splat(values, 0.0))


@inline
def _distance(lines: Any, i: int, j: int, dimensions: int) -> float:
    """How far apart two neurons' thresholds lie, squared, on average over the unit ball."""
    a, b, turn = offset(lines, i * (dimensions + 1)), offset(lines, j * (dimensions + 1)), 0.0
    for d in range(dimensions):
        turn += (a[d] - b[d]) ** 2
    return turn / (dimensions + 2) + (a[dimensions] - b[dimensions]) ** 2


@Kernel
def group(
    columns: Out, members: Out, distances: Out, lines: In, order: In, n: int, dimensions: int
) -> None:
    """Gives each neuron a column, so that the neurons of a group tend to be silent together.

    A row of `lines` is a neuron's unit encoder and its intercept, by which `order` is sorted. The
    first neuron that has no column yet takes the nearest of those that follow it.
    """
    for i in range(n):
        columns[i] = -1
    intercepts, stride, first = offset(lines, dimensions), dimensions + 1, 0
    for column in range(0, n, LANES):
        while columns[order[first]] >= 0:
            first += 1
        leader, tried = order[first], 0
        for k in range(first, n):
            i = order[k]
            if columns[i] >= 0:
                continue
            gap = intercepts[i * stride] - intercepts[leader * stride]
            is_too_far = gap * gap >= distances[LANES - 1]
            if tried >= LANES and (is_too_far or tried * dimensions > GROUPING_EFFORT):
                break
            distance, at = _distance(lines, leader, i, dimensions), min(tried, LANES)
            while at > 0 and distances[at - 1] > distance:
                distances[at], members[at] = distances[at - 1], members[at - 1]
                at -= 1
            distances[at], members[at] = distance, i
            tried += 1
        for lane in range(min(tried, LANES)):
            columns[members[lane]] = column + lane


@Kernel
def arrange(
    tuning: Out, columns: In, encoders: In, gain: In, bias: In, n: int, dimensions: int
) -> None:
    """Lays out each neuron's encoder, gain and bias by strips."""
    for i in range(n):
        strip, lane = divmod(columns[i], STRIP)
        column = offset(tuning, strip * STRIP * (dimensions + 2) + lane)
        for d in range(dimensions):
            column[d * STRIP] = encoders[i * dimensions + d]
        column[dimensions * STRIP], column[(dimensions + 1) * STRIP] = gain[i], bias[i]


@Kernel
def accumulate(
    gram: InOut,
    highest: InOut,
    firing: InOut,
    scratch: Out,
    indices: Out,
    points: In,
    tuning: In,
    neuron: In,
    given: In,
    n_points: int,
    dimensions: int,
    rows: int,
    tuned: int,
    columns: int,
    part: int,
    parts: int,
) -> None:
    """Adds some points' share to every `parts`-th strip of `gram`.

    It also notes the highest rates, and counts the points at which each neuron is `firing`.
    The first `tuned` columns are computed from `points`, and the rest are read from `given`. A
    group is packed to the points at which it is not all zero, and only those are multiplied.
    `neuron` holds the threshold current (1 for LIF, 0 for rectified), amplitude, τ_rc and τ_ref.
    """
    panel, packed = scratch, offset(scratch, BLOCK * STRIP)
    starts, active = indices, offset(indices, columns // LANES + 1)
    threshold, peak = neuron[0], load(highest, 0)
    for first in range(0, n_points, BLOCK):
        count = min(BLOCK, n_points - first)
        filled = starts[0] = 0
        for strip in range((columns + STRIP - 1) // STRIP):
            _clear(panel, BLOCK * STRIP)
            encoders = offset(tuning, strip * STRIP * (dimensions + 2))
            if strip * STRIP < tuned:
                for k in range(0, count, LANES):
                    tile, some = offset(panel, k * STRIP), offset(points, (first + k) * dimensions)
                    _add_products(tile, 1.0, some, 1, dimensions, encoders, None, dimensions)
            for column in range(strip * STRIP, min((strip + 1) * STRIP, columns), LANES):
                lane, begun, fired = column - strip * STRIP, filled, load(firing, column)
                if column < tuned:
                    gain = load(encoders, dimensions * STRIP + lane)
                    bias = load(encoders, (dimensions + 1) * STRIP + lane)
                    for k in range(count):
                        # Rounded as in Nengo: a LIF rate leaps by 1 Hz in the last bit above 1.
                        current = gain * load(panel, k * STRIP + lane) + bias
                        store(panel, k * STRIP + lane, splat(panel, 0.0))
                        store(packed, filled * LANES, current)
                        active[filled] = k
                        filled += any_lane(current > threshold)
                    rates, size = offset(packed, begun * LANES), (filled - begun) * LANES
                    if threshold == 1:
                        lif_rate(rates, rates, size, neuron[2], neuron[3], neuron[1])
                    else:
                        rectify(rates, rates, size, neuron[1])
                    for k in range(begun, filled):
                        rate = load(packed, k * LANES)
                        peak = where(rate > peak, rate, peak)
                        fired = where(rate != 0.0, fired + 1.0, fired)
                        store(panel, active[k] * STRIP + lane, rate)
                else:
                    for k in range(count):
                        values = load(given, (first + k) * (columns - tuned) + column - tuned)
                        store(panel, k * STRIP + lane, values)
                        store(packed, filled * LANES, values)
                        active[filled] = k
                        fired = where(values != 0.0, fired + 1.0, fired)
                        filled += any_lane(values != 0.0) & (column < rows)
                store(firing, column, fired)
                starts[column // LANES + 1] = filled
            if strip % parts == part:
                for g in range(min((strip + 1) * STRIP, rows) // LANES):
                    at, size = starts[g], starts[g + 1] - starts[g]
                    if size:
                        tile = offset(gram, _start(strip, rows) + g * LANES * STRIP)
                        left, used = offset(packed, at * LANES), offset(active, at)
                        for line in range(0, LANES * STRIP, LANES):
                            prefetch(tile, line)
                        _add_products(tile, 1.0, left, LANES, 1, panel, used, size)
    store(highest, 0, peak)


@inline
def _eliminate(gram: Any, rows: int, number: int, top: int, first: int, last: int) -> None:
    """Subtracts what rows `first` to `last` of U add to the tile at row `top` of a strip."""
    left = offset(gram, _start(top // STRIP, rows) + first * STRIP + top % STRIP)
    strip = offset(gram, _start(number, rows))
    tile, above = offset(strip, top * STRIP), offset(strip, first * STRIP)
    _add_products(tile, -1.0, left, STRIP, 1, above, None, last - first)


@inline
def _finish(gram: Any, pivots: Any, ridges: Any, rows: int, number: int, top: int) -> None:
    """Turns a tile into rows of U, once all rows above it have been eliminated."""
    left = offset(gram, _start(top // STRIP, rows) + top % STRIP)
    strip = offset(gram, _start(number, rows))
    for i in range(top, top + LANES):
        row = _load_row(strip, i * STRIP)
        for k in range(top, i):
            row = _axpy(-left[k * STRIP + i - top], _load_row(strip, k * STRIP), row)
        if i // STRIP == number:
            _store_row(strip, i * STRIP, row)
            pivots[i] = 1.0 / math.sqrt(strip[i * STRIP + i % STRIP] + ridges[i])
        scale = pivots[i]
        _store_row(strip, i * STRIP, (row[0] * scale, row[1] * scale, row[2] * scale))


@Kernel
def factorise(
    gram: InOut,
    pivots: InOut,
    ridges: In,
    silent: int,
    rows: int,
    first_row: int,
    last_row: int,
    first_strip: int,
    last_strip: int,
    parts: int,
) -> None:
    """Part of Cholesky's AᵀA + diag(`ridges`) = UᵀU, which turns the last columns into U⁻ᵀAᵀY.

    `pivots` gets the reciprocals of U's diagonal. What lies above and left must be done already.
    The first `silent` neurons never fire, and so are left out.
    """
    turns = (last_strip - first_strip + parts - 1) // parts
    for band in range(first_row // BAND * BAND, min(last_row, rows), BAND):
        begin, end = max(band, silent), min(band + BAND, last_row, rows)
        for k in range(silent, band, BLOCK):
            for turn in range(turns):
                number = first_strip + turn * parts
                for top in range(begin, min(end, (number + 1) * STRIP), LANES):
                    _eliminate(gram, rows, number, top, k, min(k + BLOCK, band))
        for turn in range(turns):
            number = first_strip + turn * parts
            for top in range(begin, min(end, (number + 1) * STRIP), LANES):
                _eliminate(gram, rows, number, top, begin, top)
                _finish(gram, pivots, ridges, rows, number, top)


@Kernel
def substitute(
    solution: InOut,
    explained: Out,
    gram: In,
    pivots: In,
    ridges: In,
    silent: int,
    rows: int,
    columns: int,
) -> None:
    """Solves U X = U⁻ᵀAᵀY, for LANES targets at a time. `explained` gets ‖Y‖² − ‖Y − AX‖²."""
    width = columns - rows
    for column in range(rows, columns, LANES):
        x = offset(solution, column - rows)
        right_side = offset(gram, _start(column // STRIP, rows) + column % STRIP)
        squares = splat(x, 0.0)
        for i in range(silent, rows):
            value = load(right_side, i * STRIP)
            squares = fma(value, value, squares)
            store(x, i * width, value)
        for first in range((rows - 1) // STRIP * STRIP, silent - STRIP, -STRIP):
            strip, last = offset(gram, _start(first // STRIP, rows)), min(first + STRIP, rows)
            for i in range(last - 1, max(first, silent) - 1, -1):
                value = load(x, i * width)
                for j in range(last - 1, i, -1):
                    value = fma(-strip[i * STRIP + j - first], load(x, j * width), value)
                value = value * pivots[i]
                squares = fma(value * ridges[i], value, squares)
                store(x, i * width, value)
            for i in range(silent, first, 2):  # two rows, since one sum waits on its last step
                upper, lower = load(x, i * width), load(x, (i + 1) * width)
                for j in range(last - first):
                    known = load(x, (first + j) * width)
                    upper = fma(-strip[i * STRIP + j], known, upper)
                    lower = fma(-strip[(i + 1) * STRIP + j], known, lower)
                store(x, i * width, upper)
                store(x, (i + 1) * width, lower)
        store(explained, column - rows, squares)
