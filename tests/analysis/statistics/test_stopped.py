from dataclasses import replace

import pytest

import synthetic
from hpes.record import Range, Run, Trial
from hpes_analysis.report.sections.history import history
from hpes_analysis.report.view import StudyView
from hpes_analysis.statistics.stopped import estimated_values


def completed(loss):
    """Its first report is three times its final loss, and its second twice."""
    return Run(0, "done", {"loss": loss}, progress=[3 * loss, 2 * loss])


def stopped(*progress):
    return Run(0, "stopped", reason="hopeless", progress=list(progress))


def estimates(*trials, known=(1, 2, 3, 4, 5)):
    runs = [*trials, *([completed(loss)] for loss in known)]
    return estimated_values([Trial(number, {}, each) for number, each in enumerate(runs)])


def test_estimate_follows_completed_runs_at_the_same_report():
    assert estimates([stopped(6)], [stopped(99, 7)]) == pytest.approx({0: 2, 1: 3.5})


def test_estimate_never_leaves_the_losses_that_were_seen():
    assert estimates([stopped(1e9)], [stopped(-1e9)]) == {0: 5, 1: 1}


def test_estimate_is_a_mean_over_seeds_that_completed_and_seeds_that_were_stopped():
    assert estimates([completed(1), stopped(12)], known=(2, 3, 4, 5)) == pytest.approx({0: 2.5})


def test_nothing_is_estimated_without_runs_to_judge_by():
    assert estimates([stopped(6)], known=(1, 2, 3, 4)) == {}
    assert estimates([stopped()], [stopped(1, 1, 1)]) == {}


@pytest.fixture(scope="module")
def view():
    """After ten trials, every one with `a` above 2 is stopped."""
    space = {"a": Range(1, 5), "b": Range(0, 1)}
    study = synthetic.study(lambda p, seed: p["a"], space, 30)
    trials = [
        replace(
            t, runs=[stopped(3 * t.loss) if t.number >= 10 and t.loss > 2 else completed(t.loss)]
        )
        for t in study.trials
    ]
    return StudyView(replace(study, trials=trials))


def test_study_that_stopped_most_trials_still_gets_importances(view):
    assert len(view.completed) < 20
    assert view.outcomes[0].importances.set_index("parameter")["total"]["a"] > 0.95


def test_estimates_are_declared_and_stay_out_of_the_table_of_trials(view):
    assert view.table.query("state == 'stopped'")["loss"].isna().all()
    assert "stopped trials, the loss is a rough estimate" in history(view).plots[0].caption
