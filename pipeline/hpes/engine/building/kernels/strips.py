"""Where the strips of a matrix lie, and the product from which all else is made."""

from typing import Any

from hpes.engine.kernels.jit import LANES
from hpes.engine.kernels.jit.cache import processor
from hpes.engine.kernels.jit.kernel import Kernel, Out, inline
lazy from hpes.engine.kernels.jit.simd import fma, load, offset, splat, store

STRIP = 3 * LANES
BLOCK = 128
"""Rows multiplied at a time. In one strip they take 24 kB, and stay in the nearest cache."""


@inline
def strip_start(strip: int, rows: int) -> int:
    """Where a strip begins in `gram`. Each is a square taller than the last, up to `rows`."""
    tallest = (rows + STRIP - 1) // STRIP
    growing = min(strip, tallest)
    return STRIP * STRIP * (growing * (growing + 1) // 2 + (strip - growing) * tallest)


@inline
def load_row(strip: Any, at: int) -> Any:
    return load(strip, at), load(strip, at + LANES), load(strip, at + 2 * LANES)


@inline
def store_row(strip: Any, at: int, row: Any) -> None:
    store(strip, at, row[0])
    store(strip, at + LANES, row[1])
    store(strip, at + 2 * LANES, row[2])


@inline
def axpy(factor: float, row: Any, sums: Any) -> Any:
    return fma(factor, row[0], sums[0]), fma(factor, row[1], sums[1]), fma(factor, row[2], sums[2])


@inline
def _add_row(strip: Any, row: int, sign: float, sums: Any) -> None:
    store_row(strip, row * STRIP, axpy(sign, sums, load_row(strip, row * STRIP)))


@inline
def _add_products_by_pairs(
    tile: Any, sign: float, left: Any, step: int, stride: int, right: Any, rows: Any, count: int
) -> None:
    """Two rows' sums take 12 of the 16 registers that AVX2 has, or 24 of ARM's 32."""
    zero = splat(tile, 0.0)
    for i in range(0, LANES, 2):
        s0 = s1 = (zero, zero, zero)
        for k in range(count):
            row = load_row(right, (k if rows is None else rows[k]) * STRIP)
            a, b = left[k * step + i * stride], left[k * step + (i + 1) * stride]
            # Each part of the row is used up at once, which leaves it a register.
            x0, y0 = fma(a, row[0], s0[0]), fma(b, row[0], s1[0])
            x1, y1 = fma(a, row[1], s0[1]), fma(b, row[1], s1[1])
            x2, y2 = fma(a, row[2], s0[2]), fma(b, row[2], s1[2])
            s0, s1 = (x0, x1, x2), (y0, y1, y2)
        _add_row(tile, i, sign, s0)
        _add_row(tile, i + 1, sign, s1)


@inline
def _add_products_at_once(
    tile: Any, sign: float, left: Any, step: int, stride: int, right: Any, rows: Any, count: int
) -> None:
    """The sums take 24 of the 32 registers that AVX-512 has."""
    zero = splat(tile, 0.0)
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = (zero, zero, zero)
    for k in range(count):
        row = load_row(right, (k if rows is None else rows[k]) * STRIP)
        factors = offset(left, k * step)
        s0 = axpy(factors[0], row, s0)
        s1 = axpy(factors[stride], row, s1)
        s2 = axpy(factors[2 * stride], row, s2)
        s3 = axpy(factors[3 * stride], row, s3)
        s4 = axpy(factors[4 * stride], row, s4)
        s5 = axpy(factors[5 * stride], row, s5)
        s6 = axpy(factors[6 * stride], row, s6)
        s7 = axpy(factors[7 * stride], row, s7)
    _add_row(tile, 0, sign, s0)
    _add_row(tile, 1, sign, s1)
    _add_row(tile, 2, sign, s2)
    _add_row(tile, 3, sign, s3)
    _add_row(tile, 4, sign, s4)
    _add_row(tile, 5, sign, s5)
    _add_row(tile, 6, sign, s6)
    _add_row(tile, 7, sign, s7)


add_products = _add_products_at_once if processor().has_avx512 else _add_products_by_pairs
"""`tile[i] += sign Σₖ left[k step + i stride] right[rows[k]]` for LANES rows of a strip.

Without `rows`, k itself is the row. Both ways give the same bits.
"""


@Kernel
def clear(values: Out, count: int) -> None:
    for j in range(0, count, LANES):
        store(values, j, splat(values, 0.0))
