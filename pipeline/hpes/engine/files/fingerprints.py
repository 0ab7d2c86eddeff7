"""Describes a built network as plain data, so that a checkpoint can tell what has changed."""

import math
from collections.abc import Iterator, Mapping
from numbers import Real
from typing import Any

import nengo
import numpy as np
import scipy.sparse
from nengo.base import NengoObject
from nengo.builder import Model
from nengo.connection import LearningRule
from nengo.ensemble import Neurons
from nengo.params import FrozenObject, iter_params

lazy from hpes.engine.building import Origins

Fingerprint = dict[str, Any]

TOLERANCE = 1e-6
"""Solved weights differ in their last digits from one BLAS, or number of threads, to another."""


def fingerprint(model: Model, origins: Origins, obj: Any) -> Fingerprint:
    """What decides how an object behaves, causes before their effects."""
    built = model.params[obj]
    if isinstance(obj, nengo.Ensemble):
        facts = _attributes(obj, "n_neurons", "dimensions", "radius", "neuron_type", "noise")
        facts |= {"seed": model.seeds[obj]} | _attributes(built, "gain", "bias", "encoders")
    elif isinstance(obj, nengo.Connection):
        facts = {"pre": obj.pre_obj, "post": obj.post_obj}
        facts["pre_slice"] = np.arange(obj.pre_obj.size_out)[obj.pre_slice]
        facts["post_slice"] = np.arange(obj.post_obj.size_in)[obj.post_slice]
        facts |= _attributes(obj, "synapse", "learning_rule_type")
        if isinstance(obj.pre_obj, nengo.Node):  # else the weights tell
            facts["function"] = obj.function
        facts["weights"] = built.weights
    elif isinstance(obj, nengo.Node):
        facts = _attributes(obj, "size_in", "size_out", "output")
    else:
        facts = {"target": obj.obj, "slice": str(obj.slice)}
        facts |= _attributes(obj, "attr", "synapse", "sample_every")
    return dict(flatten("", facts, origins.paths))


def difference(saved: Fingerprint, current: Fingerprint) -> str | None:
    """The first fact that differs, in words."""
    for name in saved | current:
        before, now = saved.get(name), current.get(name)
        if isinstance(before, list) and isinstance(now, list):
            if before[2:] != now[2:]:
                return f"the shape of its {name} was {tuple(before[2:])}, and is {tuple(now[2:])}"
            if math.dist(before[:2], now[:2]) > TOLERANCE * before[0]:
                return f"the values of its {name} differ"
        elif before != now:
            before, now = ("an array" if isinstance(v, list) else v for v in (before, now))
            return f"its {name} was {before}, and is {now}"
    return None


def _attributes(obj: Any, *names: str) -> dict[str, Any]:
    return {name: getattr(obj, name) for name in names}


def _place(obj: Any, paths: Mapping[Any, str]) -> str:
    if isinstance(obj, Neurons):
        return f"{_place(obj.ensemble, paths)}.neurons"
    if isinstance(obj, LearningRule):
        rules = obj.connection.learning_rule
        rules = [*rules.values()] if isinstance(rules, dict) else rules
        index = rules.index(obj) if isinstance(rules, list) else 0
        return f"{_place(obj.connection, paths)}.learning_rule[{index}]"
    return paths.get(obj, type(obj).__name__)


def flatten(name: str, value: Any, paths: Mapping[Any, str]) -> Iterator[tuple[str, Any]]:
    """A value's parts, by dotted names, as JSON can hold them."""
    if isinstance(value, NengoObject | Neurons | LearningRule):
        value = _place(value, paths)
    elif isinstance(value, FrozenObject):
        yield name, type(value).__name__
        value = _attributes(value, *iter_params(value))
    elif isinstance(value, list | tuple):
        value = dict(enumerate(value))
    if isinstance(value, Mapping):
        for key, part in value.items():
            yield from flatten(f"{name}.{key}" if name else key, part, paths)
    elif scipy.sparse.issparse(value):
        entries = scipy.sparse.coo_array(value)
        yield name, _summary(entries.data, np.ravel_multi_index(entries.coords, value.shape))
    elif isinstance(value, np.ndarray):
        yield name, [*_summary(value.ravel(), np.arange(value.size)), *value.shape]
    elif isinstance(value, Real):
        yield name, int(value) if float(value).is_integer() else float(value)  # type: ignore[call-overload]
    elif value is None or isinstance(value, str):
        yield name, value
    else:
        yield name, "a function" if callable(value) else type(value).__name__


def _summary(values: np.ndarray, places: np.ndarray) -> list[float]:
    """A norm, and a projection that notices values which have moved."""
    return [float(np.linalg.norm(values)), float(values @ np.cos(places))]
