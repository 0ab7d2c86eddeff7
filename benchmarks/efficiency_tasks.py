"""The tasks of the search benchmark, as the configs that every method is given.

They are the bundled studies with half the schedule and half the neurons, so that hundreds of
searches fit in about half an hour.
"""

from pathlib import Path
from typing import Any

import numpy as np

import hpes


def swirled(x: np.ndarray) -> list[float]:
    """The point, turned about the origin by two radians for each unit of its length."""
    angle = 2 * np.linalg.norm(x)
    cos, sin = np.cos(angle), np.sin(angle)
    return [cos * x[0] - sin * x[1], sin * x[0] + cos * x[1]]


def hand(angles: np.ndarray) -> list[float]:
    """Where a two-jointed arm ends, given the angles of its shoulder and its elbow."""
    upper, fore = np.cumsum(1.5 * angles + [0, 1.5])
    return [(np.cos(upper) + np.cos(fore)) / 2, (np.sin(upper) + np.sin(fore)) / 2]


swirl = hpes.function_task(swirled, dimensions=2)
arm = hpes.function_task(hand, dimensions=2)

_SPACE = {
    "neurons_per_dimension": {"low": 10, "high": 50},
    "learning_rate": {"low": 1e-5, "high": 1e-1, "log": True},
    "supervision_ratio": {"low": 0.0, "high": 1.0},
}
_SCHEDULE = {"learning_time": 15.0, "tests": 10, "test_time": 1.0, "final_test_time": 10.0}

TASKS: dict[str, dict[str, Any]] = {
    "transmission": {"task": "transmission", "fixed": _SCHEDULE, "space": _SPACE},
    "binding": {"task": "binding", "fixed": _SCHEDULE | {"learning_time": 40.0}, "space": _SPACE},
    "swirl": {
        "task": f"{Path(__file__).absolute()}:swirl",
        "fixed": _SCHEDULE,
        "space": _SPACE | {"learning_rate_decay": {"low": 1.0, "high": 100.0, "log": True}},
    },
    # No default of the search was tuned on this one. Keep it so.
    "arm": {
        "task": f"{Path(__file__).absolute()}:arm",
        "fixed": _SCHEDULE,
        "space": _SPACE | {"gain_exponent": {"low": 0.0, "high": 1.0}},
    },
}
