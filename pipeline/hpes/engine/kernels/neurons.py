"""Neuron models."""

import math
from typing import Any

import numpy as np

from hpes.engine.kernels.filters import NEGLIGIBLE
from hpes.engine.kernels.jit import AHEAD, LANES
from hpes.engine.kernels.jit.kernel import In, InOut, Kernel, Out, inline
lazy from hpes.engine.kernels.jit.native import call_for_double, lgamma
lazy from hpes.engine.kernels.jit.simd import (
    append_lanes,
    first_lanes,
    floor,
    fma,
    load,
    offset,
    power_of_two,
    prefetch,
    scaled_towards,
    splat,
    store,
    where,
)

LN2_HIGH = math.floor(math.log(2) * 2**32) / 2**32
LN2_LOW = 1.9082149292705877e-10
"""ln 2 in two parts, so that a multiple of the first is exact."""


@Kernel
def lif(
    output: Out,
    spiked: Out,
    current: In,
    voltage: InOut,
    hold: InOut,
    n: int,
    leak: float,
    spike_hold: float,
    min_voltage: float,
    spike_height: float,
) -> None:
    """Nengo's LIF neuron, with its exact spike times but no logarithm or exponential.

    Over a step, J − v shrinks by exp(−Δt / τ_rc), where Δt is the part of the step that is not
    refractory. With `hold` = exp((refractory time − dt) / τ_rc), that factor is `hold` clipped to
    [`leak`, 1], where `leak` = exp(−dt / τ_rc). A spike that overshoots to v sets `hold` to
    `spike_hold` (J − v) / (J − 1), where `spike_hold` = exp(τ_ref / τ_rc).
    """
    count, ahead = 0, AHEAD + 2 * min(n, 2 * AHEAD)  # into the next ensemble's state
    for j in range(0, n, LANES):
        prefetch(voltage, j + ahead)
        prefetch(hold, j + ahead)
        J, v = load(current, j), load(voltage, j)
        held = load(hold, j) * leak
        held = where(held < leak, leak, held)
        remaining = (J - v) * where(held > 1.0, 1.0, held)
        v = J - remaining
        spikes = v > 1.0
        store(hold, j, where(spikes, spike_hold * remaining / (J - 1.0), held))
        v = where(v < min_voltage + NEGLIGIBLE, min_voltage, v)
        store(voltage, j, where(spikes, 0.0, v))
        store(output, j, where(spikes, spike_height, 0.0))
        count = append_lanes(offset(spiked, 1), count, spikes, j)
    spiked[0] = count


@Kernel
def count_refractory_time(
    refractory_time: InOut, counted: Out, output: In, hold: In, n: int, dt: float, tau_rc: float
) -> None:
    """Keeps Nengo's form of `hold`, for whoever looks at it."""
    for j in range(n):
        if output[j] != 0:
            refractory_time[j] = dt + tau_rc * math.log(hold[j])
        else:
            refractory_time[j] -= dt
        counted[j] = refractory_time[j]


@Kernel
def adopt_refractory_time(
    hold: InOut, refractory_time: In, counted: In, n: int, dt: float, tau_rc: float
) -> None:
    """Follows an assignment to Nengo's form of `hold`."""
    for j in range(n):
        if refractory_time[j] != counted[j]:
            hold[j] = math.exp((refractory_time[j] - dt) / tau_rc)


@Kernel
def lif_rate(
    output: Out, current: In, n: int, tau_rc: float, tau_ref: float, amplitude: float
) -> None:
    """`amplitude / (τ_ref + τ_rc ln(J / (J − 1)))` where J > 1.

    With K = 2^e (J − 1) near J, the logarithm is e ln 2 + 2 artanh(u / w), where u = J − K and
    w = J + K. The [7/8] Padé approximant of artanh reaches float64's precision there, and leaves
    a single division, which takes as long as all the rest.
    """
    for j in range(0, n, LANES):
        J = load(current, j)
        J = where(J > 1e30, 1e30, J)  # or its eighth power could overflow
        e, K = scaled_towards(J - 1.0, J)
        u, w = J - K, J + K
        u2, w2 = u * u, w * w
        w4 = w2 * w2
        w6 = w4 * w2
        p = fma(fma(fma(-15159.0, u2, 147455.0 * w2), u2, -345345.0 * w4), u2, 225225.0 * w6)
        q = fma(fma(fma(1225.0, u2, -44100.0 * w2), u2, 242550.0 * w4), u2, -420420.0 * w6)
        q = fma(q, u2, 225225.0 * w4 * w4)
        period = fma(fma(e, tau_rc * math.log(2.0), tau_ref), q, 2.0 * tau_rc * u * w * p)
        store(output, j, where(J > 1.0, amplitude * q / period, 0.0))


@Kernel
def rectify(output: Out, current: In, n: int, amplitude: float) -> None:
    for j in range(0, n, LANES):
        J = load(current, j)
        store(output, j, where(J < 0.0, 0.0, amplitude * J))


