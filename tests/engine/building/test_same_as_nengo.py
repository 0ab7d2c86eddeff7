"""A build here makes the model that Nengo's builder makes."""

import re
import types
import warnings

import nengo
import numpy as np
import pytest
from nengo import dists, solvers
from nengo.builder import Model
from nengo.exceptions import BuildError, SignalError, ValidationError
from nengo.utils import least_squares_solvers

from hpes.engine.building import build
from random_networks import RandomNetwork


def ours(network, threads=1):
    build(model := Model(), network, False, threads)
    return model


def nengos(network):
    (model := Model()).build(network)
    return model


def assert_close(found, expected, tolerance=1e-9):
    found, expected = (x.toarray() if hasattr(x, "toarray") else x for x in (found, expected))
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_allclose(
        found, expected, rtol=0, atol=tolerance * abs(expected).max(initial=0)
    )


def outline(signal):
    name = re.sub("0x[0-9a-f]+", "", signal.name)
    return name, signal.shape, signal.strides, signal.offset, signal.readonly, signal.is_view


def assert_same_model(network):
    found, expected = ours(network), nengos(network)
    assert found.seeds.items() >= {o: expected.seeds[o] for o in network.all_objects}.items()
    twins = {}
    for op, twin in zip(found.operators, expected.operators, strict=True):
        assert (type(op), op.tag) == (type(twin), twin.tag)
        assert vars(op).get("reshape") == vars(twin).get("reshape")
        for signal, other in zip(op.all_signals, twin.all_signals, strict=True):
            assert twins.setdefault(signal.base, other.base) is other.base
            assert outline(signal) == outline(other)
            assert_close(signal.initial_value, other.initial_value)
    for obj in network.all_objects:
        assert found.sig[obj].keys() == expected.sig[obj].keys()
    for ensemble in network.all_ensembles:
        for values, other in zip(found.params[ensemble], expected.params[ensemble], strict=True):
            np.testing.assert_array_equal(values, other, strict=True)
    for connection in network.all_connections:
        built, other = found.params[connection], expected.params[connection]
        np.testing.assert_array_equal(built.eval_points, other.eval_points, strict=True)
        assert (built.solver_info or {}).keys() == (other.solver_info or {}).keys()
        if other.solver_info:
            assert_close(built.solver_info["rmses"], other.solver_info["rmses"], 1e-7)


def decoded(connection=None, **ensemble):
    """Two connections and a probe from one ensemble."""
    with nengo.Network(seed=0) as network:
        pre = nengo.Ensemble(**{"n_neurons": 30, "dimensions": 2, "radius": 1.5} | ensemble)
        post = nengo.Ensemble(20, pre.dimensions)
        nengo.Connection(pre, post, **connection or {})
        nengo.Connection(pre[0], post[-1], function=np.square, synapse=nengo.Alpha(0.01))
        nengo.Probe(pre, synapse=0.0)
    return network


@pytest.mark.parametrize("seed", range(1000, 1025))
def test_random_networks(seed):
    assert_same_model(RandomNetwork(seed).network)


@pytest.mark.parametrize(
    "neuron_type",
    [
        nengo.LIF(tau_rc=0.05, tau_ref=0, amplitude=0.1),
        nengo.AdaptiveLIFRate(),
        nengo.RectifiedLinear(amplitude=2),
        nengo.SpikingRectifiedLinear(),
        nengo.Sigmoid(),
        nengo.Tanh(tau_ref=0.002),
        nengo.PoissonSpiking(nengo.LIFRate()),
        nengo.RegularSpiking(nengo.Tanh(tau_ref=0.002)),
        nengo.Izhikevich(reset_voltage=-55, reset_recovery=4),
    ],
    ids=str,
)
def test_neuron_types(neuron_type):
    assert_same_model(decoded(neuron_type=neuron_type, n_neurons=11, n_eval_points=150))


@pytest.mark.parametrize(
    "solver",
    [
        solvers.LstsqL2(reg=0.01),
        solvers.LstsqL2(reg=1e-7),
        solvers.LstsqL2(weights=True),
        solvers.LstsqL2(solver=least_squares_solvers.Conjgrad()),
        solvers.LstsqL2nz(),
        solvers.Lstsq(),
        solvers.LstsqNoise(),
        solvers.LstsqMultNoise(),
        solvers.LstsqDrop(weights=True),
        solvers.NnlsL2(),
        solvers.NnlsL2nz(weights=True),
        solvers.NoSolver(np.ones((30, 2))),
    ],
    ids=lambda solver: str(solver)[:40],
)
def test_solvers(solver):
    assert_same_model(decoded({"solver": solver, "transform": [[1, 2], [3, -4]]}))


