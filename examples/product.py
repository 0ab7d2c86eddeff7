"""A network of your own: learning the product of two signals with hPES.

Run it with: hpes search examples/product.toml
"""

import nengo
import numpy as np

import hpes

STAGES = 6
LEARN_SECONDS = 4.0  # each stage learns for this long,
TEST_SECONDS = 1.0  # and is then tested with learning frozen
STAGE_SECONDS = LEARN_SECONDS + TEST_SECONDS
DT = 0.001
SYNAPSES = nengo.Alpha(0.005)  # the two on the way from the signal to `post`
READOUT = nengo.Lowpass(0.02)


def product(x: np.ndarray) -> np.ndarray:
    return np.prod(x, axis=-1, keepdims=True)


def objective(params: dict, seed: int) -> dict:
    neurons = params["neurons"]
    with nengo.Network(seed=seed) as network:
        period = STAGES * STAGE_SECONDS  # it never repeats, so every test is held out
        signal = nengo.Node(nengo.processes.WhiteSignal(period, high=3, rms=0.5), size_out=2)
        learning = np.arange(round(STAGE_SECONDS / DT)) < LEARN_SECONDS / DT
        modulation = nengo.Node(nengo.processes.PresentInput(learning * 1.0, DT))
        pre = nengo.Ensemble(2 * neurons, 2, radius=np.sqrt(2))
        post = nengo.Ensemble(neurons, 1)
        error = nengo.Ensemble(neurons, 1)

        rule = hpes.HPES(
            params["learning_rate"], params["supervision_ratio"], modulation=modulation
        )
        blank = np.zeros((post.n_neurons, pre.n_neurons))
        learned = nengo.Connection(pre.neurons, post.neurons, transform=blank)
        learned.learning_rule_type = rule
        nengo.Connection(signal, pre)
        nengo.Connection(post, error)
        nengo.Connection(pre, error, function=product, transform=-1)
        nengo.Connection(error, learned.learning_rule)
        signal_probe, output_probe = nengo.Probe(signal), nengo.Probe(post, synapse=READOUT)

    curve = []
    with hpes.Simulator(network, dt=DT, progress_bar=False) as sim:
        for _ in range(STAGES):
            sim.run(STAGE_SECONDS)
            test = slice(-round(TEST_SECONDS / DT), None)
            ideal = product(sim.data[signal_probe][test])
            target = READOUT.filt(SYNAPSES.filt(ideal, dt=DT), dt=DT)
            miss = sim.data[output_probe][test] - target
            curve.append(np.linalg.norm(miss) / np.linalg.norm(target))  # silence scores 1
            hpes.report_progress(curve[-1])  # lets the search stop a hopeless run here
    return {"loss": curve[-1], "curve": curve}
