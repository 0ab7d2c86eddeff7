"""Inputs that depend on time alone, computed for many steps at once just before those steps.

Only Nengo's own processes qualify. A Python function of time may read state that changes under it.
"""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from nengo.dists import Gaussian, Uniform
from nengo.processes import Piecewise, PresentInput, WhiteNoise, WhiteSignal

from hpes.engine.compiling.instructions import Block

FEW_STEPS = 4
"""Up to this many, the process's own step function is quicker than NumPy."""


def can_feed(process: Any) -> bool:
    if type(process) is WhiteNoise:
        # These draw the same numbers many at a time as they do one by one.
        return type(process.dist) in (Gaussian, Uniform)
    if type(process) is Piecewise:
        return not any(callable(piece) for piece in process.data.values())
    return type(process) in (PresentInput, WhiteSignal)


class Feed:
    """A table with a process's value at each of the coming steps."""

    def __init__(self, process: Any, size: int, dt: float) -> None:
        self.process, self.size, self.dt = process, size, dt
        self.table = Block(size)
        self.first_step = Block.standalone(1, np.int64)

    def start(self, rng: np.random.RandomState) -> None:
        self._step = self.process.make_step((0,), (self.size,), self.dt, rng, {})
        self._rng = rng if isinstance(self.process, WhiteNoise) else None
        self._before: Any = None
        self._at_steps = self._vectorised(rng)
        self._rows = self.table.values.reshape(-1, self.size)

    def fill(self, first: int, count: int) -> None:
        self._before = self._rng and self._rng.get_state()
        self.first_step.data[0] = first
        if count > FEW_STEPS:
            self._rows[:count] = self._at_steps(np.arange(first, first + count))
            return
        for row in range(count):
            self._rows[row] = self._step((first + row) * self.dt)

    def take_back(self, first_unused: int) -> None:
        """Undoes the draws for steps that an interrupted run did not reach."""
        first = self.first_step.data.item(0)
        if self._rng and self._before:
            self._rng.set_state(self._before)
            self.fill(first, first_unused - first)

    def _vectorised(self, rng: np.random.RandomState) -> Callable[[np.ndarray], np.ndarray]:
        """The step function for an array of step numbers, rounding just as Nengo's does."""
        process, dt, size = self.process, self.dt, self.size
        if isinstance(process, WhiteNoise):
            scale = 1.0 / np.sqrt(dt) if process.scale else 1
            return lambda steps: scale * process.dist.sample(len(steps), size, rng=rng)

        if isinstance(process, WhiteSignal):
            period = inspect.getclosurevars(self._step).nonlocals["signal"]
            return lambda steps: period.take(steps % len(period), axis=0)

        if isinstance(process, PresentInput):
            inputs, shown = process.inputs.reshape(-1, size), float(process.presentation_time)
            return lambda steps: inputs.take(
                ((steps * dt - dt) / shown + 1e-7).astype(int) % len(inputs), axis=0
            )

        if process.interpolation != "zero":
            return lambda steps: self._step(steps * dt).reshape(-1, size)
        starts = sorted(process.data)
        pieces = np.array([np.zeros(size), *(process.data[start] for start in starts)])
        return lambda steps: pieces[np.searchsorted(starts, steps * dt + 0.5 * dt)]
