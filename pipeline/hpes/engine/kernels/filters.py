"""Linear synapses."""

from typing import Any

from hpes.engine.kernels.jit import LANES
from hpes.engine.kernels.jit.kernel import In, InOut, Kernel, Out, inline
lazy from hpes.engine.kernels.jit.simd import fma, load, store, where

NEGLIGIBLE = 1e-100
"""Decaying values are zeroed below this, before they or their products turn denormal and slow."""


@inline
def flushed(values: Any) -> Any:
    return where(abs(values) < NEGLIGIBLE, 0.0, values)


@Kernel
def lowpass(y: InOut, x: In, n: int, decay: float, gain: float) -> None:
    for j in range(0, n, LANES):
        store(y, j, flushed(fma(decay, load(y, j), gain * load(x, j))))


@Kernel
def state_space(y: Out, x: In, state: InOut, old: Out, system: In, n: int, order: int) -> None:
    """`[state; y] = system @ [state; x]` for each element. A register's states lie side by side."""
    for j in range(0, n, LANES):
        for k in range(order):
            store(old, k * LANES, load(state, j * order + k * LANES))
        value = load(x, j)
        for row in range(order + 1):
            first = row * (order + 1)
            new = system[first + order] * value
            for k in range(order):
                new = fma(system[first + k], load(old, k * LANES), new)
            if row < order:
                store(state, j * order + row * LANES, flushed(new))
            else:
                store(y, j, new)
