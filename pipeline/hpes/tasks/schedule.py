"""When a run learns and when it is tested."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hpes.tasks.signals import DT, Array

MAX_STEPS_HELD = 20_000
"""Between tests, what the probes have gathered is dropped at least this often."""


@dataclass(frozen=True)
class Schedule:
    """Tests with learning between them, counted in ticks: presentations, or samples."""

    steps_per_tick: int
    tests: tuple[slice, ...]

    @classmethod
    def spread(
        cls, tick: float, learning_time: float, tests: int, test_time: float, final_test_time: float
    ) -> Schedule:
        """`tests` tests, each followed by an equal share of the learning, and then a final test.

        Times are in seconds, and are rounded to whole ticks.
        """
        steps_per_tick = round(tick / DT)
        tick = steps_per_tick * DT
        length, final_length = (max(1, round(t / tick)) for t in (test_time, final_test_time))
        learning = round(learning_time / tick)
        starts = [i * length + round(i * learning / tests) for i in range(tests)]
        final = tests * length + learning
        windows = [slice(start, start + length) for start in starts]
        return cls(steps_per_tick, (*windows, slice(final, final + final_length)))

    @property
    def ticks(self) -> int:
        return self.tests[-1].stop

    @property
    def steps(self) -> int:
        return self.ticks * self.steps_per_tick

    def testing(self) -> NDArray[np.bool_]:
        """Whether each tick is in a test."""
        testing = np.zeros(self.ticks, bool)
        for test in self.tests:
            testing[test] = True
        return testing

    def learning_times(self) -> list[float]:
        """The seconds of learning that came before each test."""
        learned = np.cumsum(~self.testing()) * self.steps_per_tick * DT
        return [round(float(learned[test.start]), 6) for test in self.tests]

    def decay(self, factor: float) -> Array:
        """For each tick, a rate that falls from 1 to `1 / factor` as learning goes on."""
        learned = np.cumsum(~self.testing())
        return factor ** -(learned / max(1, learned[-1]))

    def run(self, sim: Any) -> Iterator[slice]:
        """Runs a simulator to the end, yielding each test while the probes hold just that test."""
        for test in self.tests:
            advance(sim, test.start * self.steps_per_tick)
            sim.clear_probes()
            sim.run_steps((test.stop - test.start) * self.steps_per_tick)
            yield test


def advance(sim: Any, step: int) -> None:
    """Runs a simulator up to `step`. The probes keep only the last stretch."""
    while (steps := step - sim.n_steps) > 0:
        sim.clear_probes()
        sim.run_steps(min(steps, MAX_STEPS_HELD))
