"""Gives blocks their memory, and encodes calls as the table that the compiled loop walks."""

from collections.abc import Iterable
from itertools import chain

import numpy as np
from nengo.exceptions import BuildError

from hpes.engine.compiling.instructions import (
    FLOAT64,
    INT32,
    Block,
    Call,
    Instruction,
    Scatter,
    Slice,
)
from hpes.engine.kernels import vectors
from hpes.engine.kernels.jit import VECTOR_BYTES


class Arena:
    """One array that holds the blocks in the order in which a step uses them.

    The float64 blocks that a step writes come first, and make up `variables`.
    """

    def __init__(
        self, step: list[Instruction], lasting: set[Block], aliases: dict[Block, Block]
    ) -> None:
        self.written = {block for each in step for block in each.writes}
        used = [block for each in step for block in each.reads + each.writes]
        blocks = [b for b in dict.fromkeys(chain(used, lasting)) if not b.address]
        variables = {b: None for b in blocks if b.dtype is FLOAT64 and b in self.written}
        self._n_bytes = 0
        self._place(variables, aliases)
        n_variables = self._n_bytes // FLOAT64.itemsize
        self._place([block for block in blocks if block not in variables], aliases)

        self.whole = Block.standalone(self._n_bytes // FLOAT64.itemsize, FLOAT64)
        self.variables = self.whole.values[:n_variables]
        memory, address = self.whole.memory, self.whole.address
        for block in blocks:
            block.memory, block.address = memory, address + block.offset
            if block.initial is not None and block in lasting:
                block.reset()

    def _place(self, blocks: Iterable[Block], aliases: dict[Block, Block]) -> None:
        end = self._n_bytes
        for block in blocks:
            if (alias := aliases.get(block, block)) is block:
                block.offset = end
                end += -(-block.size * block.dtype.itemsize // VECTOR_BYTES) * VECTOR_BYTES
            else:
                block.offset = alias.offset
        self._n_bytes = end

    def merge(self, scatters: list[Scatter]) -> Call:
        """One call for many small copies, such as those of an array of ensembles."""
        counts = [len(each.targets) for each in scatters]
        ends = (
            ([each.writes[0].offset for each in scatters], [each.targets for each in scatters]),
            ([each.reads[0].offset for each in scatters], [each.sources for each in scatters]),
        )
        blocks = []
        for offsets, within in ends:
            indices = np.repeat(offsets, counts) // FLOAT64.itemsize
            indices += np.fromiter(chain.from_iterable(within), np.int64, len(indices))
            if indices.max(initial=0) >= 2**31:
                raise BuildError("The model's signals hold more than the limit of 2³¹ values")
            blocks.append(Block.standalone(len(indices), INT32, indices))
        kernel = vectors.scatter_add if scatters[0].inc else vectors.scatter
        return Call(kernel, (self.whole, self.whole, *blocks, sum(counts)))


class Table:
    """Calls as `rows`: the address of a kernel, and that of its arguments."""

    def __init__(self, calls: list[Call]) -> None:
        self.calls = calls
        words = bytearray()
        rows: list[int] = []
        for call in calls:
            kernel, values, codes = call.kernel, list(call.arguments), ""
            for position in kernel.pointers:
                if type(block := values[position]) is Slice:
                    block, start = block
                    values[position] = block.address + start * block.dtype.itemsize
                else:
                    values[position] = block.address
                codes += block.dtype.char
            rows += kernel.address(codes), len(words)
            words += kernel.pack(*values)
        self._arguments = np.frombuffer(words, np.int64).copy()
        self.rows = Block.standalone(len(rows), np.int64, np.array(rows, np.int64))
        self.rows.values[1::2] += self._arguments.ctypes.data
