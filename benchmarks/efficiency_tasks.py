"""The tasks of the search benchmark, as the configs that every method is given.

No default of the search was chosen by the results of those in `HELD_OUT`. Keep it so.
"""

from pathlib import Path
from typing import Any

import numpy as np

import hpes

type Table = dict[str, Any]


def hand(angles: np.ndarray) -> list[float]:
    """Where a two-jointed arm ends, given the angles of its shoulder and its elbow."""
    upper, fore = np.cumsum(1.5 * angles + [0, 1.5])
    return [(np.cos(upper) + np.cos(fore)) / 2, (np.sin(upper) + np.sin(fore)) / 2]


arm = hpes.function_task(hand, dimensions=2)
wide = hpes.function_task(
    lambda x: [np.sin(3 * x[0]) * x[1], x[2] ** 2 - x[0] * x[1]], dimensions=3
)


def _linear(low: float, high: float, **when: str) -> Table:
    return {"low": low, "high": high} | ({"when": when} if when else {})


def _log(low: float, high: float, **when: str) -> Table:
    return _linear(low, high, **when) | {"log": True}


def _learning(task: str, space: Table, **fixed: Any) -> Table:
    schedule = {"learning_time": 8.0, "tests": 8, "test_time": 0.4, "final_test_time": 3.0}
    return {"task": task, "fixed": schedule | fixed, "space": space}


def _model(name: str, space: Table, **keys: Any) -> Table:
    return {"task": f"{_HERE.with_name('efficiency_models.py')}:{name}", "space": space, **keys}


_HERE = Path(__file__).absolute()
_RULE = {"learning_rate": _log(1e-5, 1e-1), "supervision_ratio": _linear(0.0, 1.0)}
_SIZE = {"neurons_per_dimension": _linear(8, 40)}
_DECAY = {"learning_rate_decay": _log(1.0, 100.0)}
_POPULATIONS = {
    "pre_radius": _linear(0.5, 2.5),
    "post_radius": _linear(0.3, 3.0),
    "error_radius": _log(0.1, 2.0),
    "pre_intercept_low": _linear(-1.0, 0.2),
    "pre_intercept_high": _linear(0.25, 0.95),
}
_TUNING = {"radius": _log(0.3, 3.0), "max_rate": _log(40.0, 400.0), "intercept": _linear(-1.0, 0.5)}
_DECODING = _TUNING | {"regularisation": _log(1e-3, 0.5)}
_PES = _TUNING | {
    "learning_rate": _log(1e-7, 1e-3),
    "trace": _log(0.005, 0.3),
    "neuron_type": {"choices": ["LIF", "AdaptiveLIF", "ReLU"]},
    "tau_rc": _log(0.005, 0.1, neuron_type="LIF"),
    "adaptation": _log(1e-3, 0.3, neuron_type="AdaptiveLIF"),
}

DEVELOPMENT: dict[str, Table] = {
    "transmission": _learning("transmission", _SIZE | _RULE, dimensions=2),
    "wide": _learning(f"{_HERE}:wide", _RULE | _DECAY | _POPULATIONS, neurons_per_dimension=20),
    # Under a decaying rate, the runs that end best start badly.
    "binding": _learning(
        "binding",
        _RULE | _DECAY | {"gain_exponent": _linear(0.0, 1.0), "error_radius": _log(0.1, 2.0)},
        dimensions=2,
        neurons_per_dimension=20,
        learning_time=12.0,
    ),
    "trade-off": _learning("transmission", _SIZE | _RULE | _DECAY, dimensions=2)
    | {"objectives": {"error": "min", "spikes": "min"}},
    "integrator": _model("integrator", _DECODING | {"tau": _log(0.005, 0.5)}),
    "oscillator": _model(
        "oscillator", _DECODING | {"tau": _log(0.005, 0.2), "gain": _linear(0.8, 1.5)}
    ),
    "product": _model(
        "product",
        _DECODING | {"neurons": _log(10, 200)},
        constraints={"spikes": {"max": 1000}},
    ),
    "square": _model(
        "square",
        _PES
        | {
            "encoders": {"choices": ["fixed", "Voja"]},
            "voja_rate": _log(1e-6, 1e-2, encoders="Voja"),
        },
        fixed={"neurons": 50},
    ),
    "convolution": _model(
        "convolution",
        _DECODING | {"neurons": _log(6, 100)},
        objectives={"error": "min", "spikes": "min"},
    ),
}

HELD_OUT: dict[str, Table] = {
    "arm": _learning(
        f"{_HERE}:arm",
        _SIZE | _RULE | _DECAY | {"gain_exponent": _linear(0.0, 1.0), "pre_radius": _log(0.5, 2.5)},
    ),
    "chain": _model(
        "chain",
        {
            f"{name}_{layer}": dimension
            for layer in range(3)
            for name, dimension in (_DECODING | {"tau": _log(0.002, 0.05)}).items()
        },
    ),
    "delay": _model(
        "delay",
        _PES | {"neurons": _log(30, 150), "window": _log(0.1, 1.0), "tau": _log(0.02, 0.3)},
        constraints={"spikes": {"max": 1500}},
    ),
    "leak": _model(
        "leak",
        _DECODING | {"neurons": _log(8, 300), "tau": _log(0.01, 0.2)},
        objectives={"error": "min", "spikes": "min"},
    ),
}

TASKS = DEVELOPMENT | HELD_OUT
