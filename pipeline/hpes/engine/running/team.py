"""The threads that share a large model's step. None outlives a run, so a fork loses nothing."""

from threading import Thread

import numpy as np

from hpes.engine.compiling.assembler import Table
from hpes.engine.compiling.instructions import Block, Call
from hpes.engine.kernels import loop
from hpes.engine.kernels.jit import LANES


class Team:
    """A second table for a step, in which each phase with several tasks is one row.

    Args:
        table: The step for one thread.
        phases: The rows of `table` that make up each task of each phase.
    """

    def __init__(self, table: Table, phases: list[list[range]], threads: int) -> None:
        shared = [phase for phase in phases if len(phase) > 1]
        self.size = min(threads, max(map(len, shared)))
        self._state = Block.standalone(loop.TEAM_SLOTS, np.int64)
        self._helpers: list[Thread] = []

        # The layouts are those that `loop._take_tasks` describes.
        tasks = [(0, task.start, task.stop) for phase in shared for task in phase]
        self._tasks = Block.standalone(LANES * len(tasks), np.int64)
        self._tasks.values.reshape(-1, LANES)[:, :3] = tasks
        counts = np.array([len(phase) for phase in shared])
        spans = np.transpose([counts.cumsum() - counts, counts]).ravel()
        plan = np.array([table.rows.address, self._tasks.address, *spans])
        self._plan = Block.standalone(plan.size, np.int64, plan)

        arguments = [(self._state, self._plan, index) for index in range(len(shared))]
        self._offers = Table([Call(loop.run_phase, each) for each in arguments])
        offers, alone = iter(self._offers.rows.values.reshape(-1, 2)), table.rows.values
        rows = np.concatenate(
            [next(offers) if len(p) > 1 else alone[2 * p[0].start : 2 * p[0].stop] for p in phases]
        )
        self.rows = Block.standalone(rows.size, np.int64, rows)

    def summon(self) -> None:
        self._state.values[loop.DISMISSED] = 0
        for index in range(1, self.size):
            arguments = self._state.values, self._plan.values, index / self.size
            helper = Thread(target=loop.assist, args=arguments, name="hpes", daemon=True)
            helper.start()
            self._helpers.append(helper)

    def dismiss(self) -> None:
        self._state.values[loop.DISMISSED] = 1
        for helper in self._helpers:
            helper.join()
        self._helpers.clear()
