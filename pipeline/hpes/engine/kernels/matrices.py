"""Products of a matrix and a vector.

A matrix is kept transposed, as one padded row for each input, so that the few neurons that spiked
select whole rows. A list of active rows is its length, followed by their indices.
"""

from hpes.engine.kernels.jit import AHEAD, LANES
from hpes.engine.kernels.jit.kernel import In, InOut, Kernel, Out, inline
lazy from hpes.engine.kernels.jit.simd import (
    append_lanes,
    first_lanes,
    fma,
    lanes,
    load,
    load_doubles,
    offset,
    prefetch,
    splat,
    store,
    total,
    where,
)
lazy from hpes.engine.kernels.jit.tiles import TILE, add_tile, transpose_tile

PANEL = 64
"""The outputs that `matvec_panels` sums at once: four registers of float32."""
SMALLEST_FACTOR = 1e-25
"""Smaller inputs count as zero: their products would be denormal in float32, and slow."""


@inline
def list_nonzero(active: Out, x: In, n: int) -> None:
    count = 0
    for j in range(0, n, LANES):
        count = append_lanes(offset(active, 1), count, load_doubles(x, j) != 0.0, j)
    active[0] = count


@inline
def add_rows(y: Out, base: In, matrix: In, stride: int, x: In, active: In, n: int) -> None:
    """`y[:n] = base[:n] + Σ x[i] matrix[i, :n]` over the active rows `i`."""
    for j in range(0, n, TILE * lanes(y)):
        width = min(TILE, (n - j + lanes(y) - 1) // lanes(y))
        add_tile(offset(y, j), offset(base, j), offset(matrix, j), stride, x, active, width)


@inline
def add_widened(y: Out, base: In, sums: In, n: int) -> None:
    for j in range(0, n, LANES):
        store(y, j, load(base, j) + load_doubles(sums, j))


@Kernel
def find_active(active: Out, x: In, n: int) -> None:
    list_nonzero(active, x, n)


@Kernel
def matvec(y: Out, base: In, matrix: In, stride: int, x: In, active: In, n: int) -> None:
    add_rows(y, base, matrix, stride, x, active, n)


@Kernel
def matvec_float32(
    y: Out, base: In, matrix: In, stride: int, x: In, active: In, n: int, sums: Out, zeros: In
) -> None:
    """As `matvec`, for a float32 matrix."""
    add_rows(sums, zeros, matrix, stride, x, active, n)
    add_widened(y, base, sums, n)


@Kernel
def matvec_panels(y: Out, base: In, matrix: In, x: In, n_in: int, n: int, scratch: Out) -> None:
    """As `matvec_float32` with every row active, for a matrix that is read from start to end.

    It holds each row's part for the first PANEL outputs, then for the next, and so on.
    """
    factors, width = offset(scratch, PANEL), lanes(matrix)
    for i in range(0, n_in, LANES):
        store(factors, i, where(abs(load(x, i)) < SMALLEST_FACTOR, 0.0, load(x, i)))
    for first in range(0, n, PANEL):
        a = b = c = d = splat(matrix, 0.0)
        for i in range(n_in):
            row = offset(matrix, first * n_in + i * PANEL)
            for j in range(0, PANEL, width):
                prefetch(row, j + 2 * AHEAD)
            a = fma(factors[i], load(row, 0), a)
            b = fma(factors[i], load(row, width), b)
            c = fma(factors[i], load(row, 2 * width), c)
            d = fma(factors[i], load(row, 3 * width), d)
        store(scratch, 0, a)
        store(scratch, width, b)
        store(scratch, 2 * width, c)
        store(scratch, 3 * width, d)
        add_widened(offset(y, first), offset(base, first), scratch, min(PANEL, n - first))


@Kernel
def dot(y: Out, base: In, row: In, x: In, n_in: int) -> None:
    """As `matvec`, for one output. Reading the whole row is quicker than picking from it."""
    sums = splat(y, 0.0)
    for i in range(0, n_in, LANES):
        prefetch(row, i + AHEAD)
        sums = fma(load(row, i), load(x, i), sums)
    store(y, 0, load(base, 0) + where(first_lanes(1), total(sums), 0.0))


@Kernel
def matvec_narrow(y: Out, base: In, matrix: In, x: In, active: In, n: int) -> None:
    """As `matvec`, for outputs that fit one register. Rows are not padded, to spare the cache."""
    even = odd = splat(y, 0.0)
    count = active[0]
    for k in range(0, count, 2):
        i0, i1 = active[k + 1], active[min(k + 2, count)]
        even = fma(x[i0], load(matrix, i0 * n), even)
        odd = fma(x[i1] * (k + 1 < count), load(matrix, i1 * n), odd)
    store(y, 0, load(base, 0) + where(first_lanes(n), even + odd, 0.0))


@Kernel
def matvec_sparse(y: InOut, starts: In, targets: In, weights: In, x: In, active: In) -> None:
    """`y += matrix @ x` for a matrix in compressed sparse column form."""
    for k in range(active[0]):
        i = active[k + 1]
        value = x[i]
        for entry in range(starts[i], starts[i + 1]):
            y[targets[entry]] += weights[entry] * value


@Kernel
def matvec_row_major(y: InOut, matrix: In, stride: int, x: In, n_in: int, n: int) -> None:
    """`y += matrix @ x` for a matrix in NumPy's own layout, one unpadded row for each output."""
    whole = n_in - n_in % (4 * LANES)
    for j in range(n):
        row = offset(matrix, j * stride)
        a = b = c = d = splat(y, 0.0)  # four sums, so that none waits for the last addition
        for i in range(0, whole, 4 * LANES):
            a = fma(load(row, i), load(x, i), a)
            b = fma(load(row, i + LANES), load(x, i + LANES), b)
            c = fma(load(row, i + 2 * LANES), load(x, i + 2 * LANES), c)
            d = fma(load(row, i + 3 * LANES), load(x, i + 3 * LANES), d)
        for i in range(whole, n_in, LANES):
            a = fma(where(first_lanes(n_in - i), load(row, i), 0.0), load(x, i), a)
        y[j] += total(a + b + c + d)


@Kernel
def transpose(plain: InOut, matrix: In, stride: int, n_in: int, n: int) -> None:
    """Copies a matrix to NumPy's own layout."""
    if min(n, n_in) < LANES:
        for j in range(n):
            for i in range(n_in):
                plain[j * n_in + i] = matrix[i * stride + j]
        return
    for row in range(0, n, LANES):
        for column in range(0, n_in, LANES):
            j, i = min(row, n - LANES), min(column, n_in - LANES)  # the last tiles overlap
            transpose_tile(
                offset(plain, j * n_in + i), n_in, offset(matrix, i * stride + j), stride
            )
