"""Verdicts on made-up studies, whose right answers are known."""

from math import nan

import numpy as np
import pytest

from hpes.record import Definition, Run, Score, Study, Trial, Winner
from hpes_analysis.paper import digits, learning, searches
from hpes_analysis.paper.claims import Claim
from hpes_analysis.paper.exhibit import TASKS
from hpes_analysis.statistics.intervals import Interval

POINTS = [  # hPES, PES, PES at hPES's κS, and the control
    ({"learning_rate": 4.0, "supervision_ratio": 0.5}, 2.0),
    ({"learning_rate": 1.0, "supervision_ratio": 1.0}, 1.0),
    ({"learning_rate": 2.0, "supervision_ratio": 1.0}, 2.0),
    ({"control": True}, 2.0),
]


def runs(measures):
    return [Run(seed, "done", values) for seed, values in enumerate(measures)]


def grid(measures_by_point, **fixed):
    trials = [
        Trial(number, params, runs(measures), {"κS": rate})
        for number, ((params, rate), measures) in enumerate(
            zip(POINTS, measures_by_point, strict=True)
        )
    ]
    return Study("made up", Definition("task", "1", fixed, {}), len(trials), trials)


@pytest.mark.parametrize(
    ("ours", "above", "below"),
    [
        (Interval(2, 1.5, 3), "holds", "does not hold"),
        (Interval(0, -1, 0.5), "does not hold", "holds"),
        (Interval(2, 0.9, 3), "undecided", "undecided"),
        (Interval(2, nan, nan), "undecided", "undecided"),
        (None, "not tested", "not tested"),
    ],
)
def test_a_verdict_needs_the_whole_interval_on_one_side(ours, above, below):
    verdicts = [Claim("", "", side, 1, None, ours).verdict for side in ("above", "below")]
    assert verdicts == [above, below]


def test_learning_claims_compare_the_right_rules_late_in_learning():
    def curves(level, times):
        scales = np.linspace(1, 2, 10)  # what a seed does to every rule alike
        curve = np.where((times == 0) & (level > 1), 4.0, level)
        return [{"curve": list(scale * curve), "curve_time": list(times)} for scale in scales]

    times = {"transmission": np.linspace(0, 30, 61), "binding": np.linspace(0, 80, 21)}
    studies = {
        f"fig4-{task}": grid([curves(level, times[task]) for level in (1.2, 1.5, 1.05, 1)])
        for task in TASKS
    }
    found = [claim for claim in learning.claims(studies) if "binding" in claim.claim.lower()]
    assert [c.ours.estimate for c in found] == pytest.approx([2.8 / 3, 1.2, 0.8, 1.2 / 1.05])
    assert [c.verdict for c in found] == ["holds", "does not hold", "holds", "does not hold"]
    assert found[1].published == pytest.approx(0.97, abs=0.005)


def test_sensitivity_is_judged_apart_for_searches_and_for_equal_ranges():
    def study(spread):
        errors = 1 + spread * np.linspace(0, 1, 60)
        trials = [Trial(n, {}, runs([{"error": error}])) for n, error in enumerate(errors)]
        control = Score("control", 0, {}, runs([{"error": 0.5}] * 3))
        winner = Winner(control, comparisons=[control])
        return Study("made up", Definition("task", "1", {}, {}), 60, trials, winner)

    spreads = {("fig5", "hpes"): 1, ("fig5", "pes"): 4, ("draws", "hpes"): 4, ("draws", "pes"): 1}
    studies = {
        f"{kind}-{task}-{rule}": study(spread)
        for (kind, rule), spread in spreads.items()
        for task in TASKS
    }
    found = searches.claims(studies)
    assert [claim.ours.estimate for claim in found] == pytest.approx([0.25, 0.25, 4, 4])
    assert [claim.verdict for claim in found] == ["holds"] * 2 + ["does not hold"] * 2
    assert searches.relative_errors(studies, "fig5", "binding", "hPES").min() == 2


@pytest.mark.parametrize(
    ("mnist", "seeds", "verdicts"),
    [
        (None, 5, ["not tested", "not tested"]),
        ("mnist", 1, ["holds", "undecided"]),
        ("mnist", 5, ["holds", "holds"]),
    ],
)
def test_digit_claims_need_mnist_and_a_comparison_needs_several_seeds(mnist, seeds, verdicts):
    def scores(accuracy):
        return [
            {"test_accuracy": accuracy + (-1) ** seed * (1 - accuracy) / 10, "test_digits": 10_000}
            for seed in range(seeds)
        ]

    study = grid([scores(accuracy) for accuracy in (0.98, 0.96, 0.9, 0.9)], mnist=mnist)
    assert [claim.verdict for claim in digits.claims({"table3": study})] == verdicts
