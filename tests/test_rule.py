import pickle

import nengo
import numpy as np
import pytest
from nengo.exceptions import BuildError, ValidationError

import hpes

N_PRE, N_POST, RADIUS = 30, 20, 1.3


@pytest.fixture(params=["nengo", "hpes"])
def simulate(request):
    def run(network, seconds=0.15, dt=0.001):
        if request.param == "nengo":
            sim = nengo.Simulator(network, dt=dt, progress_bar=False)
        else:
            sim = hpes.Simulator(network, dt=dt, progress_bar=False, dtype="float64")
        with sim:
            sim.run(seconds)
        return sim

    return run


def learner(make_rule, *, full_weights=False, neuron_type=None):
    """A learned connection that starts at zero, under a constant input and a constant error."""
    with nengo.Network(seed=3) as net:
        net.config[nengo.Ensemble].neuron_type = neuron_type or nengo.LIF()
        net.pre = nengo.Ensemble(N_PRE, 2)
        net.post = nengo.Ensemble(N_POST, 2, radius=RADIUS)
        nengo.Connection(nengo.Node([0.5, -0.3]), net.pre, synapse=None)
        if full_weights:
            solver = nengo.solvers.LstsqL2(weights=True)
            net.conn = nengo.Connection(net.pre, net.post, transform=0, solver=solver)
        else:
            zeros = np.zeros((N_POST, N_PRE))
            net.conn = nengo.Connection(net.pre.neurons, net.post.neurons, transform=zeros)
        net.conn.learning_rule_type = make_rule()
        nengo.Connection(nengo.Node([0.4, -0.2]), net.conn.learning_rule, synapse=None)
        net.weights = nengo.Probe(net.conn, "weights")
        net.spikes = nengo.Probe(net.post.neurons)
        if isinstance(net.conn.learning_rule_type, hpes.HPES):
            net.theta = nengo.Probe(net.conn.learning_rule, "theta")
            net.a_pre = nengo.Probe(net.conn.learning_rule, "pre_filtered")
            net.a_post = nengo.Probe(net.conn.learning_rule, "post_filtered")
    return net


@pytest.mark.parametrize("S", [0.0, 0.7])
def test_follows_the_papers_equations(simulate, S):
    net = learner(lambda: hpes.HPES(2e-3, S))
    data = simulate(net).data
    gain, encoders = data[net.post].gain, data[net.post].encoders
    a_i, a_j = data[net.a_pre][1:], data[net.a_post][1:]
    theta, next_theta = data[net.theta][:-1], data[net.theta][1:]
    target_minus_actual = -np.array([0.4, -0.2])

    bracket = S * encoders @ target_minus_actual + (1 - S) * 2e-8 * a_j * (a_j - theta)
    change = 2e-3 * 1e-6 * (gain * bracket)[:, :, None] * a_i[:, None, :]
    landed = np.diff(data[net.weights], axis=0)[1:]  # a change lands one step later
    np.testing.assert_allclose(landed, change[:-1], rtol=1e-9, atol=1e-18)
    theta_change = (1 - np.exp(-0.001 / 20)) * (a_j - theta)
    np.testing.assert_allclose(next_theta, theta + theta_change, rtol=1e-12)
    assert np.all((theta[0] > 49.99 * gain) & (theta[0] < 150 * gain))
    assert np.abs(data[net.weights][-1]).max() > 1e-8


def test_fully_supervised_is_stock_pes_at_the_converted_rate(simulate):
    ours = learner(lambda: hpes.HPES(2e-3, 1))
    stock = learner(lambda: nengo.PES(1e-3 * 2e-3 * N_PRE * RADIUS))
    np.testing.assert_allclose(
        simulate(ours).data[ours.weights], simulate(stock).data[stock.weights], rtol=1e-9
    )


def test_means_the_same_whether_or_not_the_weights_include_the_gain(simulate):
    bare = learner(lambda: hpes.HPES(2e-3, 0.5))
    full = learner(lambda: hpes.HPES(2e-3, 0.5), full_weights=True)
    a, b = simulate(bare).data, simulate(full).data
    gain = a[bare.post].gain[:, None]
    np.testing.assert_allclose(gain * a[bare.weights], b[full.weights], rtol=1e-9, atol=1e-20)
    np.testing.assert_array_equal(a[bare.spikes], b[full.spikes])


