"""What a search is after: objectives to minimise or maximise, and constraints to meet."""

import math
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, Literal, Protocol

import hpes.wording as wording
from hpes.errors import UserError

type Direction = Literal["min", "max"]
type Measures = Mapping[str, Any]
type Costs = tuple[float, ...]
"""The objectives' values, with the sign turned for those that are maximised: lower is better."""


class Measured(Protocol):
    @property
    def measures(self) -> Measures: ...


@dataclass(frozen=True)
class Bounds:
    """The values that a measure may take, both ends included."""

    min: float | None = None
    max: float | None = None

    @classmethod
    def of(cls, name: str, ends: Any) -> Bounds:
        is_table = isinstance(ends, Mapping) and ends and ends.keys() <= {"min", "max"}
        if not (is_table and all(isinstance(end, Real) for end in ends.values())):
            raise UserError(f"the bounds of {name} are {ends!r}, not such as {{'max': 0.15}}")
        return cls(**ends)

    def miss(self, value: Any) -> float:
        """How far outside the value is, as a share of the bound that it passes; 0 if inside."""
        if not _is_finite(value):
            return math.inf
        if self.min is not None and value < self.min:
            return (self.min - value) / (abs(self.min) or 1)
        if self.max is not None and value > self.max:
            return (value - self.max) / (abs(self.max) or 1)
        return 0.0

    def __str__(self) -> str:
        ends = [("at least", self.min), ("at most", self.max)]
        return " and ".join(f"{words} {end:g}" for words, end in ends if end is not None)


@dataclass(frozen=True)
class Goal:
    """Objectives and constraints, each by the name of a measure."""

    objectives: dict[str, Direction] = field(default_factory=lambda: {"loss": "min"})
    constraints: dict[str, Bounds] = field(default_factory=dict)

    @property
    def measures(self) -> list[str]:
        """The names of the measures that a run must give."""
        return list(dict.fromkeys([*self.objectives, *self.constraints]))

    def key_of(self, measure: str) -> str:
        """Where a config names it."""
        return f"{'objectives' if measure in self.objectives else 'constraints'}.{measure}"

    def costs(self, measures: Measures) -> Costs | None:
        """None unless every objective was measured."""
        if not all(_is_finite(measures.get(name)) for name in self.objectives):
            return None
        return tuple(
            measures[name] if direction == "min" else -measures[name]
            for name, direction in self.objectives.items()
        )

    def violation(self, measures: Measures) -> float:
        """How far the constraints are missed, in sum; 0 if all are met."""
        return sum(bounds.miss(measures.get(name)) for name, bounds in self.constraints.items())

    def misses(self, measures: Measures) -> str:
        """The constraints that are not met, in words."""
        return "; ".join(
            f"{name} is {wording.cell(measures.get(name))} and must be {bounds}"
            for name, bounds in self.constraints.items()
            if bounds.miss(measures.get(name))
        )

    def accepts(self, measures: Measures) -> bool:
        """Whether every objective was measured, and every constraint is met."""
        return self.costs(measures) is not None and not self.violation(measures)

    def best[T: Measured](self, points: Sequence[T]) -> T | None:
        """The first of the best points, among those that have every objective.

        With several objectives it is a point of the front: the one with the lowest `loss`, if the
        task gives that beside its objectives, or else the one nearest to the best of everything.
        """
        measured = [(point, point.measures) for point in points]
        known = [(p, m, costs) for p, m in measured if (costs := self.costs(m)) is not None]
        front = [known[index] for index in non_dominated([costs for _, _, costs in known])]
        if len(front) < 2:
            return front[0][0] if front else None
        if "loss" not in self.objectives and all(_is_finite(m.get("loss")) for _, m, _ in front):
            return min(front, key=lambda entry: entry[1]["loss"])[0]
        columns = [_scaled(column) for column in zip(*(c for _, _, c in front), strict=True)]
        distances = [math.hypot(*row) for row in zip(*columns, strict=True)]
        return front[distances.index(min(distances))][0]


def non_dominated(costs: Sequence[Costs]) -> list[int]:
    """The indices of the Pareto front, sorted by the first cost. Of equal rows, the first."""
    front: list[int] = []
    for index in sorted(range(len(costs)), key=costs.__getitem__):
        row = costs[index]
        # With up to two costs, only the latest point of the front can dominate the next row.
        rivals = front[-1:] if len(row) <= 2 else front
        if not any(all(map(operator.le, costs[rival], row, strict=True)) for rival in rivals):
            front.append(index)
    return front


def _scaled(values: Sequence[float]) -> list[float]:
    """From 0 to 1. Halving first keeps the span of the largest floats finite."""
    low, high = min(values) / 2, max(values) / 2
    return [(value / 2 - low) / (high - low or 1) for value in values]


def _is_finite(value: Any) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)
