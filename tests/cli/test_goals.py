"""Several objectives, constraints, targets and doubtful winners, as the commands show them."""

import io

import pandas as pd
import pytest

import hpes
from harness import essence

RESCORE = {"top": 2, "rerank_seeds": 2, "final_seeds": 4}
TRADE_OFF = """
error = 1 / params["n"] + seed * 0.6180339887 % 1 / 1000
return {"error": error, "accuracy": 1 - error, "neurons": 10 * params["n"]}
"""


@pytest.fixture
def front(lab):
    lab.model(TRADE_OFF)
    objectives = {"accuracy": "max", "neurons": "min"}
    space = {"n": {"choices": [1, 2, 4, 8]}}
    lab.config(sampler="grid", space=space, objectives=objectives, rescore={"final_seeds": 4})
    return lab.search().out


def test_best_shows_the_front_with_intervals(lab, front):
    assert lab.hpes("best", "bowl").out == front and "(winner)" in front
    points = lab.hpes("best", "bowl", "--json").json["front"]
    assert [point["params"]["n"] for point in points] == [8, 4, 2, 1]
    for point in points:
        low, high = point["intervals"]["accuracy"]
        assert low < point["measures"]["accuracy"] < high
    assert pd.read_csv(io.StringIO(lab.hpes("trials", "bowl", "--csv").out)).front.all()


def test_best_picks_from_the_front_by_a_bound(lab, front):
    def picked(*bounds):
        options = [word for bound in bounds for word in ("--where", bound)]
        return lab.hpes("best", "bowl", "--json", *options).json["params"]["n"]

    assert (
        picked("accuracy > 0.6")
        == hpes.load_study("bowl").pick({"accuracy": {"min": 0.6}}).params["n"]
        == 4
    )
    assert (picked("neurons<=40"), picked("neurons<40"), picked("n≤2", "n<9")) == (4, 2, 2)
    assert lab.hpes("best", "bowl", "--json", "--trial", 0).json["params"] == {"n": 1}
    for option, value, message in [
        ("--where", "error<0.01", "In the nearest, error is 0.12"),
        ("--where", "eror<1", "did you mean error"),
        ("--where", "error", "as in 'error<0.15'"),
        ("--where", "error<0,15", "as in 'error<0.15'"),
        ("--trial", 9, "choose from 3, 2, 1, 0"),
    ]:
        assert message in lab.hpes("best", "bowl", option, value, code=2).err


def test_a_measure_that_no_run_gives_is_named_by_its_key(lab):
    lab.model(TRADE_OFF)
    lab.config(objectives={"error": "min"}, constraints={"neuron": {"max": 50}}, trials=500)
    error = lab.search(code=2).err
    assert "constraints.neuron" in error and "did you mean neurons" in error
    assert lab.counts()["failed"] < 200


def test_a_constraint_that_nothing_meets_exits_with_3(lab):
    lab.model(TRADE_OFF)
    lab.config(objectives={"error": "min"}, constraints={"neurons": {"max": 5}}, rescore=RESCORE)
    for result in (lab.search(code=3), lab.hpes("best", "bowl", code=3)):
        assert "No trial met the constraints" in result.err and "at most 5" in result.err
    assert not hpes.load("bowl").feasible.any()


def test_a_winner_that_fails_on_its_final_seeds_says_so_everywhere(lab):
    lab.model("assert seed % 8 != 2, 'it blew up'\nreturn params['x']")  # every other final seed
    lab.config(rescore=RESCORE)
    result = lab.search(code=3)
    assert "failed on 2 of 4 seeds" in result.out and "it blew up" in result.err
    assert len(lab.hpes("best", "bowl", "--json", code=3).json["failed_seeds"]) == 2
    assert "2 failed" in repr(hpes.load_study("bowl"))


@pytest.mark.parametrize("sampler", ["tpe", "random"])
def test_a_target_ends_the_search_at_the_same_trial_for_any_jobs(lab, location, sampler):
    lab.model(TRADE_OFF)
    settings = {"objectives": {"accuracy": "max"}, "target": 0.87, "parallel": 3}
    lab.config(sampler=sampler, trials=500, rescore=RESCORE, **settings)
    assert "reached the target of 0.87" in lab.search().err
    lab.search("--store", location, "--jobs", 3)
    study = lab.study()
    first = next(trial for trial in study.trials if trial.measures["accuracy"] >= 0.87)
    assert study.finished and len(study.trials) == first.number + 3
    assert essence(lab.study(store=location)) == essence(study)
    lab.search()
    assert lab.study() == study
