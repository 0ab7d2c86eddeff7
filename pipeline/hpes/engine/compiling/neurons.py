"""Lowers neurons. Types are matched exactly, since a subclass may step in its own way."""

import math
from collections.abc import Callable

import nengo
import numpy as np
from nengo.builder.neurons import SimNeurons

from hpes.engine.compiling.context import Context, NoKernelError, is_whole
from hpes.engine.compiling.instructions import Block
from hpes.engine.internals import uniform_source
from hpes.engine.kernels import filters, neurons, vectors

MAX_EXPONENT = 700  # of e, in float64

type Lowering = Callable[[Context, SimNeurons, Block, Block], None]
"""Emits the calls that step neurons, given the blocks of their current and their output."""

NEURON_TYPES: dict[type, Lowering] = {}


def lowers_neurons(kind: type) -> Callable[[Lowering], Lowering]:
    """Registers the lowering of a neuron type."""
    return lambda lowering: NEURON_TYPES.setdefault(kind, lowering)


def lower_neurons(context: Context, op: SimNeurons) -> None:
    if (lowering := NEURON_TYPES.get(type(op.neurons))) is None:
        raise NoKernelError(f"{type(op.neurons).__name__} neurons have no kernel")
    if not all(is_whole(signal) for signal in op.sets):
        raise NoKernelError("its state is part of a larger signal")
    lowering(context, op, context.read(op.J), context.block(op.output))


@lowers_neurons(nengo.AdaptiveLIF)
@lowers_neurons(nengo.AdaptiveLIFRate)
def _adaptive(context: Context, op: SimNeurons, current: Block, output: Block) -> None:
    kind, n = op.neurons, op.J.size
    adaptation, adapted = context.block(op.state["adaptation"]), Block(n)
    context.emit(vectors.add_scaled, adapted, current, context.constant(-1), adaptation, n)
    (_lif if kind.spiking else _lif_rate)(context, op, adapted, output)
    rate = context.dt / kind.tau_n
    context.emit(filters.lowpass, adaptation, output, n, 1 - rate, rate * kind.inc_n)


@lowers_neurons(nengo.LIF)
def _lif(context: Context, op: SimNeurons, current: Block, output: Block) -> None:
    lif, dt, n = op.neurons, context.dt, op.J.size
    if lif.tau_ref > MAX_EXPONENT * lif.tau_rc:
        raise NoKernelError("tau_ref is too long beside tau_rc")
    refractory_time = op.state["refractory_time"]
    hold = Block.holding(np.exp((refractory_time.initial_value - dt) / lif.tau_rc))
    context.hidden_state[op, "hold"] = hold
    is_visible = context.keeps_everything or context.users[refractory_time] != [op]
    if is_visible:
        counted = context.hidden_state[op, "counted"] = Block.holding(refractory_time.initial_value)
        times = context.block(refractory_time), counted
        context.emit(neurons.adopt_refractory_time, hold, *times, n, dt, lif.tau_rc)
    context.emit(
        neurons.lif,
        output,
        context.new_active_list(op.output),
        current,
        context.block(op.state["voltage"]),
        hold,
        n,
        math.exp(-dt / lif.tau_rc),
        math.exp(lif.tau_ref / lif.tau_rc),
        lif.min_voltage,
        lif.amplitude / dt,
    )
    if is_visible:
        context.emit(neurons.count_refractory_time, *times, output, hold, n, dt, lif.tau_rc)


@lowers_neurons(nengo.LIFRate)
def _lif_rate(context: Context, op: SimNeurons, current: Block, output: Block) -> None:
    lif = op.neurons
    constants = lif.tau_rc, lif.tau_ref, lif.amplitude
    context.emit(neurons.lif_rate, output, current, op.J.size, *constants)


@lowers_neurons(nengo.RectifiedLinear)
def _rectified(context: Context, op: SimNeurons, current: Block, output: Block) -> None:
    context.emit(neurons.rectify, output, current, op.J.size, op.neurons.amplitude)


@lowers_neurons(nengo.SpikingRectifiedLinear)
def _spiking_rectified(context: Context, op: SimNeurons, current: Block, output: Block) -> None:
    rate = Block(op.J.size)
    context.emit(neurons.rectify, rate, current, op.J.size, 1.0)
    _regular(context, op, rate, output)


@lowers_neurons(nengo.RegularSpiking)
def _regular(context: Context, op: SimNeurons, rate: Block, output: Block) -> None:
    voltage, height = context.block(op.state["voltage"]), op.neurons.amplitude / context.dt
    context.emit(neurons.spike_regularly, output, rate, voltage, op.J.size, context.dt, height)


@lowers_neurons(nengo.PoissonSpiking)
@lowers_neurons(nengo.StochasticSpiking)
def _random(context: Context, op: SimNeurons, rate: Block, output: Block) -> None:
    rng = context.generators[op, "rng"] = op.state_extra["rng"]
    source = context.once(rng, lambda: Block.standalone(2, np.int64, uniform_source(rng)))
    is_poisson = type(op.neurons) is nengo.PoissonSpiking
    kernel = neurons.spike_poisson if is_poisson else neurons.spike_stochastically
    height = op.neurons.amplitude / context.dt
    context.emit(kernel, output, rate, source, op.J.size, context.dt, height)


@lowers_neurons(nengo.Sigmoid)
@lowers_neurons(nengo.Tanh)
def _saturating(context: Context, op: SimNeurons, current: Block, output: Block) -> None:
    kernel = neurons.sigmoid if type(op.neurons) is nengo.Sigmoid else neurons.tanh
    context.emit(kernel, output, current, op.J.size, 1 / op.neurons.tau_ref)


@lowers_neurons(nengo.Izhikevich)
def _izhikevich(context: Context, op: SimNeurons, current: Block, output: Block) -> None:
    kind, spiked = op.neurons, context.new_active_list(op.output)
    state = context.block(op.state["voltage"]), context.block(op.state["recovery"])
    constants = kind.tau_recovery, kind.coupling, kind.reset_voltage, kind.reset_recovery
    context.emit(
        neurons.izhikevich, output, spiked, current, *state, op.J.size, context.dt, *constants
    )
