"""What has no kernel runs in Python, just when Nengo would run it."""

import time

import nengo
import numba
import numpy as np
import pytest
from nengo.builder import Builder, Operator
from nengo.exceptions import SimulationError

import hpes
from learning_network import learning_network
from random_networks import LoudLIF


def on_both(make):
    """What the probe that `make` returns records on each simulator."""
    records = []
    for simulator in nengo.Simulator, hpes.Simulator:
        with nengo.Network(seed=0) as network:
            probe = make()
        with simulator(network, progress_bar=False, optimize=simulator is hpes.Simulator) as sim:
            sim.run(0.1)
        records.append(sim.data[probe])
    return records


def test_a_function_of_time_sees_what_another_node_wrote():
    def make():
        shared = [0.0]
        writer = nengo.Node(lambda t, x: shared.__setitem__(0, x.item() + 1), size_in=1)
        reader = nengo.Node(lambda t: shared[0])
        nengo.Connection(reader, writer)
        return nengo.Probe(reader)

    expected, found = on_both(make)
    assert expected[-1] > 5
    np.testing.assert_allclose(found, expected, rtol=1e-12)


def test_a_function_of_time_sees_what_the_user_changed_between_runs():
    level, calls = [1.0], []
    with nengo.Network() as network:
        probe = nengo.Probe(nengo.Node(lambda t: calls.append(t) or level[0], size_out=1))
    with hpes.Simulator(network, progress_bar=False) as sim:
        sim.run_steps(3)
        level[0] = 2.0
        sim.run_steps(2)
    assert sim.data[probe].ravel().tolist() == [1, 1, 1, 2, 2]
    assert calls == sim.trange().tolist()


def test_a_subclass_of_a_compiled_type_keeps_its_own_step():
    class Loud(nengo.LIFRate):
        def step(self, dt, J, output):
            super().step(dt, J, output)
            output *= 2

    expected, found = on_both(lambda: nengo.Probe(nengo.Ensemble(9, 1, neuron_type=Loud()).neurons))
    np.testing.assert_array_equal(found, expected)


class Shrink(nengo.learning_rules.LearningRuleType):
    modifies, probeable = "weights", ()


class SimShrink(Operator):
    def __init__(self, weights, delta):
        super().__init__()
        self.sets, self.incs, self.reads, self.updates = [], [], [weights], [delta]

    def make_step(self, signals, dt, rng):
        return lambda: np.multiply(signals[self.reads[0]], -0.01, out=signals[self.updates[0]])


@Builder.register(Shrink)
def build_shrink(model, _, rule):
    model.add_op(SimShrink(model.sig[rule.connection]["weights"], model.sig[rule]["delta"]))


def test_an_unknown_rule_runs_beside_a_known_one():
    def make():
        pool = nengo.Ensemble(20, 1).neurons
        rules, weights = [Shrink(), nengo.BCM(1e-10)], nengo.dists.Uniform(-1e-4, 1e-4)
        learned = nengo.Connection(pool, pool, transform=weights, learning_rule_type=rules)
        return nengo.Probe(learned, "weights")

    expected, found = on_both(make)
    np.testing.assert_allclose(found, expected, atol=1e-14)


@pytest.mark.parametrize("value", [np.nan, np.inf, "1", None, [1, 2]])
def test_a_bad_output_names_its_function(value):
    def faulty(t):
        return value if t > 0.002 else 0

    with nengo.Network() as network:
        nengo.Node(faulty)
    sim = hpes.Simulator(network, progress_bar=False)
    with sim, pytest.raises(SimulationError, match="faulty"):
        sim.run(0.01)


def learner_with_a_node(error=None):
    """A learning network whose input passes through a function that raises once, at step 70."""
    errors = [error] if error else []

    def relay(t, x):
        if errors and t > 0.0695:
            raise errors.pop()
        return x

    model = learning_network()
    model.pre.noise = nengo.processes.WhiteNoise(nengo.dists.Gaussian(0, 0.01))
    with model.network:
        node = nengo.Node(relay, size_in=2, size_out=2)
        nengo.Connection(model.post, node)
        nengo.Connection(node, model.pre, transform=0.1)
    return model


