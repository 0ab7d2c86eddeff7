"""The networks that the engine is timed on."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import nengo
import nengo_spa as spa
import numba
import numpy as np

import hpes
import hpes.tasks

PAPER_BINDING = {"protocol": "paper", "learning_rate": 2.379e-3, "supervision_ratio": 0.7252}


def signal(dimensions: int) -> nengo.Node:
    process = nengo.processes.WhiteSignal(4, high=5, rms=0.6 / dimensions**0.5)
    return nengo.Node(process, size_out=dimensions)


def paper_binding(stock: bool = False) -> nengo.Network:
    """The network of the binding task itself, with its rule or with Nengo's own two."""
    trial = hpes.tasks.find("binding").objective.trial(PAPER_BINDING, seed=0)
    if stock:
        learned, connections = trial.connection, trial.network.connections
        teaching = next(c for c in connections if c.post_obj == learned.learning_rule)
        connections.remove(teaching)
        learned.learning_rule_type = [nengo.PES(2.6e-4), nengo.BCM(2e-16)]
        with trial.network:
            nengo.Connection(teaching.pre, learned.learning_rule[0], synapse=teaching.synapse)
    return trial.network


def full_weights(rule: str, n_pre: int, n_post: int) -> nengo.Network:
    mask = np.random.default_rng(1).random((n_post, n_pre)) < 0.5 if "mask" in rule else None
    rules = {"PES": nengo.PES(1e-4), "BCM": nengo.BCM(1e-14)}
    rule_type = rules.get(rule) or hpes.HPES(0.15 / n_pre, mask=mask)
    weights = np.random.default_rng(0).uniform(-1e-2, 1e-2, (n_post, n_pre)) / n_pre**0.5
    with nengo.Network(seed=0) as network:
        stimulus = signal(3)
        pre, post = nengo.Ensemble(n_pre, 3), nengo.Ensemble(n_post, 3)
        error = nengo.Ensemble(min(n_post, 300), 3)
        nengo.Connection(stimulus, pre)
        nengo.Connection(stimulus, error, transform=-1)
        nengo.Connection(post, error)
        learned = nengo.Connection(
            pre.neurons, post.neurons, transform=weights, learning_rule_type=rule_type
        )
        if rule != "BCM":
            nengo.Connection(error, learned.learning_rule)
        nengo.Probe(error, synapse=0.01, sample_every=0.01)
    return network


def probed_weights(sample_every: float | None) -> nengo.Network:
    with full_weights("hPES", 151, 77) as network:
        learned = next(c for c in network.connections if c.learning_rule)
        nengo.Probe(learned, "weights", sample_every=sample_every)
    return network


def force(n: int) -> nengo.Network:
    """A recurrent pool learns to make a rhythm, by recursive least squares."""
    with nengo.Network(seed=0) as network:
        pool, output = nengo.Ensemble(n, 2), nengo.Node(size_in=1)
        learned = nengo.Connection(pool[0], output, transform=0, learning_rule_type=nengo.RLS())
        nengo.Connection(pool, pool, transform=[[1, 1], [-1, 1]], synapse=0.1)
        nengo.Connection(output, pool[0], transform=0.1)
        nengo.Connection(output, learned.learning_rule)
        nengo.Connection(signal(1), learned.learning_rule, transform=-1)
        nengo.Probe(output)
    return network


def decoder_pes() -> nengo.Network:
    with nengo.Network(seed=0) as network:
        stimulus = signal(3)
        pre, post, error = (nengo.Ensemble(150, 3) for _ in range(3))
        nengo.Connection(stimulus, pre)
        learned = nengo.Connection(pre, post, transform=0, learning_rule_type=nengo.PES())
        nengo.Connection(stimulus, error, transform=-1)
        nengo.Connection(post, error)
        nengo.Connection(error, learned.learning_rule)
        nengo.Probe(post, synapse=0.01)
    return network


def voja() -> nengo.Network:
    keys = nengo.dists.UniformHypersphere(surface=True).sample(5, 4, np.random.RandomState(0))
    with nengo.Network(seed=0) as network:
        stimulus = nengo.Node(nengo.processes.PresentInput(keys, 0.2))
        memory = nengo.Ensemble(200, 4, intercepts=nengo.dists.Choice([0.5]))
        nengo.Connection(stimulus, memory, learning_rule_type=nengo.Voja())
        nengo.Probe(memory, synapse=0.01)
    return network


def recurrent(feedback: list[list[float]]) -> nengo.Network:
    with nengo.Network(seed=0) as network:
        state = nengo.Ensemble(100 * len(feedback), len(feedback))
        nengo.Connection(signal(len(feedback)), state, transform=0.1, synapse=0.1)
        nengo.Connection(state, state, transform=feedback, synapse=0.1)
        nengo.Probe(state, synapse=0.01)
    return network


def convolution(dimensions: int) -> nengo.Network:
    with nengo.Network(seed=0) as network:
        binding = nengo.networks.CircularConvolution(200, dimensions)
        nengo.Connection(signal(dimensions), binding.input_a)
        nengo.Connection(signal(dimensions), binding.input_b)
        nengo.Probe(binding.output, synapse=0.01)
    return network


