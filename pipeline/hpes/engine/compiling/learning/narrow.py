"""Learned weights that have few outputs, or that act through a few dimensions."""

from typing import Any

import numpy as np
from nengo.builder import Signal
from nengo.builder.operator import Copy, DotInc

from hpes.engine.compiling.context import Context, every_index
from hpes.engine.compiling.instructions import Block, padded
from hpes.engine.compiling.learning.deferred import DeferredMatrix, SplitWeights
from hpes.engine.compiling.learning.parts import Parts
from hpes.engine.compiling.learning.rules import pes
from hpes.engine.compiling.linear import add_fixed_product, add_product, transpose, weight_dtype
from hpes.engine.kernels import matrices, probes, rules, vectors
from hpes.engine.kernels.jit import LANES

MOST_OUTPUTS = 12
"""Up to this many, changing every weight at every step is quicker than deferring."""


class NarrowMatrix:
    """Float64 weights in NumPy's own layout, whose delta is kept as its two factors."""

    is_live, is_transposed = True, False

    def __init__(self, context: Context, parts: Parts, initial: np.ndarray) -> None:
        self.context, self.parts = context, parts
        self.shape = n, n_pre = initial.shape
        self.stride = padded(n_pre)
        self.weights = Block.standalone(n * self.stride, np.float64)
        self.drive, self.activity = Block(n), Block(n_pre)
        self.write(initial)
        for name in ("weights", "drive", "activity"):
            context.hidden_state[next(iter(parts.rules)), name] = getattr(self, name)
        self._added, self._rules_left = False, len(parts.rules)
        self._new_drive: Block | None = None

    def read(self) -> np.ndarray:
        return self.weights.values.reshape(-1, self.stride)[:, : self.shape[1]]

    def write(self, values: Any) -> None:
        self.read()[...] = values

    def next_change(self) -> np.ndarray:
        return np.outer(self.drive.values, self.activity.values)

    def lower_sample(self, log: Block) -> None:
        self.context.emit(probes.sample_rows, log, self.weights, self.stride, *self.shape)

    def lower_addition(self, op: Copy) -> None:
        if not self._added:
            self._added = True
            arguments = self.weights, self.drive, self.activity, self.shape[0], self.stride
            self.context.emit(rules.add_outer, *arguments)

    def lower_product(self, op: DotInc) -> None:
        self.context.accumulate(op.Y, lambda y: self.add_product(y, op.X))

    def add_product(self, y: Block, signal: Signal) -> None:
        x, (n, n_pre) = self.context.read(signal), self.shape
        self.context.emit(matrices.matvec_row_major, y, self.weights, self.stride, x, n_pre, n)

    def lower_rule(self, op: Any) -> None:
        context, (n, n_pre) = self.context, self.shape
        drive = self._new_drive = self._new_drive or context.cleared(n)
        update = self.parts.rules[op]
        update.add_drive(drive)
        self._rules_left -= 1
        if not self._rules_left:
            context.emit(vectors.copy, self.drive, drive, n)
            context.emit(vectors.copy, self.activity, context.read(update.pre), n_pre)


def hebbian_matrix(
    context: Context, parts: Parts, initial: np.ndarray
) -> NarrowMatrix | DeferredMatrix:
    """Weights that start at `initial` and gain `trace ⊗ drive`."""
    has_mask = any(update.mask is not None for update in parts.rules.values())
    kind = NarrowMatrix if len(initial) <= MOST_OUTPUTS and not has_mask else DeferredMatrix
    return kind(context, parts, initial)


class FactoredMatrix:
    """Weights that PES alone changes. They stay `W₀ + encoders @ decoders`: only decoders learn."""

    is_live, is_transposed = False, True

    def __init__(self, context: Context, parts: Parts, encoding: DotInc) -> None:
        self.context, self.encoder_signal = context, encoding.A
        self.encoders = context.value(encoding.A)
        context.on_edit[encoding.A.base].append(self._follow_encoders)
        n, n_pre = parts.weights.shape
        dtype = weight_dtype(context, n, parts.products[0].X)
        self.fixed = SplitWeights(context, parts.additions[0], parts.weights.initial_value, dtype)
        decoders = np.zeros((encoding.X.size, n_pre))
        on_decoders = {op: pes(context, op, error=encoding.X) for op in parts.rules}
        self.decoders = hebbian_matrix(context, parts._replace(rules=on_decoders), decoders)
        self.lower_addition = self.decoders.lower_addition
        self.lower_rule = self.decoders.lower_rule

    def read(self) -> np.ndarray:
        return self.fixed.plus((self.decoders.read().T @ self.encoders.T).T)

    def write(self, values: Any) -> None:
        self.fixed.set(values)
        self.decoders.write(0)

    def _follow_encoders(self) -> None:
        """What has been learned stays as it is, and so does the change that has yet to land."""
        weights, before = self.read(), self.encoders
        self.encoders = self.context.value(self.encoder_signal)
        self.write(weights + (before - self.encoders) @ self.decoders.next_change())

    def lower_sample(self, log: Block) -> None:
        context, fixed, n_dimensions = self.context, self.fixed, self.encoders.shape[1]
        n, n_pre = fixed.shape
        decoders, own_log = Block(n_dimensions * n_pre + LANES), Block(log.size, dtype=log.dtype)
        context.emit(probes.redirect_sample, own_log, log, decoders)
        self.decoders.lower_sample(own_log)
        strides = (n_dimensions, 1) if self.decoders.is_transposed else (1, n_pre)
        encoders = context.derived(self.encoder_signal, n_dimensions * padded(n), transpose)
        context.emit(
            probes.sample_factored,
            *(log, own_log, fixed.high, fixed.low, fixed.stride),
            *(encoders, n_dimensions, *strides, n, n_pre),
        )

    def lower_product(self, op: DotInc) -> None:
        context, n_dimensions = self.context, self.encoders.shape[1]
        decoded, x = context.cleared(n_dimensions), context.read(op.X)
        self.decoders.add_product(decoded, op.X)

        def add(y: Block) -> None:
            add_product(context, y, self.fixed.high, self.fixed.stride, x, context.active(op.X, x))
            add_fixed_product(context, y, self.encoder_signal, decoded, every_index(n_dimensions))

        context.accumulate(op.Y, add)
