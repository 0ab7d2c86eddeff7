"""What a step is made of between lowering and running: instructions on blocks of memory.

Every instruction lists the blocks that it `reads` and `writes`. A block that is only partly
written is also read.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from hpes.engine.kernels.jit import VECTOR_BYTES
from hpes.engine.kernels.jit.kernel import Kernel

FLOAT64, INT32 = np.dtype(np.float64), np.dtype(np.int32)


def padded(size: int, dtype: DTypeLike = FLOAT64) -> int:
    """`size`, rounded up to whole registers."""
    lanes = VECTOR_BYTES // np.dtype(dtype).itemsize
    return -(-size // lanes) * lanes


def aligned_zeros(size: int, dtype: DTypeLike = FLOAT64) -> np.ndarray:
    """Padded zeros that start on a cache line. A register's worth beyond them is safe to touch."""
    n_bytes = padded(size, dtype) * np.dtype(dtype).itemsize
    raw = np.zeros(n_bytes + 2 * VECTOR_BYTES, np.uint8)
    start = -raw.ctypes.data % VECTOR_BYTES
    return raw[start : start + n_bytes].view(dtype)


class Block:
    """The memory of one signal, constant or temporary value.

    A block gets its memory late, in the arena, once the optimiser has shown that it is needed; its
    `address` is 0 until then. Only those made by `standalone` have it from the start. `initial` is
    None for zeros, an array, or a function that fills the array that it is given.
    """

    __slots__ = ("address", "dtype", "initial", "memory", "offset", "size")
    memory: np.ndarray
    offset: int  # in bytes

    def __init__(self, size: int, initial: Any = None, dtype: np.dtype = FLOAT64) -> None:
        self.size, self.initial, self.dtype, self.address = size, initial, dtype, 0

    @classmethod
    def holding(cls, values: np.ndarray) -> Block:
        return cls(values.size, values)

    @classmethod
    def standalone(cls, size: int, dtype: DTypeLike, initial: ArrayLike | None = None) -> Block:
        block = cls(size, initial, np.dtype(dtype))
        block.memory, block.offset = aligned_zeros(size, dtype), 0
        block.address = block.memory.ctypes.data
        if initial is not None:
            block.reset()
        return block

    @property
    def values(self) -> np.ndarray:
        return np.ndarray(self.size, self.dtype, self.memory, self.offset)

    def reset(self) -> None:
        initial = self.initial
        if not self.address:
            return
        if type(initial) is np.ndarray:
            np.ndarray(initial.shape, self.dtype, self.memory, self.offset)[...] = initial
        elif callable(initial):
            initial(self.values)
        else:
            self.values[...] = 0 if initial is None else initial


class Slice(NamedTuple):
    """A block from `start` on. Writing to it leaves the rest of the block as it was."""

    block: Block
    start: int


class Call:
    """A kernel and its arguments: blocks, slices and numbers. `owner` is an operator or a probe."""

    __slots__ = ("arguments", "kernel", "owner", "reads", "writes")

    def __init__(self, kernel: Kernel, arguments: Sequence[Any], owner: Any = None) -> None:
        self.kernel, self.arguments, self.owner = kernel, arguments, owner
        self.reads = [arguments[i] for i in kernel.reads]
        self.writes = [arguments[i] for i in kernel.writes]
        if Slice in map(type, arguments):
            self.reads += [each for each in self.writes if type(each) is Slice]
            for blocks in self.reads, self.writes:
                blocks[:] = [each.block if type(each) is Slice else each for each in blocks]


class Scatter:
    """`target[targets] = source[sources]`, or `+=`. Neighbouring ones become one call."""

    __slots__ = ("inc", "reads", "sources", "targets", "writes")

    def __init__(
        self,
        target: Block,
        targets: Sequence[int],
        source: Block,
        sources: Sequence[int],
        inc: bool,
    ) -> None:
        self.reads, self.writes = [source, target], [target]
        self.targets, self.sources, self.inc = targets, sources, inc


@dataclass(eq=False)
class PythonCall:
    """An operator or a probe that runs in Python. `batch` marks those that can run as one."""

    owner: Any
    reason: str
    reads: list[Block]
    writes: list[Block]
    batch: Hashable = None


type Instruction = Call | Scatter | PythonCall
