import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hpes.tasks.functions import bind
from hpes.tasks.schedule import Schedule
from hpes.tasks.seeds import stream
from hpes.tasks.signals import ball_points, fourier_signal, gini, rms, unit_pointers

quick = settings(derandomize=True, deadline=None, max_examples=40)


def test_a_stream_depends_on_its_root_and_name_alone():
    draws = [stream(seed, name).random() for seed in (0, 1, 2**40) for name in ("pre", "post")]
    assert len(set(draws)) == 6
    assert stream(1, "post").random() == draws[3]


@quick
@given(st.integers(1, 9))
def test_binding_is_circular_convolution(d):
    pair = np.random.default_rng(d).normal(size=(1, 2 * d))
    a, b = pair[0, :d], pair[0, d:]
    expected = [sum(a[j] * b[(k - j) % d] for j in range(d)) for k in range(d)]
    np.testing.assert_allclose(bind(pair)[0], expected, atol=1e-12)


def test_the_papers_input_is_its_sum_of_sines():
    u, p = np.random.default_rng(0).uniform(size=(2, 160, 2))
    t = np.arange(4000)[:, None] / 1000
    sines = sum(u[k - 1] / k * np.sin(2 * np.pi * (0.25 * k * t + p[k - 1])) for k in range(1, 161))
    signal = fourier_signal(np.random.default_rng(0), 2, 160, 4.0)
    np.testing.assert_allclose(signal, 0.5 * sines / rms(sines, axis=0), atol=1e-9)


def test_each_operand_is_a_unit_vector():
    pairs = unit_pointers(np.random.default_rng(0), 20, 5, operands=2)
    np.testing.assert_allclose(np.linalg.norm(pairs.reshape(40, 5), axis=1), 1)


@pytest.mark.parametrize("d", [1, 3])
def test_ball_points_fill_the_ball_evenly(d):
    radii = np.linalg.norm(ball_points(np.random.default_rng(0), 20_000, d), axis=1)
    assert radii.max() <= 1
    assert np.mean(radii < 0.7) == pytest.approx(0.7**d, abs=0.01)


@quick
@given(st.lists(st.integers(-99, 99), min_size=1, max_size=20).filter(any))
def test_gini_is_half_the_relative_mean_difference(values):
    sizes = np.abs(values)
    expected = np.abs(sizes[:, None] - sizes).mean() / (2 * sizes.mean())
    assert gini(np.array(values, float)) == pytest.approx(expected, abs=1e-12)


@quick
@given(st.integers(2, 300), st.floats(0, 50), st.integers(0, 30), st.floats(0.001, 3))
def test_a_schedule_spreads_separate_tests_over_all_the_learning(ms, learning, tests, length):
    tick = ms / 1000
    schedule = Schedule.spread(tick, learning, tests, length, 1.0)
    assert schedule.testing().sum() == sum(test.stop - test.start for test in schedule.tests)
    even = np.linspace(0, learning, tests + 1) if tests else [learning]
    np.testing.assert_allclose(schedule.learning_times(), even, atol=tick)


def test_a_decaying_rate_falls_only_while_learning():
    rate = Schedule.spread(0.1, 0.4, 2, 0.2, 0.1).decay(16)
    np.testing.assert_allclose(1 / rate, [1, 1, 2, 4, 4, 4, 8, 16, 16])
