"""The worked examples that teach a built-in task, at a size that runs in seconds."""

import runpy
import tomllib
from pathlib import Path

import nengo
import nengo_spa as spa
import pytest

from hpes import tasks
from hpes.config.files import load_config

EXAMPLES = Path(__file__).parents[2] / "examples"
SMALL = {
    "questions": 24,
    "dimensions": 8,
    "teacher": "exact",
    "neurons_per_dimension": 50,
    "post_neurons_per_dimension": 20,
    "tests": 0,
    "final_test_time": 0.1,
}


@pytest.fixture(scope="module")
def question():
    return runpy.run_path(EXAMPLES / "question.py")


def test_a_learned_binding_answers_questions_and_an_untaught_one_guesses(question):
    taught = question["objective"](SMALL | {"learning_time": 100}, 0)
    assert min(taught[model] for model in ("nengo_spa", "learned_bind", "learned_both")) > 0.4
    untaught = question["objective"](SMALL | {"learning_time": 0}, 0)
    assert max(untaught["learned_bind"], untaught["learned_both"]) < 0.35
    assert untaught["nengo_spa"] == taught["nengo_spa"]


def test_question_answering_learns_at_the_point_that_binding_16d_found():
    fixed = tomllib.loads((EXAMPLES / "question.toml").read_text())["fixed"]
    found = load_config("binding-16d")
    assert found.point.items() <= fixed.items()
    assert all(fixed[key] == found.fixed[key] for key in found.fixed.keys() & fixed.keys())


def test_the_small_nengo_spa_binding_has_as_many_neurons_as_the_learned_one():
    found = load_config("binding-16d")
    circuit = tasks.find("binding").objective.trial(found.fixed | {"learning_time": 0}, 0)
    with nengo.Network():
        small = spa.Bind(16, neurons_per_dimension=100)
    assert small.n_neurons == circuit.pre.n_neurons + circuit.post.n_neurons == 3600
