"""Winners and fronts, from searches in memory."""

import sys
from statistics import fmean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hpes.goal import Bounds, Goal
from hpes.record import Choices, Range, Run, Trial
from hpes.samplers.edges import edges
from in_memory import SQUARE, UNIT, definition, excluded, noise, search, study

TRADE_OFF = Goal({"error": "min", "speed": "max"})
BUDGET = {"spikes": Bounds(max=0.5)}


def trade_off(x, y):
    """The front is y = 0.5, with any x."""
    error = x * x + abs(y - 0.5) + noise.gauss(0, 0.01)
    return {"error": error, "speed": x, "spikes": x + noise.gauss(0, 0.03)}


def test_a_front_is_spread_along_the_trade_off_and_scored_on_new_seeds():
    found = study(definition(goal=TRADE_OFF), trade_off, 60)
    xs = [point.params["x"] for point in found.front]
    assert len(xs) >= 6 and xs == sorted(xs) and xs[0] < 0.25 and xs[-1] > 0.85
    assert fmean(abs(point.params["y"] - 0.5) for point in found.front) < 0.04
    assert found.winner.score in found.front
    used = {run.seed for each in [*found.trials, *found.winner.rerank] for run in each.runs}
    for point in found.front:
        assert point.estimate("error").ci and used.isdisjoint(run.seed for run in point.runs)


def test_a_front_may_have_three_objectives():
    goal = Goal({"a": "min", "b": "min", "c": "min"})
    space = SQUARE | {"z": UNIT}
    found = study(
        definition(space, goal=goal), lambda x, y, z: {"a": x + z, "b": y + z, "c": 2 - x - y}, 50
    )
    assert len(found.front) >= 6 and fmean(point.params["z"] for point in found.front) < 0.1


def test_objectives_that_agree_have_a_front_of_one_point():
    goal = Goal({"a": "min", "b": "max"})
    found = study(definition(goal=goal), lambda x, y: {"a": x, "b": -x}, 20)
    assert found.front == [found.winner.score]


def test_the_winner_comes_near_a_bound_and_meets_it_on_new_seeds():
    goal = Goal({"speed": "max"}, BUDGET)
    winners = [study(definition(goal=goal, seed=s), trade_off, 40).best for s in range(8)]
    assert all(winner.measures["spikes"] <= 0.5 for winner in winners)
    assert fmean(winner.params["x"] for winner in winners) > 0.43


def test_every_point_of_a_front_meets_the_constraints():
    for seed in range(3):
        goal = Goal(TRADE_OFF.objectives, BUDGET)
        front = study(definition(goal=goal, seed=seed), trade_off, 50).front
        assert len(front) >= 4 and all(goal.accepts(point.measures) for point in front)


def test_the_size_of_a_miss_leads_to_a_tiny_feasible_region():
    def far(x, y):
        return {"loss": x, "distance": abs(x - 0.8) + abs(y - 0.3)}

    goal = Goal(constraints={"distance": Bounds(max=0.03)})  # 0.2% of the space
    assert all(study(definition(goal=goal, seed=s), far, 40).winner for s in range(3))


@pytest.mark.parametrize("objectives", [{"speed": "max"}, TRADE_OFF.objectives])
def test_there_is_no_winner_where_no_trial_meets_the_constraints(objectives):
    goal = Goal(objectives, {"spikes": Bounds(max=-1)})
    assert study(definition(goal=goal), trade_off, 20).winner is None


def test_a_small_region_without_failures_is_found_and_searched():
    def island(x, y):
        return x + y if abs(x - 0.7) < 0.11 and abs(y - 0.3) < 0.11 else None

    for seed in range(5):
        trials = search(definition(seed=seed), island, 60)
        assert sum(trial.state == "done" for trial in trials) >= 10  # chance would give 3


@pytest.mark.parametrize("chance", [0.4, 0.6])
def test_a_point_that_diverges_on_many_seeds_loses_to_a_sound_one(chance):
    def flaky(x):
        return None if x > 0.5 and noise.random() < chance else 1 - x + noise.gauss(0, 0.01)

    for seed in range(5):
        assert 0.3 < study(definition({"x": UNIT}, seed=seed), flaky, 60).best.params["x"] <= 0.5


@pytest.mark.parametrize("goal", [Goal(), Goal({"loss": "min", "size": "min"})])
@pytest.mark.parametrize("chance", [0.3, 1])
@pytest.mark.filterwarnings("error")
def test_the_largest_float_can_be_a_penalty(goal, chance):
    def penalised(x, y):
        loss = sys.float_info.max if x > 0.5 and noise.random() < chance else 1 - x + y
        return {"loss": loss, "size": x}

    assert study(definition(goal=goal), penalised, 40).best.loss < 1.1


@pytest.mark.parametrize("why", ["outdated", "outside the space"])
def test_an_excluded_trial_cannot_win(why):
    earlier = excluded(search(definition(), lambda x, y: x - 100, 10), why)
    assert study(definition(), lambda x, y: x, 10, earlier=earlier).best.trial >= 10


def test_the_rerank_sees_through_a_lucky_trial():
    def noisy(x):
        return x + noise.gauss(0, 1)

    space = {"x": Range(0, 9, integer=True)}
    studies = [
        study(definition(space, sampler="grid", seed=s), noisy, 10, top=3) for s in range(50)
    ]
    assert sum(s.best.params["x"] for s in studies) < sum(s.best_trial.params["x"] for s in studies)


def test_an_edge_is_named_only_where_the_loss_still_falls():
    def loss(x, y, idle, flat):
        return (x - 0.5) ** 2 + 0.5 * y + max(0.5 - flat, 0) + noise.gauss(0, 0.005)

    space = SQUARE | {"idle": UNIT, "flat": UNIT}
    found = [study(definition(space, seed=seed), loss, 50).winner.edges for seed in range(5)]
    assert found == [{"y": "low"}] * 5


def test_a_lucky_winner_makes_no_slope_and_need_not_touch_the_edge():
    for seed in range(10):
        defined = definition(sampler="random", seed=seed)
        trials = search(defined, lambda x, y: noise.gauss(1 - x, 0.02), 40)
        lucky = Trial(40, {"x": 0.9, "y": 1.0}, [Run(0, "done", {"loss": -0.2})])
        assert edges(defined, [*trials, lucky], lucky.params) == {"x": "high"}


@settings(max_examples=40)
@pytest.mark.filterwarnings("error")
@given(
    objectives=st.dictionaries(st.sampled_from("abc"), st.sampled_from(["min", "max"]), min_size=1),
    bounds=st.sampled_from([None, Bounds(max=0), Bounds(-1e308, 1e-300), Bounds(min=1)]),
    values=st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=5),
    failing=st.sampled_from([0, 0.3, 0.9]),
    revised=st.sampled_from([None, "outdated", "outside the space"]),
)
def test_any_results_give_a_winner_that_can_win_or_none(
    objectives, bounds, values, failing, revised
):
    def erratic(**point):
        measures = {name: noise.choice(values) for name in "abcd"}
        return None if noise.random() < failing else measures

    space = {"k": Choices(["p", "q"]), "x": Range(0.0, 1.0, when={"k": ["p"]})}
    goal = Goal(objectives, {"d": bounds} if bounds else {})
    defined = definition(space, goal=goal, parallel=2, settings={"startup": 2})
    earlier = excluded(search(defined, erratic, 4), revised)
    found = study(defined, erratic, 8, earlier=earlier, top=2)
    contenders = [t.number for t in found.trials if not t.excluded and goal.accepts(t.measures)]
    assert found.winner.score.trial in contenders if contenders else found.winner is None
