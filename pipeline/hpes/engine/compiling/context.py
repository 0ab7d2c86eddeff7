"""Maps Nengo's signals to blocks, and gathers the instructions that operators become."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol

import numpy as np
from nengo.builder import Model, Operator, Signal
from nengo.builder.neurons import SimNeurons

from hpes.engine.compiling.feeds import Feed
from hpes.engine.compiling.instructions import Block, Call, Instruction, Slice
from hpes.engine.kernels import matrices, vectors
from hpes.engine.kernels.jit import LANES
from hpes.engine.kernels.jit.kernel import Kernel

SHORT_SLICE = 32
"""Shorter slices are copied element by element, all in one merged call."""


class NoKernelError(Exception):
    """An operator must run in Python. Raised with the reason, before its signals are written."""


class LearnedMatrix(Protocol):
    """Learned weights, in whichever form they are kept."""

    def read(self) -> np.ndarray: ...
    def write(self, values: Any) -> None: ...


def is_whole(signal: Signal) -> bool:
    """Whether a signal is all of its base, in the base's order."""
    return not signal.is_view or (
        signal.size == signal.base.size and signal.initial_value.flags.c_contiguous
    )


def positions(signal: Signal) -> np.ndarray:
    """Where each element of a signal lies in its base."""
    found = np.array(signal.elemoffset)
    for length, stride in zip(signal.shape, signal.elemstrides, strict=True):
        found = found[..., None] + stride * np.arange(length)
    return found


def index_block(indices: Any) -> Block:
    return Block.standalone(np.size(indices), np.int32, indices)


class Context:
    """What the functions that lower single operators share."""

    def __init__(self, model: Model, dtype: np.dtype, keeps_everything: bool) -> None:
        self.model, self.dt, self.dtype = model, model.dt, dtype
        self.keeps_everything = keeps_everything
        self.step: list[Instruction] = []
        self.blocks: dict[Signal, Block] = {model.step: Block.standalone(1, np.int64)}
        self.clock = self.blocks[model.step]
        self.zeros = Block(LANES)
        self.hidden_state: dict[tuple[Operator, str], Block] = {}
        """State that lives in no signal, by the operator that it belongs to."""
        self.learned: dict[Signal, LearnedMatrix] = {}
        self.unneeded: set[Operator] = set()
        """Those whose work a learned matrix does in its own way."""
        self.feeds: dict[Operator, Feed] = {}
        self.active_lists: dict[Any, Block] = {}
        self._memos: dict[Any, Any] = {}

        self.users: dict[Signal, list[Operator]] = defaultdict(list)
        self.writers: dict[Signal, list[Operator]] = defaultdict(list)
        for op in model.operators:
            for base in {signal.base for signal in op.all_signals}:
                self.users[base].append(op)
            for base in {signal.base for signal in op.sets + op.incs + op.updates}:
                self.writers[base].append(op)

    def emit(self, kernel: Kernel, *arguments: Any) -> None:
        self.step.append(Call(kernel, *arguments))

    def once(self, key: Any, make: Callable[[], Any]) -> Any:
        """`make()`, computed only the first time that `key` is seen."""
        if key not in self._memos:
            self._memos[key] = make()
        return self._memos[key]

    def is_constant(self, signal: Signal) -> bool:
        return signal.base.readonly and not self.writers[signal.base]

    def neurons_behind(self, signal: Signal) -> Any:
        """The neuron type whose output this is, or None."""
        for op in self.writers[signal.base]:
            if isinstance(op, SimNeurons) and op.output.base is signal.base:
                return op.neurons
        return None

    def block(self, signal: Signal) -> Block:
        """The block that holds a signal's base."""
        base = signal.base
        if base not in self.blocks:
            if base.dtype.kind == "f":
                self.blocks[base] = Block.holding(base.initial_value)
            else:
                self.blocks[base] = Block.standalone(base.size, base.dtype, base.initial_value)
        return self.blocks[base]

    def constant(self, value: float, size: int = 1) -> Block:
        if value == 0:
            self.zeros.size = max(self.zeros.size, size)
            return self.zeros
        return self.once((value, size), lambda: Block.holding(np.full(size, value)))

    def cleared(self, size: int) -> Block:
        """A temporary that is zero at this point of each step."""
        block = Block(size)
        self.emit(vectors.copy, block, self.constant(0, size), size)
        return block

    def read(self, signal: Signal) -> Block:
        """A block with the signal's value and nothing else, copied out if it is a view."""
        if is_whole(signal):
            return self.block(signal)
        if signal.initial_value.flags.c_contiguous:
            part = Block(signal.size)
            self.emit(vectors.take, part, Slice(self.block(signal), signal.elemoffset), signal.size)
            return part
        part = self.cleared(signal.size)
        self.scatter(part, np.arange(signal.size), self.block(signal), positions(signal), inc=False)
        return part

    def write(self, signal: Signal, values: Block, *, inc: bool) -> None:
        """Sets a signal to `values`, or adds them to it."""
        block, size = self.block(signal), signal.size
        whole = is_whole(signal)
        done = 0
        if whole or (size >= SHORT_SLICE and signal.initial_value.flags.c_contiguous):
            target = block if whole else Slice(block, signal.elemoffset)
            source = values if whole else Slice(values, 0)
            done = size if whole else size - size % LANES
            if inc:
                self.emit(vectors.add, target, target, source, done)
            else:
                self.emit(vectors.copy, target, source, done)
        if done < size:
            rest = positions(signal).ravel()[done:]
            self.scatter(block, rest, values, np.arange(done, size), inc=inc)

    @contextmanager
    def accumulator(self, signal: Signal) -> Iterator[Block]:
        """A block to add to; what is added ends up in `signal`."""
        if is_whole(signal):
            yield self.block(signal)
        else:
            yield (part := self.cleared(signal.size))
            self.write(signal, part, inc=True)

    def scatter(
        self, target: Block, targets: np.ndarray, source: Block, sources: np.ndarray, *, inc: bool
    ) -> None:
        """`target[targets] = source[sources]`, or `+=`."""
        kernel = vectors.scatter_add if inc else vectors.scatter
        indices = index_block(targets), index_block(sources)
        self.emit(kernel, target, source, *indices, targets.size)

    def new_active_list(self, signal: Signal) -> Block:
        """Room for the list of a signal's nonzero elements, which the caller fills."""
        block = Block.standalone(1 + signal.size + LANES, np.int32)
        self.active_lists[view_key(signal)] = block
        return block

    def active(self, signal: Signal, values: Block) -> Block:
        """A list that includes each nonzero element of `signal`, whose value is in `values`."""
        if self.neurons_behind(signal) is None:
            return self.once(("all", signal.size), lambda: every_index(signal.size))
        if view_key(signal) not in self.active_lists:
            self.emit(matrices.find_active, self.new_active_list(signal), values, signal.size)
        return self.active_lists[view_key(signal)]


def every_index(size: int) -> Block:
    return index_block([size, *range(size), *[0] * LANES])


def view_key(signal: Signal) -> Any:
    """Equal for signals that are the same elements."""
    if is_whole(signal):
        return signal.base
    return signal.base, signal.offset, signal.shape, signal.strides
