"""Learned weights that change at every step."""

from typing import Any

import numpy as np
from nengo.builder.learning_rules import SimOja
from nengo.builder.operator import Copy, DotInc

from hpes.engine.instructions import Block
from hpes.engine.kernels import matrices, rules, vectors
from hpes.engine.lowering.context import Context
from hpes.engine.lowering.learning.parts import HEBBIAN_RULES, Parts, add_drive
from hpes.engine.lowering.linear import transposed, untransposed


class DenseMatrix:
    """Float64 weights and their deltas, as in Nengo. Any mix of known rules can use it."""

    def __init__(self, context: Context, parts: Parts) -> None:
        self.context, self.parts = context, parts
        self.shape = parts.weights.shape
        self.weights, self.stride = transposed(parts.weights.initial_value, np.float64)
        self.deltas = {op.src: Block(self.weights.size) for op in parts.additions}
        self._additions_left = len(parts.additions)
        context.hidden_state[parts.additions[0], "weights"] = self.weights
        context.hidden_state |= {(op, "delta"): self.deltas[op.src] for op in parts.additions}

    def read(self) -> np.ndarray:
        return untransposed(self.weights, self.shape)

    def write(self, values: Any) -> None:
        self.read()[...] = values

    def lower_addition(self, op: Copy) -> None:
        context, weights, (n, n_pre) = self.context, self.weights, self.shape
        context.emit(vectors.add, weights, weights, self.deltas[op.src], weights.size)
        self._additions_left -= 1
        if self.parts.has_other_readers and not self._additions_left:
            plain = context.block(self.parts.weights)
            context.emit(matrices.transpose, plain, weights, self.stride, n_pre, n)

    def lower_product(self, op: DotInc) -> None:
        context, x = self.context, self.context.read(op.X)
        with context.accumulator(op.Y) as y:
            active = context.active(op.X, x)
            context.emit(matrices.weigh, y, y, self.weights, self.stride, x, active, y.size)

    def lower_rule(self, op: Any) -> None:
        context, (n, n_pre) = self.context, self.shape
        drive, forget = context.cleared(n), context.cleared(n)
        if type(op) in HEBBIAN_RULES:
            add_drive(context, op, drive)
        else:
            post, rate = context.read(op.post_filtered), op.learning_rate * context.dt
            scaled = context.cleared(n)
            if type(op) is SimOja:
                context.emit(vectors.add_scaled, drive, drive, context.constant(rate), post, n)
                context.emit(vectors.add_product, scaled, scaled, drive, post, n)
                factor = -op.beta
            else:
                gate = context.read(op.learning_signal)
                context.emit(vectors.add_scaled, scaled, scaled, gate, post, n)
                gains = Block.holding(rate * op.scale)
                context.emit(vectors.add_product, drive, drive, gains, scaled, n)
                factor = -rate
            context.emit(vectors.add_scaled, forget, forget, context.constant(factor), scaled, n)
        delta, pre = self.deltas[op.updates[0]], context.read(op.reads[0])
        context.emit(rules.outer, delta, self.weights, pre, drive, forget, n_pre, self.stride)
