"""Maps Nengo's signals to blocks, and gathers the instructions that operators become."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
from nengo.builder import Model, Operator, Signal
from nengo.builder.neurons import SimNeurons
from nengo.transforms import SparseMatrix
from scipy.sparse import csr_matrix

from hpes.engine.compiling.feeds import Feed
from hpes.engine.compiling.instructions import (
    FLOAT64,
    INT32,
    Block,
    Call,
    Instruction,
    Scatter,
    Slice,
)
from hpes.engine.kernels import matrices, vectors
from hpes.engine.kernels.jit import LANES
from hpes.engine.kernels.jit.kernel import Kernel

SHORT_SLICE = 32
"""Shorter slices are copied element by element, all in one merged call."""


class NoKernelError(Exception):
    """An operator must run in Python. Raised with the reason, before its signals are written."""


class LearnedMatrix(Protocol):
    """A matrix that a learning rule changes, in whichever form it is kept."""

    is_live: bool
    """Whether `read` gives the matrix's own memory, and not a copy."""
    is_transposed: bool
    """Whether `lower_sample` writes one row for each input."""

    def read(self) -> np.ndarray: ...
    def write(self, values: Any) -> None: ...
    def lower_sample(self, log: Block) -> None:
        """Emits the calls that copy the matrix to where `kernels.probes.start_sample` says."""


def is_whole(signal: Signal) -> bool:
    """Whether a signal is all of its base, in the base's order."""
    if (base := signal.base) is signal:
        return True
    values = signal.initial_value
    return values.size == base.initial_value.size and values.flags.c_contiguous


def positions(signal: Signal) -> Any:
    """Where each element of a signal lies in its base: a range, or an array of its shape."""
    values = signal.initial_value
    first = signal.offset // values.itemsize
    if values.strides == (values.itemsize,):
        return range(first, first + values.size)
    found = np.array(first)
    for length, stride in zip(values.shape, signal.elemstrides, strict=True):
        found = found[..., None] + stride * np.arange(length)
    return found


def flat(indices: Any) -> Sequence[int]:
    return indices if type(indices) is range else indices.ravel().tolist()


def view_of(base: np.ndarray, signal: Signal) -> np.ndarray:
    """The part of `base`, the value of `signal.base`, that is `signal`."""
    if not signal.is_view:
        return base.reshape(signal.shape)
    start, strides = signal.elemoffset * base.itemsize, base.itemsize * np.array(signal.elemstrides)
    return np.ndarray(signal.shape, base.dtype, base, start, strides.tolist())


def index_block(indices: Any) -> Block:
    return Block(len(indices), indices, INT32)


def every_index(size: int) -> Block:
    """A list of active rows that names them all."""
    indices = np.arange(-1, size + LANES) % max(size, 1)
    indices[0] = size
    return index_block(indices)


def view_key(signal: Signal) -> Any:
    """Equal for signals that are the same elements."""
    if is_whole(signal):
        return signal.base
    return signal.base, signal.offset, signal.shape, signal.strides


