import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

import hpes
from harness import essence
from hpes.record import Definition, Run, Trial
from hpes.samplers.pruning import Leaders, Pruner, TrialPruned
from in_memory import UNIT, definition, search

LEARNER = """
for stage in range(1, 9):
    loss = (params["x"] - 0.3) ** 2 + 1 / stage + random.gauss(0, 0.001)
    try:
        hpes.report_progress(loss)
    except Exception:
        pass
return loss
"""

curves = st.lists(st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=12), max_size=6)


def trial(*progress, state="done"):
    return Trial(0, {}, [Run(0, state, {"loss": progress[-1]}, progress=list(progress))])


def limits(trials, leaders=2, pace=0.5, grace=0.2):
    stopping = {"leaders": leaders, "pace": pace, "grace": grace}
    best = Leaders(Definition("task", "1", {}, {}, stopping=stopping))
    best.extend(trials)
    return best.limits()


def test_a_slow_start_is_tolerated_where_one_paid_off():
    slow_but_best, fast = trial(9, 8, 3, 1), trial(3, 2, 2, 2)
    others = [trial(20, 20, 20, 20), trial(0, 0, state="stopped")]
    assert limits([*others, fast, slow_but_best], 2, pace=1, grace=0.2) == [None, 8, 3, 2]


def test_a_run_must_keep_half_the_leaders_pace():
    leader = trial(9, 8, 7, 6, 5, 4, 3)
    assert limits([leader, trial(*[9] * 7)], 1, pace=0.5, grace=0) == [9, 8, 8, 7, 7, 6, 6]


@given(curves, st.integers(1, 4), st.floats(0, 1), st.floats(0, 1))
def test_no_leader_would_have_been_stopped(curves, leaders, pace, grace):
    trials = sorted((trial(*curve) for curve in curves), key=lambda trial: trial.loss)
    found = limits(trials, leaders, pace, grace)
    for leader in trials[:leaders]:
        for loss, limit in zip(leader.runs[0].progress, found, strict=False):
            assert limit is None or loss <= limit


@given(curves)
def test_by_default_no_run_is_stopped_at_its_first_report(curves):
    """It often comes before any learning, when the smallest network looks best."""
    found = limits([trial(*curve) for curve in curves])
    assert found[:1] in ([], [None])


def test_nothing_is_stopped_until_there_are_enough_leaders():
    assert limits([trial(1, 1), trial(2, state="failed")], leaders=2, pace=1, grace=0) == []


def reported(limits, losses):
    pruner = Pruner(limits)
    for loss in losses:
        pruner.report(loss)
    return pruner.progress


def test_a_run_that_reached_its_last_report_keeps_its_result():
    assert reported([9, 9, 9, 1], [5, 5, 5, 5]) == [5, 5, 5, 5]
    with pytest.raises(TrialPruned, match="report 3 of 4"):
        reported([9, 9, 1, 1], [5, 5, 5, 5])


def test_a_run_that_is_behind_but_catching_up_goes_on():
    assert reported([2] * 5, [9, 7, 5, 3, 1]) == [9, 7, 5, 3, 1]


def test_nothing_is_stopped_by_reports_that_say_nothing_of_the_result():
    def misleading(x):
        for _ in range(8):
            hpes.report_progress(1 - x)
        return x

    trials = search(definition({"x": UNIT}, stopping={}), misleading, 30)
    assert {trial.state for trial in trials} == {"done"}


def test_stopped_trials_do_not_keep_the_search_from_a_slow_starter():
    def learner(x):
        """The best rate learns slowly. A high one learns at once, to four times the error."""
        floor = min(0.05 + 2.4 * abs(x - 0.5), 0.2 + 0.2 * abs(x - 0.9))
        for time in range(1, 31):
            hpes.report_progress(loss := floor + math.exp(-time * 10 ** (4 * x - 5) / 0.004))
        return loss

    for seed in range(4):
        trials = search(definition({"x": UNIT}, stopping={}, seed=seed), learner, 50)
        assert any(trial.state == "stopped" for trial in trials)
        assert min(trial.loss or 1 for trial in trials) < 0.1


def test_reporting_outside_a_search_does_nothing():
    assert hpes.report_progress(float("nan")) is None


def test_hopeless_runs_are_stopped_alike_for_any_jobs_store_and_interruption(lab, location):
    lab.model(LEARNER)
    rescore = {"top": 2, "rerank_seeds": 2, "final_seeds": 2}
    lab.config(sampler="tpe", trials=60, seeds=2, rescore=rescore, stopping=True)
    lab.search()
    study = lab.study()
    stopped = [trial for trial in study.trials if trial.state == "stopped"]
    assert len(stopped) > 2
    for trial in stopped:
        assert trial.loss is None and "where the best trials had" in trial.reason
        assert 2 < min(len(run.progress) for run in trial.runs) < 8
        assert abs(trial.params["x"] - 0.3) > abs(study.best_trial.params["x"] - 0.3)
    assert {run.state for score in study.winner.rerank for run in score.runs} == {"done"}

    lab.search("--store", location, "--trials", 23, "--jobs", 3)
    lab.search("--store", location, "--jobs", 2)
    assert essence(lab.study(store=location)) == essence(study)


def test_stopping_is_off_unless_asked_for(lab):
    lab.model(LEARNER)
    lab.config(sampler="tpe", trials=40)
    lab.search()
    assert {trial.state for trial in lab.study().trials} == {"done"}
