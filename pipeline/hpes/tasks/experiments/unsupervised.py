"""What unsupervised learning does to a connection that starts out right (Fig 3)."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field
lazy import nengo

from hpes.task import Description, Params, Task
from hpes.tasks.learning import labels
from hpes.tasks.parameters import (
    Count,
    Dimensions,
    NonNegative,
    Parameters,
    connection_bytes,
    require_memory,
)
from hpes.tasks.seeds import nengo_seed, stream
from hpes.tasks.signals import DT, fourier_signal, gini
lazy from hpes.engine.building import solve_decoders
lazy from hpes.rule import HPES
lazy from hpes.tasks import circuit
lazy from hpes.tasks.populations import full_weights, population

PERIOD = 1.0  # seconds: the input's ten components are at 1-10 Hz
COMPONENTS = 10
SAMPLES_PER_PERIOD = 4
INITIAL_THETA = (10, 20)  # Hz, times the gain
RANDOM_WEIGHT = 1e-3
PERIODS_PER_POINT = 10
SHOWN_WEIGHTS = 100


class Unsupervised(Parameters):
    dimensions: Dimensions = 3
    neurons_per_dimension: Count = 15
    learning_rate: NonNegative = 4e-3
    learning_time: Annotated[int, Field(ge=10, le=10**6, multiple_of=10)] = 200

    def require_memory(self) -> None:
        n = self.dimensions * self.neurons_per_dimension
        require_memory(2 * connection_bytes(n, n), self, "neurons_per_dimension", "dimensions")


def objective(
    params: Params, seed: int, *, simulator: circuit.Simulator | None = None
) -> dict[str, Any]:
    """Accuracy and sparsity every 10 s, and an even sample of the weights at both ends.

    Three copies of `post` hear one `pre`: through least-squares weights, through those weights as
    spiking BCM changes them, and through random weights. Accuracy is 1 where the second matches
    the first, and 0 where it is as far from it as the third is on average.
    """
    given = Unsupervised.check(params)
    given.require_memory()
    size = (seed, given.neurons_per_dimension, given.dimensions)
    signal = fourier_signal(stream(seed, "training"), given.dimensions, COMPONENTS, PERIOD)

    with nengo.Network(seed=nengo_seed(seed, "network")) as network:
        pre = population("pre", *size)
        control, learning, random = (population("post", *size) for _ in range(3))
        decoders = solve_decoders(pre, pre.eval_points, pre.eval_points)
        weights = initial = full_weights(decoders, learning)
        nengo.Connection(circuit.present("input", signal, 1), pre, synapse=circuit.SYNAPSE)
        nengo.Connection(pre.neurons, control, transform=decoders, synapse=circuit.SYNAPSE)
        rule = HPES(given.learning_rate, 0.0, theta_initial=nengo.dists.Uniform(*INITIAL_THETA))
        learned = circuit.connect_neurons(seed, pre, learning, initial, rule)
        chance = circuit.random_weights(seed, pre, random, RANDOM_WEIGHT)
        circuit.connect_neurons(seed, pre, random, chance, None)
        outputs = [
            nengo.Probe(post, synapse=circuit.SYNAPSE, sample_every=PERIOD / SAMPLES_PER_PERIOD)
            for post in (control, learning, random)
        ]
        steps_per_point = round(PERIODS_PER_POINT * PERIOD / DT)
        weights_probe = nengo.Probe(learned, "weights", sample_every=steps_per_point * DT)

    times = np.arange(0, given.learning_time + 1, PERIODS_PER_POINT)
    sparsity, samples = [gini(initial)], []
    with circuit.simulate(network, simulator) as sim:
        for _ in times[1:]:
            sim.clear_probes()
            sim.run_steps(steps_per_point)
            weights = sim.data[weights_probe][-1]
            sparsity.append(gini(weights))
            samples.append(np.stack([sim.data[probe] for probe in outputs]))

    ideal, *others = np.concatenate(samples, axis=1, dtype=float)
    drift, by_chance = (np.square(other - ideal).sum(axis=1) for other in others)
    by_period = 1 - drift.reshape(-1, SAMPLES_PER_PERIOD).mean(axis=1) / by_chance.mean()
    accuracy = by_period[np.maximum(times - 1, 0)]  # the period that ends there; at 0, the first
    shown = np.linspace(0, initial.size - 1, SHOWN_WEIGHTS).astype(int)
    return {
        "accuracy": float(accuracy[-1]),
        "sparsity": sparsity[-1],
        "curve_time": times.tolist(),
        "accuracy_curve": accuracy.tolist(),
        "sparsity_curve": sparsity,
        "weights_before": initial.flat[shown].tolist(),
        "weights_after": weights.flat[shown].tolist(),
    }


UNSUPERVISED = Task(
    "unsupervised",
    "1",
    objective,
    Unsupervised.resolve,
    describe=lambda resolved: Description(labels(resolved)),
    check_machine=lambda resolved: Unsupervised.model_construct(**resolved).require_memory(),
)
