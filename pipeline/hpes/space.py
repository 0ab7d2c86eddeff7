"""The values that a search may give each parameter, and when a parameter exists at all."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from hpes.task import Params

type Condition = dict[str, list[Any]]
"""A parameter exists only where each parameter named here has one of the listed values."""


@dataclass(frozen=True)
class Range:
    """Numbers from `low` to `high`, both included."""

    low: float
    high: float
    log: bool = False
    step: float | None = None
    integer: bool = False
    when: Condition = field(default_factory=dict)

    @property
    def spacing(self) -> float | None:
        """The distance between neighbouring values, or None if they are continuous."""
        return self.step or (1 if self.integer else None)

    def __contains__(self, value: Any) -> bool:
        if type(value) not in (int, float) or not self.low <= value <= self.high:
            return False
        steps = (value - self.low) / self.spacing if self.spacing else 0
        return math.isclose(steps, round(steps), abs_tol=1e-9)


@dataclass(frozen=True)
class Choices:
    """One of the listed values."""

    choices: list[Any]
    when: Condition = field(default_factory=dict)

    def __contains__(self, value: Any) -> bool:
        return any(same(choice, value) for choice in self.choices)


Dimension = Range | Choices


def same(one: Any, other: Any) -> bool:
    """Tells `true` from 1, which Python's `==` does not."""
    return one == other and isinstance(one, bool) == isinstance(other, bool)


def is_active(name: str, space: Mapping[str, Dimension], point: Params) -> bool:
    """Whether a parameter's `when` is met, and in turn that of each parameter that it names."""
    conditions = space[name].when.items() if name in space else ()
    return all(
        parent in point and point[parent] in Choices(values) and is_active(parent, space, point)
        for parent, values in conditions
    )


def active(space: Mapping[str, Dimension], point: Params) -> Params:
    """The point without the parameters whose `when` is not met."""
    return {name: value for name, value in point.items() if is_active(name, space, point)}
