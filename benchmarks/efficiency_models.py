"""Standard models of the Neural Engineering Framework, as objectives for the search benchmark.

They use only Nengo's own networks, neurons and rules. Each error is a share of the target's size,
so silence scores 1. They are small, so that thousands of searches fit in an hour.
"""

import nengo
import numpy as np
from nengo.dists import Uniform
from nengo.processes import WhiteSignal
from nengo.solvers import LstsqL2
from scipy.signal import lfilter

import hpes
from hpes.task import Params

DT = 0.002
READOUT = 0.03
STAGES = 8
STAGE_STEPS = 2000

NEURON_TYPES = {
    "LIF": lambda p: nengo.LIF(tau_rc=p["tau_rc"]),
    "AdaptiveLIF": lambda p: nengo.AdaptiveLIF(inc_n=p["adaptation"]),
    "ReLU": lambda p: nengo.SpikingRectifiedLinear(),
}


def integrator(p: Params, seed: int) -> float:
    """Holds a value for two seconds, three times."""
    pulse = np.outer([4.0, -7.0, 5.0], np.arange(10) == 0).ravel()
    with _network(p, seed) as network:
        memory, tau = nengo.Ensemble(60, 1, radius=p["radius"]), p["tau"]
        nengo.Connection(memory, memory, synapse=tau)
        nengo.Connection(_presented(pulse, 0.2), memory, transform=tau, synapse=tau)
        output = nengo.Probe(memory, synapse=READOUT)
    held = np.cumsum(np.repeat(pulse, round(0.2 / DT))) * DT
    return _error(_run(network, 6.0)[output][:, 0], _filtered(held))


def oscillator(p: Params, seed: int) -> float:
    """Draws a circle three times a second. It raises if it dies out or runs at another speed."""
    with _network(p, seed) as network:
        state = nengo.Ensemble(80, 2, radius=p["radius"])
        turn = 2 * np.pi * 3 * p["tau"]
        feedback = [[p["gain"], -turn], [turn, p["gain"]]]
        nengo.Connection(state, state, transform=feedback, synapse=p["tau"])
        nengo.Connection(_presented([[1.0, 0]] + [[0, 0]] * 29, 0.1), state)
        output = nengo.Probe(state, synapse=0.01)
    circle = _run(network, 3.0)[output][round(1 / DT) :] @ [1, 1j]
    size, turns = np.abs(circle), np.angle(circle[1:] * circle[:-1].conj())
    hertz = turns.mean() / (2 * np.pi * DT)
    if not (0.6 < size.mean() < 1.4 and abs(hertz - 3) < 0.4):
        raise RuntimeError("it does not oscillate as it should")
    return _error(size, np.ones_like(size)) + abs(hertz / 3 - 1)


def product(p: Params, seed: int) -> dict[str, float]:
    """Multiplies two signals."""
    with _network(p, seed) as network:
        signal = nengo.Node(WhiteSignal(3, high=3, rms=0.45), size_out=2)
        multiplier = nengo.networks.Product(p["neurons"], 1, input_magnitude=p["radius"])
        nengo.Connection(signal[0], multiplier.input_a, synapse=None)
        nengo.Connection(signal[1], multiplier.input_b, synapse=None)
        given, output = nengo.Probe(signal), nengo.Probe(multiplier.output, synapse=READOUT)
        neurons = [nengo.Probe(each.neurons) for each in multiplier.all_ensembles]
    data = _run(network, 3.0)
    error = _error(data[output][:, 0], _filtered(data[given].prod(axis=1)))
    return {"loss": error, "spikes": sum(data[each].mean(axis=0).sum() for each in neurons)}


