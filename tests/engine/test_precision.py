"""The default precision gives right answers, and float64 gives Nengo's."""

import nengo
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import hpes
import hpes.tasks
from learning_network import learning_network


def weight_change(rule, seconds, **options):
    model = learning_network(rule=rule)
    with hpes.Simulator(model.network, progress_bar=False, **options) as sim:
        sim.run(seconds)
        return sim.export(model.learned).weights - sim.data[model.learned].weights


def test_float64_matches_nengo_spike_for_spike_on_the_papers_network():
    params = {"protocol": "paper", "learning_rate": 2.379e-3, "supervision_ratio": 0.7252}
    trial = hpes.tasks.find("binding").objective.trial(params, seed=0)
    with trial.network as network:
        spikes = [nengo.Probe(ensemble.neurons) for ensemble in network.ensembles]
        weights = nengo.Probe(trial.connection, "weights", sample_every=0.5)
    with nengo.Simulator(network, progress_bar=False) as reference:
        reference.run(6)  # the error is silenced for the first 5 s
    with hpes.Simulator(network, progress_bar=False, dtype="float64") as sim:
        sim.run(6)

    for probe in spikes:
        assert reference.data[probe].any()
        np.testing.assert_array_equal(sim.data[probe], reference.data[probe])
    change = reference.data[weights] - trial.connection.transform.init
    assert abs(sim.data[weights] - reference.data[weights]).max() < 1e-9 * abs(change).max()


@pytest.mark.parametrize("rule", [hpes.HPES(1e-12), nengo.PES(1e-13), nengo.BCM(1e-23)])
def test_a_rate_too_small_to_change_a_float32_still_learns(rule):
    exact, found = weight_change(rule, 5, dtype="float64"), weight_change(rule, 5)
    assert 0 < np.median(abs(exact[exact != 0])) / 5000 < 1e-3 * np.spacing(np.float32(1e-3))
    assert np.linalg.norm(found - exact) < 0.05 * np.linalg.norm(exact)


def test_float32_and_float64_learn_alike_over_seeds():
    def late_error(seed, dtype):
        model = learning_network(seed=seed)
        with model.network:
            error = nengo.Probe(model.error, synapse=0.02, sample_every=0.01)
        with hpes.Simulator(model.network, progress_bar=False, dtype=dtype) as sim:
            sim.run(20)
        return np.log(np.std(sim.data[error][-500:]))

    differences = [late_error(seed, "float32") - late_error(seed, "float64") for seed in range(12)]
    low, high = stats.ttest_1samp(differences, 0).confidence_interval(0.999)
    assert -0.02 < low <= 0 <= high < 0.02


@settings(max_examples=15)
@given(st.integers(64, 300), st.integers(64, 150))
def test_large_matrices_are_rounded_only_where_neurons_take_part(n, n_in):
    matrix = np.random.default_rng(0).normal(size=(n, n_in))
    with nengo.Network(seed=0) as network:
        stimulus = nengo.Node(nengo.processes.WhiteNoise(scale=False, seed=0), size_out=n_in)
        pool = nengo.Ensemble(n, n_in, neuron_type=nengo.RectifiedLinear(), n_eval_points=20)
        decoded, exact, rounded = (nengo.Node(size_in=size) for size in (n_in, n, n))
        nengo.Connection(stimulus, pool)
        nengo.Connection(pool, decoded)
        nengo.Connection(stimulus, exact, transform=matrix)
        nengo.Connection(decoded, rounded, transform=matrix)
        probes = nengo.Probe(exact), nengo.Probe(pool.neurons, "input"), nengo.Probe(rounded)
    with nengo.Simulator(network, progress_bar=False) as reference:
        reference.run_steps(10)
    with hpes.Simulator(network, progress_bar=False) as sim:
        sim.run_steps(10)
    errors = [abs(sim.data[p] - reference.data[p]).max() / reference.data[p].std() for p in probes]
    assert errors[0] < 1e-13 and 1e-9 < errors[1] < 1e-5 and errors[2] < 1e-4


def test_learning_that_pauses_for_whole_windows_matches_nengo():
    model = learning_network()
    with model.network:
        gate = nengo.Node(nengo.processes.Piecewise({0: 1, 0.11: 0, 0.33: 1}))
        model.learned.learning_rule_type = hpes.HPES(modulation=gate)
        model.network.connections.pop()
        nengo.Connection(model.error, model.learned.learning_rule)
        weights = nengo.Probe(model.learned, "weights", sample_every=0.05)
    with nengo.Simulator(model.network, progress_bar=False) as reference:
        reference.run(0.5)
    with hpes.Simulator(model.network, progress_bar=False, dtype="float64") as sim:
        sim.run(0.5)
    for probe in weights, model.output:
        np.testing.assert_allclose(sim.data[probe], reference.data[probe], rtol=0, atol=1e-12)


@pytest.mark.parametrize("dtype", [bool, np.uint8, int, np.float32, np.float64])
@pytest.mark.parametrize("order", "CF")
def test_inputs_of_any_type_are_presented_as_on_nengo_and_without_python(dtype, order):
    rows = np.arange(12).reshape(3, 2, 2).astype(dtype, order=order)
    with nengo.Network() as network:
        probe = nengo.Probe(nengo.Node(nengo.processes.PresentInput(rows, 0.007)))
    with nengo.Simulator(network, progress_bar=False) as reference:
        reference.run(0.1)
    with hpes.Simulator(network, progress_bar=False) as sim:
        sim.run(0.03)
        sim.run(0.07)
        assert not sim._program.python_rows
    np.testing.assert_array_equal(sim.data[probe], reference.data[probe])


def test_time_is_exact_after_ten_hours():
    with nengo.Network() as network:
        digits = nengo.Node(nengo.processes.PresentInput(np.arange(10)[:, None], 0.001))
        probe = nengo.Probe(digits, sample_every=3600.007)
    with hpes.Simulator(network, progress_bar=False) as sim:
        sim.run(36_000.07)
    assert (sim.n_steps, sim.time) == (36_000_070, 36_000_070 * 0.001)
    assert sim.data[probe].ravel().tolist() == [(7 * hour - 1) % 10 for hour in range(1, 11)]


@pytest.mark.parametrize("n_outputs", [1, 20])
def test_pes_shrinks_a_constant_error_by_the_factor_that_theory_gives(n_outputs):
    """1 − η‖a‖² a step (Voelker, 2015)."""
    with nengo.Network(seed=0) as network:
        pre = nengo.Ensemble(50, 1, neuron_type=nengo.LIFRate())
        error = nengo.Node(size_in=n_outputs)
        rule = nengo.PES(1e-3, pre_synapse=None)
        zeros = np.zeros((n_outputs, 1))
        learned = nengo.Connection(pre, error, None, transform=zeros, learning_rule_type=rule)
        nengo.Connection(nengo.Node(np.ones(n_outputs)), error, synapse=None)
        nengo.Connection(error, learned.learning_rule, synapse=None)
        errors, rates = nengo.Probe(error), nengo.Probe(pre.neurons)
    with hpes.Simulator(network, progress_bar=False) as sim:
        sim.run_steps(200)
    factor = 1 - 1e-3 * sim.dt / 50 * np.sum(sim.data[rates][0] ** 2)
    np.testing.assert_allclose(sim.data[errors][:, -1], factor ** np.arange(200), rtol=1e-4)
