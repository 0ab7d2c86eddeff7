"""Points as rows of numbers, for the models that learn from them."""

import math
from collections.abc import Mapping
from graphlib import TopologicalSorter
from typing import Any

import numpy as np

from hpes.record import Choices, Dimension, Range
from hpes.samplers.positions import extremes, index_of, position_of, size_of, value_at
from hpes.samplers.tpe.gaussian_process import Array
from hpes.task import Params

DIGITS = 10
"""Positions are rounded, so that the last bits, in which processors differ, do not show."""


class Places:
    """A point's place has a column for each parameter: the position in a range, from 0 to 1, or
    the index of a choice. It is NaN where the point has no such value."""

    def __init__(self, space: Mapping[str, Dimension]) -> None:
        # Sorted, because the order in which a config lists its space is no part of a definition.
        self.space = dict(sorted(space.items()))
        self.nominal = np.array([isinstance(each, Choices) for each in self.space.values()], bool)
        self._columns = {name: column for column, name in enumerate(self.space)}
        order = TopologicalSorter({name: each.when for name, each in space.items()}).static_order()
        self._conditions = [
            (
                self._columns[name],
                self._columns[parent],
                [_number(space[parent], v) for v in values],
            )
            for name in order
            if name in space
            for parent, values in space[name].when.items()
            if parent in space
        ]

    def of(self, point: Params) -> list[float]:
        """A point from before a range was narrowed lies beyond 0 or 1."""
        return [
            _number(dimension, point[name]) if name in point else math.nan
            for name, dimension in self.space.items()
        ]

    def point(self, place: Array) -> Params:
        return {
            name: each.choices[int(number)] if isinstance(each, Choices) else value_at(each, number)
            for (name, each), number in zip(self.space.items(), place.tolist(), strict=True)
            if not math.isnan(number)
        }

    def settled(self, places: Array) -> Array:
        """Places inside the space, moved onto the steps of each range, with each `when` applied."""
        places = places.round(DIGITS)
        for column, dimension in zip(places.T, self.space.values(), strict=True):
            if isinstance(dimension, Range) and dimension.spacing:
                column[:] = _on_steps(dimension, column)
        for child, parent, allowed in self._conditions:
            met = (np.abs(places[:, [parent]] - allowed) < 10**-DIGITS).any(axis=1)
            places[~met, child] = np.nan
        return places

    def inside_ends(self, inset: float) -> Array:
        """Two rows: this far inside each range's lowest value, and its highest. In a range with
        steps, any inset is at least one of them."""
        ends = np.zeros((2, len(self.space)))
        for column, dimension in enumerate(self.space.values()):
            if isinstance(dimension, Range):
                low, high = (position_of(dimension, end) for end in extremes(dimension))
                step = inset and max(inset, 1 / (size_of(dimension) or math.inf))
                ends[:, column] = low + step, high - step
        return ends

    def filled(self, places: Array) -> Array:
        """Without NaN: an absent range is at its middle, and an absent choice is one more."""
        return np.where(np.isnan(places), np.where(self.nominal, -1, 0.5), places)


def _number(dimension: Dimension, value: Any) -> float:
    if isinstance(dimension, Choices):
        return math.nan if (index := index_of(dimension, value)) is None else index
    if type(value) not in (int, float) or (dimension.log and value <= 0):
        return math.nan
    return min(max(position_of(dimension, value), -10), 10)


def _on_steps(dimension: Range, positions: Array) -> Array:
    size = size_of(dimension) or 1
    if not dimension.log:
        return (np.minimum(np.floor(positions * size), size - 1) + 0.5) / size
    low, high = math.log(dimension.low - 0.5), math.log(dimension.high + 0.5)
    values = np.exp(low + positions * (high - low)).round().clip(dimension.low, dimension.high)
    return (np.log(values) - low) / (high - low)