def convolution(p: Params, seed: int) -> dict[str, float]:
    """Binds pairs of two-dimensional pointers."""
    angles = np.random.default_rng(seed).uniform(0, 2 * np.pi, (2, 12))
    first, second = np.stack([np.cos(angles), np.sin(angles)], axis=-1)
    with _network(p, seed) as network:
        binder = nengo.networks.CircularConvolution(p["neurons"], 2, input_magnitude=p["radius"])
        nengo.Connection(_presented(first, 0.2), binder.input_a, synapse=None)
        nengo.Connection(_presented(second, 0.2), binder.input_b, synapse=None)
        output = nengo.Probe(binder.output, synapse=READOUT)
        neurons = [nengo.Probe(each.neurons) for each in binder.all_ensembles]
    data = _run(network, 2.4)
    bound = np.fft.irfft(np.fft.rfft(first) * np.fft.rfft(second))
    error = _error(data[output], _filtered(np.repeat(bound, round(0.2 / DT), axis=0)))
    return {"error": error, "spikes": sum(data[each].mean(axis=0).sum() for each in neurons)}


def leak(p: Params, seed: int) -> dict[str, float]:
    """A controlled integrator: a second input sets how fast it forgets."""
    pushes = np.random.default_rng(seed).uniform(-2.5, 2.5, 12)
    leaks = np.tile([0.3, 0.9, 0.6], 4)
    with _network(p, seed) as network:
        memory, tau = nengo.Ensemble(p["neurons"], 2, radius=p["radius"]), p["tau"]
        nengo.Connection(_presented(pushes, 0.3), memory[0], transform=tau, synapse=tau)
        nengo.Connection(_presented(leaks, 0.3), memory[1], synapse=None)
        nengo.Connection(
            memory, memory[0], function=lambda x: x[0] * (1 - 5 * tau * x[1]), synapse=tau
        )
        output, spikes = nengo.Probe(memory[0], synapse=READOUT), nengo.Probe(memory.neurons)
    data, held = _run(network, 3.6), [0.0]
    for push, rate in np.repeat([pushes, leaks], round(0.3 / DT), axis=1).T.tolist():
        held.append(held[-1] + DT * (push - 5 * rate * held[-1]))
    error = _error(data[output][:, 0], _filtered(np.array(held[1:])))
    return {"error": error, "spikes": data[spikes].mean(axis=0).sum()}


def chain(p: Params, seed: int) -> float:
    """Three layers, each with five parameters of its own, compute a function step by step."""
    functions = [lambda x: 2 * x * x - 1, lambda x: 0.5 * np.sin(3 * x), np.abs]
    with nengo.Network(seed=seed) as network:
        signal = source = nengo.Node(WhiteSignal(4, high=1.5, rms=0.45))
        into: Params = {"synapse": None}
        for index, function in enumerate(functions):
            own = {name[:-2]: value for name, value in p.items() if name.endswith(f"_{index}")}
            layer = nengo.Ensemble(40, 1, radius=own["radius"], **_tuning(own))
            nengo.Connection(source, layer, **into)
            solver = LstsqL2(reg=own["regularisation"])
            source, into = layer, {"function": function, "solver": solver, "synapse": own["tau"]}
        nengo.Connection(source, end := nengo.Node(size_in=1), **into)
        given, output = nengo.Probe(signal), nengo.Probe(end, synapse=READOUT)
    data = _run(network, 4.0)
    target = data[given]
    for function in functions:
        target = _filtered(function(target), 0.005)
    return _error(data[output], _filtered(target))


def square(p: Params, seed: int) -> dict[str, float]:
    """Learns to square two signals with PES, while Voja may move the encoders."""
    with _network(p, seed) as network:
        signal, pre = nengo.Node(_signal(seed, 2)), _learner(p, 2)
        rule = nengo.Voja(p["voja_rate"]) if p["encoders"] == "Voja" else None
        nengo.Connection(signal, pre, synapse=None, learning_rule_type=rule)
    return _learn(p, network, pre, np.square(signal.output.inputs))


