"""Products of a matrix and a vector.

A matrix is kept transposed, as one padded row for each input, so that the few neurons that spiked
select whole rows. A list of such active inputs is its length, followed by their indices.
"""

from hpes.engine.kernels.compiler import In, InOut, Kernel, Out, inline
from hpes.engine.kernels.simd import (
    LANES,
    append_lanes,
    first_lanes,
    fma,
    lanes,
    load,
    load_doubles,
    offset,
    splat,
    store,
    total,
    where,
)


@inline
def list_nonzero(active: Out, x: In, n: int) -> None:
    count = 0
    for j in range(0, n, LANES):
        count = append_lanes(offset(active, 1), count, load_doubles(x, j) != 0.0, j)
    active[0] = count


@inline
def add_rows(y: Out, base: In, matrix: In, stride: int, x: In, active: In, n: int) -> None:
    """`y[:n] = base[:n] + Σ x[i] matrix[i, :n]` over the active rows `i`.

    Rows go four at a time. The last group is filled from beyond the list's end, where there are
    always valid indices, and weighted by zero; that is cheaper than a mispredicted branch.
    """
    left = active[0]
    while True:
        i0, i1, i2, i3 = active[1], active[2], active[3], active[4]
        x0, x1 = splat(y, x[i0] * (left > 0)), splat(y, x[i1] * (left > 1))
        x2, x3 = splat(y, x[i2] * (left > 2)), splat(y, x[i3] * (left > 3))
        row0, row1 = offset(matrix, i0 * stride), offset(matrix, i1 * stride)
        row2, row3 = offset(matrix, i2 * stride), offset(matrix, i3 * stride)
        for j in range(0, n, lanes(y)):
            sums = fma(x1, load(row1, j), x0 * load(row0, j))
            sums = fma(x3, load(row3, j), fma(x2, load(row2, j), sums))
            store(y, j, load(base, j) + sums)
        if left <= 4:
            return
        left, active, base = left - 4, offset(active, 4), y


@inline
def add_widened(y: Out, base: In, sums: In, n: int) -> None:
    for j in range(0, n, LANES):
        store(y, j, load(base, j) + load_doubles(sums, j))


@Kernel
def find_active(active: Out, x: In, n: int) -> None:
    list_nonzero(active, x, n)


@Kernel
def weigh(y: Out, base: In, matrix: In, stride: int, x: In, active: In, n: int) -> None:
    add_rows(y, base, matrix, stride, x, active, n)


@Kernel
def weigh_single(
    y: Out, base: In, matrix: In, stride: int, x: In, active: In, n: int, sums: Out, zeros: In
) -> None:
    """As `weigh`, for a float32 matrix."""
    add_rows(sums, zeros, matrix, stride, x, active, n)
    add_widened(y, base, sums, n)


@Kernel
def decode(y: Out, base: In, matrix: In, x: In, active: In, n: int) -> None:
    """As `weigh`, for outputs that fit one register. Rows are not padded, to spare the cache."""
    even = odd = splat(y, 0.0)
    count = active[0]
    for k in range(0, count, 2):
        i0, i1 = active[k + 1], active[k + 2]
        even = fma(x[i0], load(matrix, i0 * n), even)
        odd = fma(x[i1] * (k + 1 < count), load(matrix, i1 * n), odd)
    store(y, 0, load(base, 0) + where(first_lanes(n), even + odd, 0.0))


@Kernel
def weigh_sparse(y: InOut, starts: In, targets: In, weights: In, x: In, active: In) -> None:
    """`y += matrix @ x` for a matrix in compressed sparse column form."""
    for k in range(active[0]):
        i = active[k + 1]
        value = x[i]
        for entry in range(starts[i], starts[i + 1]):
            y[targets[entry]] += weights[entry] * value


@Kernel
def dot_rows(y: InOut, matrix: In, stride: int, x: In, n_in: int, n: int) -> None:
    """`y += matrix @ x` for a matrix in NumPy's own layout, one unpadded row for each output."""
    for j in range(n):
        sums = splat(y, 0.0)
        for i in range(0, n_in, LANES):
            weights = where(first_lanes(n_in - i), load(matrix, j * stride + i), 0.0)
            sums = fma(weights, load(x, i), sums)
        y[j] += total(sums)


@Kernel
def transpose(plain: InOut, matrix: In, stride: int, n_in: int, n: int) -> None:
    """Copies a matrix to NumPy's own layout."""
    for j in range(n):
        for i in range(n_in):
            plain[j * n_in + i] = matrix[i * stride + j]
