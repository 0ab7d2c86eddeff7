import nengo
import numpy as np
import pytest

from hpes.engine.building import solve_decoders
from hpes.tasks import circuit
from hpes.tasks.populations import full_weights, population


def test_decoders_and_weights_are_those_that_nengo_solves_for():
    with nengo.Network() as network:
        pre, post = population("pre", 0, 20, 3, radius=2), population("post", 0, 10, 3, radius=4)
        decoded = nengo.Connection(pre, post, function=np.square)
        solver = nengo.solvers.LstsqL2(weights=True)
        whole = nengo.Connection(pre, post, function=np.square, solver=solver)
    with circuit.simulate(network, nengo.Simulator) as sim:
        built = sim.data
    points = built[pre].eval_points
    decoders = solve_decoders(pre, points, points**2)
    np.testing.assert_allclose(decoders, built[decoded].weights, atol=1e-12)
    with_gain = built[post].gain[:, None] * full_weights(decoders, post)
    np.testing.assert_allclose(with_gain, built[whole].weights, atol=1e-10)


def test_a_silent_population_is_named():
    with nengo.Network():
        pre = population("pre", 0, 5, 1, intercepts=(0.5, 0.9))
    with pytest.raises(ValueError, match="no neuron of pre fires"):
        solve_decoders(pre, np.zeros((4, 1)), np.ones((4, 1)))
