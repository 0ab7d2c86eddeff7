"""Regularises and solves the normal equations."""

import math
from typing import Any

from hpes.engine.building.kernels.strips import (
    BLOCK,
    STRIP,
    add_products,
    axpy,
    load_row,
    store_row,
    strip_start,
)
from hpes.engine.kernels.jit import LANES
from hpes.engine.kernels.jit.kernel import In, InOut, Kernel, Out, inline
lazy from hpes.engine.kernels.jit.simd import fma, load, offset, splat, store

BAND = 8 * STRIP
"""Rows that are factorised together. A square of them stays in the second cache."""


@Kernel
def regularise(ridges: Out, highest: In, firing: In, reg: float, n_points: int, rows: int) -> None:
    """The variance of each neuron's noise, summed over `n_points`, or if 0 over where it fires."""
    peak = highest[0]
    for lane in range(1, LANES):
        peak = max(peak, highest[lane])
    for i in range(rows):  # a silent neuron gets 0 with any ridge
        ridges[i] = (reg * peak) ** 2 * (n_points or max(firing[i], 1.0))


@inline
def _silent(firing: Any, rows: int) -> int:
    """How many rows, in whole groups from the first, never fire and so can be left out."""
    count = 0
    while count < rows and firing[count] == 0:
        count += 1
    return count // LANES * LANES


@inline
def _eliminate(gram: Any, rows: int, number: int, top: int, first: int, last: int) -> None:
    """Subtracts what rows `first` to `last` of U add to the tile at row `top` of a strip."""
    left = offset(gram, strip_start(top // STRIP, rows) + first * STRIP + top % STRIP)
    strip = offset(gram, strip_start(number, rows))
    tile, above = offset(strip, top * STRIP), offset(strip, first * STRIP)
    add_products(tile, -1.0, left, STRIP, 1, above, None, last - first)


@inline
def _finish(gram: Any, pivots: Any, ridges: Any, rows: int, number: int, top: int) -> None:
    """Turns a tile into rows of U, once all rows above it have been eliminated."""
    left = offset(gram, strip_start(top // STRIP, rows) + top % STRIP)
    strip = offset(gram, strip_start(number, rows))
    for i in range(top, top + LANES):
        row = load_row(strip, i * STRIP)
        for k in range(top, i):
            row = axpy(-left[k * STRIP + i - top], load_row(strip, k * STRIP), row)
        if i // STRIP == number:
            store_row(strip, i * STRIP, row)
            pivots[i] = 1.0 / math.sqrt(strip[i * STRIP + i % STRIP] + ridges[i])
        scale = pivots[i]
        store_row(strip, i * STRIP, (row[0] * scale, row[1] * scale, row[2] * scale))


@Kernel
def factorise(
    gram: InOut,
    pivots: InOut,
    ridges: In,
    firing: In,
    rows: int,
    first_row: int,
    last_row: int,
    first_strip: int,
    last_strip: int,
    parts: int,
) -> None:
    """Part of Cholesky's AᵀA + diag(`ridges`) = UᵀU, which turns the last columns into U⁻ᵀAᵀY.

    `pivots` gets the reciprocals of U's diagonal. What lies above and left must be done already.
    """
    silent, turns = _silent(firing, rows), (last_strip - first_strip + parts - 1) // parts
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
    x: InOut,
    gram: In,
    pivots: In,
    ridges: In,
    firing: In,
    places: In,
    results: Out,
    targets: In,
    n: int,
    n_points: int,
    n_targets: int,
    rows: int,
) -> None:
    """Solves U X = U⁻ᵀAᵀY, for LANES targets at a time, in `x`, which starts as zeros.

    `results` gets a row for each target: its `n` decoders and then its root mean square error. If
    no neuron ever fires, it is left as it was.
    """
    silent = _silent(firing, rows)
    if silent == rows:
        return
    for column in range(rows, rows + n_targets, LANES):
        right_side = offset(gram, strip_start(column // STRIP, rows) + column % STRIP)
        squares = splat(x, 0.0)
        for i in range(silent, rows):
            value = load(right_side, i * STRIP)
            squares = fma(value, value, squares)
            store(x, i * LANES, value)
        for first in range((rows - 1) // STRIP * STRIP, silent - STRIP, -STRIP):
            strip, last = offset(gram, strip_start(first // STRIP, rows)), min(first + STRIP, rows)
            for i in range(last - 1, max(first, silent) - 1, -1):
                value = load(x, i * LANES)
                for j in range(last - 1, i, -1):
                    value = fma(-strip[i * STRIP + j - first], load(x, j * LANES), value)
                value = value * pivots[i]
                squares = fma(value * ridges[i], value, squares)
                store(x, i * LANES, value)
            for i in range(silent, first, 2):  # two rows, since one sum waits on its last step
                upper, lower = load(x, i * LANES), load(x, (i + 1) * LANES)
                for j in range(last - first):
                    known = load(x, (first + j) * LANES)
                    upper = fma(-strip[i * STRIP + j], known, upper)
                    lower = fma(-strip[(i + 1) * STRIP + j], known, lower)
                store(x, i * LANES, upper)
                store(x, (i + 1) * LANES, lower)
        store(x, rows * LANES, squares)  # ‖Y‖² − ‖Y − AX‖²
        for lane in range(min(LANES, rows + n_targets - column)):
            target = column - rows + lane
            row, error = offset(results, target * (n + 1)), 0.0
            for i in range(n):
                row[i] = x[places[i] * LANES + lane]
            for k in range(n_points):
                error += targets[k * n_targets + target] ** 2
            row[n] = math.sqrt(max(error - x[rows * LANES + lane], 0.0) / n_points)
