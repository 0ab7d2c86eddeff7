"""Spiking BCM at one synapse with imposed spikes (Figs 1 and 2). Nothing here is random.

dw/dt = a_pre a_post (a_post − θ) / θ,    with θ fixed
"""

from typing import Annotated

import numpy as np
from pydantic import Field
lazy from scipy.signal import lfilter

from hpes.task import Params, Task
from hpes.tasks.parameters import Parameters, Positive

DT = 0.0005  # seconds
DELAYS = np.linspace(-0.1, 0.1, 100)  # t_post − t_pre in seconds; 0 is not among them
PAIRING_FREQUENCY = 5.0  # Hz
FREQUENCIES = (1.0, 2.0, 10.0, 20.0, 100.0)  # Hz
PRE_LAG = 0.00135  # seconds after the post spike

TimeConstant = Annotated[float, Field(ge=DT, le=1e3)]
Pairings = Annotated[int, Field(ge=1, le=1000)]


class Timing(Parameters):
    """Fig 1's synapse. Time constants are in seconds, and θ is in Hz."""

    pre_tau: TimeConstant = 0.01
    post_tau: TimeConstant = 0.01
    theta: Positive = 51.0
    pairings: Pairings = 10


class Frequency(Timing):
    """Fig 2's synapse. θ is 197 Hz after low activity, and 216 Hz after high."""

    pre_tau: TimeConstant = 0.36
    post_tau: TimeConstant = 0.0022
    theta: Positive = 197.0
    pairings: Pairings = 5


def weight_change(synapse: Timing, frequency: float, delay: float) -> float:
    """The change over all pairings, when the post spike comes `delay` after the pre spike.

    The post spike starts each period, and the pre spike wraps to lie within it.
    """
    period = round(1 / (frequency * DT))

    def trace(offset: float, tau: float) -> np.ndarray:
        spikes = np.zeros(synapse.pairings * period)
        spikes[int(offset / DT + 1e-9) % period :: period] = 1 / tau
        return lfilter([1], [1, DT / tau - 1], spikes)

    pre = trace(-delay % (1 / frequency), synapse.pre_tau)
    post = trace(0, synapse.post_tau)
    return float(np.sum(pre * post * (post - synapse.theta) / synapse.theta) * DT)


def _by_delay(params: Params, seed: int) -> dict[str, list[float]]:
    synapse = Timing.check(params)
    changes = [weight_change(synapse, PAIRING_FREQUENCY, delay) for delay in DELAYS]
    return {"delay": DELAYS.tolist(), "weight_change": changes}


def _by_frequency(params: Params, seed: int) -> dict[str, list[float]]:
    synapse = Frequency.check(params)
    changes = [weight_change(synapse, frequency, -PRE_LAG) for frequency in FREQUENCIES]
    return {"frequency": list(FREQUENCIES), "weight_change": changes}


STDP = Task("stdp", "1", _by_delay, Timing.resolve)
STDP_FREQUENCY = Task("stdp-frequency", "1", _by_frequency, Frequency.resolve)
