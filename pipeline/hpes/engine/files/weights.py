"""What a connection has learned, in a form that plain Nengo runs."""

from dataclasses import dataclass
from typing import Any

import nengo
import numpy as np
from nengo.builder import Model
from nengo.ensemble import Neurons

from hpes.engine.files import archives
from hpes.engine.files.archives import File
from hpes.engine.files.fingerprints import flatten
from hpes.errors import UserError

KIND = "hpes weights"
VERSION = 1
_TUNING_ARRAYS = ("gain", "bias", "encoders")

Tuning = dict[str, Any]
"""An ensemble's neuron type, radius, seed, gains, biases and encoders."""


@dataclass(frozen=True, eq=False)
class LearnedWeights:
    """A connection's weights, with the tuning of the neurons that they were learned for.

    Attributes:
        weights: One row for each output and one column for each input. Rows into neurons do not
            include the neurons' gains, since Nengo applies those.
        synapse: The connection's synapse.
        pre: The tuning of the neurons that the weights read, or None if they read a vector.
        post: The tuning of the neurons that they drive, or None if they drive a vector.
    """

    weights: np.ndarray
    synapse: nengo.synapses.Synapse | None
    pre: Tuning | None
    post: Tuning | None

    def connect(self, pre: Any, post: Any) -> nengo.Connection:
        """Makes a fixed connection that behaves as the learned one did, in the current network.

        An ensemble whose neurons the weights touch gets the seed, gains, biases and encoders that
        it had during learning.
        """
        n_out, n_in = self.weights.shape
        ends = ("pre", pre, self.pre, n_in), ("post", post, self.post, n_out)
        for end in ends:
            _check(*end)
        source, target = (_retuned(obj, tuning) if tuning else obj for _, obj, tuning, _ in ends)
        return nengo.Connection(source, target, transform=self.weights, synapse=self.synapse)

    def save(self, path: File) -> None:
        """Writes a NumPy `.npz` file.

        Args:
            path: Where to write it, or a file that is open for writing bytes.
        """
        header: dict[str, Any] = {"synapse": _synapse_terms(self.synapse)}
        arrays = {"weights": self.weights}
        for end, tuning in ("pre", self.pre), ("post", self.post):
            header[end] = tuning and {k: v for k, v in tuning.items() if k not in _TUNING_ARRAYS}
            arrays |= {f"{end}_{name}": tuning[name] for name in _TUNING_ARRAYS} if tuning else {}
        archives.write(path, KIND, VERSION, header, arrays)

    @classmethod
    def load(cls, path: File) -> LearnedWeights:
        """Reads what `save` wrote.

        Args:
            path: Where the file is, or a file that is open for reading bytes.
        """
        header, arrays = archives.read(path, KIND, VERSION)
        pre, post = (
            header[end] and header[end] | {n: arrays[f"{end}_{n}"] for n in _TUNING_ARRAYS}
            for end in ("pre", "post")
        )
        synapse = header["synapse"] and nengo.LinearFilter(**header["synapse"])
        return cls(arrays["weights"], synapse, pre, post)


def export(model: Model, signals: Any, connection: nengo.Connection) -> LearnedWeights:
    if not isinstance(connection, nengo.Connection) or connection not in model.params:
        raise UserError(f"{connection} is not a connection of the simulated network")
    pre, post = _ensemble(connection.pre_obj), _ensemble(connection.post_obj)
    if pre is None and connection.function is not None:
        raise UserError(f"{connection} runs a Python function, which weights cannot hold")

    weights = _matrix(model, signals, connection)
    if not isinstance(connection.pre_obj, nengo.Ensemble) or pre is None:
        weights = _unsliced(weights.T, connection.pre_slice, connection.pre_obj.size_out).T
    between_ensembles = pre is connection.pre_obj and post is connection.post_obj
    if between_ensembles and connection.solver.weights:
        weights /= model.params[post].gain[:, None]
    else:
        weights = _unsliced(weights, connection.post_slice, connection.post_obj.size_in)
        if post is connection.post_obj and not model.sig[post]["encoders"].readonly:
            # Only this input goes through the learned encoders, so that the ensemble keeps the
            # ones that its decoders were solved for.
            encoders = signals[model.sig[post]["encoders"]]
            weights = encoders @ weights / model.params[post].gain[:, None]
        elif not isinstance(connection.post_obj, Neurons):
            post = None
    return LearnedWeights(weights, connection.synapse, _tuning(model, pre), _tuning(model, post))


