"""What the engine takes from the private parts of NumPy, Nengo and Python, each with a test.

Numba's are in `kernels.jit`, and those of Nengo's builder in `building.internals`.
"""

import _signal  # type: ignore[import-not-found]
from typing import Any

import numpy as np
from numpy._core.umath import _extobj_contextvar, _make_extobj

# `signal` wraps these in conversions to enums, which take longer than a small model's step.
get_signal_handler, set_signal_handler = _signal.getsignal, _signal.signal

ARRAY_FIELDS = object.__basicsize__
"""Where an array's C struct has `data`, `nd`, `dimensions`, `strides`, `base` and `descr`."""

get_error_state, set_error_state = _extobj_contextvar.get, _extobj_contextvar.set
"""All that `np.errstate` changes, as one object. Setting it takes a fifth of the time."""


def strict_error_state() -> Any:
    """The present state, with the changes that Nengo makes for a step."""
    return _make_extobj(invalid="raise", divide="ignore")


def uniform_source(rng: np.random.RandomState) -> tuple[int, int]:
    """The addresses of the C function behind `rng.random_sample`, and of its one argument."""
    interface = rng._bit_generator.ctypes
    return np.frombuffer(interface.next_double, np.int64).item(), interface.state_address


def white_signal_period(step: Any) -> np.ndarray:
    """The whole period that a step function of `WhiteSignal` plays."""
    return step.__closure__[step.__code__.co_freevars.index("signal")].cell_contents
