"""What the engine takes from the private parts of NumPy, Nengo and Python, each with a test.

Numba's are in `kernels.jit`, and those of Nengo's builder in `building.internals`.
"""

import _signal  # type: ignore[import-not-found]
from contextvars import Token
from typing import Any

import numpy as np
from numpy._core.umath import _extobj_contextvar, _make_extobj

# `signal` wraps these in conversions to enums, which take longer than a small model's step.
get_signal_handler, set_signal_handler = _signal.getsignal, _signal.signal

ARRAY_FIELDS = object.__basicsize__
"""Where an array's C struct has `data`, `nd`, `dimensions`, `strides`, `base` and `descr`."""


class StrictErrors:
    """Nengo's `np.errstate(invalid="raise", divide="ignore")`, at a fifth of the cost."""

    def __init__(self) -> None:
        self._outside: Any = None
        self._inside: Any = None
        self.exit = _extobj_contextvar.reset

    def enter(self) -> Token[Any]:
        if (outside := _extobj_contextvar.get()) is not self._outside:
            self._outside, self._inside = outside, _make_extobj(invalid="raise", divide="ignore")
        return _extobj_contextvar.set(self._inside)


def uniform_source(rng: np.random.RandomState) -> tuple[int, int]:
    """The addresses of the C function behind `rng.random_sample`, and of its one argument."""
    interface = rng._bit_generator.ctypes
    return np.frombuffer(interface.next_double, np.int64).item(), interface.state_address


def white_signal_period(step: Any) -> np.ndarray:
    """The whole period that a step function of `WhiteSignal` plays."""
    return step.__closure__[step.__code__.co_freevars.index("signal")].cell_contents
