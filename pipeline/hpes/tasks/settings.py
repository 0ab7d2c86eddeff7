"""The parameters of learning a vector function, and the defaults that each protocol gives them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from hpes.errors import UserError
from hpes.task import Params
from hpes.tasks.parameters import (
    Count,
    Decay,
    GainExponent,
    Intercept,
    Learning,
    NonNegative,
    Positive,
    network_bytes,
    require_memory,
    require_ordered,
)
from hpes.tasks.signals import DT, Array, ball_points, unit_pointers

SAMPLE_TIME = 0.01
"""Seconds between the `paper` protocol's samples of the error."""

MAX_TESTS = 10_000


class FunctionParameters(Learning):
    """What a user may set. None stands for the protocol's default."""

    dimensions: Count
    protocol: Literal["held-out", "paper"] = "held-out"
    teacher: Literal["decoded", "exact"] = "decoded"
    neuron_cost: Annotated[float, Field(ge=0, le=100)] | None = None
    learning_time: NonNegative | None = None
    learning_rate_decay: Decay | None = None
    initial_weight: NonNegative | None = None
    gain_exponent: GainExponent | None = None
    tests: Annotated[int, Field(ge=0, le=MAX_TESTS)] | None = None
    test_time: Positive | None = None
    final_test_time: Positive | None = None
    presentation_time: Annotated[float, Field(ge=2 * DT, le=1e3)] | None = None
    pre_radius: Positive | None = None
    post_radius: Positive | None = None
    error_radius: Positive | None = None
    pre_intercept_low: Intercept | None = None
    pre_intercept_high: Intercept | None = None


def _no_measures(rng: np.random.Generator, inputs: Array, answers: Array) -> dict[str, float]:
    return {}


@dataclass(frozen=True)
class Target:
    """A function to learn."""

    function: Callable[[Array], Array]
    """Maps each row of its argument to a row of its result."""

    pointers: int
    """The input is this many unit pointers side by side or, for 0, a point in the unit ball."""

    radius: float | None = None
    """A radius that covers the results. None measures one."""

    dimensions: int = 3
    parameters: type[FunctionParameters] = FunctionParameters

    protocol_defaults: Mapping[str, Params] = field(default_factory=dict)
    """By protocol, the values that differ from transmission's."""

    measures: Callable[[np.random.Generator, Array, Array], dict[str, float]] = _no_measures
    """Further measures of a test under `held-out`, from its inputs and the answers to them."""

    def draw(self, rng: np.random.Generator, n: int, dimensions: int) -> Array:
        """`n` inputs, as the `held-out` protocol presents them."""
        if self.pointers:
            return unit_pointers(rng, n, dimensions, self.pointers)
        return ball_points(rng, n, dimensions)


@dataclass(frozen=True)
class Settings:
    """Everything that decides a trial but its seed. Times are in seconds."""

    target: Target
    learning: Learning
    teacher: str
    protocol: str
    dimensions: int
    size_in: int
    size_out: int
    neuron_cost: float
    learning_time: float
    learning_rate_decay: float
    initial_weight: float
    gain_exponent: float
    tests: int
    test_time: float
    final_test_time: float
    tick: float
    pre_radius: float
    post_radius: float
    error_radius: float
    pre_intercepts: tuple[float, float]


def settle(target: Target, given: FunctionParameters) -> Settings:
    """Fills in the protocol's defaults, and refuses what could not be simulated."""
    size_in = given.dimensions * max(1, target.pointers)
    size = f"{given.name_size()} with dimensions = {given.dimensions}"
    n_pre = given.neurons_per_dimension * size_in
    require_memory(network_bytes(n_pre, 1) + 8.0 * n_pre * size_in, size)
    examples = target.function(target.draw(np.random.default_rng(0), 200, given.dimensions))
    size_out = examples.shape[1]
    if not examples.any():
        raise UserError("the function gave 0 for every input tried, so there is nothing to learn")
    require_memory(network_bytes(n_pre, given.post_size * size_out), size)

    if given.protocol == "held-out":
        values = _held_out_defaults(target, size_in, examples)
    elif given.presentation_time is None:
        values = dict(_PAPER_DEFAULTS)
    else:
        raise UserError(
            f"presentation_time = {given.presentation_time:g} has no meaning with "
            "protocol = 'paper', whose input changes continuously"
        )
    values |= target.protocol_defaults.get(given.protocol, {})
    values |= given.model_dump(exclude_none=True)
    values.setdefault("error_radius", _ERROR_SHARE[given.protocol] * values["post_radius"])
    values.setdefault("final_test_time", values["test_time"])

    settings = Settings(
        target=target,
        learning=given,
        size_in=size_in,
        size_out=size_out,
        tick=values.get("presentation_time", SAMPLE_TIME),
        pre_intercepts=(values["pre_intercept_low"], values["pre_intercept_high"]),
        **{key: values[key] for key in values.keys() & Settings.__dataclass_fields__.keys()},
    )
    require_ordered("pre_intercept", *settings.pre_intercepts)
    _require_run_fits(settings)
    return settings


_ERROR_SHARE = {"held-out": 0.5, "paper": 1.0}  # of post's radius

_PAPER_DEFAULTS = {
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


def _held_out_defaults(target: Target, size_in: int, examples: Array) -> dict[str, Any]:
    # A unit encoder's product with a unit input has this standard deviation.
    spread = size_in**-0.5
    return {
        "neuron_cost": 0.1,
        "learning_time": 30.0,
        "learning_rate_decay": 10.0,
        "initial_weight": 1e-4,
        "gain_exponent": 0.0,
        "tests": 10,
        "test_time": 2.0,
        "final_test_time": 20.0,
        "presentation_time": 0.1,
        "pre_radius": max(1, target.pointers) ** 0.5,
        "post_radius": target.radius or float(np.linalg.norm(examples, axis=1).max()),
        # Positive intercepts would leave the middle of a ball without a neuron that fires.
        "pre_intercept_low": 0.5 * spread if target.pointers else -spread,
        "pre_intercept_high": spread,
    }


def _require_run_fits(s: Settings) -> None:
    ticks = (s.learning_time + s.tests * s.test_time + s.final_test_time) / s.tick
    longest_test = max(s.test_time if s.tests else 0, s.final_test_time) / DT
    require_memory(
        8.0 * (ticks * (3 * s.size_in + 4) + longest_test * 3 * s.size_out),
        f"learning_time = {s.learning_time:g} with tests = {s.tests}, "
        f"test_time = {s.test_time:g} and final_test_time = {s.final_test_time:g}",
    )
