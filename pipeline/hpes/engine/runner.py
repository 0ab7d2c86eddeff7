"""Runs a program in chunks, between which Python fills inputs, reports progress and sees Ctrl-C."""

from collections.abc import Callable
from functools import partial
from time import perf_counter

import numpy as np
from nengo.builder.neurons import SimNeurons

from hpes.engine.assembler import Table
from hpes.engine.program import Program, PythonStage

CHUNK_SECONDS = 0.05
STEPS_FOR_EACH_TIMED = 50
STEPS_BETWEEN_CHECKS = 256
"""Scanning for NaN costs about a step, so single steps are not each followed by a scan."""


class Runner:
    """Advances a program. How a run is cut into chunks never affects its results."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.seconds, self.timed_steps = 0.0, 0
        self._chunk = 16
        self._unchecked_steps = 0
        self._mid_step = False
        self._next_stage = 0
        self._is_compiled = len(program.stages) == 1 and isinstance(program.stages[0], Table)
        self._steps = [
            partial(stage.run, 1) if isinstance(stage, Table) else stage.step
            for stage in program.stages
        ]

    @property
    def n_steps(self) -> int:
        """Whole steps so far. A node that asks sees the last step, as in Nengo."""
        return self.program.clock.item(0) - self._mid_step

    def run(self, steps: int, report: Callable[[int], None] | None = None) -> None:
        program = self.program
        while steps > 0:
            now = self.n_steps
            due = [recording.next_due(now) for recording in program.python_recordings]
            count = min(steps, self._chunk, program.max_chunk, *[step - now for step in due])
            started = perf_counter()
            for feed in program.feeds:
                feed.fill(now + 1, count)
            for recording in program.recordings.values():
                recording.reserve(count, steps)
            try:
                if self._is_compiled:
                    program.stages[0].run(count)  # type: ignore[union-attr]
                else:
                    self._run_with_python(count)
            finally:  # Ctrl-C is raised as the compiled loop returns
                for recording, step in zip(program.python_recordings, due, strict=True):
                    if step == self.n_steps:
                        sample = program.signals[recording.signal]
                        recording.append(sample.toarray() if recording.signal.sparse else sample)
            self._after_chunk(count, perf_counter() - started)
            steps -= count
            if report:
                report(count)

    def finish_step(self) -> None:
        """Runs the rest of a step that an exception cut short."""
        if self._mid_step:
            self.run(1)

    def _run_with_python(self, count: int) -> None:
        stages, steps, step = self.program.stages, self._steps, None
        try:
            self._mid_step = True
            with np.errstate(invalid="raise", divide="ignore"):
                timed = 1 + count // STEPS_FOR_EACH_TIMED
                for _ in range(timed):
                    last = perf_counter()
                    for index in range(self._next_stage, len(steps)):
                        (step := steps[index])()
                        seconds, stage = perf_counter() - last, stages[index]
                        if isinstance(stage, PythonStage):
                            stage.seconds += seconds
                            stage.samples += 1
                        last = perf_counter()
                    self._next_stage = 0
                for _ in range(count - timed):
                    for step in steps:
                        step()
        except BaseException as error:
            if step is not None:
                # Ctrl-C arrives after a compiled stage but within a Python one, which is repeated.
                index = steps.index(step)
                repeats = isinstance(error, KeyboardInterrupt) and type(stages[index]) is not Table
                self._next_stage = index if repeats else (index + 1) % len(steps)
            raise
        finally:
            self._mid_step = self._next_stage > 0

    def _after_chunk(self, count: int, seconds: float) -> None:
        self.seconds += seconds
        self.timed_steps += count
        if count == self._chunk or seconds > CHUNK_SECONDS:
            self._chunk = max(1, int(count * min(CHUNK_SECONDS / seconds, 16)))
        self._unchecked_steps += count
        if self._unchecked_steps >= STEPS_BETWEEN_CHECKS:
            self._unchecked_steps = 0
            self._refuse_nan()

    def _refuse_nan(self) -> None:
        """Raises as NumPy does in Nengo, where a model that has overflowed reaches its neurons."""
        context = self.program.context
        if not np.isnan(self.program.arena.whole.data.min()):
            return
        for op in context.model.operators:
            if isinstance(op, SimNeurons) and "voltage" in op.state:
                voltage = op.state["voltage"]
                if np.isnan(self.program.signals[voltage]).any():
                    raise FloatingPointError(
                        f"the model diverged: {voltage.name} is not a number by "
                        f"t = {self.n_steps * context.dt:g} s"
                    )
