"""Runs a program in slices, between which Python fills inputs, reports progress and sees Ctrl-C."""

import inspect
import signal
from collections.abc import Callable
from time import perf_counter
from typing import Any

import numpy as np
from nengo.exceptions import SimulationError

from hpes.engine.compiling.instructions import Block
from hpes.engine.internals import (
    get_error_state,
    get_signal_handler,
    set_error_state,
    set_signal_handler,
    strict_error_state,
)
from hpes.engine.kernels import loop
from hpes.engine.kernels.loop import DONE, IS_SUSPECT, LEFT, NEXT_ROW, READY, RUNNING, STOP, SYNC
from hpes.engine.running.divergence import refuse_divergence
from hpes.engine.running.program import Program
from hpes.engine.running.signals import Signals
from hpes.engine.running.team import Team

SLICE_NS = 50_000_000
SHORTEST_TEAM_RUN_NS = 2_000_000
"""Starting and ending a thread takes about a tenth of this."""
SIGINT = int(signal.SIGINT)


class Runner:
    """Advances a program. How a run is cut into slices never affects its results."""

    def __init__(self, program: Program) -> None:
        self.program, self._team = program, program.team
        self.control = program.control.values.data
        self._clock = program.context.clock.values.data
        self.signals = Signals(program.context, program.lasting, self._set_syncing)
        self._sync, self._on_interrupt = self.signals.sync, self._hold_interrupt
        self._users_errors, self._strict_errors = get_error_state(), strict_error_state()
        self._calls_python = bool(program.python_rows)
        table, variables = program.table, program.arena.variables
        costs = Block.standalone(2 * len(table.calls), np.int64).values
        self.costs = costs[: len(table.calls)]
        """Estimates of each row's nanoseconds so far."""
        self.seconds_ahead = 0.0
        """Spent on inputs, and on room for samples."""
        self._loop = loop.run.bound(
            *(program.control.values, program.context.clock.values),
            *(table.rows.values, len(table.calls), self.costs),
            *((self._team or table).rows.values, variables, variables.size),
            holds_gil=self._calls_python,
        )
        self.control[loop.SLICE_NS] = SLICE_NS
        self.control[loop.TEAM_LENGTH] = self._team.rows.size // 2 if self._team else 0

    @property
    def n_steps(self) -> int:
        """Whole steps so far. A node that asks sees the last step, as in Nengo."""
        control = self.control
        return control[DONE] if control[RUNNING] else self._clock[0] - (control[NEXT_ROW] > 0)

    def start(self, rng: np.random.RandomState, seeds: dict[Any, int]) -> None:
        """Goes to time 0."""
        self.refuse_reentry()
        self._sync()
        self.control[READY] = self.control[NEXT_ROW] = self.control[IS_SUSPECT] = 0
        self.program.start(rng, seeds)
        self._sync()

    def run(self, steps: int, report: Callable[[int], None] | None = None) -> None:
        control = self.control
        if control[RUNNING]:
            self.refuse_reentry()
        control[LEFT] = steps
        if self._team and self._is_long(steps):
            self._run_guarded(report, self._team)
        elif self._calls_python or control[SYNC] or report or steps > control[READY]:
            self._run_guarded(report)
        else:  # nothing but compiled code, which no interrupt can cut short
            self._loop()
            if control[LEFT] or control[IS_SUSPECT]:
                self._run_guarded(None)

    def settle(self) -> None:
        """Brings the state to the end of a step, with nothing drawn ahead and no edit pending."""
        self.refuse_reentry()
        if self.control[NEXT_ROW]:
            self.run(1)
        self._sync()
        self.control[READY] = 0
        for feed in self.program.feeds:
            feed.rewind(self.n_steps + 1)

    def clear_probes(self) -> None:
        self.control[READY] = 0
        for recording in self.program.recordings.values():
            recording.clear()

    def refuse_reentry(self) -> None:
        if self.control[RUNNING]:
            raise SimulationError("A node cannot run, reset or save the simulator that calls it")

    def _run_guarded(self, report: Callable[[int], None] | None, team: Team | None = None) -> None:
        """Holds Ctrl-C back until the end of a step, so that no user's function is cut short."""
        if (errors := get_error_state()) is not self._users_errors:
            self._users_errors, self._strict_errors = errors, strict_error_state()
        self._handler = get_signal_handler(SIGINT)
        try:
            self._take_over(team)
            self._run_slices(report)
            self._hand_back(team)
        except BaseException:  # unlike `finally`, this also covers an interrupt while handing back
            self._hand_back(team)
            raise
        finally:
            if self.control[STOP]:
                self._pass_interrupt_on()

    def _take_over(self, team: Team | None) -> None:
        if callable(self._handler):
            try:  # noqa: SIM105 (`suppress` takes longer than a small model's step)
                set_signal_handler(SIGINT, self._on_interrupt)
            except ValueError:  # only the main thread handles signals
                pass
        set_error_state(self._strict_errors)
        if team:
            team.summon()

    def _hand_back(self, team: Team | None) -> None:
        """Undoes `_take_over`, however far that got, and may be repeated."""
        if team:
            team.dismiss()
        set_error_state(self._users_errors)
        if get_signal_handler(SIGINT) is self._on_interrupt:
            set_signal_handler(SIGINT, self._handler)

    def _run_slices(self, report: Callable[[int], None] | None) -> None:
        control = self.control
        try:
            if control[SYNC]:
                self._sync()
            while True:
                if control[IS_SUSPECT]:
                    control[IS_SUSPECT] = 0
                    refuse_divergence(self.program)
                if control[STOP]:
                    self._pass_interrupt_on()
                if (left := control[LEFT]) <= 0:
                    break
                if control[READY] <= 0:
                    self._prepare(left)
                self._loop()
                if report:
                    report(left - control[LEFT])
        finally:
            if control[SYNC]:
                self._sync()

    def _hold_interrupt(self, number: int, frame: Any) -> None:
        if self.control[STOP]:  # a second one: some function may never return
            self._pass_interrupt_on(frame)
        else:
            self.control[STOP] = 1

    def _pass_interrupt_on(self, frame: Any = None) -> None:
        self.control[STOP] = 0
        self._handler(SIGINT, frame or inspect.currentframe())

    def _prepare(self, left: int) -> None:
        started, program, now = perf_counter(), self.program, self.n_steps
        # Those who step one at a time get ever more at once.
        ahead = max(left, now, 16)
        rooms = [feed.fill(now + 1, ahead if feed.is_fixed else left) for feed in program.feeds]
        rooms += [recording.reserve(left) for recording in program.recordings.values()]
        self.control[DONE] = now
        self.control[READY] = min([2**62, *rooms])
        self.seconds_ahead += perf_counter() - started

    def _is_long(self, steps: int) -> bool:
        nanoseconds, timed = self.control[loop.TOTAL_NS], self.control[loop.TOTAL_STEPS]
        return steps * nanoseconds >= SHORTEST_TEAM_RUN_NS * timed

    def _set_syncing(self, is_needed: bool) -> None:
        self.control[SYNC] = id(self._sync) if is_needed else 0
