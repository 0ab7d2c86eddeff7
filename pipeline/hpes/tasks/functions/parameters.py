"""The parameters of learning a vector function, and the defaults that each protocol gives them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from hpes.errors import UserError
from hpes.task import Params
from hpes.tasks.parameters import (
    OPEN,
    POPULATIONS,
    CircuitParameters,
    Dimensions,
    Fraction,
    NonNegative,
    Positive,
    connection_bytes,
    require_memory,
)
from hpes.tasks.signals import DT, Array, ball_points, unit_pointers

SAMPLE_TIME = 0.01
"""Seconds between the `paper` protocol's samples of the error."""

ERROR_RADIUS_SHARE = {"held-out": 0.5, "paper": 1.0}  # of post's radius

PAPER_DEFAULTS = {
    "neuron_cost": 0.0,
    "learning_time": 30.0,
    "learning_rate_decay": 1.0,
    "initial_weight": 1e-3,
    "gain_exponent": 1.0,
    "tests": 60,
    "test_time": 2.0,
    "pre_radius": 1.0,
    "post_radius": 1.0,
    "pre_intercept_low": -1.0,
    "pre_intercept_high": 1.0,
}


class FunctionParameters(CircuitParameters):
    """Times are in seconds. Open defaults are the protocol's."""

    dimensions: Dimensions = 3
    protocol: Literal["held-out", "paper"] = "held-out"
    teacher: Literal["decoded", "exact"] = "decoded"
    neuron_cost: Annotated[float, Field(ge=0, le=100)] = OPEN
    """The share by which the loss grows for each doubling of the neurons."""

    error_per_neuron: Fraction = 0.0
    """What each neuron adds to the loss. The error falls as a power of the neurons, so a loss has
    a clear best size under this price, and seldom under `neuron_cost`."""

    learning_time: NonNegative = OPEN
    tests: Annotated[int, Field(ge=0, le=10_000)] = OPEN
    test_time: Positive = OPEN
    final_test_time: Positive = OPEN

    @property
    def tick(self) -> float:
        """The seconds to which times are rounded."""
        return self.presentation_time or SAMPLE_TIME

    def describe_loss(self) -> str:
        if self.error_per_neuron:
            return "the test error plus a price on neurons"
        is_free = self.protocol == "paper" if self.neuron_cost is OPEN else not self.neuron_cost
        return "the test error" if is_free else "the test error times a price on neurons"


@dataclass(frozen=True)
class Target:
    """A function to learn."""

    function: Callable[[Array], Array]
    """Maps each row of its argument to a row of its result."""

    pointers: int
    """The input is this many unit pointers side by side or, for 0, a point in the unit ball."""

    radius: float | None = None
    """A radius that covers the results. None measures one."""

    protocol_defaults: Mapping[str, Params] = field(default_factory=dict)
    """By protocol, the values that differ from transmission's."""

    measures: Callable[[np.random.Generator, Array, Array], dict[str, float]] | None = None
    """Further measures of a test under `held-out`, from its inputs and the answers to them."""

    def draw(self, rng: np.random.Generator, n: int, dimensions: int) -> Array:
        """`n` inputs, as the `held-out` protocol presents them."""
        if self.pointers:
            return unit_pointers(rng, n, dimensions, self.pointers)
        return ball_points(rng, n, dimensions)

    def size_in(self, given: FunctionParameters) -> int:
        return given.dimensions * max(1, self.pointers)

    def complete(self, given: FunctionParameters) -> FunctionParameters:
        """With the protocol's defaults, once the function has given sound results."""
        examples = self._examples(200, given)
        if not examples.any():
            raise UserError("the function gave 0 for every input tried: there is nothing to learn")
        if given.protocol == "paper" and given.presentation_time is not OPEN:
            raise UserError(
                f"presentation_time = {given.presentation_time:g} has no meaning with "
                'protocol = "paper", whose input changes continuously'
            )
        is_paper = given.protocol == "paper"
        defaults = PAPER_DEFAULTS if is_paper else self._held_out_defaults(given, examples)
        given = given.filled(defaults | self.protocol_defaults.get(given.protocol, {}))
        error_radius = ERROR_RADIUS_SHARE[given.protocol] * given.post_radius
        return given.filled({"error_radius": error_radius, "final_test_time": given.test_time})

    def require_memory(self, given: FunctionParameters) -> None:
        size_in, size_out = self.size_in(given), self._examples(1, given).size
        n_pre = given.neurons_per_dimension * size_in
        network = connection_bytes(n_pre, given.post_size * size_out) + 8.0 * n_pre * size_in
        sizes = "neurons_per_dimension", "post_neurons_per_dimension", "dimensions"
        require_memory(network, given, *sizes)

        seconds = given.learning_time + given.tests * given.test_time + given.final_test_time
        longest_test = max(given.test_time if given.tests else 0, given.final_test_time)
        probed = size_out + len(POPULATIONS)
        values = seconds / given.tick * (3 * size_in + 4) + longest_test / DT * 3 * probed
        times = "learning_time", "tests", "test_time", "final_test_time"
        require_memory(8.0 * values, given, *times)

    def _examples(self, n: int, given: FunctionParameters) -> Array:
        return self.function(self.draw(np.random.default_rng(0), n, given.dimensions))

    def _held_out_defaults(self, given: FunctionParameters, examples: Array) -> Params:
        # A unit encoder's product with a unit input has this standard deviation.
        spread = self.size_in(given) ** -0.5
        return {
            "neuron_cost": 0.0 if given.error_per_neuron else 0.1,
            "learning_time": 30.0,
            "learning_rate_decay": 10.0,
            "initial_weight": 1e-4,
            "gain_exponent": 0.0,
            "tests": 10,
            "test_time": 2.0,
            "final_test_time": 20.0,
            "presentation_time": 0.1,
            "pre_radius": max(1, self.pointers) ** 0.5,
            "post_radius": self.radius or float(np.linalg.norm(examples, axis=1).max()),
            # Positive intercepts would leave the middle of a ball without a neuron that fires.
            "pre_intercept_low": 0.5 * spread if self.pointers else -spread,
            "pre_intercept_high": spread,
        }
