"""Tasks that learn a vector function: transmission, binding, or one that a user gives."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from hpes.errors import UserError
from hpes.task import Params, Task
from hpes.tasks.functions.parameters import FunctionParameters, Target
from hpes.tasks.learning import LearningObjective
from hpes.tasks.signals import Array, unit_pointers
lazy from hpes.engine import LearnedWeights
lazy from hpes.tasks.functions.model import FunctionCircuit

VERSION = "1"

VOCABULARY = 32
"""The number of items among which an unbound answer must pick the right one."""


def _task(name: str, target: Target, defaults: Params) -> Task:
    circuit = partial(_circuit, target)
    checks = target.complete, target.require_memory
    return LearningObjective(FunctionParameters, *checks, circuit, defaults).task(name, VERSION)


def _circuit(
    target: Target, given: FunctionParameters, seed: int, weights: LearnedWeights | None
) -> FunctionCircuit:
    return FunctionCircuit(target, given, seed, weights)


def transmit(pointers: Array) -> Array:
    """Each row, unchanged."""
    return pointers


def bind(pairs: Array) -> Array:
    """The circular convolution `z_k = Σ_j a_j b_(k−j)` of the two halves of each row."""
    a, b = np.split(pairs, 2, axis=-1)
    return np.fft.irfft(np.fft.rfft(a) * np.fft.rfft(b), a.shape[-1])


def cleanup(rng: np.random.Generator, pairs: Array, answers: Array) -> dict[str, float]:
    """How often an answer, unbound by `b`, is nearer to `a` than to any of 31 random pointers.

    Unbinding is itself approximate, so even the true binding falls short of 1: that is the ceiling.
    """
    a, b = np.split(pairs, 2, axis=1)
    n, dimensions = a.shape
    others = unit_pointers(rng, n, dimensions, VOCABULARY - 1).reshape(n, -1, dimensions)
    inverse = b[:, -np.arange(dimensions)]

    def accuracy(bound: Array) -> float:
        unbound = bind(np.hstack([bound, inverse]))
        nearest_other = np.einsum("nkd,nd->nk", others, unbound).max(axis=1)
        return float(np.mean(np.einsum("nd,nd->n", a, unbound) > nearest_other))

    return {"cleanup_accuracy": accuracy(answers), "cleanup_ceiling": accuracy(bind(pairs))}


# κ and S default to the paper's best.
TRANSMISSION = _task(
    "transmission",
    Target(transmit, pointers=1, radius=1.0),
    {"learning_rate": 3.5189e-3, "supervision_ratio": 0.7980},
)

BINDING = _task(
    "binding",
    Target(
        bind,
        pointers=2,
        radius=1.3,
        measures=cleanup,
        protocol_defaults={
            "held-out": {"learning_time": 80.0},
            "paper": {"learning_time": 80.0, "tests": 20, "test_time": 5.0},
        },
    ),
    {"learning_rate": 2.3790e-3, "supervision_ratio": 0.7252},
)


def function_task(function: Callable[[Array], Any], dimensions: int, *, pointers: int = 0) -> Task:
    """A task that learns `function`, with the network, control and protocols of `binding`.

    Args:
        function: Takes one vector and returns a number or a vector, as in `nengo.Connection`.
            The radius of `post` is set to cover its results.
        dimensions: The size of its input, which is a point in the unit ball.
        pointers: If given, the input is instead this many unit vectors of `dimensions` each,
            end to end.

    Example:
        >>> product = function_task(lambda x: x[0] * x[1], dimensions=2)
        >>> product.objective({"neurons_per_dimension": 50}, 0)["error"] < 0.5
        True
    """
    if not callable(function):
        raise UserError(f"function = {function!r}: should be a function of one vector")
    if not isinstance(pointers, int) or pointers < 0:
        raise UserError(f"pointers = {pointers!r}: should be a whole number, 0 or more")
    name = getattr(function, "__name__", type(function).__name__)
    target = Target(partial(_row_by_row, function, name), pointers)
    return _task(name, target, {"dimensions": dimensions})


def _row_by_row(function: Callable[[Array], Any], name: str, inputs: Array) -> Array:
    results: list[Array] = []
    for row in inputs:
        try:
            result = np.array(function(row.copy()), dtype=float, ndmin=1)
        except Exception as error:
            raise UserError(f"{name}({row}) failed: {type(error).__name__}: {error}") from error
        if result.ndim > 1 or not result.size or not np.isfinite(result).all():
            raise UserError(f"{name}({row}) should give a vector of finite numbers, not {result}")
        if results and result.size != results[0].size:
            raise UserError(f"{name} gave {results[0].size} numbers, and then {result.size}")
        results.append(result)
    return np.array(results)
