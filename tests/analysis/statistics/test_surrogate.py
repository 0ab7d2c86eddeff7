import numpy as np
import pandas as pd
import pytest

import synthetic
from hpes.record import Choices, Range
from hpes_analysis.report.view import StudyView
from hpes_analysis.statistics.surrogate import Surrogate
from hpes_analysis.statistics.variables import Variable

CUBE = {name: Range(-1, 1) for name in "abc"}


def importances(objective, space, trials):
    view = StudyView(synthetic.study(objective, space, trials))
    return view.outcomes[0].importances.set_index("parameter").loc[list(space)]


def noise(seed, size):
    return np.random.default_rng(seed).normal(0, size)


def test_importances_of_the_ishigami_function_are_its_analytic_ones():
    def ishigami(p, seed):
        return np.sin(p["a"]) * (1 + 0.1 * p["c"] ** 4) + 7 * np.sin(p["b"]) ** 2

    table = importances(ishigami, {name: Range(-np.pi, np.pi) for name in "abc"}, 400)
    assert list(table["alone"]) == pytest.approx([0.314, 0.442, 0], abs=0.03)
    assert list(table["total"]) == pytest.approx([0.558, 0.442, 0.244], abs=0.03)


def test_sixty_noisy_trials_give_shares_of_a_sum():
    table = importances(lambda p, seed: 2 * p["a"] + p["b"] + noise(seed, 0.2), CUBE, 60)
    assert list(table["total"]) == pytest.approx([0.8, 0.2, 0], abs=0.04)


def test_choices_and_log_ranges_count_on_their_own_scales():
    space = {"rule": Choices(["b", "a", "c"]), "rate": Range(1e-6, 1, log=True)}
    table = importances(lambda p, _: 3 * (p["rule"] == "b") + np.log10(p["rate"]), space, 60)
    assert list(table["total"]) == pytest.approx([2 / 5, 3 / 5], abs=0.02)  # variances 2 and 3


def test_one_huge_loss_does_not_make_an_idle_parameter_matter():
    table = importances(lambda p, seed: 1e30 if seed == 7 else 2 * p["a"] + p["b"], CUBE, 80)
    assert list(table["total"]) == pytest.approx([0.8, 0.2, 0], abs=0.1)


def test_crowding_trials_near_the_best_does_not_change_importances():
    points = np.random.default_rng(0).uniform(-1, 1, (100, 2))
    points[30:, 0] = -1 + 0.05 * (points[30:, 0] + 1)
    table = pd.DataFrame(points, columns=["a", "b"]).assign(loss=points @ [2, 1], state="done")
    parameters = [Variable(name, -1, 1) for name in "ab"]
    model = Surrogate(table, parameters, Variable.outcome(table, "loss"))
    assert list(model.importances()["total"]) == pytest.approx([0.8, 0.2], abs=0.02)


def test_comparison_within_the_space_is_evidence_and_the_control_is_not():
    def objective(params, seed):
        return params["a"] + params["b"]

    rivals = {"inside": {"a": 1.0}, "outside": {"a": 2.0}, "control": {"control": True}}
    study = synthetic.rescored(synthetic.study(objective, CUBE, 30), objective, comparisons=rivals)
    assert list(StudyView(study).outcomes[0].evidence["a"][30:]) == [1.0]


@pytest.mark.parametrize(
    ("losses", "log"),
    [
        ([0.2, 0.21, 0.22, 0.5, 1, 1.2], True),
        ([1, 2, 3, 4, 5, 6], False),
        ([0, 1, 1, 99], False),
        ([0.001, 0.3, 0.5, 0.7, 1], False),
        ([1e-3, 0.01, 0.1, 1, 10], True),
    ],
)
def test_losses_that_crowd_at_the_bottom_get_a_log_scale(losses, log):
    assert Variable.outcome(pd.DataFrame({"loss": losses}), "loss").log == log


def test_r_squared_is_the_share_of_variance_that_is_not_noise():
    study = synthetic.study(lambda p, seed: 3 * p["a"] + noise(seed, 1), CUBE, 600)
    assert StudyView(study).outcomes[0].model.r_squared == pytest.approx(0.75, abs=0.04)


@pytest.mark.parametrize(
    ("objective", "trials", "reason"),
    [
        (lambda p, seed: noise(seed, 1), 40, "The trials do not say"),
        (lambda p, seed: 1, 40, "the same in all 40 trials"),
        (lambda p, seed: p["a"], 24, "takes 25 with a result, and this study has 24"),
    ],
)
def test_nothing_is_claimed_without_evidence(objective, trials, reason):
    view = StudyView(synthetic.study(objective, CUBE, trials))
    assert reason in view.outcomes[0].model
    assert view.outcomes[0].importances is None
