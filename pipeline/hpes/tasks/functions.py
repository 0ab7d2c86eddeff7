"""Tasks that learn a vector function: transmission, binding, or one that a user gives."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from hpes.errors import UserError
from hpes.task import Params, Task
from hpes.tasks.parameters import Fraction, NonNegative
from hpes.tasks.settings import FunctionParameters, Target, settle
from hpes.tasks.signals import Array, unit_pointers

if TYPE_CHECKING:
    from hpes.tasks.circuit import Simulator
    from hpes.tasks.trial import Trial

VERSION = "1"

VOCABULARY = 32
"""The number of items among which an unbound answer must pick the right one."""


@dataclass(frozen=True)
class FunctionLearning:
    """The objective of learning `target`. `simulator` is `hpes.Simulator` unless given."""

    target: Target

    def __call__(
        self, params: Params, seed: int, *, simulator: Simulator | None = None
    ) -> dict[str, Any]:
        return self.trial(params, seed).measure(simulator)

    def replay(
        self, params: Params, seed: int, *, simulator: Simulator | None = None
    ) -> dict[str, Array]:
        """The same trial again, as arrays to look at.

        `time`, `target` and `output` cover the first 2 s of the final test, as do `spike_times`
        and `spike_neurons` for up to 50 post neurons. `weights_before` and `weights_after` have
        a row for each post neuron, and leave out its gain.
        """
        return self.trial(params, seed).replay(simulator)

    def trial(self, params: Params, seed: int) -> Trial:
        """The trial's parts, unbuilt. Its `network` is a `nengo.Network`."""
        from hpes.tasks.trial import Trial  # Nengo is slow to import

        return Trial(settle(self.target, self._check(params)), seed)

    def resolve(self, params: Params) -> Params:
        given = self._check(params)
        settle(self.target, given)
        return given.model_dump()

    def comparisons(self, params: Params) -> dict[str, Params]:
        return self.target.parameters.comparisons(self._sized(params))

    def derived(self, params: Params) -> dict[str, float]:
        return self.target.parameters.derived(self._sized(params))

    def _check(self, params: Params) -> FunctionParameters:
        return self.target.parameters.check(self._sized(params))

    def _sized(self, params: Params) -> Params:
        return {"dimensions": self.target.dimensions} | params


def _task(name: str, target: Target) -> Task:
    learning = FunctionLearning(target)
    return Task(
        name,
        VERSION,
        learning,
        learning.resolve,
        learning.comparisons,
        learning.derived,
        learning.replay,
    )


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


class TransmissionParameters(FunctionParameters):
    """The defaults are the paper's best."""

    learning_rate: NonNegative | None = 3.5189e-3
    supervision_ratio: Fraction = 0.7980


class BindingParameters(FunctionParameters):
    """The defaults are the paper's best."""

    learning_rate: NonNegative | None = 2.3790e-3
    supervision_ratio: Fraction = 0.7252


TRANSMISSION = _task(
    "transmission",
    Target(transmit, pointers=1, radius=1.0, parameters=TransmissionParameters),
)

BINDING = _task(
    "binding",
    Target(
        bind,
        pointers=2,
        radius=1.3,
        parameters=BindingParameters,
        measures=cleanup,
        protocol_defaults={
            "held-out": {"learning_time": 80.0},
            "paper": {"learning_time": 80.0, "tests": 20, "test_time": 5.0},
        },
    ),
)


def function_task(function: Callable[[Array], Any], dimensions: int, *, pointers: int = 0) -> Task:
    """A task that learns `function`, with the network, control and protocols of `binding`.

    `function` takes one vector and returns a number or a vector, as in `nengo.Connection`. Its
    input is a point in the unit ball of `dimensions` dimensions or, given `pointers`, that many
    unit vectors of `dimensions` each, end to end. `post`'s radius is set to cover the results.
    """
    if not callable(function):
        raise UserError(f"function = {function!r}: should be a function of one vector")
    if not isinstance(pointers, int) or pointers < 0:
        raise UserError(f"pointers = {pointers!r}: should be a whole number, 0 or more")
    name = getattr(function, "__name__", type(function).__name__)
    target = Target(partial(_row_by_row, function, name), pointers, dimensions=dimensions)
    return _task(name, target)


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
