"""Nengo's own build functions, run with quicker helpers. Nengo itself is not changed."""

from functools import cache
from types import SimpleNamespace
from typing import Any

import nengo
import numpy as np
from nengo.builder import connection, ensemble, network, neurons, node, probe, processes, transforms
from nengo.builder.operator import Copy
from nengo.exceptions import BuildError

from hpes.engine.building import internals, sampling
from hpes.engine.building.decoders import silence
from hpes.engine.building.solvers import forgives_rounding
from hpes.engine.building.tracing import traced
from hpes.engine.building.tuning import LIF, Curve, calibrated

MODULES = connection, ensemble, network, neurons, node, probe, processes, transforms
_AS_IMPORTED = {m: {name: v for name, v in vars(m).items() if callable(v)} for m in MODULES}
_WAS_UNPATCHED = all(
    internals.home(value).partition(".")[0] in ("", "nengo", "collections", "contextlib")
    for names in _AS_IMPORTED.values()
    for value in names.values()
)
_NUMBERS = frozenset({float, int, np.float64})


def apply() -> bool:
    """Not in Nengo's lower precisions, nor if someone has patched its builder."""
    is_as_imported = all(names.items() <= vars(m).items() for m, names in _AS_IMPORTED.items())
    return _WAS_UNPATCHED and is_as_imported and nengo.rc.float_dtype == np.float64


@cache
def functions() -> dict[Any, Any]:
    """The quick copy of each function in `MODULES`."""
    copies = {}
    for module in MODULES:
        for name, copy in internals.rebound(module, SUBSTITUTES).items():
            if internals.home(original := vars(module)[name]) == module.__name__:
                copies[original] = copy
    return copies


def targets(conn: nengo.Connection, points: np.ndarray, dtype: Any = None) -> np.ndarray:
    """A connection's function at each point. Unless traced, it is called for each, in order."""
    function = conn.function
    if isinstance(function, np.ndarray):
        return function
    inputs = points[:, conn.pre_slice]
    if function is None:
        return np.array(inputs)
    values = np.zeros((len(inputs), conn.size_mid))
    if isinstance(function, np.ufunc) and not function.signature and function.nout == 1:
        values[...] = function(inputs)
        return values
    if (at_once := traced(function, inputs, values.shape[1])) is not None:
        return at_once
    for row, point in enumerate(inputs):
        value = function(point)
        if isinstance(value, (tuple, list)):
            if not _NUMBERS.issuperset(map(type, value)):
                value = np.hstack(value)
        elif value is None:
            raise BuildError(
                f"Building {conn}: Connection function returned None at {point}. "
                "Decoders need a value at every evaluation point."
            )
        values[row] = value
    return values


def _solve(conn: nengo.Connection, gain: Any, bias: Any, x: Any, targets: Any, rng: Any) -> Any:
    """For the solvers that are called as they are."""
    source, solver = conn.pre_obj.neuron_type, conn.solver
    curve = Curve.of(source)
    if curve and (curve.kind != LIF or forgives_rounding(solver, len(gain))):
        source = curve
    rates = source.rates(x, gain, bias)
    if not np.any(rates):
        raise silence(conn)
    return solver(rates, targets, rng=rng)


def _gain_bias(ens: Any, rng: Any, dtype: Any) -> Any:
    neuron_type = calibrated(ens.neuron_type)
    if neuron_type is not ens.neuron_type:
        ens = _WithNeuronType(ens, neuron_type)
    return ensemble.get_gain_bias(ens, rng, dtype)


class _WithNeuronType:
    def __init__(self, ens: nengo.Ensemble, neuron_type: Any) -> None:
        self._ensemble, self.neuron_type = ens, neuron_type

    def __getattr__(self, name: str) -> Any:
        return getattr(self._ensemble, name)

    def __str__(self) -> str:
        return str(self._ensemble)


def _copy(source: Any, target: Any, dst_slice: Any = None, **options: Any) -> Copy:
    if isinstance(dst_slice, slice):
        target, dst_slice = internals.sliced(target, dst_slice), None
    return Copy(source, target, dst_slice=dst_slice, **options)


def _slice_signal(model: Any, whole: Any, part: Any) -> Any:
    if isinstance(part, slice) and part.step is None and whole.ndim == 1:
        return internals.sliced(whole, part)
    return connection.slice_signal(model, whole, part)


class _RandomState:
    """Stands for `np.random.RandomState`, which Nengo both calls and passes to `isinstance`."""

    __call__ = staticmethod(sampling.random_state)

    def __instancecheck__(self, instance: Any) -> bool:
        return isinstance(instance, np.random.RandomState)


_random = SimpleNamespace(**vars(np.random) | {"RandomState": _RandomState()})
SUBSTITUTES = {
    "np": SimpleNamespace(**vars(np) | {"random": _random}),
    "rc": SimpleNamespace(float_dtype=np.dtype(np.float64)),  # else it is parsed at each use
    "Signal": internals.signal,
    "Copy": _copy,
    "slice_signal": _slice_signal,
    "get_gain_bias": _gain_bias,
    "get_targets": targets,
    "solve_for_decoders": _solve,
}
