"""A range's natural values, and their positions from 0 to 1, where samplers work.

Each value of a stepped or integer range owns a cell around it, so that the ends are as likely as
their neighbours.
"""

import math
from typing import Any

from hpes.record import Choices, Dimension, Range
from hpes.space import same


def size_of(dimension: Dimension) -> int | None:
    """How many values there are, or None for a continuous range."""
    if isinstance(dimension, Choices):
        return len(dimension.choices)
    step = dimension.spacing
    return None if step is None else round((dimension.high - dimension.low) / step) + 1


def nth_value(dimension: Dimension, index: int) -> Any:
    if isinstance(dimension, Choices):
        return dimension.choices[index]
    value = dimension.low + index * (dimension.step or 1)
    # Rounding gives 0.3, as the user would write it, for 3 × 0.1.
    return round(value) if dimension.integer else round(float(value), 12 - _magnitude(dimension))


def _magnitude(dimension: Range) -> int:
    return math.floor(math.log10(max(abs(dimension.low), abs(dimension.high))))


def _ends(dimension: Range) -> tuple[float, float]:
    half = (dimension.spacing or 0) / 2
    low, high = dimension.low - half, dimension.high + half
    return (math.log(low), math.log(high)) if dimension.log else (low, high)


def value_at(dimension: Dimension, position: float) -> Any:
    if isinstance(dimension, Choices):
        count = len(dimension.choices)
        return dimension.choices[min(int(position * count), count - 1)]
    low, high = _ends(dimension)
    value = low + position * (high - low)
    value = min(max(math.exp(value) if dimension.log else value, dimension.low), dimension.high)
    step = dimension.spacing
    if step is None:
        return float(value)
    return nth_value(dimension, round((value - dimension.low) / step))


def position_of(dimension: Range, value: float) -> float:
    low, high = _ends(dimension)
    return ((math.log(value) if dimension.log else value) - low) / (high - low)


def index_of(dimension: Choices, value: Any) -> int | None:
    for index, choice in enumerate(dimension.choices):
        if same(choice, value):
            return index
    return None


def extremes(dimension: Dimension) -> list[Any]:
    if isinstance(dimension, Choices):
        return dimension.choices
    return [dimension.low, dimension.high]