@pytest.mark.parametrize("through_checkpoint", [False, True])
def test_a_run_carries_on_exactly_after_ctrl_c_in_a_node(through_checkpoint, tmp_path):
    calm, model = learner_with_a_node(), learner_with_a_node(KeyboardInterrupt)
    with hpes.Simulator(calm.network, progress_bar=False) as expected:
        expected.run_steps(200)

    sim = hpes.Simulator(model.network, progress_bar=False)
    with pytest.raises(KeyboardInterrupt):
        sim.run_steps(200)
    assert len(sim.trange()) == len(sim.data[model.output]) == 69
    if through_checkpoint:
        with sim:
            sim.save_checkpoint(tmp_path / "cut.npz")
        sim = hpes.Simulator.from_checkpoint(tmp_path / "cut.npz", model.network, False)
    with sim:
        sim.run_steps(200 - sim.n_steps)
    np.testing.assert_array_equal(sim.data[model.output], expected.data[calm.output])


def test_a_node_that_raised_is_not_asked_about_the_same_time_again():
    def alarm(t):
        if round(t, 3) == 0.005:
            raise TimeoutError
        return t

    with nengo.Network() as network:
        probe = nengo.Probe(nengo.Node(alarm))
    with hpes.Simulator(network, progress_bar=False) as sim:
        with pytest.raises(TimeoutError):
            sim.run_steps(10)
        assert sim.n_steps == 4
        sim.run_steps(2)
    np.testing.assert_allclose(sim.data[probe].ravel() / sim.dt, [1, 2, 3, 4, 4, 6])


def test_a_node_can_clear_the_probes_but_not_reset_its_simulator():
    def logger(t):
        if round(t * 1000) % 700 == 0 and t > 0:
            action()

    with nengo.Network() as network:
        nengo.Node(logger)
        probe = nengo.Probe(nengo.Node(np.arange(500)))
    with hpes.Simulator(network, progress_bar=False) as sim:
        action = sim.clear_probes
        sim.run_steps(2000)
        assert sim.data[probe].tolist() == 601 * [list(range(500))]
        for action in sim.reset, sim.step:  # noqa: B007
            with pytest.raises(SimulationError, match="cannot run, reset"):
                sim.run_steps(1000)


def test_neurons_that_differ_only_in_a_plain_attribute_step_apart():
    class Scaled(nengo.RectifiedLinear):
        def __init__(self, factor):
            super().__init__()
            self.factor = factor

        def step(self, dt, J, output):
            output[...] = self.factor

    def make():
        both = nengo.Node(size_in=2)
        for factor in 1, 2:
            pool = nengo.Ensemble(1, 1, neuron_type=Scaled(factor))
            nengo.Connection(pool.neurons, both[factor - 1], synapse=None)
        return nengo.Probe(both)

    assert [record[-1].tolist() for record in on_both(make)] == [[1, 2], [1, 2]]


def test_a_rule_whose_shapes_nengo_refuses_is_refused():
    with nengo.Network() as network:
        pool = nengo.Ensemble(30, 1).neurons
        nengo.Connection(
            pool, pool[20:], transform=np.zeros((10, 30)), learning_rule_type=nengo.BCM()
        )
    with (
        hpes.Simulator(network, progress_bar=False) as sim,
        pytest.raises(ValueError, match="shape"),
    ):
        sim.step()


