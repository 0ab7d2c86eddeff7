"""Conditional spaces, repeats and revisions, in every sampler."""

import itertools
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hpes.record import Choices, Range
from hpes.samplers import SAMPLERS, Sampler
from hpes.space import active
from in_memory import UNIT, definition, excluded, make_sampler, search

EVERY_SAMPLER = pytest.mark.parametrize("sampler", list(SAMPLERS))


@st.composite
def conditional_spaces(draw):
    """Small finite spaces, in any order, whose parameters may depend on one another."""
    space = {}
    for name in "abc":
        parents = draw(st.sets(st.sampled_from(sorted(space)))) if space else ()
        when = {p: draw(st.lists(st.integers(0, 2), min_size=1, unique=True)) for p in parents}
        kinds = [Choices([0, 1, 2], when), Range(0, 2, integer=True, when=when)]
        space[name] = draw(st.sampled_from(kinds))
    return dict(draw(st.permutations(list(space.items()))))


def distinct(points):
    return {tuple(sorted(point.items())) for point in points}


@EVERY_SAMPLER
@settings(max_examples=12)
@given(space=conditional_spaces())
def test_every_point_of_a_conditional_space_is_tried_before_any_repeat(sampler, space):
    values = itertools.product(range(3), repeat=3)
    everything = distinct(active(space, dict(zip(space, each, strict=True))) for each in values)
    study = definition(space, sampler=sampler)
    trials = search(study, lambda **point: sum(point.values()), len(everything))
    assert distinct(trial.params for trial in trials) == everything
    assert make_sampler(study).size in (None, len(everything))


@pytest.mark.parametrize("sampler", ["tpe", "random"])
def test_a_space_that_is_used_up_is_repeated(sampler):
    trials = search(definition({"a": Choices([0, 1, 2])}, sampler=sampler), lambda a: a, 20)
    assert {trial.params["a"] for trial in trials} == {0, 1, 2}


def test_the_best_corner_is_tried_once():
    trials = search(definition(), lambda x, y: x + y, 80)
    assert len(distinct(trial.params for trial in trials)) == 80


def test_a_parameter_without_effect_does_not_pile_up_on_its_bounds():
    studies = (search(definition(seed=s), lambda x, y: (x - 0.4) ** 2, 40) for s in range(4))
    values = [trial.params["y"] for trials in studies for trial in trials]
    assert sum(value in (0, 1) for value in values) < 0.03 * len(values)


def test_tpe_finds_the_best_branch_and_the_best_value_in_it():
    space = {
        "rule": Choices(["none", "pes", "hpes"]),
        "rate": Range(0.0, 1.0, when={"rule": ["pes", "hpes"]}),
        "ratio": Range(0.0, 1.0, when={"rule": ["hpes"]}),
    }

    def loss(rule, rate=0.0, ratio=1.0):
        return abs(rate - 0.6) + abs(ratio - 0.7)

    for seed in range(3):
        best = min(search(definition(space, seed=seed), loss, 60), key=lambda trial: trial.loss)
        assert best.params["rule"] == "hpes" and best.loss < 0.1


@EVERY_SAMPLER
def test_a_widened_space_skips_what_was_tried(sampler):
    def spanning(high):
        return definition({"a": Range(0, high, integer=True), "b": Choices("pq")}, sampler=sampler)

    earlier = search(spanning(2), lambda a, b: a, 6)
    trials = search(spanning(4), lambda a, b: a, 4, earlier=earlier)
    assert Counter(trial.params["a"] for trial in trials[6:]) == {3: 2, 4: 2}


@pytest.mark.parametrize("why", ["outdated", "outside the space"])
def test_trials_that_cannot_win_still_guide(why):
    def loss(x, y):
        return abs(x - 0.2) + abs(y - 0.9)

    earlier = excluded(search(definition(), loss, 30), why)
    trials = search(definition(), lambda x, y: 100 + loss(x, y), 8, earlier=earlier)[30:]
    assert sorted(trial.loss for trial in trials)[4] < 100.4  # chance would give 100.7


def test_a_narrowed_range_is_kept_to_although_the_best_trials_lie_outside():
    earlier = search(definition(), lambda x, y: x + y, 30)
    earlier = excluded(earlier, "outside the space", lambda x, y: x < 0.5)
    narrow = definition({"x": Range(0.5, 1.0), "y": UNIT})
    trials = search(narrow, lambda x, y: x + y, 20, earlier=earlier)[30:]
    assert 0.5 <= min(trial.params["x"] for trial in trials) < 0.55


def test_a_sampler_is_one_class(lab):
    class Diagonal(Sampler, name="diagonal"):
        def propose(self, number, finished, points):
            return {"x": number / 10, "n": number + 1}

    try:
        lab.config(sampler="diagonal", trials=3, rescore={"final_seeds": 2})
        lab.search()
        assert [trial.params["n"] for trial in lab.study().trials] == [1, 2, 3]
        assert lab.study().winner.score.params["n"] == 3
    finally:
        del SAMPLERS["diagonal"]


PROPOSALS = """
from hpes.goal import Goal
from hpes.record import Choices, Range
from in_memory import *

space = {"a": Range(0, 9, integer=True), "b": Range(1, 300, log=True, integer=True)}
space |= {"c": Choices("pqr"), "x": UNIT}
def tied(a, b, c, x):
    return {"loss": abs(a - 3) + b // 50 + (c == "p") + round(x), "size": a + b}
for fields in [{}, {"settings": {"refine": False}}, {"goal": Goal({"loss": "min", "size": "max"})}]:
    print([trial.params for trial in search(definition(space, **fields), tied, 70)])
"""


def test_proposals_do_not_depend_on_numpys_vector_instructions(monkeypatch):
    """With them, NumPy sorts equal values into another order and rounds otherwise."""

    def proposals():
        command = [sys.executable, "-W", "error::DeprecationWarning", "-c", PROPOSALS]
        return subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout

    monkeypatch.setenv("PYTHONPATH", ":".join(sys.path))
    with_them = proposals()
    found = np.show_config(mode="dicts")["SIMD Extensions"]["found"]
    monkeypatch.setenv("NPY_DISABLE_CPU_FEATURES", " ".join(found))
    assert proposals() == with_them
