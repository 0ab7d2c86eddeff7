"""A write to `sim.signals` acts as it does on Nengo."""

from functools import partial
from types import SimpleNamespace

import nengo
import numpy as np
import pytest
from nengo.exceptions import SignalError

import hpes
from learning_network import FORMS, learning_network
from random_networks import RandomNetwork


def simulators(optimize=True):
    return (
        partial(nengo.Simulator, progress_bar=False, optimize=False),
        partial(hpes.Simulator, progress_bar=False, optimize=optimize, dtype="float64"),
    )


def unlocked(sim, obj, name):
    values = sim.signals[sim.model.sig[obj][name]]
    values.setflags(write=True)
    return values


def assert_acts_as_on_nengo(make, script, optimize=True):
    """`script(sim, model)` must change the output. Each simulator gets a network of its own."""
    outputs = []
    for simulator in simulators(optimize):
        model = make()
        with simulator(model.network) as sim:
            script(sim, model)
        outputs.append(sim.data[model.output])
    with hpes.Simulator(make().network, progress_bar=False, dtype="float64") as intact:
        intact.run_steps(sim.n_steps)
    np.testing.assert_allclose(*outputs, atol=1e-9)
    assert abs(outputs[1] - intact.data[intact.model.probes[0]]).max() > 0.01


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("learns", [True, False])
@pytest.mark.parametrize("form", FORMS)
def test_weights_can_be_changed_and_put_back_through_one_array(form, learns, optimize):
    def make():
        model = learning_network(form)
        if not learns:
            model.network.connections[:] = model.network.connections[:4]
            model.learned.learning_rule_type = None
        return model

    def script(sim, model):
        sim.run(0.07)
        weights = unlocked(sim, model.learned, "weights")
        before = weights.copy()
        weights[..., ::2] *= -20
        sim.run(0.06)
        weights[...] = before
        for _ in range(60):
            sim.step()

    assert_acts_as_on_nengo(make, script, optimize)


@pytest.mark.parametrize("rule", [hpes.HPES(), nengo.PES()])
@pytest.mark.parametrize("part", ["encoders", "bias"])
def test_neurons_can_be_silenced(part, rule):
    def script(sim, model):
        sim.run(0.07)
        owner = model.post if part == "encoders" else model.post.neurons
        unlocked(sim, owner, part)[:20] = 0 if part == "encoders" else -1000
        sim.run(0.1)

    assert_acts_as_on_nengo(lambda: learning_network("solved weights", rule=rule), script)


def test_encoders_that_spread_a_wide_error_can_be_changed():
    def make():
        with nengo.Network(seed=0) as network:
            pre, post = nengo.Ensemble(30, 1), nengo.Ensemble(70, 16)
            weights, rule = np.zeros((70, 30)), nengo.PES()
            learned = nengo.Connection(
                pre.neurons, post.neurons, transform=weights, learning_rule_type=rule
            )
            nengo.Connection(nengo.Node(np.full(16, 0.3)), learned.learning_rule)
            output = nengo.Probe(post, synapse=0.01)
        return SimpleNamespace(network=network, post=post, output=output)

    def script(sim, model):
        sim.run(0.07)
        unlocked(sim, model.post, "encoders")[:35] *= -1
        sim.run(0.1)

    assert_acts_as_on_nengo(make, script)


def test_a_node_can_make_a_lesion_during_a_run():
    def make():
        model = learning_network("solved weights")
        with model.network:
            nengo.Node(lambda t: model.cut() if round(t, 3) == 0.05 else None, size_out=0)
        model.cut = lambda: None
        return model

    def script(sim, model):
        model.cut = lambda: unlocked(sim, model.post.neurons, "bias").fill(-1000)
        sim.run(0.1)

    assert_acts_as_on_nengo(make, script)


