import io
import subprocess
import sys
from pathlib import Path

import nengo
import numpy as np
import pytest

import hpes
from learning_network import FORMS, learning_network

VALUE = [0.3, -0.5]


def learn(model):
    with hpes.Simulator(model.network, progress_bar=False) as sim:
        sim.run(3)
    return sim


def in_plain_nengo(weights, **post_options):
    """The post neurons' spikes, in a network with other seeds and other default tuning."""
    with nengo.Network(seed=99) as network:
        pre = nengo.Ensemble(60, 2, max_rates=nengo.dists.Uniform(10, 20))
        post = nengo.Ensemble(45, 2, **({"radius": 1.5} | post_options))
        nengo.Connection(nengo.Node(VALUE), pre)
        connection = weights.connect(pre, post)
        spikes = nengo.Probe(post.neurons)
    assert connection.learning_rule_type is None
    with nengo.Simulator(network, progress_bar=False) as sim:
        sim.run(0.2)
    return sim.data[spikes]


def with_signal_set(model, learned):
    """The same, from the original network with its learned signal put in place and frozen."""
    is_voja = isinstance(model.learned.learning_rule_type, nengo.Voja)
    owner, name = (model.post, "encoders") if is_voja else (model.learned, "weights")
    values = learned._runner.signals[learned.model.sig[owner][name]]
    model.stimulus.output = VALUE
    with model.network:
        spikes = nengo.Probe(model.post.neurons)
    with nengo.Simulator(model.network, progress_bar=False, optimize=False) as sim:
        sim.signals[sim.model.sig[owner][name]] = values
        for _ in range(200):
            sim.step()
            sim.signals[sim.model.sig[model.learned.learning_rule]["delta"]] = 0
    return sim.data[spikes]


@pytest.mark.parametrize("form", FORMS)
def test_exported_weights_give_the_same_spikes_on_the_stock_simulator(form, tmp_path):
    model = learning_network(form)
    sim = learn(model)
    sim.export(model.learned).save(tmp_path / "weights.npz")
    weights = hpes.LearnedWeights.load(tmp_path / "weights.npz")
    # Decoders drive a vector, so they leave the ensemble that receives it alone.
    options = {"seed": sim.model.seeds[model.post]} if form == "decoders" else {}
    expected = with_signal_set(model, sim)
    assert expected.any()
    np.testing.assert_array_equal(in_plain_nengo(weights, **options), expected)


def test_a_solver_that_nengo_ignores_changes_nothing():
    with nengo.Network() as network:
        network.config[nengo.Connection].solver = nengo.solvers.LstsqL2(weights=True)
        pool = nengo.Ensemble(2, 1).neurons
        with pytest.warns(UserWarning, match="solver"):
            connection = nengo.Connection(pool, pool, transform=np.eye(2))
    with hpes.Simulator(network, progress_bar=False) as sim:
        assert sim.export(connection).weights.tolist() == [[1, 0], [0, 1]]


def test_slices_become_zeros_in_the_whole_matrix():
    with nengo.Network() as network:
        pre, post = nengo.Ensemble(4, 1), nengo.Node(size_in=3)
        connection = nengo.Connection(pre.neurons[1:3], post[[2, 0]], transform=[5, 7])
    with hpes.Simulator(network, progress_bar=False) as sim:
        assert sim.export(connection).weights.tolist() == [[0, 0, 7, 0], [0] * 4, [0, 5, 0, 0]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"radius": 1}, "radius = 1.5 in post"),
        ({"neuron_type": nengo.LIFRate()}, "neuron_type = LIF in post"),
        ({"neuron_type": nengo.LIF(tau_rc=0.05)}, "tau_rc = 0.02 in post"),
    ],
)
def test_other_neurons_are_refused_by_name(options, message):
    model = learning_network()
    with pytest.raises(hpes.UserError, match=message):
        in_plain_nengo(learn(model).export(model.learned), **options)


def test_a_connection_of_another_network_is_refused():
    with pytest.raises(hpes.UserError, match="not a connection of the simulated network"):
        learn(learning_network()).export(learning_network().learned)


def test_version_1_still_loads():
    """The file holds the weights of `learning_network(n_pre=12)` before any learning."""
    model = learning_network(n_pre=12)
    with nengo.Simulator(model.network, progress_bar=False) as sim:
        weights = hpes.LearnedWeights.load(Path(__file__).parent / "golden" / "weights-1.npz")
    np.testing.assert_allclose(weights.weights, sim.data[model.learned].weights, rtol=1e-12)
    np.testing.assert_allclose(weights.post["gain"], sim.data[model.post].gain, rtol=1e-12)
    assert weights.synapse.den.tolist() == [0.005, 1]


def test_loading_weights_imports_no_compiler():
    program = "import sys, hpes; hpes.LearnedWeights.load(sys.argv[1]); print(*sys.modules)"
    command = [sys.executable, "-c", program, Path(__file__).parent / "golden" / "weights-1.npz"]
    assert "numba" not in subprocess.check_output(command, text=True).split()


def test_weights_pass_through_a_binary_file_object():
    weights = hpes.LearnedWeights(np.arange(6.0).reshape(2, 3), nengo.Lowpass(0.01), None, None)
    weights.save(file := io.BytesIO())
    file.seek(0)
    np.testing.assert_array_equal(hpes.LearnedWeights.load(file).weights, weights.weights)
    assert not file.closed
