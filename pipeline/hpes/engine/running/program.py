"""A model, lowered, optimised and assembled, together with its current state."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import numpy as np
from nengo.builder import Model, Operator
from nengo.builder.operator import SimPyFunc
from nengo.builder.processes import SimProcess
from nengo.utils.numpy import maxint

from hpes.engine.compiling import optimizer
from hpes.engine.compiling.assembler import Arena, Table
from hpes.engine.compiling.context import Context, positions
from hpes.engine.compiling.feeds import can_feed
from hpes.engine.compiling.instructions import Block, Call, Instruction, PythonCall, Step
from hpes.engine.compiling.lowering import Graph, lower
from hpes.engine.kernels import timing
from hpes.engine.kernels.jit.kernel import In
from hpes.engine.running import python_steps
from hpes.engine.running.probes import Recording
from hpes.engine.running.signals import LiveSignals, Signals

FEED_VALUES = 2**16
"""How many input values are computed ahead in all; they should stay in the cache."""


@dataclass(eq=False)
class PythonStage:
    """A Python call in each step, for one operator or a batch of them, and its sampled cost."""

    calls: list[PythonCall]
    step: Step = field(init=False)
    seconds: float = 0.0
    samples: int = 0


class Program:
    """The stages of a step, and the memory that they work on."""

    def __init__(
        self,
        model: Model,
        order: list[Operator],
        graph: Graph,
        dtype: np.dtype,
        keeps_everything: bool,
    ) -> None:
        self._order = order
        self.context = context = Context(model, dtype, keeps_everything)
        self.clock = context.clock.data
        self.recordings = {p: Recording(p, model.sig[p]["in"], model.dt) for p in model.probes}
        self.python_recordings: list[Recording] = []
        self._lower_probes(side_effects=lower(context, order, graph))

        step, kept = self._optimise()
        carried = optimizer.carried_blocks(step)

        context.feeds = {op: feed for op, feed in context.feeds.items() if feed.table in carried}
        self.feeds = list(context.feeds.values())
        width = sum(feed.size for feed in self.feeds)
        self.max_chunk = int(np.clip(FEED_VALUES // width, 16, 8192)) if width else 2**20
        for feed in self.feeds:
            feed.table.size = self.max_chunk * feed.size

        used = [block for instruction in step for block, _ in instruction.accesses()]
        self.arena = Arena([*used, *kept], optimizer.share_temporaries(step, kept))
        written = {block for each in step for block, role in each.accesses() if role is not In}
        self.state_blocks = carried & written
        """What one step hands to the next."""
        self.signals = Signals(context, kept | carried)
        self.settable = {
            signal: block
            for signal, block in context.blocks.items()
            if (block in kept or block in carried) and not context.is_constant(signal)
        }
        """The signals that a step or the user can change."""

        self._kept, self._has_started = kept, False
        self.stages = self._assemble(step)

    def start(self, rng: np.random.RandomState, seeds: Mapping[Operator, int]) -> None:
        """Goes to time 0. Processes that are not in `seeds` draw theirs from `rng`."""
        if self._has_started:
            self._rewind()
        self._has_started = True
        self.rng, self.seeds = rng, dict(seeds)
        self.generators: dict[tuple[Operator, str], np.random.RandomState] = {}
        stages = [stage for stage in self.stages if isinstance(stage, PythonStage)]
        steps = self._start_operators({call.operator for stage in stages for call in stage.calls})
        for stage in stages:
            ops, arena = [call.operator for call in stage.calls], self.arena.whole.data
            if len(ops) > 1:
                stage.step = python_steps.neurons_step(ops, arena, self._locate, self.context.dt)
            else:
                stage.step = steps[ops[0]]

    def _rewind(self) -> None:
        for block in *self.settable.values(), *self.context.hidden_state.values():
            if block.data is not None:
                block.reset()
        for weights, matrix in self.context.learned.items():
            matrix.write(weights.initial_value)
        for recording in self.recordings.values():
            recording.clear()

    def _lower_probes(self, side_effects: Block) -> None:
        context = self.context
        for recording in self.recordings.values():
            signal = recording.signal
            if signal in context.learned or signal.sparse or signal.dtype.kind != "f":
                recording.transposed = signal in context.learned
                self.python_recordings.append(recording)
            else:
                values = context.read(signal)
                arguments = values, context.clock, side_effects, signal.size, recording.period
                context.emit(timing.record, recording.log, *arguments)

    def _optimise(self) -> tuple[list[Instruction], set[Block]]:
        """The final step, and the blocks that must hold their own value after it."""
        context, step = self.context, self.context.step
        kept = {b for each in step if isinstance(each, PythonCall) for b, _ in each.accesses()}
        wanted = [recording.signal for recording in self.python_recordings]
        if context.keeps_everything:
            # Kernels keep deltas and the states of filters in forms of their own.
            used = {block for each in step for block, _ in each.accesses()}
            wanted += [signal for signal, block in context.blocks.items() if block in used]
        for signal in wanted:
            if not (signal.sparse or context.is_constant(signal) or signal in context.learned):
                kept.add(context.block(signal))
        optimizer.propagate_copies(step, context.zeros)
        return optimizer.schedule(optimizer.drop_unread(step, kept)), kept

    def _start_operators(self, in_python: set[Operator]) -> dict[Operator, Step]:
        """Makes the step functions. Seeds are drawn in Nengo's order, so noise is the same."""
        steps, dt, rng = {}, self.context.dt, self.rng
        signals = LiveSignals(self.context, self._kept)
        for op in self._order:
            feed = self.context.feeds.get(op)
            if type(op) is SimProcess:
                seed = rng.randint(maxint) if op.process.seed is None else op.process.seed
                if not (feed or op in in_python):
                    if can_feed(op.process):  # nothing reads it, but Nengo would still check it
                        unused = np.random.RandomState(seed)
                        op.process.make_step((0,), op.output.shape, dt, unused, {})
                    continue
                own = np.random.RandomState(self.seeds.setdefault(op, seed))
                self.generators[op, "rng"] = own
                if feed:
                    feed.start(own)
                else:
                    steps[op] = python_steps.process_step(op, signals, dt, own)
            elif type(op) is SimPyFunc:
                steps[op] = python_steps.function_step(op, signals)
            elif op in in_python:
                op.init_signals(signals)
                steps[op] = op.make_step(signals, dt, rng)
                extra = getattr(op, "state_extra", {})
                self.generators |= {(op, name): generator for name, generator in extra.items()}
        return steps

    def _assemble(self, step: list[Instruction]) -> list[Table | PythonStage]:
        stages: list[Table | PythonStage] = []
        for compiled, group in groupby(step, key=lambda each: isinstance(each, Call)):
            run: list[Any] = list(group)
            if compiled:
                stages.append(Table(run, self.arena))
            else:
                stages += map(PythonStage, optimizer.batches(run))
        return stages

    def _locate(self, signal: Any) -> np.ndarray:
        return self.arena.starts[self.context.block(signal)] + positions(signal)