def action_selection() -> nengo.Network:
    """A state that a basal ganglia and thalamus take round a cycle of five pointers."""
    names = ["A", "B", "C", "D", "E"]
    vocabulary = spa.Vocabulary(64, pointer_gen=np.random.RandomState(0))
    vocabulary.populate(";".join(names))
    with spa.Network(seed=0) as network:
        state = spa.State(vocabulary)
        spa.Transcode(lambda t: "A" if t < 0.05 else "0", output_vocab=vocabulary) >> state
        with spa.ActionSelection():
            for now, then in zip(names, names[1:] + names[:1], strict=True):
                spa.ifmax(spa.dot(state, vocabulary[now]), vocabulary[then] >> state)
        nengo.Probe(state.output, synapse=0.03)
    return network


def closed_loop() -> nengo.Network:
    """Neurons steer a mass on a spring, which a Python function simulates."""
    position, velocity = 0.0, 0.0

    def plant(t: float, force: np.ndarray) -> float:
        nonlocal position, velocity
        velocity += 0.001 * (20 * force.item() - position - 3 * velocity)
        position += 0.001 * velocity
        return position

    with nengo.Network(seed=0) as network:
        body = nengo.Node(plant, size_in=1)
        sensed, motor = nengo.Ensemble(200, 2), nengo.Ensemble(100, 1)
        nengo.Connection(signal(1), sensed[0])
        nengo.Connection(body, sensed[1])
        nengo.Connection(sensed, motor, transform=[[1, -1]])
        nengo.Connection(motor, body)
        nengo.Probe(body)
    return network


def stimulus_node(function: Callable[[float], float]) -> nengo.Network:
    with recurrent([[1.0]]) as network:
        nengo.Connection(nengo.Node(function), network.ensembles[0], transform=0.1)
    return network


def wave(t: float) -> float:
    return math.sin(6 * t)


def array_of(neuron_type: nengo.neurons.NeuronType, synapse: Any = 0.01) -> nengo.Network:
    with nengo.Network(seed=0) as network:
        array = nengo.networks.EnsembleArray(50, 16, neuron_type=neuron_type)
        nengo.Connection(signal(16), array.input, synapse=None)
        nengo.Probe(array.output, synapse=synapse)
    return network


class OwnLIF(nengo.LIF):
    """A subclass has no kernel."""


def fixed_weights(n: int) -> nengo.Network:
    weights = np.random.default_rng(0).uniform(-1e-4, 1e-4, (n, n))
    with nengo.Network(seed=0) as network:
        pool = nengo.Ensemble(n, 3)
        nengo.Connection(signal(3), pool)
        nengo.Connection(pool.neurons, pool.neurons, transform=weights)
        nengo.Probe(pool.neurons[:10])
    return network


SIZES = [(50, 50), (151, 77), (333, 167), (600, 300), (1601, 799), (5000, 2500)]

LEARNING: dict[str, Callable[[], nengo.Network]] = {
    "Paper's binding, hPES": paper_binding,
    "Paper's binding, PES + BCM": partial(paper_binding, stock=True),
    **{
        f"{rule}, {n_pre} × {n_post} weights": partial(full_weights, rule, n_pre, n_post)
        for rule in ("hPES", "PES", "BCM")
        for n_pre, n_post in SIZES
    },
    "hPES with a mask, 600 × 300 weights": partial(full_weights, "mask", 600, 300),
    "hPES, 151 × 77 weights, probed every 10 ms": partial(probed_weights, 0.01),
    "Decoder PES": decoder_pes,
    "Voja": voja,
    "RLS, 200 neurons": partial(force, 200),
    "RLS, 1000 neurons": partial(force, 1000),
}
FIXED: dict[str, Callable[[], nengo.Network]] = {
    "Integrator": partial(recurrent, [[1.0]]),
    "Oscillator": partial(recurrent, [[1.0, 1.0], [-1.0, 1.0]]),
    "CircularConvolution, 64-D": partial(convolution, 64),
    "nengo_spa basal ganglia, 64-D": action_selection,
    "Fixed 3000 × 3000 weights": partial(fixed_weights, 3000),
    "Loop through a Python node": closed_loop,
    "Integrator with a Python stimulus": partial(stimulus_node, wave),
    "Integrator with a Numba stimulus": partial(stimulus_node, numba.njit(wave)),
    "800 Izhikevich neurons": partial(array_of, nengo.Izhikevich()),
    "800 Poisson neurons": partial(array_of, nengo.PoissonSpiking(nengo.LIFRate())),
    "800 stochastic neurons": partial(array_of, nengo.StochasticSpiking(nengo.LIFRate())),
    "800 sigmoid neurons": partial(array_of, nengo.Sigmoid()),
    "800 tanh neurons": partial(array_of, nengo.Tanh()),
    "800 neurons and a synapse without kernels": partial(array_of, OwnLIF(), nengo.Triangle(0.01)),
}
CASES = LEARNING | FIXED