@pytest.mark.parametrize("form", FORMS)
def test_a_node_that_clips_learned_weights_acts_in_the_same_step(form):
    def make():
        model = learning_network(form)
        with model.network:
            nengo.Node(lambda t: model.clip(), size_out=0)
        model.clip = lambda: None
        return model

    def script(sim, model):
        weights = unlocked(sim, model.learned, "weights")
        sim.run(0.02)
        limit = np.quantile(abs(weights), 0.3)
        model.clip = lambda: np.clip(weights, -limit, limit, out=weights)
        sim.run(0.08)

    assert_acts_as_on_nengo(make, script)


def test_signals_can_be_listed_and_half_a_symmetric_one_cannot_be_changed():
    with nengo.Network(seed=0) as network:
        pre, post = nengo.Ensemble(20, 1), nengo.Node(size_in=1)
        rule = nengo.Connection(pre, post, learning_rule_type=nengo.RLS()).learning_rule
    with hpes.Simulator(network, progress_bar=False) as sim:
        inverse = sim.model.sig[rule]["inv_gamma"]
        assert sim.signals.get(inverse).shape == (20, 20)
        with pytest.raises(SignalError, match="must stay symmetric"):
            sim.signals[inverse] = np.tri(20) * 1e-12
        listed = dict(sim.signals.items())
        assert len(listed) == len(sim.signals) and listed[inverse].shape == (20, 20)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.filterwarnings("ignore:overflow encountered in exp")
def test_every_weight_encoder_and_bias_of_any_network_can_be_changed(seed):
    records = []
    for simulator in simulators():
        network = RandomNetwork(seed).network
        with simulator(network) as sim:
            sim.run_steps(30)
            parts = [(connection, "weights") for connection in network.connections]
            parts += [(e, "encoders") for e in network.ensembles]
            parts += [(e.neurons, "bias") for e in network.ensembles]
            for obj, name in parts:
                if (signal := sim.model.sig[obj].get(name)) is None:
                    continue
                values = sim.signals[signal].data if signal.sparse else sim.signals[signal]
                values.setflags(write=True)
                values *= 0.7
            sim.run_steps(30)
        records.append([sim.data[probe] for probe in network.probes])
    for wanted, found in zip(*records, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=0, atol=1e-9 * abs(wanted).max() + 1e-13)


def test_a_held_array_follows_learning_and_looking_changes_nothing():
    outputs = []
    for looks in False, True:
        model = learning_network()
        with hpes.Simulator(model.network, progress_bar=False) as sim:
            signal = sim.model.sig[model.learned]["weights"]
            held = sim.signals[signal] if looks else None
            for _ in range(5):
                sim.run_steps(33)
            outputs.append(sim.data[model.output])
            last = held if looks else sim.signals[signal].copy()
            outputs.append(np.array(last))
    np.testing.assert_array_equal(outputs[0], outputs[2])
    np.testing.assert_array_equal(outputs[1], outputs[3])


def test_a_lesion_is_kept_by_a_checkpoint(tmp_path):
    model = learning_network()
    with hpes.Simulator(model.network, progress_bar=False) as sim:
        unlocked(sim, model.pre, "encoders")[:30] = 0
        sim.run(0.05)
        sim.save_checkpoint(tmp_path / "cut.npz")
        sim.run(0.05)
    with hpes.Simulator.from_checkpoint(tmp_path / "cut.npz", model.network, False) as resumed:
        resumed.run(0.05)
    np.testing.assert_array_equal(resumed.data[model.output], sim.data[model.output])


def test_fixed_weights_are_locked_as_on_nengo():
    model = learning_network()
    for simulator in simulators():
        with simulator(model.network) as sim, pytest.raises(ValueError, match="read-only"):
            sim.signals[sim.model.sig[model.pre]["encoders"]][:] = 0


def test_a_new_pattern_of_sparse_weights_is_refused():
    with nengo.Network() as network:
        transform = nengo.Sparse((2, 2), [(0, 0), (1, 1)], [1.0, 2.0])
        link = nengo.Connection(nengo.Node([1, 1]), nengo.Node(size_in=2), transform=transform)
    with hpes.Simulator(network, progress_bar=False) as sim:
        matrix = sim.signals[sim.model.sig[link]["weights"]]
        matrix.data = matrix.data * 2
        with pytest.raises(SignalError, match="in place"):
            sim.step()
