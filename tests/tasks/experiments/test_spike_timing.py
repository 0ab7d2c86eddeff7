"""Figs 1 and 2, held against the paper's own code and against `hpes.HPES`."""

import nengo
import numpy as np
import pytest

import hpes
from hpes import tasks
from hpes.tasks.experiments.spike_timing import DT, PAIRING_FREQUENCY, PRE_LAG


def test_the_stdp_curve_dips_to_minus_71_percent_at_minus_9_ms():
    measures = tasks.find("stdp").objective({}, 0)
    delays, changes = np.array(measures["delay"]), np.array(measures["weight_change"])
    assert round(100 * changes.min() / changes.max()) == -71
    assert round(1000 * delays[changes.argmin()]) == -9
    assert delays[changes.argmax()] > 0


@pytest.mark.parametrize(
    ("theta", "percent"), [(197, [-4.8, -2.4, 9.6, 13.9, 20]), (216, [-14.7, -11.4, 4.9, 10.8, 20])]
)
def test_frequency_dependence_is_the_papers(theta, percent):
    changes = np.array(tasks.find("stdp-frequency").objective({"theta": theta}, 0)["weight_change"])
    np.testing.assert_allclose(20 * changes / changes[-1], percent, atol=0.05)


class Relay(nengo.neurons.NeuronType):
    """A neuron whose output is its input, so that a test can impose its spikes."""

    def step(self, dt, J, output):
        output[...] = J

    def rates(self, x, gain, bias):
        return np.maximum(self.current(x, gain, bias), 0)


def euler_trace(tau):
    """The experiments' trace: each step multiplies it by 1 − dt/τ, and a spike adds 1/τ."""
    return nengo.LinearFilter([DT / tau, 0], [1, DT / tau - 1], analog=False)


def hpes_changes(simulator, synapse, frequency, delays, trace=euler_trace):
    """What `hpes.HPES` with S = 0 and a fixed θ does to one synapse for each delay."""
    period, n = round(1 / (frequency * DT)), len(delays)
    pre_spikes, post_spikes = np.zeros((period, n)), np.zeros((period, 1))
    lags = np.floor(-np.array(delays) % (1 / frequency) / DT + 1e-9).astype(int)
    pre_spikes[lags, range(n)] = post_spikes[0] = 1 / DT

    def neurons(spikes):
        size = spikes.shape[1]
        tuning = {"gain": np.ones(size), "bias": np.zeros(size), "encoders": np.ones((size, 1))}
        ensemble = nengo.Ensemble(size, 1, neuron_type=Relay(), **tuning)
        imposed = nengo.Node(nengo.processes.PresentInput(spikes, DT))
        nengo.Connection(imposed, ensemble.neurons, synapse=None)
        return ensemble.neurons

    rule = hpes.HPES(
        1.0,
        0,
        theta_tau=1e12,
        theta_initial=[synapse["theta"]],
        pre_synapse=trace(synapse["pre_tau"]),
        post_synapse=trace(synapse["post_tau"]),
    )
    with nengo.Network(seed=0) as network:
        learned = nengo.Connection(
            neurons(pre_spikes), neurons(post_spikes), transform=np.zeros((1, n))
        )
        learned.learning_rule_type = rule
        weights = nengo.Probe(learned, "weights")
    with simulator(network, dt=DT, progress_bar=False) as sim:
        sim.run_steps(synapse["pairings"] * period + 1)  # the rule acts a step late
    # In the experiments' units, which divide by θ and leave out the rule's constants.
    return sim.data[weights][-1, 0] / (1e-6 * 2e-8 / 0.001 * synapse["theta"])


@pytest.mark.parametrize("simulator", [nengo.Simulator, hpes.Simulator])
def test_the_real_rule_gives_fig_1(simulator):
    task = tasks.find("stdp")
    curve = task.objective({}, 0)
    changes = hpes_changes(simulator, task.resolve({}), PAIRING_FREQUENCY, curve["delay"])
    np.testing.assert_allclose(changes, curve["weight_change"], atol=1e-4 * changes.max())


@pytest.mark.parametrize("theta", [197, 216])
def test_the_real_rule_gives_fig_2(theta):
    task = tasks.find("stdp-frequency")
    synapse = task.resolve({"theta": theta})
    curve = task.objective(synapse, 0)
    changes = [hpes_changes(nengo.Simulator, synapse, f, [-PRE_LAG])[0] for f in curve["frequency"]]
    np.testing.assert_allclose(changes, curve["weight_change"], rtol=1e-6)
