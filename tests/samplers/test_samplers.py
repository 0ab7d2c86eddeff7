import itertools
import math
from collections import Counter
from statistics import fmean, geometric_mean

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import in_memory
from hpes.record import Choices, Range
from hpes.samplers.fronts import best_first, scaled
from hpes.samplers.positions import position_of, value_at
from hpes.samplers.tpe import TpeSettings
from hpes.searching.seeds import run_seed
from hpes.stores.documents import Key
from in_memory import make_sampler, search

PLANE = {"x": Range(-1.0, 1.0), "y": Range(1e-4, 1.0, log=True)}


def definition(space=PLANE, **fields):
    return in_memory.definition(space, **fields)


def bowl(x, y):
    return (x - 0.3) ** 2 + (math.log10(y) + 3) ** 2 / 4


@st.composite
def ranges(draw):
    low, width = draw(st.integers(1, 1000)), draw(st.integers(1, 1000))
    scale = 10.0 ** draw(st.integers(-12, 6))
    return draw(
        st.sampled_from(
            [
                Range(low, low + width, integer=True),
                Range(low, low + width, log=True, integer=True),
                Range(-low, -low + 3 * width, step=3, integer=True),
                Range(-low * scale, width * scale),
                Range(low * scale, (low + width) * scale, log=True),
                Range(low / 10, (low + width) / 10, step=0.1),
            ]
        )
    )


@given(ranges(), st.floats(0, 1))
def test_every_position_gives_a_value_of_the_range_in_its_own_type(dimension, position):
    value = value_at(dimension, position)
    assert dimension.low <= value <= dimension.high
    assert type(value) is (int if dimension.integer else float)
    assert value in dimension
    assert value_at(dimension, position_of(dimension, value)) == pytest.approx(value, abs=1e-6)


def test_the_ends_of_a_whole_range_are_as_likely_as_the_rest():
    values = Counter(value_at(Range(1, 4, integer=True), (i + 0.5) / 400) for i in range(400))
    assert values == {1: 100, 2: 100, 3: 100, 4: 100}


def test_a_grid_visits_every_combination_once():
    space = {"a": Range(0.1, 0.3, step=0.1), "b": Choices(["p", "q"])}
    grid = definition(space, sampler="grid", points=[{"c": 1}, {"c": 2}])
    trials = search(grid, lambda **point: 0, make_sampler(grid).size)
    visited = [tuple(trial.params.values()) for trial in trials]
    assert visited == list(itertools.product([1, 2], [0.1, 0.2, 0.3], "pq"))


def test_tpe_does_not_depend_on_how_many_results_are_in():
    assert search(definition(), bowl, 80) == search(definition(), bowl, 80, lag=5)


def test_tpe_closes_in_where_random_search_does_not():
    def late_loss(sampler):
        studies = [search(definition(sampler=sampler, seed=seed), bowl, 60) for seed in range(4)]
        return fmean(trial.loss for trials in studies for trial in trials[30:])

    assert late_loss("tpe") < 0.7 * late_loss("random")


def test_refining_finds_the_bottom_sooner_whatever_the_scale_of_the_loss():
    def studies(refine, objective):
        settings = TpeSettings(refine=refine).model_dump()
        return [search(definition(settings=settings, seed=s), objective, 50) for s in range(4)]

    def typical_best(studies):
        return geometric_mean(min(trial.loss for trial in trials) for trials in studies)

    refined = studies(True, bowl)
    assert typical_best(refined) < 0.5 * typical_best(studies(False, bowl))
    warped = studies(True, lambda x, y: 2.0**300 * (bowl(x, y) - 3))
    assert [[t.params for t in ts] for ts in warped] == [[t.params for t in ts] for ts in refined]


@settings(max_examples=15)
@given(
    ranges(),
    ranges(),
    st.sampled_from([lambda x: 0, lambda x: x, lambda x: x % 2 or None]),
    st.integers(1, 3),
)
def test_refined_points_lie_in_the_space_however_little_is_known(first, second, loss, parallel):
    space = {"x": first, "c": Choices(["p", True, 1]), "y": second}
    study = definition(space, parallel=parallel, settings=TpeSettings(startup=1).model_dump())
    for trial in search(study, lambda x, c, y: loss(x), 12):
        assert all(value in space[name] for name, value in trial.params.items())


def test_tpe_steers_away_from_failures():
    trials = search(definition(), lambda x, y: None if x > 0 else y, 80)
    assert sum(trial.state == "failed" for trial in trials[40:]) < 12  # chance would give 20


def test_tpe_starts_with_one_trial_in_each_sixteenth_of_each_range():
    trials = search(definition(settings=TpeSettings(startup=16).model_dump()), bowl, 16)
    for name, dimension in PLANE.items():
        cells = {int(16 * position_of(dimension, trial.params[name])) for trial in trials}
        assert len(cells) == 16


@pytest.mark.parametrize("number", [0, 1, 5, 16, 29, 65, 131])
def test_a_resumed_sampler_proposes_the_same_in_any_order_of_the_space(number):
    trials = search(definition(), bowl, number + 1)
    resumed = make_sampler(definition(dict(reversed(PLANE.items()))))
    points = [trial.params for trial in trials[:number]]
    assert resumed.propose(number, trials[:number], points) == trials[number].params


def test_tpe_reaches_the_very_end_of_a_range_and_no_further():
    assert min(trial.params["x"] for trial in search(definition(), lambda x, y: x, 50)) == -1


def test_tpe_keeps_near_the_good_trials_but_for_its_surveys():
    narrow = definition(settings=TpeSettings(reach=1e-3, refine=False).model_dump(), parallel=1)
    trials = search(narrow, bowl, 60)
    strays = set()
    for trial in trials[10:]:
        best = [t.params["x"] for t in sorted(trials[: trial.number], key=lambda t: t.loss)[:5]]
        if not min(best) - 0.01 < trial.params["x"] < max(best) + 0.01:
            strays.add(trial.number % TpeSettings().survey_every)
    assert strays == {0}


@pytest.mark.parametrize("sampler", ["tpe", "random"])
def test_starting_points_come_first(sampler):
    starts = [{"x": 0.25, "y": 0.5}, {"x": -1.0}]
    first, second, third = search(definition(sampler=sampler, start=starts), bowl, 3)
    assert first.params == starts[0]
    assert second.params["x"] == -1.0 and second.params["y"] in PLANE["y"]
    assert third.params["x"] not in (0.25, -1.0)


@given(st.integers(0, 2**40))
def test_no_stage_reuses_another_stages_seeds(seed):
    study = definition(seed=seed)
    searched, reranked, final = (
        {run_seed(study, Key(stage, trial, repeat)) for trial in range(20) for repeat in range(5)}
        for stage in ("search", "rerank", "final")
    )
    assert len(reranked) == len(final) == 5  # shared by the points, so that they can be paired
    assert not (searched & reranked or searched & final or reranked & final)


def test_a_front_that_spans_decades_keeps_its_far_end_among_its_first_points():
    spikes = np.array([*range(1, 31), 100, 300, 1000], float)
    costs = np.column_stack([spikes**-0.3, spikes])
    assert len(costs) - 1 in best_first(scaled(costs, costs), 10)[:10]
