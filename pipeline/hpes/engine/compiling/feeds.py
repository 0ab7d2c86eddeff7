"""Inputs that depend on time alone, computed for many steps at once, ahead of those steps.

Only Nengo's own processes qualify. A Python function of time may read state that changes under it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from nengo.dists import Gaussian, Uniform
from nengo.processes import Piecewise, PresentInput, WhiteNoise, WhiteSignal

from hpes.engine.compiling.instructions import Block
from hpes.engine.internals import white_signal_period


def can_feed(process: Any) -> bool:
    if type(process) is WhiteNoise:
        # These draw the same numbers many at a time as they do one by one.
        return type(process.dist) in (Gaussian, Uniform)
    if type(process) is Piecewise:
        return not any(callable(piece) for piece in process.data.values())
    return type(process) in (WhiteSignal, PresentInput)


class Feed:
    """A table with a process's value at each step in `range(*span)`.

    An interrupt in `fill` or `rewind` leaves the table empty, and is made good by the next call.
    """

    def __init__(self, process: Any, size: int, dt: float) -> None:
        self.process, self.size, self.dt = process, size, dt
        self.is_fixed = type(process) is not PresentInput
        """If not, the user may change its values between runs, so none are computed beyond one."""
        self.table = Block(size)
        self.span = Block.standalone(2, np.int64)
        self._span = self.span.values.data

    def start(self, rng: np.random.RandomState) -> None:
        self._rng = rng if type(self.process) is WhiteNoise else None
        self._drawn_from: tuple[int, Any] | None = None
        self._at_steps = self._vectorised(rng)
        self._rows = self.table.values.reshape(-1, self.size)
        self._span[1] = 0

    def fill(self, first: int, count: int) -> int:
        """Computes up to `count` steps if step `first` is missing. Returns how many are ready."""
        if not self._span[0] <= first < self._span[1]:
            self.rewind(first)
            self._drawn_from = (first, self._rng.get_state()) if self._rng else None
            count = min(count, len(self._rows))
            self._rows[:count] = self._at_steps(np.arange(first, first + count))
            self._span[0], self._span[1] = first, first + count
        return self._span[1] - first

    def rewind(self, step: int) -> None:
        """Empties the table, and takes back what was drawn for `step` and later."""
        is_used_up, self._span[1] = step == self._span[1], 0
        if self._rng and self._drawn_from and not is_used_up:
            first, state = self._drawn_from
            self._rng.set_state(state)
            self._at_steps(np.arange(first, min(step, first + len(self._rows))))

    def _vectorised(self, rng: np.random.RandomState) -> Callable[[np.ndarray], np.ndarray]:
        """The step function for an array of step numbers, rounding just as Nengo's does."""
        process, dt, size = self.process, self.dt, self.size
        step = process.make_step((0,), (size,), dt, rng, {})
        if type(process) is WhiteNoise:
            scale = 1.0 / np.sqrt(dt) if process.scale else 1
            return lambda steps: scale * process.dist.sample(len(steps), size, rng=rng)

        if type(process) is WhiteSignal:
            period = white_signal_period(step)
            return lambda steps: period.take(steps % len(period), axis=0)

        if type(process) is PresentInput:
            rows, shown = process.inputs, float(process.presentation_time)

            def presented(steps: np.ndarray) -> np.ndarray:
                indices = ((steps * dt - dt) / shown + 1e-7).astype(int) % len(rows)
                return rows[indices].reshape(-1, size)

            return presented

        if process.interpolation != "zero":
            return lambda steps: step(steps * dt).reshape(-1, size)
        starts = sorted(process.data)
        pieces = np.array([np.zeros(size), *(process.data[start] for start in starts)])
        return lambda steps: pieces[np.searchsorted(starts, steps * dt + 0.5 * dt)]
