"""Each section's sentence, on studies whose answer is known."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import synthetic
from hpes.record import Choices, Range, Run
from hpes.task import Description
from hpes_analysis.report.sections.comparison import comparisons, difference
from hpes_analysis.report.sections.curves import curves, shape
from hpes_analysis.report.sections.failures import failures
from hpes_analysis.report.sections.front import size
from hpes_analysis.report.sections.history import history
from hpes_analysis.report.sections.influence import best_values, importance
from hpes_analysis.report.sections.interaction import interaction, interaction_share
from hpes_analysis.report.sections.measures import against_the_objective, without_a_loss
from hpes_analysis.report.sections.replay import replay
from hpes_analysis.report.sections.winner import winner
from hpes_analysis.report.view import StudyView

LINE = {"x": Range(0, 1)}
SQUARE = {"x": Range(-1, 1), "y": Range(-1, 1)}


def ask(question, study):
    return question(StudyView(study))


def shifted(params, seed):
    """The seeds of a winner give 1 and 3 in turn, plus `shift`, plus or minus `wobble`."""
    return 2 + (-1) ** seed + params.get("shift", 0) + params.get("wobble", 0) * (-1) ** seed


def won(objective=shifted, name="study", *, task="task", fixed=None, **rescoring):
    searched = synthetic.study(objective, LINE, 1, name=name, task=task, fixed=fixed or {})
    return synthetic.rescored(searched, objective, **rescoring)


def test_winner_is_told_from_a_comparison_only_when_the_interval_excludes_zero():
    rivals = {"control": {"shift": -0.5}, "slow": {"shift": 0.25}, "twin": {"wobble": 1}}
    answer = ask(winner, won(comparisons=rivals)).answer
    assert "On 10 new seeds, its loss is 2.0 [1.2, 2.8]." in answer
    assert "The control is better by 0.5." in answer
    assert "“slow” is worse by 0.25." in answer
    assert "“twin” cannot be told from the winner (they differ by 0.0 [-0.8, 0.8])" in answer


def test_winner_that_fails_on_some_seeds_is_flagged():
    def brittle(params, seed):
        return 1 / (seed - synthetic.FINAL_SEEDS[0])

    assert "failed on 1 of 10 seeds" in ask(winner, won(brittle)).notes[0]


def test_only_a_parameter_with_an_effect_is_to_be_widened():
    def objective(params, seed):
        return params["x"] + np.random.default_rng(seed).normal(0, 0.01)

    corner, widened = {"x": -1.0, "y": 1.0}, ""
    for seed in range(10):
        study = synthetic.study(objective, SQUARE, 40, seed=seed)
        best = replace(study.trials[0], params=corner, runs=[Run(0, "done", {"loss": -1.02})])
        study = replace(study, trials=[best, *study.trials[1:]])
        view = StudyView(synthetic.rescored(study, objective, edges={"x": "low", "y": "high"}))
        widened += (notes := " ".join(winner(view).notes))
        assert not ("y is at" in notes and "no effect of y" in importance(view).answer)
    assert widened.count("x is at the low end") == 10
    assert widened.count("y is at the high end") <= 2  # a test of significance errs now and then


def test_best_trial_of_a_running_study_is_not_called_the_winner():
    study = replace(synthetic.study(lambda p, seed: 5 - seed, LINE, 3), planned=9)
    section = ask(winner, study)
    assert section.answer == "Trial 2 has the lowest loss so far, 3."
    assert "not been scored on new seeds" in section.notes[0]


def test_curve_is_timed_and_set_beside_the_control():
    def learner(params, seed):
        curve = [0.1] * 4 if "control" in params else [1.0, 0.5, 0.25, 0.2]
        return {"loss": 0.2, "error": 0.2, "curve": curve, "curve_time": [0, 10, 20, 30]}

    assert ask(curves, won(learner, comparisons={"control": {"control": 1}})).answer == (
        "The test error falls from 1 to 0.2, and has made 90% of that change by 20 s. "
        "It ends at 0.1 for the control."
    )


def test_long_curve_is_thinned_but_keeps_its_ends_and_its_peak():
    trace = [9999 if i == 1234 else i for i in range(5000)]
    section = ask(curves, won(lambda p, seed: {"loss": 0, "trace": trace}, seeds=[1]))
    assert len(section.plots[0].table) <= 500
    assert (
        section.answer == "The trace starts at 0, peaks at 9,999 (point 1,234) and ends at 4,999."
    )


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ([2, 5, 1], "starts at 2, peaks at 5 (1 s) and ends at 1"),
        ([2, 0, 3], "starts at 2, dips to 0 (1 s) and ends at 3"),
        ([0, -1, 1, 0], "starts at 0, dips to -1 (1 s), peaks at 1 (2 s) and ends at 0"),
        ([4, 1, 3, 0], "goes from 4 to 0, with ups and downs on the way"),
        ([0, 1, 2], "rises from 0 to 2"),
        ([1.0002, 1.0001], "falls from 1.0002 to 1.0001"),
        ([3, 3, 3], "stays at 3"),
    ],
)
def test_curve_is_said_to_fall_or_rise_only_if_it_does_so_throughout(values, words):
    assert shape(np.arange(len(values)), np.array(values, dtype=float), is_timed=True) == words


def test_curves_on_different_clocks_are_not_averaged():
    def objective(params, seed):
        return {"loss": 0, "v": [0, seed], "v_time": [0, seed]}

    (plot,) = ask(curves, won(objective, seeds=[2, 4])).plots
    assert list(plot.table["value"]) == [0, 2]
    assert "first seed alone" in plot.caption


def test_raster_of_many_neurons_draws_those_that_can_be_told_apart():
    times, neurons = np.tile(np.arange(400) / 400, 300), np.arange(300).repeat(400)
    section = ask(replay, won(replay=synthetic.replay(spike_times=times, spike_neurons=neurons)))
    assert "300 fire, at 400 Hz" in section.answer
    counts = section.plots[1].table["neuron"].value_counts()
    assert (len(counts), counts.max()) == (40, 61)
    assert "40 evenly spaced neurons, of the 300 that fire" in section.plots[1].caption


def test_each_measure_is_drawn_against_the_loss_and_only_clear_trends_are_named():
    def objective(params, seed):
        noise = {f"m{i}": np.random.default_rng([seed, i]).normal() for i in range(12)}
        return {"loss": params["x"], "pes_rate": -params["x"], "same": 1} | noise

    section = ask(against_the_objective, synthetic.study(objective, LINE, 40))
    assert "the loss tends to be lower with higher pes_rate (-1.00). " in section.answer
    labels = [ax.get_xlabel() for plot in section.plots for ax in plot.draw().axes]
    assert labels == ["pes_rate", *(f"m{i}" for i in range(12))]


def test_replay_gives_the_error_the_rate_and_the_weights():
    answer = ask(replay, won(replay=synthetic.replay())).answer
    for fact in ("of 1.00 with the target.", "10 fire, at 20 Hz", "from 0 to 0.25"):
        assert fact in answer


def test_replay_allows_for_the_lag_of_synapses():
    target = np.random.default_rng(0).normal(size=(101, 2))
    arrays = synthetic.replay(target=target, output=np.roll(target, 3, axis=0))
    assert "1.00 with the target of 30 ms before." in ask(replay, won(replay=arrays)).answer


def test_replay_of_a_constant_target_gives_the_distance():
    arrays = synthetic.replay(target=np.ones(101), output=np.full(101, 0.75))
    assert "0.25 from the target in RMS." in ask(replay, won(replay=arrays)).answer


def test_loss_is_explained_in_the_words_of_the_task():
    described = replace(won(), description=Description(loss="the error times a price"))
    assert "The loss is the error times a price." in ask(winner, described).answer
    assert "The loss is" not in ask(winner, won()).answer


def test_replay_draws_what_it_has():
    arrays = synthetic.replay(target=None, spike_times=np.array([]))
    assert [plot.name for plot in ask(replay, won(replay=arrays)).plots] == ["weights"]


@pytest.mark.parametrize(
    "output",
    [np.zeros((7, 2)), np.zeros(101), np.zeros((101, 2, 1)), np.full((101, 2), np.nan), "text"],
)
def test_replay_names_the_arrays_that_it_cannot_draw(output):
    arrays = synthetic.replay(output=output, weights_after=None)
    section = ask(replay, won(replay=arrays))
    assert [plot.name for plot in section.plots] == ["spikes"]
    assert f"{np.shape(output)}) and target (float64, (101, 2)) must be" in section.notes[0]


def test_best_trials_are_the_best_tenth():
    space = {"rule": Choices(["oja", "bcm"]), **LINE}
    study = synthetic.study(lambda p, seed: p["x"] + (p["rule"] == "bcm"), space, 30)
    best = sorted(t.params["x"] for t in study.trials if t.params["rule"] == "oja")[:3]
    assert ask(best_values, study).answer == (
        f"The best 3 trials have rule = oja and x from {best[0]:.3g} to {best[-1]:.3g}."
    )


def test_importance_names_the_parameter_that_matters_and_the_one_that_does_not():
    answer = ask(importance, synthetic.study(lambda p, seed: p["y"], SQUARE, 30)).answer
    assert "depends most on y," in answer
    assert answer.endswith("little or no effect of x.")


def test_parameter_that_a_larger_effect_swamps_is_not_called_idle():
    study = synthetic.study(lambda p, seed: 10 * p["y"] + p["x"], SQUARE, 30)
    section = ask(importance, study)
    assert section.answer.endswith("Next comes x (1%).")
    reach = section.plots[0].table.set_index("parameter").loc["x"]
    assert reach["highest"] - reach["lowest"] == pytest.approx(2, abs=0.3)


def test_change_that_noise_could_bring_is_not_passed_off_as_an_effect():
    def objective(params, seed):
        return params["y"] + np.random.default_rng(seed).normal(0, 0.2)

    section = ask(importance, synthetic.study(objective, SQUARE, 40))
    assert list(section.plots[0].table["clear"]) == [True, False]
    assert section.tables[0].iloc[1, 1].endswith("within the model's error")


def test_interaction_is_none_of_a_sum_and_all_of_a_product():
    x, y = np.meshgrid(*[np.linspace(-1, 1, 9)] * 2)
    assert interaction_share(np.exp(x) + y**2) == pytest.approx(0, abs=1e-12)
    assert interaction_share(x * y) == pytest.approx(1)


def test_separate_effects_are_not_called_an_interaction():
    study = synthetic.study(lambda p, seed: 3 * (p["x"] - 0.4) ** 2 + p["y"], SQUARE, 50)
    answer = ask(interaction, study).answer
    assert answer.startswith("Hardly")
    assert "Its best x is about 0.4, whether" in answer


@pytest.mark.parametrize("join", [np.add, np.multiply])
def test_effects_that_add_or_multiply_do_not_interact_on_either_scale(join):
    def objective(params, seed):
        return join(0.02 + params["x"] ** 2, 0.02 + params["y"] ** 2)

    assert ask(interaction, synthetic.study(objective, SQUARE, 150)).answer.startswith("Hardly")


def test_valley_of_constant_product_is_found():
    answer = ask(interaction, synthetic.hpes_study(60)).answer
    assert answer.startswith("Yes")
    assert "κS predicts the loss about as well" in answer
    found = re.search(r"about (\S+) where .* is (\S+), and (\S+) where it is (\S+)\. ", answer)
    rate_1, ratio_1, rate_2, ratio_2 = map(float, found.groups())
    assert [rate_1 * ratio_1, rate_2 * ratio_2] == pytest.approx([1e-3] * 2, rel=0.25)


def test_a_trial_without_supervision_leaves_the_product_its_log_scale():
    study = synthetic.study(synthetic.hpes_like, synthetic.HPES_SPACE, 60)
    first, *others = study.trials
    params, runs = first.params | {"supervision_ratio": 0.0}, [Run(0, "done", {"loss": 1.0})]
    unsupervised = replace(first, params=params, runs=runs, derived={"κS": 0.0})
    study = replace(study, trials=[unsupervised, *others])
    assert StudyView(study).product.log
    assert "κS predicts the loss about as well" in ask(interaction, study).answer


def test_map_is_marked_as_a_guess_far_from_the_trials():
    def ripples(params, seed):
        return np.sin(4 * params["x"]) * np.cos(3 * params["y"])

    study = synthetic.study(ripples, SQUARE | {"x": Range(-1, 0)}, 50)
    study = replace(study, definition=replace(study.definition, space=SQUARE))
    (plot,) = ask(interaction, study).plots
    x, doubt = plot.table["x"], plot.table["standard error (share of the scale)"]
    assert doubt[x.between(-0.8, -0.2)].max() < 0.1 < doubt[x > 0.8].min()
    assert "Hatching covers what has too few trials" in plot.caption


def test_supervised_rate_is_set_against_s_even_if_neurons_matter_more():
    space = {"n": Range(0, 9), "supervision_ratio": Range(0, 1), "supervised_rate": Range(0, 1)}
    section = ask(interaction, synthetic.study(lambda p, seed: sum(p.values()), space, 30))
    assert section.question == "Do supervised rate κS and supervision ratio S interact?"


def test_product_is_not_credited_with_an_effect_of_s_alone():
    def objective(params, seed):
        return synthetic.hpes_like(params, seed)["loss"] + params["supervision_ratio"]

    study = synthetic.study(objective, synthetic.HPES_SPACE, 60)
    assert "κS predicts the loss less well" in ask(interaction, study).answer


def test_smallest_network_for_an_error_is_found_by_error_not_loss():
    def objective(params, seed):
        return {"loss": params["n_neurons"], "error": 10 / params["n_neurons"]}

    section = ask(size, synthetic.study(objective, {"n_neurons": Choices([25, 60, 95, 100])}, 30))
    assert (
        section.answer == "In the search, the lowest error, 0.1, took 100 neurons; "
        "95 came within 10% of it."
    )
    assert section.tables[0].iloc[:, :2].to_numpy().tolist() == [
        ["0.18", "60"],
        ["0.12", "95"],
        ["0.1", "100"],
    ]


@pytest.mark.parametrize(
    ("loss", "trials", "answer"),
    [
        (lambda n: abs(n - 9), 30, "It has levelled off: none of the 20 trials since trial 9"),
        (lambda n: 50 - n, 30, "Yes: the last 10 trials lowered the best loss by 10, to 21."),
        (lambda n: 5000 - n, 30, "Yes"),
        (lambda n: 1 + 2.0**-n, 30, "Yes"),
        (lambda n: 2 if n < 16 else 1 - n / 1e4, 30, "under 1% of it"),
        (lambda n: 1 / (n == 0), 60, "Too early to say, with 1 completed trial."),
        (lambda n: 1, 19, "Too early to say, with 19 completed trials."),
        (lambda n: 1 / (n > 25), 30, "Too early to say, with 4 completed trials."),
    ],
)
def test_convergence_follows_the_last_third_of_the_trials(loss, trials, answer):
    assert answer in ask(history, synthetic.study(lambda p, n: loss(n), LINE, trials)).answer


def test_gain_within_the_noise_of_seeds_counts_as_levelled_off():
    searched = synthetic.study(lambda p, seed: 2 - seed / 100, LINE, 30)
    assert ask(history, searched).answer.startswith("Yes")
    assert "within the 1.1 by which" in ask(history, synthetic.rescored(searched, shifted)).answer


def test_failures_are_grouped_by_reason_and_traced_to_a_parameter():
    def objective(params, seed):
        if params["y"] > 0.2:
            raise ValueError(f"diverged at t = {seed / 8} s")
        return 0

    study = synthetic.study(objective, SQUARE, 40)
    bad = [trial.params["y"] for trial in study.trials if trial.state == "failed"]
    stopped = replace(study.trials[0], number=40, runs=[Run(0, "stopped", reason="hopeless")])
    section = ask(failures, replace(study, trials=[*study.trials, stopped]))
    assert section.answer == (
        f"Of 41 trials that finished, {len(bad)} failed, and 1 was stopped early. "
        f"All that failed have a higher y ({min(bad):.3g} or more) than any that completed."
    )
    assert section.tables[0][["State", "Count"]].to_numpy().tolist() == [
        ["failed", str(len(bad))],
        ["stopped", "1"],
    ]


def test_failures_at_random_are_traced_to_nothing():
    study = synthetic.study(lambda p, seed: 1 / (seed % 2), SQUARE, 40)
    assert ask(failures, study).answer.endswith("20 failed, and none was stopped early.")


def test_study_without_a_loss_shows_its_measures_and_curves():
    def objective(params, seed):
        return {"gini": params["rate"] / 10, "trace": [0, params["rate"]]}

    view = StudyView(synthetic.study(objective, {"rate": Choices([1, 5])}, 6, seeds=2))
    assert "The gini runs from 0.1 (rate = 1) to 0.5 (rate = 5)." in without_a_loss(view).answer
    assert set(curves(view).plots[0].table["value"]) == {0, 1, 5}
    assert winner(view) is None


def test_difference_is_students_when_paired_and_welchs_otherwise():
    rng = np.random.default_rng(0)
    first, second = pd.Series(rng.normal(1, 3, 8)), pd.Series(rng.normal(0, 1, 8))
    gap, paired = difference(first[::-1], second)
    assert paired
    assert gap.ci == pytest.approx(stats.ttest_rel(first, second).confidence_interval())

    gap, paired = difference(first.set_axis(range(10, 18)), second[:5])
    welch = stats.ttest_ind(first, second[:5], equal_var=False)
    assert not paired
    assert gap.ci == pytest.approx(welch.confidence_interval())


def compare(*studies):
    return list(comparisons([StudyView(study) for study in studies]))


def test_shared_seeds_settle_what_other_seeds_cannot():
    def worse(params, seed):
        return shifted({"shift": 0.25}, seed)

    (paired,) = compare(won(worse, "b"), won(name="a"))
    assert paired.answer.startswith(
        "“a” found the better point. Its winner beats that of “b” by 0.25."
    )
    assert not paired.notes
    (unpaired,) = compare(won(worse, "b", seeds=range(10)), won(name="a"))
    assert unpaired.answer.startswith("The seeds do not settle it.")
    assert "not paired" in unpaired.notes[0]


def test_studies_of_other_tasks_are_not_ranked():
    (section,) = compare(won(name="a"), won(name="b", task="other"))
    assert list(section.tables[0]["Study"]) == ["a", "b"]
    assert not section.plots


def test_different_fixed_parameters_are_pointed_out():
    (section,) = compare(*(won(name=f"d{d}", fixed={"dimensions": d, "same": 0}) for d in (3, 8)))
    assert "fix dimensions at different values" in section.notes[0]
