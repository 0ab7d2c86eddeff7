"""Learned weights that change at every step."""

from typing import Any

import numpy as np
from nengo.builder.operator import Copy, DotInc

from hpes.engine.compiling.context import Context
from hpes.engine.compiling.instructions import Block, padded
from hpes.engine.compiling.learning.parts import Parts
from hpes.engine.compiling.linear import transpose, untransposed
from hpes.engine.kernels import matrices, probes, rules, vectors


class DenseMatrix:
    """Float64 weights and their deltas, as in Nengo. Any mix of known rules can use it."""

    is_live = is_transposed = True

    def __init__(self, context: Context, parts: Parts) -> None:
        self.context, self.parts = context, parts
        self.shape = parts.weights.shape
        self.stride = padded(self.shape[0])
        self.weights = self._transposed(parts.weights.initial_value)
        self.deltas = {op.src: Block(self.weights.size) for op in parts.additions}
        self._additions_left = len(parts.additions)
        context.hidden_state[parts.additions[0], "weights"] = self.weights
        context.hidden_state |= {(op, "delta"): self.deltas[op.src] for op in parts.additions}

    def read(self) -> np.ndarray:
        return untransposed(self.weights.values, self.shape)

    def write(self, values: Any) -> None:
        self.read()[...] = values

    def lower_sample(self, log: Block) -> None:
        self.context.emit(probes.sample_rows, log, self.weights, self.stride, *self.shape[::-1])

    def lower_addition(self, op: Copy) -> None:
        context, weights, (n, n_pre) = self.context, self.weights, self.shape
        context.emit(vectors.add, weights, weights, self.deltas[op.src], weights.size)
        self._additions_left -= 1
        if self.parts.has_other_readers and not self._additions_left:
            plain = context.block(self.parts.weights)
            context.emit(matrices.transpose, plain, weights, self.stride, n_pre, n)

    def lower_product(self, op: DotInc) -> None:
        context, x = self.context, self.context.read(op.X)
        arguments = self.weights, self.stride, x, context.active(op.X, x), op.Y.size
        context.accumulate(op.Y, lambda y: context.emit(matrices.matvec, y, y, *arguments))

    def lower_rule(self, op: Any) -> None:
        context, (n, n_pre) = self.context, self.shape
        drive, forget = context.cleared(n), context.cleared(n)
        update = self.parts.rules[op]
        update.add_drive(drive)
        if update.add_forget:
            update.add_forget(forget)
        delta, pre = self.deltas[update.delta], context.read(update.pre)
        context.emit(rules.outer, delta, self.weights, pre, drive, forget, n_pre, self.stride)
        if update.mask is not None:
            context.emit(vectors.multiply, delta, self._transposed(update.mask), delta.size)

    def _transposed(self, matrix: np.ndarray) -> Block:
        return Block(self.shape[1] * self.stride, lambda values: transpose(values, matrix))
