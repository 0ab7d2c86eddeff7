"""Values that pass between the user's Python and the simulator."""

import copy
import pickle

import nengo
import numpy as np
import pytest

import hpes


def on_both(network, script):
    for simulator in nengo.Simulator, hpes.Simulator:
        with simulator(network, progress_bar=False) as sim:
            script(sim)
        yield sim.data


@pytest.mark.parametrize(
    "convert",
    [
        *(bool, np.bool_, np.int32, np.int64, np.float32),
        lambda x: np.where(x, 1.5, 0.0),
        lambda x: np.array([x, 2]),
        lambda x: [np.float32(x), x],
    ],
)
def test_a_node_may_return_any_kind_of_number(convert):
    with nengo.Network() as network:
        probe = nengo.Probe(nengo.Node(lambda t: convert(t > 0.0025), size_out=2))
    theirs, ours = on_both(network, lambda sim: sim.run_steps(5))
    np.testing.assert_array_equal(ours[probe], theirs[probe])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_change_to_presented_inputs_is_seen_by_the_next_run(dtype):
    rows = np.ones((2, 1), dtype)
    with nengo.Network() as network:
        probe = nengo.Probe(nengo.Node(nengo.processes.PresentInput(rows, 0.01)))

    def script(sim):
        for value, steps in [(1, 100), (2, 10), (3, 10)]:
            rows[:] = value
            sim.run_steps(steps)

    theirs, ours = on_both(network, script)
    np.testing.assert_array_equal(ours[probe], theirs[probe])


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_what_was_recorded_can_be_copied(duplicate):
    with nengo.Network() as network:
        probe = nengo.Probe(nengo.Node(np.sin))
    theirs, ours = on_both(network, lambda sim: sim.run_steps(3))
    data, same_probe = duplicate((ours, probe))
    np.testing.assert_array_equal(data[same_probe], theirs[probe])


def test_a_neuron_type_may_give_each_neuron_its_own_amplitude():
    class Varied(nengo.RectifiedLinear):
        amplitude = nengo.params.NdarrayParam("amplitude", shape=("*",))

    with nengo.Network(seed=0) as network:
        probe = nengo.Probe(nengo.Ensemble(20, 1, neuron_type=Varied(np.linspace(1, 2, 20))))
    theirs, ours = on_both(network, lambda sim: sim.run_steps(3))
    np.testing.assert_allclose(ours[probe], theirs[probe], atol=1e-9)


@pytest.mark.parametrize("bits", ["16", "32"])
def test_built_arrays_and_probes_follow_nengos_precision(monkeypatch, bits):
    with nengo.Network(seed=0) as network:
        probe = nengo.Probe(ensemble := nengo.Ensemble(10, 2))
    monkeypatch.setitem(nengo.rc["precision"], "bits", bits)
    with hpes.Simulator(network, progress_bar=False) as sim:
        sim.step()
    built = [each for each in sim.data[ensemble] if isinstance(each, np.ndarray)]
    assert {each.dtype.name for each in [*built, sim.data[probe]]} == {f"float{bits}"}
