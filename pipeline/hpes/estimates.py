"""Means over seeds, and their intervals."""

import math
from collections.abc import Sequence
from typing import NamedTuple

lazy from scipy.special import stdtrit

CONFIDENCE = 0.95


class Estimate(NamedTuple):
    """A mean, with Student's 95% interval if there were at least two values."""

    mean: float
    ci: tuple[float, float] | None = None


def mean(values: Sequence[float]) -> float:
    """It stays finite for penalties such as `sys.float_info.max`, whose sum does not."""
    if math.isfinite(total := sum(values)) or not all(map(math.isfinite, values)):
        return total / len(values)
    largest = max(map(abs, values))
    return sum(value / largest for value in values) / len(values) * largest


def estimate(values: Sequence[float]) -> Estimate | None:
    if len(values) < 2:
        return Estimate(values[0]) if values else None
    count, middle = len(values), mean(values)
    standard_error = math.hypot(*(v - middle for v in values)) / math.sqrt(count * (count - 1))
    margin = float(stdtrit(count - 1, (1 + CONFIDENCE) / 2)) * standard_error
    return Estimate(middle, (middle - margin, middle + margin))