def test_explain_names_what_runs_in_python_dearest_first():
    model = learning_network()
    with hpes.Simulator(model.network, progress_bar=False) as sim:
        assert sim.explain().python == ()
    with model.network:
        nengo.Node(np.sin, label="quick")
        slow = nengo.Node(lambda t: time.sleep(0.05), label="slow")
        loud = LoudLIF()
        for _ in range(3):
            nengo.Ensemble(5, 1, neuron_type=loud, label="loud")
    with hpes.Simulator(model.network, progress_bar=False) as sim:
        assert "Run the simulator" in str(sim.explain())
        sim.run_steps(4)
    explanation = sim.explain()
    assert explanation.python[0].objects == (slow,)
    assert explanation.python[0].seconds >= 0.05
    assert "'loud'> and 2 more: LoudLIF neurons have no kernel" in str(explanation)


def test_the_parts_of_an_explanation_add_up_to_what_the_clock_saw():
    model = learner_with_a_node()
    started = time.perf_counter()
    with hpes.Simulator(model.network, progress_bar=False) as sim:
        built = time.perf_counter()
        sim.run_steps(3000)
        ended = time.perf_counter()
    explanation = sim.explain()
    parts = [*explanation.compiled.values(), *(part.seconds for part in explanation.python)]
    assert sum(parts) == pytest.approx(explanation.seconds)
    assert 0 < 3000 * explanation.seconds < ended - built
    assert 0 < sum(explanation.build.values()) < built - started
    assert all(explanation.compiled[kind] > 0 for kind in ("neurons", "learning", "probes"))
    assert {model.learned, model.pre, model.output} <= explanation.objects.keys()
    assert {"least squares", "optimising"} <= explanation.build.keys()


@pytest.mark.parametrize(
    "value",
    [
        3,
        True,
        np.float32(0.1),
        np.array(0.5),
        [0.5],
        (1, -1.0),
        [np.float64(2), np.int8(1)],
        np.arange(4.0)[::-2],
        np.arange(2),
        np.ones((1, 2)),
        np.arange(2.0).astype(">f8"),
        np.ma.array([1.0, 2.0]),
        range(2),
    ],
    ids=repr,
)
def test_a_node_can_return_whatever_nengo_takes(value):
    def make():
        return nengo.Probe(nengo.Node(lambda t: value, size_out=2))

    np.testing.assert_array_equal(*on_both(make))


def test_a_node_gets_an_input_of_its_own_to_keep_or_to_change():
    def make():
        def spoil(t, x):
            kept.append(x)
            x *= 2
            return kept[len(kept) // 2]

        kept, node = [], nengo.Node(spoil, size_in=1, size_out=1)
        nengo.Connection(nengo.Node(np.sin), node, synapse=None)
        return nengo.Probe(node)

    np.testing.assert_array_equal(*on_both(make))


def test_a_function_that_numba_compiled_runs_inside_the_loop():
    stimulus = numba.njit(lambda t: (t, 1 - t))
    plant = numba.njit(lambda t, x: np.tanh(x) * t)

    def make():
        nodes = nengo.Node(stimulus), nengo.Node(plant, size_in=2)
        nengo.Connection(*nodes)
        return nengo.Probe(nodes[1])

    np.testing.assert_allclose(*on_both(make), rtol=1e-12)
    with nengo.Network() as network:
        make()
    with hpes.Simulator(network, progress_bar=False) as sim:
        assert sim.explain().python == ()


@pytest.mark.parametrize(("end", "error"), [(0.0, SimulationError), (1.0, ValueError)])
def test_a_numba_functions_faults_are_raised(end, error):
    @numba.njit
    def faulty(t):
        if t > 0.002 and end:
            raise ValueError("too late")
        return np.nan if t > 0.002 else t

    with nengo.Network() as network:
        nengo.Node(faulty)
    with hpes.Simulator(network, progress_bar=False) as sim, pytest.raises(error):
        sim.run(0.01)


def test_a_process_chooses_its_own_generator():
    class Fixed(nengo.processes.WhiteNoise):
        def get_rng(self, rng):
            return np.random.RandomState(7)

    expected, found = on_both(lambda: nengo.Probe(nengo.Node(Fixed(scale=False))))
    assert expected[0] == np.random.RandomState(7).randn()
    np.testing.assert_array_equal(found, expected)
