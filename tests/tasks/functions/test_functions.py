import pickle

import cloudpickle
import nengo
import numpy as np
import pytest

from hpes import UserError, tasks
from hpes.task import progress_listener
from hpes.tasks.functions import cleanup
from hpes.tasks.signals import unit_pointers

BINDING, TRANSMISSION = tasks.find("binding"), tasks.find("transmission")
SHORT = {"learning_time": 1, "tests": 1, "test_time": 0.2, "final_test_time": 0.5}
PROTOCOLS = ["held-out", "paper"]


def mean_error(task, params, seeds=3):
    return np.mean([task.objective(params, seed)["error"] for seed in range(seeds)])


@pytest.mark.parametrize(("task", "bound"), [(TRANSMISSION, 0.2), (BINDING, 0.5)])
def test_learning_goes_from_silence_to_near_the_control(task, bound):
    learned, control = (task.objective({"control": flag}, 0) for flag in (False, True))
    assert learned["curve"][0] == pytest.approx(1, abs=0.15)
    assert learned["error"] == pytest.approx(control["error"], rel=0.3)
    assert learned["error"] < bound
    # Without the paper's gain factor, learning can beat the regularised control.
    assert control["error"] < task.objective({"gain_exponent": 1}, 0)["error"] < bound
    assert learned["curve"][-1] == learned["error"] == learned["loss"]
    assert len(learned["curve"]) == len(learned["curve_time"]) == 11
    assert control["curve_time"] == learned["curve_time"]


@pytest.mark.parametrize(("task", "windows", "step"), [(TRANSMISSION, 61, 0.5), (BINDING, 21, 4)])
def test_the_paper_protocol_follows_fig_4s_schedule(task, windows, step):
    measures = task.objective({"protocol": "paper"}, 0)
    assert measures["curve_time"] == [step * i for i in range(windows)]
    assert measures["curve"][-1] < measures["curve"][0]


@pytest.mark.parametrize(
    ("task", "mean", "deviation"), [(TRANSMISSION, 0.059, 0.007), (BINDING, 0.218, 0.031)]
)
def test_the_controls_error_agrees_with_the_original_simulators(task, mean, deviation):
    params = {"protocol": "paper", "control": True, "learning_time": 0, "tests": 0}
    errors = [task.objective(params | {"final_test_time": 8}, s)["error"] for s in range(30)]
    standard_error = np.sqrt(np.var(errors, ddof=1) / 30 + deviation**2 / 15)
    assert abs(np.mean(errors) - mean) < 3 * standard_error


def test_the_papers_error_signal_is_what_nengo_would_compute_in_the_network():
    params = {"protocol": "paper", "control": True, "learning_time": 7.9, "tests": 1}
    trial = BINDING.objective.trial(params | {"test_time": 0.3, "neurons_per_dimension": 3}, 0)
    with trial.network:
        bind = trial.target.function
        ideal = nengo.Node(lambda t, x: bind(x), size_in=6)
        nengo.Connection(trial.input, ideal, synapse=0.01)
        probe = trial.protocol.probe(ideal)
    with nengo.Simulator(trial.network, progress_bar=False) as sim:
        errors = [
            trial.protocol.score(t, sim.data[probe])["error"] for t in trial.schedule.run(sim)
        ]
    np.testing.assert_allclose(errors, [0, 0], atol=1e-7)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_trial_gives_the_same_curve_on_either_simulator(protocol):
    params = SHORT | {"protocol": protocol}
    ours = BINDING.objective(params, 0)
    stock = BINDING.objective(params, 0, simulator=nengo.Simulator)
    np.testing.assert_allclose(ours["curve"], stock["curve"], rtol=0.05)
    assert ours["sparsity"] == pytest.approx(stock["sparsity"], abs=0.02)


def test_a_seed_decides_the_measures():
    first, again, other = (BINDING.objective(SHORT, seed) for seed in (0, 0, 1))
    assert first == again != other


def test_rules_are_compared_on_the_same_network_and_input():
    hybrid, pes = (BINDING.objective(SHORT | {"supervision_ratio": s}, 0) for s in (0.5, 1))
    assert hybrid["curve"][0] == pes["curve"][0]
    assert hybrid["error"] != pes["error"]


def test_held_out_inputs_never_repeat_and_the_final_test_ignores_the_length_of_learning():
    short, long = (BINDING.objective.trial({"learning_time": t}, 0).protocol for t in (10, 80))
    assert len(np.unique(long.inputs, axis=0)) == len(long.inputs) == 1200
    np.testing.assert_array_equal(short.inputs[-200:], long.inputs[-200:])


@pytest.mark.parametrize(
    ("protocol", "ratio", "changes"),
    [("held-out", 0.5, False), ("paper", 1.0, False), ("paper", 0.5, True)],
)
def test_tests_stop_all_learning_but_the_papers_unsupervised_term(protocol, ratio, changes):
    params = SHORT | {"protocol": protocol, "supervision_ratio": ratio, "learning_time": 0}
    arrays = BINDING.replay(params, 0)
    assert np.allclose(arrays["weights_before"], arrays["weights_after"], atol=1e-9) != changes


@pytest.mark.parametrize(("neurons", "price"), [(25, 1), (50, 1.1), (100, 1.21)])
def test_each_doubling_of_neurons_adds_a_tenth_to_the_loss(neurons, price):
    measures = TRANSMISSION.objective(SHORT | {"neurons_per_dimension": neurons}, 0)
    assert measures["loss"] == pytest.approx(price * measures["error"])
    assert measures["neurons"] == 9 * neurons