@Kernel
def spike_regularly(
    output: Out, rate: In, voltage: InOut, n: int, dt: float, spike_height: float
) -> None:
    for j in range(0, n, LANES):
        v = load(voltage, j) + load(rate, j) * dt
        spikes = floor(v)
        store(output, j, spike_height * spikes)
        store(voltage, j, v - spikes)


@inline
def _exp(x: Any) -> tuple[Any, Any]:
    """`(2^k, p)`, where e^x = 2^k (1 + p). Thirteen terms of p's series reach float64's digits."""
    x = where(x > 700.0, 700.0, where(x < -700.0, -700.0, x))
    k = floor(fma(x, 1 / math.log(2.0), 0.5))
    r = fma(k, -LN2_LOW, fma(k, -LN2_HIGH, x))
    series, coefficient = 0.0 * r, 1 / 6227020800  # 1 / 13!
    for term in range(13, 0, -1):
        series = fma(series, r, coefficient)
        coefficient *= term
    return power_of_two(k), series * r


@Kernel
def sigmoid(output: Out, current: In, n: int, max_rate: float) -> None:
    for j in range(0, n, LANES):
        power, p = _exp(0.0 - load(current, j))
        store(output, j, where(first_lanes(n - j), max_rate / fma(power, p, power + 1.0), 0.0))


@Kernel
def tanh(output: Out, current: In, n: int, max_rate: float) -> None:
    for j in range(0, n, LANES):
        power, p = _exp(2.0 * load(current, j))
        growth = fma(power, p, power - 1.0)
        store(output, j, max_rate * (growth / (growth + 2.0)))


@Kernel
def izhikevich(
    output: Out,
    spiked: Out,
    current: In,
    voltage: InOut,
    recovery: InOut,
    n: int,
    dt: float,
    a: float,
    b: float,
    c: float,
    d: float,
) -> None:
    """Izhikevich (2003), in ms. It rounds as Nengo's does, since the dynamics amplify any error."""
    count = 0
    for j in range(0, n, LANES):
        J, v, u = load(current, j), load(voltage, j), load(recovery, j)
        J = where(J < -30.0, -30.0, J)
        v = v + (0.04 * (v * v) + 5.0 * v + 140.0 - u + J) * 1000.0 * dt
        v = where(first_lanes(n - j), v, 0.0)
        spikes = v >= 30.0
        v = where(spikes, c, v)
        u = u + a * (b * v - u) * 1000.0 * dt
        store(voltage, j, v)
        store(recovery, j, where(spikes, u + d, u))
        store(output, j, where(spikes, 1 / dt, 0.0))
        count = append_lanes(offset(spiked, 1), count, spikes, j)
    spiked[0] = count


@inline
def _uniform(rng: InOut) -> float:
    """The next number of NumPy's generator. `rng` holds its C function and that one's argument."""
    return call_for_double(rng[0], rng[1])


@Kernel
def spike_stochastically(
    output: Out, rate: In, rng: InOut, n: int, dt: float, spike_height: float
) -> None:
    store(output, (n - 1) // LANES * LANES, splat(output, 0.0))  # the padding
    for j in range(n):
        expected = dt * abs(rate[j])
        whole = np.floor(expected)
        spikes = whole + (_uniform(rng) < expected - whole)
        output[j] = spike_height * math.copysign(spikes, rate[j])


@Kernel
def spike_poisson(
    output: Out, rate: In, rng: InOut, n: int, dt: float, spike_height: float
) -> None:
    """Draws what `RandomState.poisson` draws, by the same methods."""
    for j in range(0, n, LANES):
        power, p = _exp(-dt * abs(load(rate, j)))
        store(output, j, where(first_lanes(n - j), fma(power, p, power), 0.0))
    for j in range(n):
        mean, spikes = dt * abs(rate[j]), 0.0
        if 0 < mean < 10:  # Knuth's method
            product = _uniform(rng)
            while product > output[j]:
                product *= _uniform(rng)
                spikes += 1
        elif mean != 0:
            spikes = _many_spikes(rng, mean) if mean < 1e18 else math.nan
        output[j] = spike_height * math.copysign(spikes, rate[j])


@inline
def _many_spikes(rng: InOut, mean: float) -> float:
    """Transformed rejection with squeeze, in the symbols of Hörmann (1993)."""
    b = 0.931 + 2.53 * math.sqrt(mean)
    a = -0.059 + 0.02483 * b
    while True:
        u = _uniform(rng) - 0.5
        v, margin = _uniform(rng), 0.5 - abs(u)
        k = np.floor((2 * a / margin + b) * u + mean + 0.43)
        if margin >= 0.07 and v <= 0.9277 - 3.6224 / (b - 2):
            return k
        if k >= 0 and (margin >= 0.013 or v <= margin):
            height = v * (1.1239 + 1.1328 / (b - 3.4)) / (a / margin**2 + b)
            if math.log(height) <= k * math.log(mean) - mean - lgamma(k + 1):
                return k
