"""Neuron models."""

import math

from hpes.engine.kernels.filters import NEGLIGIBLE
from hpes.engine.kernels.jit import LANES
from hpes.engine.kernels.jit.kernel import In, InOut, Kernel, Out
lazy from hpes.engine.kernels.jit.simd import (
    append_lanes,
    binary_exponent,
    floor,
    fma,
    load,
    offset,
    splat,
    store,
    where,
)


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
    count = 0
    for j in range(0, n, LANES):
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

    With J / (J − 1) = 2^e m and m within √2 of 1, the logarithm is e ln 2 + 2 artanh(s), where
    s = (m − 1) / (m + 1). Ten terms of its series reach float64's precision.
    """
    for j in range(0, n, LANES):
        J = load(current, j)
        e, power = binary_exponent(math.sqrt(2.0) * J / (J - 1.0))
        scaled = power * (J - 1.0)
        s = (J - scaled) / (J + scaled)
        series = splat(output, 1 / 19)
        for odd in range(17, 0, -2):
            series = fma(series, s * s, 1 / odd)
        logarithm = fma(e, math.log(2.0), 2.0 * s * series)
        store(output, j, where(J > 1.0, amplitude / fma(tau_rc, logarithm, tau_ref), 0.0))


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
