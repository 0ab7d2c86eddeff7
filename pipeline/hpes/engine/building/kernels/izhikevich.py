"""Izhikevich neurons have no formula for their rates, so Nengo simulates them for a second."""

from typing import Any

from hpes.engine.kernels.jit import LANES
from hpes.engine.kernels.jit.kernel import InOut, Kernel, inline
lazy from hpes.engine.kernels.jit.simd import load, splat, store, where

SETTLED_TOGETHER = 4
"""Registers of neurons."""


@inline
def _step(state: Any, a: float, b: float, c: float, d: float) -> Any:
    J, v, u, spikes = state
    v = v + (0.04 * (v * v) + 5.0 * v + 140.0 - u + J) * 1000.0 * 0.001
    fires = v > 29.999999999999996
    v = where(fires, c, v)
    u = u + a * (b * v - u) * 1000.0 * 0.001
    return J, v, where(fires, u + d, u), where(fires, spikes + 1.0, spikes)


@inline
def _started(values: Any, at: int, a: float, b: float, c: float, d: float) -> Any:
    J, zero = load(values, at), splat(values, 0.0)
    J, v, u, _ = _step((where(J < -30.0, -30.0, J), zero, zero, zero), a, b, c, d)
    return J, v, u, zero


@Kernel
def settled_rate(values: InOut, n: int, a: float, b: float, d: float, c: float) -> None:
    """Replaces each current with the spikes that it causes in the second after one step of 1 ms.

    The neuron is chaotic, so every rounding is Nengo's. Four registers hide each other's latency.
    """
    for j in range(0, n, SETTLED_TOGETHER * LANES):
        s0, s1 = _started(values, j, a, b, c, d), _started(values, j + LANES, a, b, c, d)
        s2 = _started(values, j + 2 * LANES, a, b, c, d)
        s3 = _started(values, j + 3 * LANES, a, b, c, d)
        for _ in range(1000):
            s0, s1 = _step(s0, a, b, c, d), _step(s1, a, b, c, d)
            s2, s3 = _step(s2, a, b, c, d), _step(s3, a, b, c, d)
        store(values, j, s0[3])
        store(values, j + LANES, s1[3])
        store(values, j + 2 * LANES, s2[3])
        store(values, j + 3 * LANES, s3[3])