def delay(p: Params, seed: int) -> dict[str, float]:
    """Learns with PES to read a signal's past out of a Legendre memory (Voelker et al., 2019)."""
    order, lag, tau = 3, round(0.15 / DT), p["tau"]
    row, column = np.indices((order, order))
    scale = (2 * row + 1) / p["window"]
    a = scale * np.where(row < column, -1, (-1.0) ** (row - column + 1))
    b = (scale * (-1.0) ** row)[:, :1]
    with _network(p, seed) as network:
        signal, pre = nengo.Node(_signal(seed, 1)), _learner(p, order)
        nengo.Connection(signal, pre, transform=tau * b, synapse=tau)
        nengo.Connection(pre, pre, transform=tau * a + np.eye(order), synapse=tau)
    return _learn(p, network, pre, np.roll(signal.output.inputs, lag, axis=0))


def _signal(seed: int, dimensions: int) -> nengo.Process:
    """Noise below 2 Hz, known in advance so that a target can be made from it."""
    steps = STAGES * STAGE_STEPS
    spectrum = np.random.default_rng(seed).normal(size=(round(2 * steps * DT), dimensions, 2))
    values = np.fft.irfft(spectrum @ [1, 1j], steps, axis=0)
    return nengo.processes.PresentInput(0.4 * values / values.std(), DT)


def _learner(p: Params, dimensions: int) -> nengo.Ensemble:
    neuron_type = NEURON_TYPES[p["neuron_type"]](p)
    return nengo.Ensemble(p["neurons"], dimensions, radius=p["radius"], neuron_type=neuron_type)


def _learn(
    p: Params, network: nengo.Network, pre: nengo.Ensemble, target: np.ndarray
) -> dict[str, float]:
    """The error is that of the last stage. It reaches the rule through a slow synapse, which keeps
    a high learning rate from merely tracking the target."""
    size = target.shape[1]
    with network:
        post, error = nengo.Node(size_in=size), nengo.Node(size_in=size)
        blank = np.zeros((size, pre.n_neurons))
        learned = nengo.Connection(pre.neurons, post, transform=blank)
        learned.learning_rule_type = nengo.PES(p["learning_rate"], pre_synapse=p["trace"])
        nengo.Connection(post, error, synapse=None)
        nengo.Connection(_presented(-target, DT), error, synapse=None)
        nengo.Connection(error, learned.learning_rule, synapse=0.1)
        output, spikes = (
            nengo.Probe(post, synapse=READOUT),
            nengo.Probe(pre.neurons, synapse=0.5, sample_every=1),
        )
    wanted = _filtered(target)
    with hpes.Simulator(network, dt=DT, progress_bar=False) as sim:
        for stage in range(STAGES):
            sim.run_steps(STAGE_STEPS)
            steps = slice(stage * STAGE_STEPS, (stage + 1) * STAGE_STEPS)
            hpes.report_progress(loss := _error(sim.data[output][steps], wanted[steps]))
    return {"loss": loss, "spikes": sim.data[spikes].mean(axis=0).sum()}


def _network(p: Params, seed: int) -> nengo.Network:
    network = nengo.Network(seed=seed)
    network.config[nengo.Ensemble].update(_tuning(p))
    network.config[nengo.Ensemble].n_eval_points = 300
    network.config[nengo.Connection].solver = LstsqL2(reg=p.get("regularisation", 0.1))
    return network


def _tuning(p: Params) -> Params:
    rates, intercepts = Uniform(p["max_rate"] / 2, p["max_rate"]), Uniform(p["intercept"], 0.9)
    return {"max_rates": rates, "intercepts": intercepts}


def _presented(values: object, seconds: float) -> nengo.Node:
    return nengo.Node(nengo.processes.PresentInput(values, seconds))


def _run(network: nengo.Network, seconds: float) -> dict[nengo.Probe, np.ndarray]:
    with hpes.Simulator(network, dt=DT, progress_bar=False) as sim:
        sim.run(seconds)
    return {probe: sim.data[probe] for probe in network.all_probes}


def _filtered(values: np.ndarray, tau: float = READOUT) -> np.ndarray:
    """As `nengo.Lowpass(tau).filt`, which would take longer than the simulation."""
    decay = np.exp(-DT / tau)
    return lfilter([1 - decay], [1, -decay], values, axis=0)


def _error(output: np.ndarray, target: np.ndarray) -> float:
    return float(np.linalg.norm(output - target) / np.linalg.norm(target))