@pytest.mark.parametrize(
    ("change", "factor"), [({}, 1), ({"control": True}, 1), ({"neuron_cost": 0.5}, 1.5)]
)
def test_a_price_for_each_neuron_is_added_and_replaces_the_default_price(change, factor):
    priced = {"neurons_per_dimension": 50, "error_per_neuron": 1e-3}
    measures = TRANSMISSION.objective(SHORT | priced | change, 0)
    assert measures["loss"] == pytest.approx(factor * measures["error"] + 0.45)


@pytest.mark.parametrize(
    "change",
    [
        {"learning_rate_decay": 3},
        {"initial_weight": 1e-3},
        {"teacher": "exact"},
        {"gain_exponent": 0.5},
        {"presentation_time": 0.05},
        {"pre_radius": 2},
        {"post_radius": 2},
        {"error_radius": 2},
        {"pre_intercept_low": 0},
        {"post_intercept_high": 0.5},
        {"dimensions": 1},
    ],
    ids=lambda change: next(iter(change)),
)
def test_each_searchable_parameter_reaches_the_network(change):
    assert BINDING.objective(SHORT | change, 0)["error"] != BINDING.objective(SHORT, 0)["error"]


@pytest.mark.parametrize(("protocol", "exponent"), [("held-out", 0), ("paper", 1)])
def test_only_the_papers_protocol_has_the_gain_factor(protocol, exponent):
    trial = BINDING.objective.trial({"protocol": protocol}, 0)
    assert trial.connection.learning_rule_type.gain_exponent == exponent


def test_a_search_hears_the_loss_after_every_test_but_the_last():
    heard = []
    token = progress_listener.set(heard.append)
    measures = TRANSMISSION.objective(SHORT | {"tests": 3, "neurons_per_dimension": 50}, 0)
    progress_listener.reset(token)
    assert heard == pytest.approx([1.1 * error for error in measures["curve"][:-1]])


def test_smaller_post_populations_lower_the_price():
    sizes = {"neurons_per_dimension": 75, "post_neurons_per_dimension": 25}
    measures = BINDING.objective(SHORT | sizes, 0)
    assert measures["neurons"] == 2 * 25 * 12
    assert measures["loss"] == pytest.approx(1.1 * measures["error"])


def test_binding_is_learned_in_8_dimensions_from_an_exact_teacher():
    params = {"dimensions": 8, "neurons_per_dimension": 60, "post_neurons_per_dimension": 25}
    measures = BINDING.objective(params | {"teacher": "exact", "learning_time": 200}, 0)
    assert measures["similarity"] > 0.9
    assert measures["cleanup_accuracy"] > 0.8 * measures["cleanup_ceiling"]


def test_cleanup_is_perfect_for_a_true_binding_in_many_dimensions_and_at_chance_for_noise():
    rng = np.random.default_rng(0)
    pairs, noise = unit_pointers(rng, 2000, 128, 2), unit_pointers(rng, 2000, 128)
    found = cleanup(rng, pairs, noise)
    assert found["cleanup_ceiling"] == 1
    assert found["cleanup_accuracy"] == pytest.approx(1 / 32, abs=0.012)


@pytest.mark.parametrize("control", [False, True])
def test_a_replay_shows_the_trial_that_was_scored(control):
    params = {"learning_time": 10, "tests": 0, "final_test_time": 2, "control": control}
    arrays, measures = TRANSMISSION.replay(params, 0), TRANSMISSION.objective(params, 0)
    assert arrays["output"].shape == arrays["target"].shape == (len(arrays["time"]), 3)
    settled = slice(95, None, 100)
    assert np.abs(arrays["output"][settled] - arrays["target"][settled]).mean() < 0.2
    assert arrays["spike_times"].shape == arrays["spike_neurons"].shape != (0,)
    assert tasks.signals.gini(arrays["weights_after"]) == measures["sparsity"]


@pytest.mark.parametrize(
    ("function", "dimensions"), [(lambda x: x[0] * x[1], 2), (lambda x: [x[0] ** 2, -3 * x[0]], 1)]
)
def test_a_users_function_is_learned_with_nothing_else_given(function, dimensions):
    task = pickle.loads(cloudpickle.dumps(tasks.function_task(function, dimensions)))
    assert mean_error(task, {"neurons_per_dimension": 50}) < 0.5


def test_a_users_function_of_pointers_meets_the_same_network_as_binding():
    task = tasks.function_task(tasks.functions.bind, 3, pointers=2)
    params = BINDING.resolve(SHORT | {"post_radius": 1.3})
    assert task.objective(params, 0)["curve"] == pytest.approx(
        BINDING.objective(params, 0)["curve"]
    )


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x[5], "IndexError"),
        (lambda x: None, "finite numbers"),
        (lambda x: "high", "could not convert"),
        (lambda x: np.outer(x, x), "a vector"),
        (lambda x: x[x > 0] if x[0] > 0 else x, "numbers, and then"),
        (lambda x: 0, "nothing to learn"),
    ],
)
def test_a_broken_function_is_refused_before_any_simulation(function, message):
    with pytest.raises(UserError, match=message):
        tasks.function_task(function, 2).resolve({})
