import multiprocessing
import threading
import tracemalloc

import nengo
import numpy as np
import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st
from nengo.builder import Model

from hpes.engine.building import build, decoders, least_squares, solve_decoders, solvers


def rates(ensemble, points):
    (model := Model()).seeds[ensemble] = ensemble.seed
    model.build(ensemble)
    return nengo.builder.ensemble.get_activities(model.params[ensemble], ensemble, points)


def lone(*arguments, seed=0, **options):
    return nengo.Ensemble(*arguments, seed=seed, add_to_container=False, **options)


@settings(max_examples=60)
@example(n=500, dimensions=200, n_points=300, n_targets=9, neuron_type=nengo.LIF())
@given(
    n=st.integers(1, 100),
    dimensions=st.sampled_from([1, 1, 2, 9]),
    n_points=st.integers(1, 400),
    n_targets=st.integers(1, 60),
    neuron_type=st.sampled_from([nengo.LIF(), nengo.RectifiedLinear(), nengo.Tanh(0.002)]),
)
def test_any_shape_gives_nengos_decoders(n, dimensions, n_points, n_targets, neuron_type):
    rng = np.random.default_rng(n)
    ensemble = lone(n, dimensions, seed=n_points, radius=2, neuron_type=neuron_type)
    points, targets = (
        rng.normal(size=(n_points, dimensions)),
        rng.normal(size=(n_points, n_targets)),
    )
    activities = rates(ensemble, points)
    assume(activities.max() > 0.1 * abs(activities).max())
    expected = nengo.solvers.LstsqL2()(activities, targets)[0].T
    found = solve_decoders(ensemble, points, targets)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9 * abs(expected).max())


@pytest.mark.parametrize(
    ("ensemble", "shape", "words"),
    [
        (lone(5, 1, intercepts=[0.5] * 5, label="pre"), (4, 1), "no neuron of pre fires"),
        (lone(5, 1, seed=None), (4, 1), "needs a seed"),
        (lone(5, 2), (4, 1), "do not fit"),
        (lone(5, 1), (3, 1), "do not fit"),
    ],
)
def test_what_cannot_be_solved_is_refused(ensemble, shape, words):
    with pytest.raises(ValueError, match=words):
        solve_decoders(ensemble, np.zeros(shape), np.ones((4, 1)))


@pytest.mark.parametrize(("target", "reg", "words"), [(np.nan, 0.1, "finite"), (1, 0, "too small")])
def test_no_solution_is_nan(target, reg, words):
    with pytest.raises(ValueError, match=words):
        solve_decoders(lone(5, 1), np.zeros((4, 1)), np.full((4, 1), target), reg)


def test_memory_does_not_grow_with_points_times_neurons():
    points = np.random.default_rng(0).uniform(-1, 1, (20_000, 1))
    solve_decoders(lone(10, 1), points, points)
    tracemalloc.start()
    solve_decoders(lone(500, 1), points, points)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000 * 500 * 8 / 10


def weights(threads):
    with nengo.Network(seed=0) as network:
        for n in 30, 110, 120, 130, 520:
            pre = nengo.Ensemble(n, 3)
            for function in None, np.square, np.abs:
                nengo.Connection(pre, nengo.Node(size_in=3), function=function)
    build(model := Model(), network, False, threads)
    return np.hstack([model.params[each].weights for each in network.connections])


def test_an_ensemble_is_factorised_once(monkeypatch):
    calls, make = [], solvers.NormalEquations
    monkeypatch.setattr(solvers, "NormalEquations", lambda *given: calls.append(1) or make(*given))
    weights(threads=1)
    assert len(calls) == 5


@pytest.fixture
def low_thresholds(monkeypatch):
    monkeypatch.setattr(decoders, "PRODUCTS_A_JOB", 100**2 * 1500)
    monkeypatch.setattr(least_squares, "LARGE", 500)
    monkeypatch.setattr(least_squares, "PRODUCTS_A_CALL", 2**26)


def test_threads_change_no_bit(request):
    expected = weights(threads=1)
    request.getfixturevalue("low_thresholds")
    for threads in 1, 2, 3:
        np.testing.assert_array_equal(weights(threads), expected)


def test_threads_leave_nothing_behind(low_thresholds):
    before = threading.enumerate()
    weights(threads=3)
    assert threading.enumerate() == before


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_threads_work_after_a_fork(low_thresholds):
    expected = weights(threads=2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.map_async(weights, [2]).get(30)[0], expected)
