"""Fronts, constraints, maximised objectives, conditional parameters and revisions."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import synthetic
from hpes.goal import Bounds, Goal
from hpes.record import Choices, Range, Revision
from hpes_analysis.report.sections.comparison import comparisons
from hpes_analysis.report.sections.failures import failures
from hpes_analysis.report.sections.front import front, size
from hpes_analysis.report.sections.history import history
from hpes_analysis.report.sections.influence import best_values, importance
from hpes_analysis.report.sections.interaction import interaction
from hpes_analysis.report.sections.provenance import revisions
from hpes_analysis.report.sections.winner import winner
from hpes_analysis.report.view import StudyView

LINE = {"x": Range(0, 1)}
MAXIMISE = Goal({"accuracy": "max"})
TWO = Goal({"error": "min", "speed": "max"})


def test_maximised_objective_is_spoken_of_the_right_way_up():
    def objective(params, seed):
        return {"accuracy": min(seed, 100) / 100 + params.get("help", 0)}

    searched = synthetic.study(objective, LINE, 30, goal=MAXIMISE)
    assert winner(StudyView(searched)).answer == "Trial 29 has the highest accuracy, 0.29."
    assert "raised the best accuracy by 0.1, to 0.29" in history(StudyView(searched)).answer
    assert best_values(StudyView(searched)).question == "Where is the accuracy high?"
    won = synthetic.rescored(searched, objective, comparisons={"control": {"help": 0.5}})
    assert "The control is better by 0.5." in winner(StudyView(won)).answer
    better = synthetic.rescored(replace(searched, name="b"), lambda p, seed: {"accuracy": 3})
    (section,) = comparisons([StudyView(won), StudyView(better)])
    assert section.answer.startswith("“b” found the better point. Its winner beats")
    assert "“study” by 2." in section.answer


def test_trials_that_miss_a_constraint_are_never_called_best():
    def objective(params, seed):
        return {"loss": params["x"], "spikes": 100 * (1 - params["x"])}

    goal = Goal(constraints={"spikes": Bounds(max=50)})
    view = StudyView(synthetic.study(objective, LINE, 60, goal=goal))
    xs = sorted(trial.params["x"] for trial in view.study.trials)
    best = [x for x in xs if x >= 0.5]
    assert f"that can win have x from {best[0]:.3g} to {best[5]:.3g}" in best_values(view).answer
    assert history(view).plots[0].table["loss (best)"].min() == best[0]
    assert f"{len(xs) - len(best)} missed a constraint" in failures(view).answer

    unlucky = synthetic.rescored(view.study, lambda p, seed: {"loss": 0, "spikes": 60})
    section = winner(StudyView(unlucky))
    assert "spikes is 60 and must be at most 50" in section.notes[0]
    assert list(section.tables[1].iloc[0]) == ["spikes", "at most 50", "60", "0 of 10"]

    impossible = synthetic.study(objective, LINE, 5, goal=Goal(constraints={"spikes": Bounds(101)}))
    assert winner(StudyView(impossible)).answer.startswith("No trial met the constraints.")


def test_front_has_intervals_and_owns_up_to_points_that_new_seeds_beat():
    def objective(params, seed):
        unlucky = 5 * (params["n"] == 2 and seed in synthetic.FINAL_SEEDS)
        noise = 0.1 * (-1) ** seed * (seed in synthetic.FINAL_SEEDS)
        return {"error": params["n"] + unlucky + noise, "speed": params["n"]}

    searched = synthetic.study(objective, {"n": Choices([1, 2, 3])}, 20, goal=TWO)
    assert "not been scored on new seeds" in front(StudyView(searched)).notes[0]
    section = front(StudyView(synthetic.rescored(searched, objective)))
    assert section.answer.startswith("On new seeds, the front has 2 points")
    assert "Its lowest error is 1.00 [0.92, 1.08], with speed 1" in section.answer
    assert "Its highest speed is 3, with error 3" in section.answer
    assert "another point is as good on every objective" in section.notes[0]
    assert list(section.plots[0].table["front"]) == [True, False, True]


@pytest.mark.parametrize(("last", "answer"), [(20, "It has levelled off"), (30, "Yes")])
def test_progress_of_a_front_is_that_of_its_hypervolume(last, answer):
    def objective(params, seed):
        return {"error": seed % 3 - min(seed, last - 3) / 30, "speed": seed % 3}

    study = synthetic.study(objective, LINE, 30, goal=TWO)
    assert history(StudyView(study)).answer.startswith(answer)


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.lists(st.tuples(st.integers(1, 6), st.integers(0, 6)), min_size=2))
def test_front_of_sizes_is_the_points_that_nothing_beats(points):
    def objective(params, seed):
        return dict(zip(["neurons", "accuracy"], points[seed], strict=True))

    def beaten(point):
        return any(n <= point[0] and a >= point[1] and (n, a) != point for n, a in points)

    points = [*points, (7, 0)]
    table = size(StudyView(synthetic.study(objective, LINE, len(points), goal=MAXIMISE)))
    found = table.plots[0].table.query("front")[["neurons", "accuracy"]].to_numpy()
    assert sorted(map(tuple, found)) == sorted({point for point in points if not beaten(point)})


def test_conditional_parameter_counts_only_where_it_exists():
    space = {
        "rule": Choices(["pes", "hpes"]),
        "ratio": Range(0, 1, when={"rule": ["hpes"]}),
        "rate": Range(0, 1),
    }
    study = synthetic.study(lambda p, seed: p["rate"] + p.get("ratio", -1), space, 80)
    view = StudyView(study)
    assert list(winner(view).tables[0].iloc[1]) == [
        "ratio",
        "not used",
        "0 to 1, when rule is hpes",
    ]
    assert "ratio" not in best_values(view).answer
    section = importance(view)
    total = section.plots[0].table.set_index("parameter")["total"]
    variance = 9 / 16 + 1 / 24 + 1 / 12  # of the rule alone, of the ratio, and of the rate
    assert [total["ratio"], total["rate"]] == pytest.approx(
        [1 / 24 / variance, 1 / 12 / variance], abs=0.01
    )
    assert ["ratio", "not used"] in section.tables[0].to_numpy().tolist()
    assert interaction(view) is None


@pytest.mark.parametrize("excluded", ["outdated", "outside the space"])
def test_excluded_trials_are_never_ranked_with_the_others(excluded):
    study = synthetic.study(lambda p, seed: p["x"] - 9 * (seed < 20), LINE, 50)
    trials = [
        replace(trial, excluded=excluded) if trial.number < 20 else replace(trial, revision=1)
        for trial in study.trials
    ]
    changed = [Revision(study.definition), Revision(study.definition, 20, ["model.py changed"])]
    view = StudyView(replace(study, trials=trials, revisions=changed))
    table = history(view).plots[0].table
    assert table["loss (best)"].min() == min(trial.loss for trial in trials[20:])
    assert (table["loss"].min() < 0) == (excluded != "outdated")
    assert np.all(view.outcomes[0].rows["number"] >= 20) == (excluded == "outdated")
    assert len(view.table) == 50
    assert revisions(view).tables[0].to_numpy().tolist() == [
        ["0", "0 to 19", "the first definition", f"20 {excluded}"],
        ["1", "20 to 49", "model.py changed", "none"],
    ]
