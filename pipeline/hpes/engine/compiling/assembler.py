"""Gives blocks their memory, and encodes calls as the table that the compiled loop walks."""

import struct
from collections.abc import Iterable
from functools import partial
from itertools import groupby

import numpy as np
from nengo.exceptions import BuildError

from hpes.engine.compiling.context import index_block
from hpes.engine.compiling.instructions import Block, Call, Slice, padded
from hpes.engine.compiling.optimizer import SCATTERS
from hpes.engine.kernels import loop
from hpes.engine.kernels.jit.kernel import Kernel


class Arena:
    """One array that holds the float64 blocks in the order in which a step uses them."""

    def __init__(self, blocks: Iterable[Block], aliases: dict[Block, Block]) -> None:
        self.starts: dict[Block, int] = {}
        size = 0
        for block in blocks:
            if block.data is None and block not in self.starts:
                alias = aliases.get(block, block)
                if alias not in self.starts:
                    self.starts[alias], size = size, size + padded(alias.size)
                self.starts[block] = self.starts[alias]
        if size >= 2**31:  # beyond what the indices of a scatter hold
            raise BuildError(f"The model's signals hold {size:,} values, and the limit is 2³¹")
        self.whole = Block.standalone(size, np.float64)
        for block, start in self.starts.items():
            block.place(self.whole.data[start : start + padded(block.size)])


class Table:
    """Consecutive calls, ready to run: `run(steps)`."""

    def __init__(self, calls: Iterable[Call], arena: Arena) -> None:
        self.calls = [
            merged
            for kernel, run in groupby(calls, key=lambda call: call.kernel)
            for merged in ([_merge_scatters(kernel, [*run], arena)] if kernel in SCATTERS else run)
        ]
        words = bytearray()
        rows = []
        for call in self.calls:
            codes, encoded = _encode(call)
            rows.append((call.kernel.address(codes), len(words)))
            words += encoded
        self._arguments = np.frombuffer(words, np.int64).copy()
        self._rows = np.array(rows, np.int64) + np.array([0, self._arguments.ctypes.data])
        self.run = partial(loop.run, self._rows, len(rows))


def _encode(call: Call) -> tuple[str, bytes]:
    """The types that a call's pointers point to, and its arguments as 8 bytes each."""
    codes, layout, values = "", "", []
    for argument, role in zip(call.arguments, call.kernel.roles, strict=True):
        layout += "d" if role is float else "q"
        if role is float or role is int:
            values.append(argument)
            continue
        block, start = argument if type(argument) is Slice else (argument, 0)
        codes += block.dtype.char
        values.append(block.address + start * block.dtype.itemsize)
    return codes, struct.pack(layout, *values)


def _merge_scatters(kernel: Kernel, calls: list[Call], arena: Arena) -> Call:
    """One call for many small copies, such as those of an array of ensembles."""
    targets, sources = [], []
    for call in calls:
        target, source, target_indices, source_indices, _ = call.arguments
        targets.append(arena.starts[target] + target_indices.values)
        sources.append(arena.starts[source] + source_indices.values)
    indices = [index_block(np.concatenate(parts)) for parts in (targets, sources)]
    return Call(kernel, arena.whole, arena.whole, *indices, indices[0].size)
