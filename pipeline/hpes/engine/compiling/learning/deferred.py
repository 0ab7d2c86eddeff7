"""Learned weights whose changes wait, and are then added on spikes: see `kernels.plasticity`."""

from functools import cached_property, partial
from typing import Any

import numpy as np
from nengo.builder import Operator, Signal
from nengo.builder.operator import Copy, DotInc
from numpy.typing import DTypeLike

from hpes.engine.compiling.context import Context, every_index
from hpes.engine.compiling.instructions import INT32, Block, padded
from hpes.engine.compiling.learning.parts import Parts
from hpes.engine.compiling.linear import strips, sums, transpose, untransposed, weight_dtype
from hpes.engine.kernels import plasticity, probes
from hpes.engine.kernels.jit import LANES


def window_length(n: int, n_pre: int) -> int:
    """Steps between folds. A fold costs every row, and each step costs half a window of rows.

    Checkpoints hold a window, so a change here needs a new version of their format.
    """
    return 48 if n * n_pre < 2**20 else 64 if n * n_pre < 2**22 else 128


class SplitWeights:
    """A matrix as `high + low`, which keeps nearly all of float64's digits in float32."""

    def __init__(self, context: Context, owner: Operator, values: np.ndarray, dtype: DTypeLike):
        self.shape = n, n_pre = values.shape
        self.stride = padded(n, dtype)
        self.high, self.low = (Block.standalone(n_pre * self.stride, dtype) for _ in range(2))
        context.hidden_state |= {(owner, "high"): self.high, (owner, "low"): self.low}
        self.set(values)

    def set(self, values: Any) -> None:
        values = np.broadcast_to(values, self.shape)
        high, low = (
            untransposed(self.high.values, self.shape),
            untransposed(self.low.values, self.shape),
        )
        for rows in strips(len(values)):
            strip = np.asfortranarray(values[rows])
            high[rows] = strip
            low[rows] = strip - high[rows]

    def plus(self, changes: np.ndarray) -> np.ndarray:
        """The matrix plus `changes`, which is used up."""
        changes += untransposed(self.low.values, self.shape)
        return np.add(changes, untransposed(self.high.values, self.shape), dtype=np.float64)


class DeferredMatrix:
    """Weights that one or more Hebbian rules change through a shared trace."""

    is_live, is_transposed = False, True

    def __init__(self, context: Context, parts: Parts, initial: np.ndarray) -> None:
        self.context, self.trace, self.rules = context, parts.traces[0], parts.rules
        owner = next(iter(parts.rules))
        context.unneeded.update(parts.private_filters)
        self.shape = n, n_pre = initial.shape
        self.dtype = dtype = weight_dtype(context, n, parts.products[0].X)
        self.weights = SplitWeights(context, owner, initial, dtype)
        self.stride, self.window = self.weights.stride, window_length(n, n_pre)
        self.kicks = Block.standalone(n_pre * self.window, dtype)
        self.drives = Block.standalone(self.window * self.stride, dtype)
        self.status = Block.standalone(2, np.int64, [-1, 0])
        for name in ("kicks", "drives", "status"):
            context.hidden_state[owner, name] = getattr(self, name)
        self.mask = mask = parts.rules[owner].mask
        self._mask_rows = (
            (Block(self.stride, 1, dtype), 0)
            if mask is None
            else (Block(n_pre * self.stride, partial(transpose, matrix=mask), dtype), self.stride)
        )
        self._advanced, self._rules_left = False, len(parts.rules)
        self._drive: Block | None = None

    @property
    def _filled(self) -> int:
        return max(self.status.values.item(plasticity.FILLED), 0)

    @cached_property
    def _decays(self) -> np.ndarray:
        """`[u, s]` is what is left, at step s, of a kick at step u."""
        steps = np.arange(self.window)
        return np.triu(self.trace.decay ** np.abs(steps - steps[:, None]))

    def read(self) -> np.ndarray:
        """A copy of the weights. Folding instead would change roundings, and so later spikes."""
        (n, n_pre), filled = self.shape, self._filled
        decays = self._decays[:filled, :filled]
        drives = self.drives.values.reshape(self.window, -1)[:filled, :n]
        later = (decays @ drives).astype(self.dtype)
        pending = self.kicks.values.reshape(n_pre, -1)[:, :filled] @ later
        return self.weights.plus(pending.T if self.mask is None else pending.T * self.mask)

    def write(self, values: Any) -> None:
        self.weights.set(values)
        self.drives.values[: self._filled * self.stride] = 0

    def next_change(self) -> np.ndarray:
        (n, n_pre), step = self.shape, self._filled
        trace = self.kicks.values.reshape(n_pre, -1) @ self._decays[:, step]
        return np.outer(self.drives.values.reshape(self.window, -1)[step, :n], trace)

    def lower_sample(self, log: Block) -> None:
        self.context.emit(
            probes.sample_deferred,
            *(log, self.status, self.weights.high, self.weights.low, self.kicks, self.drives),
            *(Block(self.drives.size, dtype=self.dtype), self._step_list()),
            *sums(self.context, self.stride, self.dtype),
            *self._mask_rows,
            *(*self.shape, self.stride, self.window, self.trace.decay),
        )

    def _step_list(self) -> Block:
        return Block(1 + self.window + LANES, dtype=INT32)

    def lower_addition(self, op: Copy) -> None:
        if self._advanced:
            return
        self._advanced = True
        carry = self.trace.decay ** np.arange(self.window, 0, -1)
        self.context.emit(
            plasticity.advance,
            *(self.status, self.weights.high, self.weights.low, self.kicks, self.drives),
            Block(self.window, np.where(abs(carry) < 1e-20, 0, carry), self.dtype),
            self._step_list(),
            *sums(self.context, self.stride, self.dtype),
            *self._mask_rows,
            *(self.shape[1], self.stride, self.window, self.trace.decay),
        )

    def lower_product(self, op: DotInc) -> None:
        self.context.accumulate(op.Y, lambda y: self.add_product(y, op.X))

    def add_product(self, y: Block, signal: Signal) -> None:
        context, x = self.context, self.context.read(signal)
        totals, zeros = sums(context, max(self.stride, self.window), self.dtype)
        if self.mask is None:
            kernel = plasticity.matvec_deferred
            own = [totals, Block(self.window, dtype=self.dtype), every_index(self.window)]
        else:
            kernel, later = plasticity.matvec_masked, Block(self.drives.size, dtype=self.dtype)
            changes = Block(self.stride, dtype=self.dtype)
            own = [self._mask_rows[0], later, self._step_list(), changes, totals]
        context.emit(
            kernel,
            *(y, y, x, context.active(signal, x)),
            *(self.status, self.weights.high, self.kicks, self.drives, *own, zeros),
            *(y.size, self.stride, self.window, self.trace.decay),
        )

    def lower_rule(self, op: Any) -> None:
        context, source = self.context, self.trace.source
        drive = self._drive = self._drive or context.cleared(self.shape[0])
        self.rules[op].add_drive(drive)
        self._rules_left -= 1
        if not self._rules_left:
            spikes = context.read(source)
            context.emit(
                plasticity.log_change,
                *(self.kicks, self.drives, self.status, drive, spikes),
                context.active(source, spikes),
                *(drive.size, self.stride, self.window, self.trace.gain),
            )