@pytest.mark.parametrize(
    "connection",
    [
        {"function": lambda x: (x[0], 2.0)},
        {"function": lambda x: [x[:1], x[1:] > 0]},
        {"function": np.arange(20).reshape(10, 2), "eval_points": np.eye(10, 2) - 0.3},
        {"eval_points": dists.Uniform(0, 1), "scale_eval_points": False},
        {"transform": nengo.Dense((2, 2), init=dists.Gaussian(0, 1))},
        {"transform": [2, -1], "synapse": nengo.LinearFilter([1], [0.01, 0.1, 1])},
        {"transform": -0.5, "learning_rule_type": nengo.PES()},
    ],
    ids=lambda options: "-".join(options),
)
def test_connections(connection):
    assert_same_model(decoded(connection))


@pytest.mark.parametrize(
    "ensemble",
    [
        {"n_neurons": 1},
        {"n_neurons": 300, "n_eval_points": 40},
        {"dimensions": 1, "eval_points": dists.CosineSimilarity(18)},
        {"dimensions": 3, "eval_points": dists.ScatteredHypersphere(min_magnitude=0.3)},
        {"dimensions": 40, "encoders": dists.ScatteredHypersphere(surface=True, method="tfww")},
        {"dimensions": 33},
        {"encoders": dists.Gaussian(0, 2), "normalize_encoders": False},
        {"gain": np.linspace(-3, 3, 30), "bias": np.linspace(0, 4, 30)},
        {"gain": np.ones(30), "bias": np.arange(30), "neuron_type": nengo.Izhikevich()},
    ],
    ids=lambda options: "-".join(options),
)
@pytest.mark.filterwarnings("ignore:Non-finite values", "ignore:invalid value")
def test_ensembles(ensemble):
    assert_same_model(decoded(**{"n_eval_points": 99} | ensemble))


def test_points_that_lie_on_the_intercepts_round_as_in_nengo():
    grid = np.linspace(-0.9, 0.9, 37)
    shape = {"n_neurons": 37, "dimensions": 1, "encoders": np.ones((37, 1))}
    assert_same_model(decoded(**shape, intercepts=grid, eval_points=grid[:, None]))


def with_nan(x):
    return np.where(x > 0.5, np.nan, x)


@pytest.mark.parametrize(
    ("network", "error", "words"),
    [
        (decoded(intercepts=np.full(30, 0.9), eval_points=[[0, 0]]), BuildError, "is all zero"),
        (decoded({"function": lambda x: x if x[0] < 1 else None}), BuildError, "returned None"),
        (decoded({"function": with_nan}), ValueError, "infs or NaNs"),
        (decoded({"transform": np.nan}), SignalError, "contains NaNs"),
        (decoded(gain=np.ones(30), bias=np.full(30, np.nan)), SignalError, "contains NaNs"),
        (
            decoded(neuron_type=nengo.Izhikevich(), max_rates=np.full(30, 2000)),
            ValidationError,
            "Izhikevich.max_rates: Could not find max",
        ),
    ],
)
def test_errors(network, error, words):
    builders = [ours] if error is ValidationError else [ours, nengos]  # which takes 2 s to give up
    for builder in builders:
        with pytest.raises(error, match=words), warnings.catch_warnings(action="ignore"):
            builder(network)


def test_lower_precision(monkeypatch):
    monkeypatch.setitem(nengo.rc["precision"], "bits", "32")
    assert_same_model(decoded())


def test_nengo_is_left_as_it_was():
    def everything():
        modules = [m for m in vars(nengo.builder).values() if isinstance(m, types.ModuleType)]
        settings = {name: dict(section) for name, section in nengo.rc.items()}
        return [dict(vars(m)) for m in modules], dict(nengo.builder.Builder.builders), settings

    before, model = everything(), ours(decoded())
    assert everything() == before
    assert vars(model).keys() == vars(Model()).keys()
    assert type(model.builder) is nengo.builder.Builder