def test_modulation_scales_the_learning_rate(simulate):
    halved = learner(lambda: hpes.HPES(4e-3, 0.5, modulation=nengo.Node(0.5)))
    plain = learner(lambda: hpes.HPES(2e-3, 0.5))
    a, b = simulate(halved).data, simulate(plain).data
    np.testing.assert_allclose(a[halved.weights], b[plain.weights], rtol=1e-9)
    np.testing.assert_allclose(a[halved.theta], b[plain.theta], rtol=1e-12)


def test_zero_modulation_freezes_weights_and_theta_and_learning_then_goes_on(simulate):
    gate = nengo.processes.PresentInput([[1], [0], [1]], 0.05)
    net = learner(lambda: hpes.HPES(2e-3, 0.5, modulation=nengo.Node(gate)))
    data = simulate(net).data
    for probe in (net.weights, net.theta):
        np.testing.assert_allclose(data[probe][99], data[probe][50], rtol=1e-14)
        assert not np.allclose(data[probe][50], data[probe][10], rtol=1e-4, atol=0)
        assert not np.allclose(data[probe][-1], data[probe][99], rtol=1e-4, atol=0)


def test_a_gain_exponent_of_0_has_every_neuron_learn_as_if_its_gain_were_17(simulate):
    paper = learner(lambda: hpes.HPES(2e-3, 1))
    flat = learner(lambda: hpes.HPES(2e-3, 1, gain_exponent=0))
    a, b = simulate(paper).data, simulate(flat).data
    gain = a[paper.post].gain[:, None]
    np.testing.assert_allclose(a[paper.weights], gain / 17 * b[flat.weights], rtol=1e-9)


def test_learning_per_second_does_not_depend_on_dt(simulate):
    net = learner(lambda: hpes.HPES(1e-5, 0.5), neuron_type=nengo.LIFRate())
    coarse, fine = (simulate(net, 0.3, dt).data[net.weights][-1] for dt in (0.001, 0.00025))
    assert np.linalg.norm(coarse - fine) < 0.01 * np.linalg.norm(fine)


def test_sliced_connections_learn_their_part_of_the_whole(simulate):
    net = learner(lambda: hpes.HPES(2e-3, 1))
    with net:
        part = nengo.Connection(
            net.pre.neurons[3:12],
            net.post.neurons[4:16:2],
            transform=np.zeros((6, 9)),
            learning_rule_type=hpes.HPES(2e-3, 1),
        )
        nengo.Connection(nengo.Node([0.4, -0.2]), part.learning_rule, synapse=None)
        weights = nengo.Probe(part, "weights")
    data = simulate(net).data
    np.testing.assert_allclose(data[weights], data[net.weights][:, 4:16:2, 3:12], rtol=1e-9)


@pytest.mark.parametrize("full_weights", [False, True])
def test_only_the_synapses_in_the_mask_learn(simulate, full_weights):
    mask = np.random.default_rng(0).random((N_POST, N_PRE)) < 0.4
    masked = learner(lambda: hpes.HPES(2e-3, 1, mask=mask), full_weights=full_weights)
    whole = learner(lambda: hpes.HPES(2e-3, 1), full_weights=full_weights)
    weights, expected = (simulate(net).data[net.weights] for net in (masked, whole))
    assert weights.any() and not weights[:, ~mask].any()
    np.testing.assert_allclose(weights, expected * mask, rtol=1e-9)


def test_a_mask_of_another_shape_is_refused(simulate):
    with pytest.raises(BuildError, match="a row for each postsynaptic neuron"):
        simulate(learner(lambda: hpes.HPES(mask=np.ones((N_PRE, N_POST)))))


def test_a_pickled_network_keeps_its_modulation(simulate):
    net = learner(lambda: hpes.HPES(2e-3, 0.5, modulation=nengo.Node(0.5)))
    copy = pickle.loads(pickle.dumps(net))
    np.testing.assert_array_equal(
        simulate(copy).data[copy.weights], simulate(net).data[net.weights]
    )


@pytest.mark.parametrize(
    "name, value",
    [
        ("learning_rate", -1),
        ("learning_rate", float("nan")),
        ("supervision_ratio", 1.2),
        ("theta_tau", 0),
        ("modulation", 0.5),
        ("mask", [[0.5, 1]]),
        ("mask", [True, False]),
    ],
)
def test_bad_parameters_are_refused_by_name(name, value):
    with pytest.raises(ValidationError, match=name):
        hpes.HPES(**{name: value})


def test_modulation_from_outside_the_model_is_refused(simulate):
    stray = nengo.Node(1, add_to_container=False)
    with pytest.raises(BuildError, match="modulation"):
        simulate(learner(lambda: hpes.HPES(modulation=stray)))
