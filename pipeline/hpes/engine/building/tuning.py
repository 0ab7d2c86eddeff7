"""Tuning curves: the steady firing rates of Nengo's own neuron types."""

from functools import partial
from types import SimpleNamespace
from typing import Any, Self

import numpy as np
from nengo.exceptions import ValidationError
from nengo.neurons import NeuronType

from hpes.engine.building.internals import home
from hpes.engine.building.kernels import izhikevich
from hpes.engine.kernels.jit import LANES
from hpes.engine.kernels.neurons import lif_rate

LIF, RECTIFIED, IZHIKEVICH, SMOOTH = "LIF", "rectified", "Izhikevich", "smooth"
_CURVES = {
    "LIFRate.rates": LIF,
    "SpikingRectifiedLinear.rates": RECTIFIED,
    "RectifiedLinear.step": RECTIFIED,
    "Izhikevich.step": IZHIKEVICH,
    "Sigmoid.step": SMOOTH,
    "Tanh.step": SMOOTH,
}
"""By the method that computes them."""

_PARAMETERS = (
    *("amplitude", "tau_rc", "tau_ref"),
    *("tau_recovery", "coupling", "reset_recovery", "reset_voltage"),
)
"""A subclass may give each neuron its own, which the kernels cannot take."""


class Curve:
    """A neuron type's rate as a function of its current, with no state and no chance in it."""

    def __init__(self, neuron_type: Any, kind: str) -> None:
        self.neuron_type, self.kind = neuron_type, kind
        self.parameters: tuple[float, ...] | None = None
        """What `sums.accumulate` needs to compute the rates itself, if it can."""
        if kind == LIF:
            self.parameters = 1, neuron_type.amplitude, neuron_type.tau_rc, neuron_type.tau_ref
        elif kind == RECTIFIED:
            self.parameters = 0, neuron_type.amplitude, 0, 0

    @classmethod
    def of(cls, neuron_type: Any) -> Self | None:
        """None if a user's code has a part in the rates, since it must then be called."""
        method = _nengos(neuron_type.rates)
        if method == "RatesToSpikesNeuronType.rates":
            return cls.of(neuron_type.base_type)
        if method in ("NeuronType.rates", "Izhikevich.rates"):
            method = _nengos(neuron_type.step)
        is_uniform = not any(np.ndim(getattr(neuron_type, name, 0)) for name in _PARAMETERS)
        if method in _CURVES and _nengos(neuron_type.current) and is_uniform:
            return cls(neuron_type, _CURVES[method])
        return None

    def rates(self, x: Any, gain: Any, bias: Any) -> np.ndarray:
        """As `NeuronType.rates`, to the last bit. Only LIF rates are rounded otherwise."""
        neuron = self.neuron_type
        if self.kind not in (LIF, IZHIKEVICH):
            return neuron.rates(x, gain, bias)
        current = neuron.current(x, gain, bias)
        values = np.zeros(current.size + izhikevich.SETTLED_TOGETHER * LANES)
        rates = values[: current.size].reshape(current.shape)
        rates[...] = current
        if self.kind == LIF:
            lif_rate(values, values, current.size, neuron.tau_rc, neuron.tau_ref, neuron.amplitude)
        else:
            recovery = neuron.tau_recovery, neuron.coupling, neuron.reset_recovery
            izhikevich.settled_rate(values, current.size, *recovery, neuron.reset_voltage)
        return rates


class Tuning:
    """An ensemble's rates as a function of what it represents."""

    def __init__(
        self, curve: Curve, encoders: np.ndarray, radius: float, gain: np.ndarray, bias: np.ndarray
    ) -> None:
        self.curve, self.n, self.radius = curve, len(encoders), radius
        self.encoders = np.ascontiguousarray(encoders / radius, np.float64)
        self.gain = np.ascontiguousarray(gain, np.float64)
        self.bias = np.ascontiguousarray(bias, np.float64)

    def rates(self, points: np.ndarray) -> np.ndarray:
        return self.curve.rates(np.dot(points, self.encoders.T), self.gain, self.bias)


def calibrated(neuron_type: Any) -> Any:
    """A stand-in for a neuron type, if Nengo finds its gains by simulating it many times."""
    inherited = _nengos(neuron_type.gain_bias), _nengos(neuron_type.max_rates_intercepts)
    if inherited != ("NeuronType.gain_bias", "NeuronType.max_rates_intercepts"):
        return neuron_type
    if (curve := Curve.of(neuron_type)) is None:
        return neuron_type

    def gain_bias(max_rates: Any, intercepts: Any) -> Any:
        try:
            return NeuronType.gain_bias(curve, max_rates, intercepts)
        except ValidationError as error:
            error.obj = neuron_type
            raise

    inverse = partial(NeuronType.max_rates_intercepts, curve)
    return SimpleNamespace(gain_bias=gain_bias, max_rates_intercepts=inverse)


def _nengos(method: Any) -> str | None:
    return method.__qualname__ if home(method) == "nengo.neurons" else None
