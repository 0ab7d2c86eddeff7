"""Lowers recursive least squares, whose own matrix costs far more than the weights."""

from typing import Any

import numpy as np
from nengo.builder.learning_rules import SimRLS
from nengo.builder.probe import SimProbe
from nengo.exceptions import SignalError

from hpes.engine.compiling.context import Context, NoKernelError, is_whole
from hpes.engine.compiling.instructions import Block
from hpes.engine.kernels import probes, rules


class SymmetricMatrix:
    """A matrix in NumPy's own layout, of which only the upper triangle is kept up to date."""

    is_live = is_transposed = False

    def __init__(self, context: Context, block: Block, n: int) -> None:
        self.context, self.block, self.n = context, block, n

    def read(self) -> np.ndarray:
        values = self.block.values.reshape(self.n, self.n)
        return np.triu(values) + np.triu(values, 1).T

    def write(self, values: Any) -> None:
        matrix = np.broadcast_to(values, (self.n, self.n))
        if not np.allclose(matrix, matrix.T, atol=0, equal_nan=True):
            raise SignalError("RLS keeps half of inv_gamma, so it must stay symmetric")
        self.block.values.reshape(self.n, self.n)[...] = matrix

    def lower_sample(self, log: Block) -> None:
        self.context.emit(probes.sample_symmetric, log, self.block, self.n)


def lower_rls(context: Context, op: SimRLS) -> None:
    inverse, n, n_pre = op.inv_gamma, op.error.size, op.pre_filtered.size
    if any(user is not op and type(user) is not SimProbe for user in context.users[inverse]):
        raise NoKernelError("another operator uses its matrix")
    initial = inverse.initial_value
    fits = inverse.shape == (n_pre, n_pre) and op.delta.shape == (n, n_pre) and is_whole(op.delta)
    if not fits or inverse.is_view or not np.array_equal(initial, initial.T):
        raise NoKernelError("its matrices are not as Nengo builds them")
    # Standing alone, since the kernel touches a register beyond the end of each row.
    matrix = context.blocks[inverse] = Block.standalone(initial.size, np.float64, initial)
    context.learned[inverse] = SymmetricMatrix(context, matrix, n_pre)
    inputs = context.read(op.pre_filtered), context.read(op.error)
    context.emit(rules.rls, context.block(op.delta), matrix, Block(n_pre), *inputs, n, n_pre)
