"""Other rules, and no config: an associative memory that learns with Voja and PES.

Voja moves each neuron's encoder toward the keys that excite it, and PES learns their values.
Run it with: python examples/memory.py [TRIALS]
"""

import sys

import nengo
import numpy as np

import hpes

DIMENSIONS = 4
PAIRS = 8
SHOW_STEPS = 200  # for each pair
PASSES = 3  # the last one is the test
DT = 0.001

SPACE = {
    "voja_rate": {"low": 1e-4, "high": 1e-1, "log": True},
    "pes_rate": {"low": 1e-5, "high": 1e-2, "log": True},
    "intercept": {"low": 0.0, "high": 0.9},
    "neurons": {"choices": [100, 200]},
}


def recall_error(params: dict, seed: int) -> float:
    rng = np.random.RandomState(seed)
    sphere = nengo.dists.UniformHypersphere(surface=True)
    keys, values = (sphere.sample(PAIRS, DIMENSIONS, rng=rng) for _ in range(2))
    pass_time = PAIRS * SHOW_STEPS * DT

    with nengo.Network(seed=seed) as network:
        key = nengo.Node(nengo.processes.PresentInput(keys, SHOW_STEPS * DT))
        value = nengo.Node(nengo.processes.PresentInput(values, SHOW_STEPS * DT))
        testing = nengo.Node(nengo.processes.PresentInput([0] * (PASSES - 1) + [1], pass_time))
        intercepts = nengo.dists.Choice([params["intercept"]])
        memory = nengo.Ensemble(params["neurons"], DIMENSIONS, intercepts=intercepts)
        recall = nengo.Node(size_in=DIMENSIONS)
        error = nengo.Ensemble(200, DIMENSIONS)

        store = nengo.Connection(key, memory, synapse=None)
        store.learning_rule_type = nengo.Voja(params["voja_rate"])
        read = nengo.Connection(memory, recall, function=lambda x: np.zeros(DIMENSIONS))
        read.learning_rule_type = nengo.PES(params["pes_rate"])
        nengo.Connection(recall, error, synapse=None)
        nengo.Connection(value, error, transform=-1)
        nengo.Connection(error, read.learning_rule)

        # The test switches both rules off.
        nengo.Connection(testing, store.learning_rule, transform=-1, synapse=None)
        nengo.Connection(testing, error.neurons, transform=np.full((error.n_neurons, 1), -100))
        probe = nengo.Probe(recall)

    with hpes.Simulator(network, dt=DT, progress_bar=False) as sim:
        sim.run(PASSES * pass_time)
    test = sim.data[probe].reshape(PASSES, PAIRS, SHOW_STEPS, DIMENSIONS)[-1]
    answers = test[:, SHOW_STEPS // 2 :].mean(axis=1)
    return np.linalg.norm(answers - values, axis=1).mean()  # silence scores 1


trials = int(sys.argv[1]) if len(sys.argv) > 1 else 40
study = hpes.search(recall_error, SPACE, study="memory", trials=trials)
print(hpes.load(study).nsmallest(5, "loss")[["number", "loss", *SPACE]].to_string(index=False))
print(
    f"\nThe winner scores {study.winner.score.loss:.3f} on new seeds: {study.winner.score.params}"
)
