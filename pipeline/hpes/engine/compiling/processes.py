"""Lowers synapses and input processes."""

from typing import Any

import nengo
import numpy as np
from nengo.builder.processes import SimProcess
from nengo.processes import BrownNoise, FilteredNoise, WhiteNoise

from hpes.engine.compiling.context import Context, NoKernelError, is_whole
from hpes.engine.compiling.feeds import Feed, can_feed
from hpes.engine.compiling.instructions import Block, padded
from hpes.engine.kernels import filters, timing, vectors
from hpes.engine.kernels.jit import LANES

LINEAR_FILTERS = (nengo.Lowpass, nengo.Alpha, nengo.LinearFilter)


def lower_process(context: Context, op: SimProcess) -> None:
    process, n = op.process, op.output.size
    synapse = process if type(process) in LINEAR_FILTERS else None
    source = None if synapse else process
    if type(process) in (FilteredNoise, BrownNoise) and type(process.synapse) in LINEAR_FILTERS:
        synapse, source = process.synapse, WhiteNoise(process.dist, process.scale)

    if source is None:
        if op.input is None or op.input.shape != op.output.shape:
            raise NoKernelError("its input and output differ in shape")
    elif op.input is not None or not can_feed(source):
        raise NoKernelError(f"this {type(process).__name__} is Python code")
    if any(context.users[s.base] != [op] or s.initial_value.any() for s in op.state.values()):
        raise NoKernelError("its state is shared or preset")

    if source is None:
        values = context.read(op.input)
    else:
        feed = context.feeds[op] = Feed(source, n, context.dt)
        values = Block(n)
        context.emit(timing.read_row, values, feed.table, feed.first_step, context.clock, n)

    if synapse is not None:
        # Where nothing else writes to the output, it can be the filter's state too.
        output = op.output
        alone = op.mode != "inc" and is_whole(output) and context.writers[output.base] == [op]
        alone = alone and not output.initial_value.any()
        filtered = context.block(output) if alone else Block(n)
        _filter(context, op, synapse, filtered, values)
        if alone:
            return
        values = context.hidden_state[op, "output"] = filtered
    context.write(op.output, values, inc=op.mode == "inc")


def _filter(context: Context, op: SimProcess, synapse: Any, y: Block, x: Block) -> None:
    n, system = y.size, discretised(context, synapse)
    order = len(system) - 1
    if order == 0:
        gain = context.constant(system.item())
        context.emit(vectors.add_scaled, y, context.constant(0, n), gain, x, n)
    elif (terms := lowpass_terms(system)) is not None:
        context.emit(filters.lowpass, y, x, n, *terms)
    else:
        state = context.hidden_state[op, "state"] = Block(order * padded(n))
        old = Block(order * LANES)
        context.emit(filters.state_space, y, x, state, old, Block.holding(system), n, order)


def discretised(context: Context, synapse: Any) -> np.ndarray:
    """The matrix that takes a linear filter's `[state; input]` to its `[next state; output]`."""

    def make() -> np.ndarray:
        state = synapse.make_state((1,), (1,), context.dt)
        step = synapse.make_step((1,), (1,), context.dt, None, state)
        if not step.A.size:
            return step.D.reshape(1, 1)
        update = np.hstack([step.A, step.B])
        # Without a direct term, Nengo reads the output from the new state, a step sooner.
        output = np.hstack([step.C, step.D]) if step.D.any() else step.C @ update
        return np.vstack([update, output])

    terms = synapse.num.tolist(), synapse.den.tolist(), synapse.analog, synapse.method
    return context.once(repr(terms), make)


def lowpass_terms(system: np.ndarray) -> tuple[float, float] | None:
    """`(decay, gain)` if a filter is `y ← decay y + gain x`."""
    if system.shape != (2, 2):
        return None
    (decay, state_gain), (output_decay, gain) = system
    is_lowpass = np.isclose(output_decay * state_gain, decay * gain, rtol=1e-14, atol=0)
    return (decay, gain) if is_lowpass else None
