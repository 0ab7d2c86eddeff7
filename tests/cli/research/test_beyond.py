"""The real configs, with made-up measures whose right findings are known."""

import itertools

import numpy as np
import pytest

from hpes import UserError, tasks
from hpes.cli.research.beyond import EXHIBITS, Topic, plan
from hpes.config.definition import define
from hpes.config.files import load_config
from hpes.record import Run, Score, Study, Trial, Winner
from hpes_analysis.paper.exhibit import write_exhibit


def pretend(config, objective):
    """Stands in for simulation. A search's winner is the upper end of its space."""
    definition = define(config, tasks.find(config.task))
    space = definition.space
    if config.sampler == "grid":
        crossed = itertools.product(*(dimension.choices for dimension in space.values()))
        points = definition.points or [dict(zip(space, c, strict=True)) for c in crossed]
    else:
        points = [{name: dimension.high for name, dimension in space.items()}]

    def runs(params, seeds):
        return [Run(s, "done", objective(definition.fixed | params, s)) for s in range(seeds)]

    trials = [Trial(n, point, runs(point, config.seeds)) for n, point in enumerate(points)]
    winner = Score("winner", 0, definition.fixed | points[0], runs(points[0], 5))
    return Study(config.study, definition, len(trials), trials, Winner(winner))


def findings(topic, objective, out, mnist=None):
    studies = {name: pretend(config, objective) for name, config in plan(topic, mnist).items()}
    for exhibit in EXHIBITS[topic]:
        written = write_exhibit(exhibit, studies, out, quick=False)
        assert written.figure or len(written.cells)
    return EXHIBITS[topic][0].tabulate(studies)


@pytest.mark.parametrize("name", ["binding-8d", "binding-16d", "binding-32d", "beyond/digits"])
def test_the_best_point_found_lies_in_the_space_that_is_searched(name):
    config = load_config(name)
    assert config.point.keys() == config.space.keys()
    assert all(value in config.space[k].dimension for k, value in config.point.items())


def test_binding_is_shown_beside_its_control_and_its_ceiling(tmp_path):
    def objective(params, seed):
        level = 0.9 if params["control"] else 0.8
        curve = {"curve": [1, 1 - level], "curve_time": [0, params["learning_time"]]}
        return {"similarity": level, "cleanup_accuracy": level, "cleanup_ceiling": 1, **curve}

    table = findings(Topic.BINDING, objective, tmp_path)
    cleanup = table.query("dimensions == 16 and measure == 'cleanup_accuracy'")
    assert dict(zip(cleanup.network, cleanup["mean"], strict=True)) == pytest.approx(
        {"learned": 0.8, "control": 0.9, "true binding": 1}
    )


def test_scaling_recovers_known_laws(tmp_path):
    def objective(params, seed):
        d = params["dimensions"]
        neurons = 2 * d * params["neurons_per_dimension"] / (8 * d**1.8)
        time = params["learning_time"] / (0.7 * d**2.2)
        return {"similarity": 1 - 0.1 / min(neurons, time)}

    spaun = findings(Topic.SCALING, objective, tmp_path).query("dimensions == 512")
    assert set(spaun.kind) == {"extrapolated"}
    np.testing.assert_allclose(spaun.exponent, [1.8, 2.2])
    np.testing.assert_allclose(spaun.amount, [8 * 512**1.8, 0.7 * 512**2.2])


def test_a_law_is_not_fitted_where_the_criterion_is_never_crossed(tmp_path):
    with pytest.raises(UserError, match="does not cross"):
        findings(Topic.SCALING, lambda params, seed: {"similarity": 0.5}, tmp_path)


def test_the_rates_that_work_are_measured_against_the_best_of_pes(tmp_path):
    def objective(params, seed):
        doublings = abs(np.log2(params["supervised_rate"] / 1.6e-3))
        reach = 1 if params["supervision_ratio"] == 1 else 3
        return {"error": (1 + seed) * 1.25 ** (doublings / reach), "sparsity": 0.5}

    table = findings(Topic.RULES, objective, tmp_path).query("case == '8 dimensions'")
    widths = table[table.quantity.str.startswith("decades")]["mean"]
    np.testing.assert_allclose(widths, [2 * np.log10(2), 6 * np.log10(2), 3], rtol=0.01)


def test_only_the_best_point_meets_the_test_digits(tmp_path, monkeypatch):
    def objective(params, seed):
        assert params["test"]
        return {"validation_accuracy": 0.5, "test_accuracy": 0.25 if params["control"] else 0.75}

    monkeypatch.setattr("hpes.tasks.digits.mnist.verify", lambda folder: None)
    table = findings(Topic.DIGITS, objective, tmp_path, mnist=tmp_path)
    assert list(table.query("network == 'learned' and split == 'test'").percent) == [75] * 5
    assert "test" not in load_config("beyond/digits").fixed


def test_digits_without_mnist_are_refused():
    with pytest.raises(UserError, match="--mnist"):
        plan(Topic.DIGITS, None)
