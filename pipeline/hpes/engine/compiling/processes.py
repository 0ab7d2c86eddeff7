"""Lowers synapses and input processes."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import nengo
import numpy as np
from nengo.builder import Signal
from nengo.builder.processes import SimProcess
from nengo.processes import BrownNoise, FilteredNoise, PresentInput, WhiteNoise

from hpes.engine.compiling.context import Context, NoKernelError, is_whole
from hpes.engine.compiling.feeds import Feed, can_feed
from hpes.engine.compiling.instructions import FLOAT64, Block, padded
from hpes.engine.kernels import filters, timing, vectors
from hpes.engine.kernels.jit import LANES

LINEAR_FILTERS = (nengo.Lowpass, nengo.Alpha, nengo.LinearFilter)


class System(NamedTuple):
    """A linear filter, one step at a time."""

    matrix: np.ndarray
    """Takes `[state; input]` to `[next state; output]`."""
    lowpass: tuple[float, float] | None
    """`(decay, gain)` if the filter is `y ← decay y + gain x`."""


def lower_process(context: Context, op: SimProcess) -> None:
    process, output, source = op.process, op.output, op.input
    if any(context.users[s.base] != [op] or _is_preset(s) for s in op.state.values()):
        raise NoKernelError("its state is shared or preset")
    if type(process) in LINEAR_FILTERS:
        if source is None or source.shape != output.shape:
            raise NoKernelError("its input and output differ in shape")
        _filter(context, op, process, context.read(source))
    elif source is not None:
        raise NoKernelError(f"this {type(process).__name__} is Python code")
    elif type(process) in (FilteredNoise, BrownNoise) and type(process.synapse) in LINEAR_FILTERS:
        noise = _fed(context, op, WhiteNoise(process.dist, process.scale))
        _filter(context, op, process.synapse, noise)
    else:
        values = (_presented if type(process) is PresentInput else _fed)(context, op, process)
        context.write(output, values, inc=op.mode == "inc")


def _is_preset(signal: Signal) -> bool:
    return bool(np.count_nonzero(signal.initial_value))


def _fed(context: Context, op: SimProcess, process: Any) -> Block:
    if not can_feed(process):
        raise NoKernelError(f"this {type(op.process).__name__} is Python code")
    values = Block(op.output.size)
    feed = context.feeds[op] = Feed(process, values.size, context.dt)
    context.emit(timing.read_row, values, feed.table, feed.span, context.clock, values.size)
    return values


def _presented(context: Context, op: SimProcess, process: PresentInput) -> Block:
    """Reads the user's own array, as Nengo does, so that a change to it is seen."""
    inputs, values = process.inputs, Block(op.output.size)
    if (
        inputs.size != len(inputs) * values.size
        or not inputs.size
        or inputs.dtype.kind not in "biuf"
    ):
        raise NoKernelError("its inputs are not rows of numbers that fit its output")
    if inputs.dtype != FLOAT64 or not inputs.flags.c_contiguous:
        return _fed(context, op, process)
    table = inputs.ctypes.data, len(inputs), values.size
    times = context.dt, float(process.presentation_time)
    context.emit(timing.present_row, values, context.block(op.t), *table, *times)
    return values


def _filter(context: Context, op: SimProcess, synapse: Any, x: Block) -> None:
    # Where nothing else writes to the output, it can be the filter's state too.
    output, n = op.output, op.output.size
    alone = op.mode != "inc" and is_whole(output) and context.writers[output.base] == [op]
    alone = alone and not _is_preset(output)
    y = context.block(output) if alone else Block(n)

    matrix, lowpass = discretised(synapse, context.dt)
    if lowpass:
        context.emit(filters.lowpass, y, x, n, *lowpass)
    elif order := len(matrix) - 1:
        state = context.hidden_state[op, "state"] = Block(order * padded(n))
        old = Block(order * LANES)
        context.emit(filters.state_space, y, x, state, old, Block.holding(matrix), n, order)
    else:
        gain = context.constant(matrix.item())
        context.emit(vectors.add_scaled, y, context.constant(0, n), gain, x, n)

    if not alone:
        context.hidden_state[op, "output"] = y
        context.write(output, y, inc=op.mode == "inc")


def discretised(synapse: Any, dt: float) -> System:
    terms = (tuple(polynomial.tolist()) for polynomial in (synapse.num, synapse.den))
    return _discretised(*terms, synapse.analog, synapse.method, dt)


@lru_cache(maxsize=1024)
def _discretised(num: tuple, den: tuple, analog: bool, method: str, dt: float) -> System:
    match num, den, analog, method:
        case (1,), (tau, 1), True, "zoh" if tau > 1e-9:  # SciPy would take a millisecond
            decay, gain = math.exp(-dt / tau), -math.expm1(-dt / tau)
            return System(np.array([[decay, gain]] * 2), (decay, gain))

    synapse = nengo.LinearFilter(num, den, analog, method)
    step = synapse.make_step((1,), (1,), dt, None, synapse.make_state((1,), (1,), dt))
    if not step.A.size:
        return System(step.D.reshape(1, 1), None)
    update = np.hstack([step.A, step.B])
    # Without a direct term, Nengo reads the output from the new state, a step sooner.
    output = np.hstack([step.C, step.D]) if step.D.any() else step.C @ update
    matrix = np.vstack([update, output])
    if matrix.shape == (2, 2):
        (decay, state_gain), (output_decay, gain) = matrix
        if math.isclose(output_decay * state_gain, decay * gain, rel_tol=1e-14):
            return System(matrix, (decay, gain))
    return System(matrix, None)
