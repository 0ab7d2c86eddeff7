import json
from pathlib import Path

import nengo
import numpy as np
import pytest

import hpes
from learning_network import FORMS, learning_network

GOLDEN = Path(__file__).parent / "golden"


def save(model, path, steps=130, **options):
    with hpes.Simulator(model.network, progress_bar=False, **options) as sim:
        sim.run_steps(steps)
        sim.save_checkpoint(path)
        sim.run_steps(200)
    return sim.data[model.output]


def resume(model, path):
    with hpes.Simulator.from_checkpoint(path, model.network, progress_bar=False) as sim:
        sim.run_steps(200)
    return sim


@pytest.fixture
def path(tmp_path):
    return tmp_path / "learned.npz"


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("options", [{}, {"dtype": "float64", "dt": 0.002, "optimize": False}])
def test_a_network_without_a_seed_resumes_exactly(form, options, path):
    expected = save(learning_network(form, seed=None), path, **options)
    model = learning_network(form, seed=None)
    np.testing.assert_array_equal(resume(model, path).data[model.output], expected)


def test_probes_can_be_added_and_removed(path):
    model = learning_network()
    model.pre.noise = nengo.processes.WhiteNoise(nengo.dists.Gaussian(0, 0.01))
    expected = save(model, path)
    with model.network:
        spikes = nengo.Probe(model.pre.neurons, synapse=0.01)
    sim = resume(model, path)
    np.testing.assert_array_equal(sim.data[model.output], expected)
    assert len(sim.data[spikes]) == 200
    model.network.probes.clear()
    assert resume(model, path).n_steps == 330


def test_an_input_can_be_replaced(path):
    save(learning_network(), path, steps=10_000)
    model = learning_network()
    model.stimulus.output = [0.4, -0.3]
    late = resume(model, path).data[model.output][-100:]
    np.testing.assert_allclose(late.mean(axis=0), [0.4, -0.3], atol=0.1)


def rewired():
    model = learning_network()
    model.network.connections[0].synapse = 0.02
    return model


def without_error():
    model = learning_network()
    model.network.connections.pop()
    return model


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: learning_network(n_pre=61), r"'pre'>.*n_neurons was 60, and is 61"),
        (lambda: learning_network(seed=1), r"'pre'>.*its seed was"),
        (lambda: learning_network(rule=hpes.HPES(2e-3)), r"learning_rate was 0.001, and is 0.002"),
        (lambda: learning_network(rule=nengo.PES()), r"was HPES, and is PES"),
        (rewired, r"connections\[0\].*synapse"),
        (without_error, r"connections\[4\]\) is gone"),
    ],
)
def test_another_network_is_refused_by_name(make, message, path):
    save(learning_network(), path)
    with pytest.raises(hpes.UserError, match=message):
        resume(make(), path)


def wired(gate=0, taught="a", function=None):
    model = learning_network()
    with model.network:
        gates = nengo.Node(1), nengo.Node(1)
        rules = {"a": hpes.HPES(modulation=gates[gate]), "b": nengo.PES()}
        ends = model.pre.neurons, model.post.neurons
        learned = nengo.Connection(*ends, transform=np.zeros((45, 60)), learning_rule_type=rules)
        nengo.Connection(model.stimulus, learned.learning_rule[taught], function=function)
    return model


@pytest.mark.parametrize(
    ("change", "message"),
    [({"gate": 1}, "modulation"), ({"taught": "b"}, "its post"), ({"function": abs}, "function")],
)
def test_other_wiring_is_refused(change, message, path):
    save(wired(), path)
    with pytest.raises(hpes.UserError, match=message):
        resume(wired(**change), path)


def test_an_assigned_input_is_saved(path):
    with nengo.Network() as network:
        level = nengo.Node(0.5)
        probe = nengo.Probe(level)
    with hpes.Simulator(network, progress_bar=False) as sim:
        sim.signals[sim.model.sig[level]["out"]] = -0.9
        sim.save_checkpoint(path)
    with hpes.Simulator.from_checkpoint(path, network, progress_bar=False) as sim:
        sim.step()
        assert sim.data[probe].item() == -0.9
        sim.reset()
        sim.step()
        assert sim.data[probe].item() == 0.5


def test_other_weights_are_refused(path):
    model = learning_network("decoders")
    save(model, path)
    model.learned.function = lambda x: x[::-1]
    with pytest.raises(hpes.UserError, match="values of its weights differ"):
        resume(model, path)


def test_a_file_that_is_no_checkpoint_is_refused(path):
    model = learning_network()
    save(model, path)
    whole = path.read_bytes()
    flipped = whole[:5000] + bytes([whole[5000] ^ 1]) + whole[5001:]
    for content in b"", b"text", whole[:-100], flipped:
        path.write_bytes(content)
        with pytest.raises(hpes.UserError, match=r"learned\.npz is damaged"):
            resume(model, path)

    np.savez(path, header=np.array([{"format": "pickled"}]))
    with pytest.raises(hpes.UserError, match="allow_pickle=False"):
        resume(model, path)

    header = json.dumps({"format": "hpes checkpoint", "version": 99}).encode()
    np.savez(path, header=np.frombuffer(header, np.uint8))
    with pytest.raises(hpes.UserError, match="version 99"):
        resume(model, path)


def test_a_save_that_fails_leaves_the_last_one(path, monkeypatch):
    def disk_full(file, **arrays):
        file.write(b"half")
        raise OSError("No space left on device")

    save(learning_network(), path)
    before = path.read_bytes()
    monkeypatch.setattr(np, "savez", disk_full)
    with pytest.raises(OSError, match="No space"):
        save(learning_network(), path, steps=10)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("form", FORMS)
def test_version_1_still_resumes(form):
    """Each file is `save(learning_network(form, n_pre=12), path, dtype="float64")`."""
    model = learning_network(form, n_pre=12)
    with nengo.Simulator(model.network, progress_bar=False) as reference:
        reference.run_steps(330)
    sim = resume(model, GOLDEN / f"checkpoint-1-{form.replace(' ', '-')}.npz")
    np.testing.assert_allclose(sim.data[model.output], reference.data[model.output], atol=1e-9)
