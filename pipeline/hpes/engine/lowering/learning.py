"""Lowers a learned matrix together with its rules and the products that read it."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from nengo.builder import Operator, Signal
from nengo.builder.learning_rules import SimBCM, SimOja, SimPES, SimVoja
from nengo.builder.operator import Copy, DotInc
from nengo.builder.probe import SimProbe
from nengo.builder.processes import SimProcess

from hpes.engine.instructions import Block, padded
from hpes.engine.kernels import matrices, plasticity, rules, vectors
from hpes.engine.lowering.context import Context, every_index, is_whole, view_key
from hpes.engine.lowering.linear import (
    is_matrix_product,
    sums,
    transposed,
    untransposed,
    weight_dtype,
)
from hpes.engine.lowering.processes import LINEAR_FILTERS, discretised, lowpass_terms
from hpes.rule import SimHPES

HEBBIAN_RULES = (SimPES, SimBCM, SimHPES)
FORGETTING_RULES = (SimOja, SimVoja)


class Parts(NamedTuple):
    """The operators around one learned matrix. Each rule reads its presynaptic trace first."""

    weights: Signal
    additions: list[Operator]
    rules: list[Operator]
    products: list[Operator]
    has_other_readers: bool


class Trace(NamedTuple):
    """Presynaptic activity as `a ← decay a + gain source`, and the filter that computes it."""

    source: Signal
    decay: float = 0.0
    gain: float = 1.0
    filter: Operator | None = None


def claim_learning(context: Context) -> dict[Operator, Callable[[Any], None]]:
    """Finds the learned matrices, and returns how to lower each operator that belongs to one."""
    lowerings: dict[Operator, Callable[[Any], None]] = {}
    for weights in list(context.writers):
        if weights.ndim != 2 or (parts := _find_parts(context, weights)) is None:
            continue
        matrix: LearnedMatrix
        traces = [_find_trace(context, rule.reads[0]) for rule in parts.rules]
        if _can_defer(context, parts, traces):
            matrix = DeferredMatrix(context, parts, traces[0])
            for rule, trace in zip(parts.rules, traces, strict=True):
                if trace.filter and len(context.users[rule.reads[0]]) == 2:
                    lowerings[trace.filter] = lambda op: None  # only the rule read it
        else:
            matrix = DenseMatrix(context, parts)
        context.learned[weights] = matrix
        lowerings |= dict.fromkeys(parts.additions, matrix.lower_addition)
        lowerings |= dict.fromkeys(parts.rules, matrix.lower_rule)
        lowerings |= dict.fromkeys(parts.products, matrix.lower_product)
    return lowerings


def _find_parts(context: Context, weights: Signal) -> Parts | None:
    """None unless every change to `weights` comes from a known rule, through a private delta."""
    additions, found = context.writers[weights], []
    for addition in additions:
        if type(addition) is not Copy or not addition.inc or addition.dst is not weights:
            return None
        delta = addition.src
        others = [op for op in context.users[delta] if op is not addition]
        if delta.is_view or len(others) != 1 or delta.initial_value.any():
            return None
        if type(others[0]) not in HEBBIAN_RULES + FORGETTING_RULES:
            return None
        if others[0].updates[0] is not delta or others[0].reads[0].size != weights.shape[1]:
            return None
        found += others

    readers = [op for op in context.users[weights] if op not in additions + found]
    products = [
        op for op in readers if type(op) is DotInc and is_whole(op.A) and is_matrix_product(op)
    ]
    probes = [op for op in readers if type(op) is SimProbe and op.signal is weights]
    has_others = len(readers) > len(products) + len(probes)
    return Parts(weights, additions, found, products, has_others) if found else None


def _find_trace(context: Context, signal: Signal) -> Trace:
    for op in context.writers[signal]:
        is_filter = type(op) is SimProcess and type(op.process) in LINEAR_FILTERS
        if is_filter and op.mode == "set" and context.neurons_behind(op.input) is not None:
            terms = lowpass_terms(discretised(context, op.process))
            if terms is not None:
                return Trace(op.input, *terms, op)
    return Trace(signal)


def _can_defer(context: Context, parts: Parts, traces: list[Trace]) -> bool:
    return (
        all(type(rule) in HEBBIAN_RULES for rule in parts.rules)
        and len({(view_key(trace.source), trace.decay, trace.gain) for trace in traces}) == 1
        and len(parts.products) == 1
        and not parts.has_other_readers
        and not context.keeps_everything
    )


def _add_drive(context: Context, op: Any, drive: Block) -> None:
    """Adds what a Hebbian rule multiplies presynaptic activity by."""
    n, read = drive.size, context.read
    if type(op) is SimPES:
        rate = context.constant(-op.learning_rate * context.dt / op.pre_filtered.size)
        context.emit(vectors.add_scaled, drive, drive, rate, read(op.error), n)
    elif type(op) is SimBCM:
        rate = op.learning_rate * context.dt
        context.emit(rules.bcm, drive, drive, read(op.post_filtered), read(op.theta), n, rate)
    else:
        inputs = [read(signal) for signal in op.reads[1:]]
        theta = context.block(op.updates[1])
        rates = Block.holding(op.supervised_rate), Block.holding(op.unsupervised_rate)
        context.emit(rules.hpes, drive, drive, *inputs, theta, *rates, n, op.theta_rate)


class DenseMatrix:
    """Float64 weights that change at every step, as in Nengo. Any mix of known rules can use it."""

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
            _add_drive(context, op, drive)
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


def window_length(n_pre: int, n: int) -> int:
    """Steps between folds. A fold costs every row, and each step costs half a window of rows."""
    if n <= 16:
        return 32
    return min(16 * round(math.sqrt(n_pre) / 5 + 0.5), 128)


class DeferredMatrix:
    """Weights whose changes wait and are then added on spikes: see `kernels.plasticity`."""

    def __init__(self, context: Context, parts: Parts, trace: Trace) -> None:
        self.context, self.trace = context, trace
        self.shape = n, n_pre = parts.weights.shape
        self.dtype = dtype = weight_dtype(context, parts.weights, parts.products[0].X)
        self.stride, self.window = padded(n, dtype), window_length(n_pre, n)
        self.high, self.low = (Block.standalone(n_pre * self.stride, dtype) for _ in range(2))
        self.kicks = Block.standalone(n_pre * self.window, dtype)
        self.drives = Block.standalone(self.window * self.stride, dtype)
        self.filled = Block.standalone(1, np.int64, -1)
        self._set(parts.weights.initial_value)
        for name in ("high", "low", "kicks", "drives", "filled"):
            context.hidden_state[parts.additions[0], name] = getattr(self, name)
        self._advanced, self._rules_left = False, len(parts.rules)
        self._drive: Block | None = None

    def read(self) -> np.ndarray:
        """A copy of the weights. Folding instead would change roundings, and so later spikes."""
        weights = self._pending()
        weights += untransposed(self.low, self.shape)
        weights += untransposed(self.high, self.shape)
        weights.setflags(write=False)
        return weights

    def write(self, values: Any) -> None:
        self._set(np.broadcast_to(values, self.shape))
        self.drives.values[: max(self.filled.data[0], 0) * self.stride] = 0

    def _set(self, weights: np.ndarray) -> None:
        high = untransposed(self.high, self.shape)
        high[...] = weights
        np.subtract(weights, high, out=untransposed(self.low, self.shape), casting="same_kind")

    def _pending(self) -> np.ndarray:
        (n, n_pre), filled = self.shape, max(self.filled.data[0], 0)
        lags = np.subtract.outer(np.arange(filled), np.arange(filled))
        traces = np.tril(self.trace.decay ** np.abs(lags))
        drives = self.drives.values.reshape(self.window, -1)[:filled, :n]
        return (self.kicks.values.reshape(n_pre, -1)[:, :filled] @ (traces.T @ drives)).T

    def lower_addition(self, op: Copy) -> None:
        if self._advanced:
            return
        self._advanced = True
        carry = self.trace.decay ** np.arange(self.window, 0, -1)
        self.context.emit(
            plasticity.advance,
            *(self.filled, self.high, self.low, self.kicks, self.drives),
            Block.standalone(self.window, self.dtype, np.where(abs(carry) < 1e-20, 0, carry)),
            every_index(self.window),
            *(self.shape[1], self.stride, self.window, self.trace.decay),
        )

    def lower_product(self, op: DotInc) -> None:
        context, x = self.context, self.context.read(op.X)
        totals, zeros = sums(context, max(self.stride, self.window), self.dtype)
        steps = every_index(self.window)
        with context.accumulator(op.Y) as y:
            context.emit(
                plasticity.weigh_plastic,
                *(y, y, x, context.active(op.X, x)),
                *(self.filled, self.high, self.kicks, self.drives),
                *(totals, Block.standalone(self.window, self.dtype), steps, zeros),
                *(y.size, self.stride, self.window, self.trace.decay),
            )

    def lower_rule(self, op: Any) -> None:
        context, source = self.context, self.trace.source
        drive = self._drive = self._drive or context.cleared(self.shape[0])
        _add_drive(context, op, drive)
        self._rules_left -= 1
        if not self._rules_left:
            spikes = context.read(source)
            context.emit(
                plasticity.remember,
                *(self.kicks, self.drives, self.filled, drive, spikes),
                context.active(source, spikes),
                *(drive.size, self.stride, self.window, self.trace.gain),
            )


LearnedMatrix = DenseMatrix | DeferredMatrix