class Context:
    """What the functions that lower single operators share."""

    def __init__(self, model: Model, dtype: np.dtype, keeps_everything: bool) -> None:
        self.model, self.dt, self.dtype = model, model.dt, dtype
        self.keeps_everything = keeps_everything
        self.step: list[Instruction] = []
        self.owner: Any = None
        """The operator or probe that is being lowered."""
        self.clock = Block.standalone(1, np.int64)
        self.blocks: dict[Signal, Block] = {model.step: self.clock}
        self.zeros = Block(LANES)
        self.side_effects = Block(1)
        """Stands for all state outside the model. Each Python call writes to it, which keeps them
        in Nengo's order: they may share state that no signal shows."""
        self.hidden_state: dict[tuple[Operator, str], Block] = {}
        """State that lives in no signal, by the operator that it belongs to."""
        self.learned: dict[Signal, LearnedMatrix] = {}
        self.unneeded: set[Operator] = set()
        """Those whose work a learned matrix does in its own way."""
        self.feeds: dict[Operator, Feed] = {}
        self.generators: dict[tuple[Operator, str], np.random.RandomState] = {}
        """Those from which kernels draw."""
        self.active_lists: dict[Any, Block] = {}
        self.edited: dict[Signal, np.ndarray] = {}
        """The constants that the user has changed. Of a sparse matrix, this holds the `data`."""
        self.on_edit: dict[Signal, list[Callable[[], None]]] = defaultdict(list)
        self._memos: dict[Any, Any] = {}

        self.users: dict[Signal, list[Operator]] = defaultdict(list)
        self.writers: dict[Signal, list[Operator]] = defaultdict(list)
        self._neurons: dict[Signal, Any] = {}
        for op in model.operators:
            written = {signal.base: None for signal in op.sets + op.incs + op.updates}
            for base in written:
                self.writers[base].append(op)
            for base in written | {signal.base: None for signal in op.reads}:
                self.users[base].append(op)
            if isinstance(op, SimNeurons):
                self._neurons.setdefault(op.output.base, op.neurons)

    def emit(self, kernel: Kernel, *arguments: Any) -> None:
        self.step.append(Call(kernel, arguments, self.owner))

    def once(self, key: Any, make: Callable[[], Any]) -> Any:
        """`make()`, computed only the first time that `key` is seen."""
        if key not in self._memos:
            self._memos[key] = make()
        return self._memos[key]

    def is_constant(self, signal: Signal) -> bool:
        """Whether no step changes it. The user still can, through `edit`."""
        return signal.base.readonly and not self.writers.get(signal.base)

    def value(self, constant: Signal) -> Any:
        values = constant.initial_value
        if type(values) is not np.ndarray:
            matrix = values.allocate() if isinstance(values, SparseMatrix) else values
            return self.once(constant, lambda: csr_matrix(matrix, copy=True))
        edited = self.edited.get(constant.base)
        return values if edited is None else view_of(edited, constant)

    def derived(
        self, constant: Signal, size: int, fill: Callable[..., None], dtype: np.dtype = FLOAT64
    ) -> Block:
        """A constant in another layout. `fill(values, constant's value)` is repeated on an edit."""
        block = Block(size, lambda values: fill(values, self.value(constant)), dtype)
        self.on_edit[constant.base].append(block.reset)
        return block

    def edit(self, base: Signal, values: np.ndarray) -> None:
        """Changes a constant, and all that was derived from it."""
        self.edited[base] = values
        if base.sparse:
            self.value(base).data[...] = values
        elif block := self.blocks.get(base):
            block.initial = values
            block.reset()
        for follow in self.on_edit[base]:
            follow()

    def neurons_behind(self, signal: Signal) -> Any:
        """The neuron type whose output this is, or None."""
        return self._neurons.get(signal.base)

    def block(self, signal: Signal) -> Block:
        """The block that holds a signal's base."""
        if (block := self.blocks.get(base := signal.base)) is None:
            values = base.initial_value
            dtype = FLOAT64 if values.dtype.kind == "f" else values.dtype
            block = self.blocks[base] = Block(values.size, values, dtype)
        return block

    def constant(self, value: float, size: int = 1) -> Block:
        if value == 0:
            self.zeros.size = max(self.zeros.size, size)
            return self.zeros
        return self.once((value, size), lambda: Block(size, value))

    def cleared(self, size: int) -> Block:
        """A temporary that is zero at this point of each step."""
        block = Block(size)
        self.emit(vectors.copy, block, self.constant(0, size), size)
        return block

    def read(self, signal: Signal) -> Block:
        """A block with the signal's value and nothing else, copied out if it is a view."""
        if is_whole(signal):
            return self.block(signal)
        size = signal.size
        if signal.initial_value.flags.c_contiguous:
            part = Block(size)
            self.emit(vectors.take, part, Slice(self.block(signal), signal.elemoffset), size)
            return part
        part, sources = self.cleared(size), flat(positions(signal))
        self.step.append(Scatter(part, range(size), self.block(signal), sources, inc=False))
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
            rest = flat(positions(signal))[done:]
            self.step.append(Scatter(block, rest, values, range(done, size), inc))

    def accumulate(self, signal: Signal, add: Callable[[Block], None]) -> None:
        """Calls `add` with a block to add to; what is added ends up in `signal`."""
        if is_whole(signal):
            add(self.block(signal))
        else:
            add(part := self.cleared(signal.size))
            self.write(signal, part, inc=True)

    def new_active_list(self, signal: Signal) -> Block:
        """Room for the list of a signal's nonzero elements, which the caller fills."""
        block = Block(1 + signal.size + LANES, dtype=INT32)
        self.active_lists[view_key(signal)] = block
        return block

    def active(self, signal: Signal, values: Block) -> Block:
        """A list that includes each nonzero element of `signal`, whose value is in `values`."""
        if signal.base not in self._neurons:
            return self.once(("all", signal.size), lambda: every_index(signal.size))
        if (key := view_key(signal)) not in self.active_lists:
            self.emit(matrices.find_active, self.new_active_list(signal), values, signal.size)
        return self.active_lists[key]
