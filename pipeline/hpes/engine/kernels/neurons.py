"""Neuron models."""

import math

from hpes.engine.kernels.filters import NEGLIGIBLE
from hpes.engine.kernels.jit import LANES
from hpes.engine.kernels.jit.kernel import In, InOut, Kernel, Out
lazy from hpes.engine.kernels.jit.simd import (
    append_lanes,
    floor,
    fma,
    load,
    offset,
    scaled_towards,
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