def _ensemble(obj: Any) -> Any:
    ensemble = obj.ensemble if isinstance(obj, Neurons) else obj
    has_neurons = isinstance(ensemble, nengo.Ensemble) and ensemble.neuron_type != nengo.Direct()
    return ensemble if has_neurons else None


def _matrix(model: Model, signals: Any, connection: nengo.Connection) -> np.ndarray:
    if not isinstance(connection.transform, nengo.Dense | nengo.transforms.NoTransform):
        raise UserError(f"{connection} has no dense weights to export")
    signal = model.sig[connection]["weights"]
    weights = np.array(1.0 if signal is None else signals[signal], np.float64)
    return weights if weights.ndim == 2 else weights * np.eye(connection.size_out)


def _unsliced(rows: np.ndarray, index: Any, size: int) -> np.ndarray:
    if isinstance(index, slice) and index == slice(None):
        return rows
    whole = np.zeros((size, rows.shape[1]))
    np.add.at(whole, np.arange(size)[index], rows)
    return whole


def _tuning(model: Model, ensemble: nengo.Ensemble | None) -> Tuning | None:
    if ensemble is None:
        return None
    arrays = {name: getattr(model.params[ensemble], name) for name in _TUNING_ARRAYS}
    return _fixed_traits(ensemble) | {"seed": int(model.seeds[ensemble])} | arrays


def _fixed_traits(ensemble: nengo.Ensemble) -> Tuning:
    """What `connect` checks rather than sets, since other connections depend on it."""
    traits = {n: getattr(ensemble, n) for n in ("n_neurons", "dimensions", "radius", "neuron_type")}
    return {name: value for name, value in flatten("", traits, {}) if "initial_state" not in name}


def _check(end: str, obj: Any, tuning: Tuning | None, size: int) -> None:
    if tuning is None:
        if (found := obj.size_out if end == "pre" else obj.size_in) != size:
            raise UserError(f"These weights need a {end} of size {size}, and {obj} has {found}")
        return
    if (ensemble := _ensemble(obj)) is None:
        raise UserError(f"These weights need a whole ensemble of neurons as {end}, not {obj}")
    for name, value in _fixed_traits(ensemble).items():
        if tuning.get(name) != value:
            raise UserError(
                f"These weights were learned with {name} = {tuning.get(name)} in {end}, and "
                f"{ensemble} has {value}"
            )


def _retuned(obj: Any, tuning: Tuning) -> Neurons:
    ensemble = _ensemble(obj)
    for name in ("seed", *_TUNING_ARRAYS):
        setattr(ensemble, name, tuning[name])
    ensemble.normalize_encoders = False
    # Nengo warns of these beside gains and biases, which already fix them.
    ensemble.max_rates = nengo.Ensemble.max_rates.default
    ensemble.intercepts = nengo.Ensemble.intercepts.default
    return ensemble.neurons


def _synapse_terms(synapse: Any) -> dict[str, Any] | None:
    if synapse is None:
        return None
    if not isinstance(synapse, nengo.LinearFilter):
        raise UserError(f"Only a linear filter can be saved as the synapse, not {synapse}")
    terms = {"num": synapse.num.tolist(), "den": synapse.den.tolist()}
    return terms | {"analog": synapse.analog, "method": synapse.method}
