"""A model, lowered, optimised and assembled, together with its current state."""

from collections.abc import Mapping
from itertools import groupby
from time import perf_counter
from typing import Any

import nengo
import numpy as np
from nengo.builder import Model, Operator
from nengo.builder.operator import SimPyFunc
from nengo.builder.processes import SimProcess
from nengo.utils.numpy import maxint

from hpes.engine.compiling import optimizer, ordering, phases
from hpes.engine.compiling.assembler import Arena, Table
from hpes.engine.compiling.context import Context, positions
from hpes.engine.compiling.feeds import can_feed
from hpes.engine.compiling.instructions import Block, Call, Instruction, PythonCall, Scatter
from hpes.engine.compiling.lowering import lower
from hpes.engine.kernels import loop, python
from hpes.engine.running import python_steps
from hpes.engine.running.probes import Recording
from hpes.engine.running.python_steps import PythonRow, Step
from hpes.engine.running.signals import LiveSignals
from hpes.engine.running.team import Team

FEED_VALUES = 2**16
"""How many input values are computed ahead in all; they should stay in the cache."""

_CONSTANTS = Block.standalone(len(python.CONSTANTS), np.int64, [*map(id, python.CONSTANTS)])


class Program:
    """The table of a step's calls, and the memory that they work on."""

    def __init__(self, model: Model, dtype: np.dtype, keeps_everything: bool, threads: int) -> None:
        self.seconds: dict[str, float] = {}
        """What each stage of making it took."""
        self._lap_started = perf_counter()
        graph = ordering.dependencies(model.operators)
        self.order = ordering.step_order(graph)
        self._lap("ordering operators")

        self.context = context = Context(model, dtype, keeps_everything)
        self.control = Block.standalone(loop.CONTROL_SLOTS, np.int64)
        self.recordings = {p: Recording(p, model.sig[p]["in"], model.dt) for p in model.probes}
        lower(context, self.order, graph, self.recordings.values())
        self._lap("choosing kernels")

        step, self._kept = self._optimise()
        carried = optimizer.carried_blocks(step)
        self.lasting = self._kept | carried
        """The blocks that hold their own value between steps."""
        self._size_feeds(carried)
        plan = phases.plan(step, threads, context.zeros)
        tasks = [task for phase in plan for task in phase]
        aliases = optimizer.share_temporaries(tasks, self.lasting)
        self._lap("optimising")

        self.arena = Arena([each for task in tasks for each in task], self.lasting, aliases)
        self.state_blocks = carried & self.arena.written
        """What one step hands to the next."""
        self.python_rows: dict[int, PythonRow] = {}
        calls: list[Call] = []
        rows = [[self._assemble(task, calls) for task in phase] for phase in plan]
        self.table = Table(calls)
        self.team = Team(self.table, rows, threads) if len(tasks) > 1 else None
        self._has_started = False
        self._lap("laying out memory and loading kernels")

    def start(self, rng: np.random.RandomState, seeds: Mapping[Operator, int]) -> None:
        """Goes to time 0. Processes that are not in `seeds` draw theirs from `rng`."""
        self._lap_started = perf_counter()
        if self._has_started:
            self._rewind()
        self._has_started = True
        self.rng, self.seeds = rng, dict(seeds)
        self.gaps: set[Operator] = set()
        self.generators: dict[tuple[Operator, str], Any] = dict(self.context.generators)
        signals, rows = LiveSignals(self.context, self._kept), self.python_rows.values()
        steps = self._start_operators({call.owner for row in rows for call in row.calls}, signals)
        for row in rows:
            if isinstance(row.owner, Recording):
                row.bind(self._probe_step(row.owner, signals))
            elif len(row.calls) > 1:
                ops, arena = [call.owner for call in row.calls], self.arena.whole.values
                row.bind(python_steps.neurons_step(ops, arena, self._locate, self.context.dt))
            else:
                row.bind(steps[row.owner])
        self._lap("starting inputs")

    def settable(self) -> dict[Any, Block]:
        """The signals that a step or the user can change in place."""
        context = self.context
        return {
            signal: block
            for signal, block in context.blocks.items()
            if block in self.lasting and not context.is_constant(signal)
        }

    def _lap(self, stage: str) -> None:
        now = perf_counter()
        self.seconds[stage], self._lap_started = now - self._lap_started, now

    def _rewind(self) -> None:
        for block in *self.settable().values(), *self.context.hidden_state.values():
            block.reset()
        for weights, matrix in self.context.learned.items():
            matrix.write(weights.initial_value)
        for recording in self.recordings.values():
            recording.clear()

    def _optimise(self) -> tuple[list[Instruction], set[Block]]:
        """The final step, and the blocks that must hold their own value after it."""
        context, step = self.context, self.context.step
        kept = {b for each in step if type(each) is PythonCall for b in each.reads + each.writes}
        if context.keeps_everything:
            # Kernels keep deltas and the states of filters in forms of their own.
            used = {block for each in step for block in each.reads + each.writes}
            kept |= used.intersection(context.blocks.values())
        optimizer.propagate_copies(step, context.zeros)
        context.step = []
        return optimizer.schedule(optimizer.drop_unread(step, kept)), kept

    def _size_feeds(self, read: set[Block]) -> None:
        feeds = {op: feed for op, feed in self.context.feeds.items() if feed.table in read}
        self.context.feeds, self.feeds = feeds, list(feeds.values())
        width = sum(feed.size for feed in self.feeds)
        for feed in self.feeds:
            feed.table.size = min(max(FEED_VALUES // width, 16), 8192) * feed.size

    def _assemble(self, task: list[Instruction], calls: list[Call]) -> range:
        """Appends a task's calls, and returns where they are."""
        first = len(calls)
        for _, group in groupby(task, key=optimizer.merge_key):
            run: list[Any] = list(group)
            if type(run[0]) is Call:
                calls += run
            elif type(run[0]) is Scatter:
                calls.append(self.arena.merge(run))
            else:
                for batch in optimizer.batches(run):
                    row = self.python_rows[len(calls)] = PythonRow(batch)
                    arguments = self.control, row.block, _CONSTANTS, len(calls)
                    calls.append(Call(python.call_python, arguments))
        return range(first, len(calls))

    def _start_operators(self, in_python: set[Any], signals: LiveSignals) -> dict[Operator, Step]:
        """Makes the step functions. Seeds are drawn in Nengo's order, so noise is the same."""
        steps, dt, feeds = {}, self.context.dt, self.context.feeds
        unused_seeds = 0  # Nengo draws one for each synapse too
        for op in self.order:
            if op not in in_python and op not in feeds:
                if type(op) is SimProcess:
                    unused_seeds += op.process.seed is None
                    if can_feed(op.process):  # nothing reads it, but Nengo would still check it
                        op.process.make_step(
                            (0,), op.output.shape, dt, np.random.RandomState(0), {}
                        )
            elif type(op) is SimPyFunc:
                steps[op] = python_steps.function_step(op, signals)
            else:
                self.rng.randint(maxint, size=unused_seeds)
                unused_seeds = 0
                if op in feeds:
                    feeds[op].start(self._generator(op))
                elif type(op) is SimProcess:
                    rng = self._generator(op)
                    steps[op] = python_steps.process_step(op, signals, dt, rng, self.gaps)
                else:
                    op.init_signals(signals)
                    steps[op] = Step(op.make_step(signals, dt, self.rng))
                    extra = getattr(op, "state_extra", {})
                    self.generators |= {(op, name): each for name, each in extra.items()}
        self.rng.randint(maxint, size=unused_seeds)
        return steps

    def _generator(self, op: SimProcess) -> Any:
        process = op.process
        if getattr(process.get_rng, "__func__", None) is nengo.Process.get_rng:
            seed = self.rng.randint(maxint) if process.seed is None else process.seed
            own = np.random.RandomState(self.seeds.setdefault(op, seed))
        else:
            own = process.get_rng(self.rng)
        self.generators[op, "rng"] = own
        return own

    def _probe_step(self, recording: Recording, signals: LiveSignals) -> Step:
        clock, values = self.context.clock.values, signals[recording.signal]
        return Step(lambda: recording.append(clock.item(), values))

    def _locate(self, signal: Any) -> np.ndarray:
        block = self.context.block(signal)
        return block.offset // block.dtype.itemsize + np.asarray(positions(signal))
