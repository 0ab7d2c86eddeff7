"""Runs a program in chunks, between which Python fills inputs, reports progress and sees Ctrl-C."""

from collections.abc import Callable
from functools import partial
from time import perf_counter

import numpy as np
from nengo.builder.neurons import SimNeurons
from nengo.exceptions import SimulationError

from hpes.engine.compiling.assembler import Table
from hpes.engine.compiling.instructions import Step
from hpes.engine.running.program import Program, PythonStage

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
        stages = program.stages
        self._loop = stages[0].run if len(stages) == 1 and type(stages[0]) is Table else None
        self._stepper = Stepper(stages)

    @property
    def n_steps(self) -> int:
        """Whole steps so far. A node that asks sees the last step, as in Nengo."""
        return self.program.clock.item(0) - self._stepper.is_mid_step

    def run(self, steps: int, report: Callable[[int], None] | None = None) -> None:
        self.refuse_reentry()
        left = steps
        while left > 0:
            started = perf_counter()
            count = self._run_chunk(left)
            left -= count
            self._adapt_chunk(count, perf_counter() - started)
            self._unchecked_steps += count
            if self._unchecked_steps >= STEPS_BETWEEN_CHECKS or (steps > 1 and not left):
                self._refuse_nan()
            if report:
                report(count)

    def finish_step(self) -> None:
        """Runs the rest of a step that an exception cut short."""
        if self._stepper.is_mid_step:
            self.run(1)

    def refuse_reentry(self) -> None:
        if self._stepper.is_running:
            raise SimulationError("A node cannot run, reset or save the simulator that calls it")

    def _run_chunk(self, left: int) -> int:
        program, now = self.program, self.n_steps
        due = [recording.next_due(now) for recording in program.python_recordings]
        count = min(left, self._chunk, program.max_chunk, *[step - now for step in due])
        for recording in program.recordings.values():
            recording.reserve(count, left)
        try:
            for feed in program.feeds:
                feed.fill(now + 1, count)
            (self._loop or self._stepper.run)(count)
        except BaseException:
            for feed in program.feeds:
                feed.take_back(self.n_steps + 1)
            raise
        finally:  # Ctrl-C is raised as the compiled loop returns
            for recording, step in zip(program.python_recordings, due, strict=True):
                if step == self.n_steps:
                    sample = program.signals[recording.signal]
                    recording.append(sample.toarray() if recording.signal.sparse else sample)
        return count

    def _adapt_chunk(self, count: int, seconds: float) -> None:
        self.seconds += seconds
        self.timed_steps += count
        if count == self._chunk or seconds > CHUNK_SECONDS:
            self._chunk = max(1, int(count * min(CHUNK_SECONDS / seconds, 16)))

    def _refuse_nan(self) -> None:
        """Raises as NumPy does in Nengo, where a model that has overflowed reaches its neurons."""
        self._unchecked_steps = 0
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


class Stepper:
    """Alternates between compiled and Python stages, and resumes where an exception left a step."""

    def __init__(self, stages: list[Table | PythonStage]) -> None:
        self.is_running = False
        self._stages = stages
        self._steps: list[Step] = [
            partial(stage.run, 1) if isinstance(stage, Table) else stage.step for stage in stages
        ]
        self._next = 0
        self._latest: Step | None = None

    @property
    def is_mid_step(self) -> bool:
        return self.is_running or self._next > 0

    def run(self, count: int) -> None:
        timed, steps, self._latest = 1 + count // STEPS_FOR_EACH_TIMED, self._steps, None
        try:
            self.is_running = True
            with np.errstate(invalid="raise", divide="ignore"):
                for _ in range(timed):
                    self._finish_step_timed()
                for _ in range(count - timed):
                    for self._latest in steps:
                        self._latest()
        except BaseException as error:
            self._note_where_to_resume(error)
            raise
        finally:
            self.is_running = False

    def _finish_step_timed(self) -> None:
        for stage, step in zip(self._stages[self._next :], self._steps[self._next :], strict=True):
            started = perf_counter()
            self._latest = step
            step()
            if isinstance(stage, PythonStage):
                stage.seconds += perf_counter() - started
                stage.samples += 1
        self._next = 0

    def _note_where_to_resume(self, error: BaseException) -> None:
        """Ctrl-C arrives after a compiled stage, but within a Python one, which is repeated."""
        if self._latest is not None:
            index = self._steps.index(self._latest)
            repeats = (
                isinstance(error, KeyboardInterrupt) and type(self._stages[index]) is not Table
            )
            self._next = index if repeats else (index + 1) % len(self._steps)
