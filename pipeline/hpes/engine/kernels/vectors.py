"""Copies and arithmetic, element by element."""

from hpes.engine.kernels.jit import AHEAD, LANES
from hpes.engine.kernels.jit.kernel import In, InOut, Kernel, Out, inline
lazy from hpes.engine.kernels.jit.simd import first_lanes, fma, load, prefetch, store, where


@Kernel
def copy(y: Out, x: In, n: int) -> None:
    for j in range(0, n, LANES):
        store(y, j, load(x, j))


@Kernel
def add(y: Out, base: In, x: In, n: int) -> None:
    for j in range(0, n, LANES):
        store(y, j, load(base, j) + load(x, j))


@Kernel
def add_product(y: Out, base: In, a: In, x: In, n: int) -> None:
    for j in range(0, n, LANES):
        store(y, j, fma(load(a, j), load(x, j), load(base, j)))


@Kernel
def add_scaled(y: Out, base: In, scalar: In, x: In, n: int) -> None:
    factor = scalar[0]
    for j in range(0, n, LANES):
        prefetch(base, j + AHEAD)
        prefetch(x, j + AHEAD)
        store(y, j, fma(factor, load(x, j), load(base, j)))


@Kernel
def multiply(y: InOut, x: In, n: int) -> None:
    for j in range(0, n, LANES):
        store(y, j, load(y, j) * load(x, j))


@inline
def copy_unpadded(y: Out, x: In, n: int) -> None:
    for j in range(0, n, LANES):
        store(y, j, where(first_lanes(n - j), load(x, j), 0.0))


@Kernel
def take(y: Out, x: In, n: int) -> None:
    """Copies from a slice, which has other values where its padding would be."""
    copy_unpadded(y, x, n)


@Kernel
def scatter(y: InOut, x: In, targets: In, sources: In, n: int) -> None:
    for k in range(n):
        y[targets[k]] = x[sources[k]]


@Kernel
def scatter_add(y: InOut, x: In, targets: In, sources: In, n: int) -> None:
    for k in range(n):
        y[targets[k]] += x[sources[k]]
