"""What a step is made of between lowering and running: instructions on blocks of memory."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from nengo.builder import Operator
from numpy.typing import ArrayLike, DTypeLike

from hpes.engine.kernels.jit import VECTOR_BYTES
from hpes.engine.kernels.jit.kernel import In, InOut, Kernel, Out

Step = Callable[[], None]


def padded(size: int, dtype: DTypeLike = np.float64) -> int:
    """`size`, rounded up to whole registers."""
    lanes = VECTOR_BYTES // np.dtype(dtype).itemsize
    return -(-size // lanes) * lanes


def aligned_zeros(size: int, dtype: DTypeLike = np.float64) -> np.ndarray:
    """Padded zeros that start on a cache line. A register's worth beyond them is safe to touch."""
    n_bytes = padded(size, dtype) * np.dtype(dtype).itemsize
    raw = np.zeros(n_bytes + 2 * VECTOR_BYTES, np.uint8)
    start = -raw.ctypes.data % VECTOR_BYTES
    return raw[start : start + n_bytes].view(dtype)


class Block:
    """The memory of one signal, constant or temporary value.

    Float64 blocks get their `data` late, side by side in one arena, once the optimiser has shown
    which are needed. Others, and those made by `standalone`, have it from the start.
    """

    __slots__ = ("address", "data", "dtype", "initial", "size")

    def __init__(self, size: int, initial: ArrayLike | None = None) -> None:
        self.size = size
        self.initial: Any = initial
        self.dtype: np.dtype = np.dtype(np.float64)
        self.data: Any = None

    @classmethod
    def holding(cls, values: ArrayLike) -> Block:
        return cls(np.size(values), values)

    @classmethod
    def standalone(cls, size: int, dtype: DTypeLike, initial: ArrayLike | None = None) -> Block:
        block = cls(size, initial)
        block.dtype = np.dtype(dtype)
        block.place(aligned_zeros(size, dtype))
        return block

    def place(self, data: np.ndarray) -> None:
        self.data, self.address = data, data.ctypes.data
        if self.initial is not None:
            self.reset()

    def reset(self) -> None:
        self.values[...] = 0 if self.initial is None else np.ravel(self.initial)

    @property
    def values(self) -> np.ndarray:
        return self.data[: self.size]


class Slice(NamedTuple):
    """A block from `start` on. Writing to it leaves the rest of the block as it was."""

    block: Block
    start: int


@dataclass(eq=False, slots=True, init=False)
class Call:
    """A kernel and its arguments: blocks, slices and numbers."""

    kernel: Kernel
    arguments: list[Any]

    def __init__(self, kernel: Kernel, *arguments: Any) -> None:
        self.kernel, self.arguments = kernel, list(arguments)

    def accesses(self) -> Iterator[tuple[Block, Any]]:
        """Each block with its role, reads before writes."""
        pairs = zip(self.arguments, self.kernel.roles, strict=True)
        written = []
        for argument, role in pairs:
            if type(argument) is Slice:
                argument, role = argument.block, In if role is In else InOut
            if role is In:
                yield argument, role
            elif role is Out or role is InOut:
                written.append((argument, role))
        yield from written


@dataclass(eq=False)
class PythonCall:
    """An operator that runs its own step function. `batch` marks those that can run as one."""

    operator: Operator
    reason: str
    reads: list[Block]
    writes: list[Block]
    batch: Hashable = None

    def accesses(self) -> Iterator[tuple[Block, Any]]:
        yield from ((block, In) for block in self.reads)
        yield from ((block, InOut) for block in self.writes)


Instruction = Call | PythonCall
