"""A study that changes: every trial is kept, and none is ranked that is no longer true."""

import json
import signal
import sqlite3
from contextlib import closing

import pytest

import hpes
from harness import BOWL, SPACE, essence, wait_until

RESCORE = {"top": 2, "rerank_seeds": 2, "final_seeds": 3}
WIDER = SPACE | {"x": {"low": -2.0, "high": 2.0}}
SHIFTED = (
    "loss = (params['x'] - 0.3) ** 2 + params['shift']\nreturn {'loss': loss, 'twice': 2 * loss}"
)


def runs_of(trials):
    return [(trial.params, trial.runs) for trial in trials]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"space": WIDER}, "space.x.high was 1.0 and is now 2.0"),
        ({"space": SPACE | {"n": {"choices": list(range(1, 12))}}}, "space.n was"),
        ({"sampler": "tpe"}, 'sampler was "random" and is now "tpe"'),
        ({"seeds": 2}, "seeds was 1 and is now 2"),
        ({"start": [{"x": 0.3}]}, "start was"),
        ({"constraints": {"loss": {"max": 50}}}, "constraints was"),
    ],
)
def test_a_change_that_alters_no_result_keeps_every_trial_in_the_running(lab, change, named):
    lab.search()
    before = lab.study()
    lab.config(**change, trials=10)
    said = lab.search().err
    assert named in said and "It keeps its 6 earlier trials." in said
    study = lab.study()
    assert study.trials[:6] == before.trials and study.counts == {"done": 10}
    assert [trial.revision for trial in study.trials] == [0] * 6 + [1] * 4
    assert "has changed" not in lab.search().err and lab.study() == study
    assert lab.hpes("status", "--json").json["studies"][0]["finished"] == 10


def test_a_trial_outside_a_narrowed_space_cannot_win_until_it_is_widened_again(lab, location):
    def search(**settings):
        lab.config(rescore=RESCORE, **settings)
        said = lab.search("--store", location).err
        return said, lab.study(store=location)

    _, first = search(trials=12)
    said, narrow = search(trials=16, space=SPACE | {"x": {"low": -1.0, "high": -0.5}})
    outside = [trial.number for trial in first.trials if trial.params["x"] > -0.5]
    assert [trial.number for trial in narrow.trials if trial.excluded] == outside
    assert f"{len(outside)} of them, outside the space, cannot win" in said
    assert first.winner.score.trial in outside and narrow.winner.score.params["x"] <= -0.5
    assert runs_of(narrow.trials[:12]) == runs_of(first.trials)

    _, again = search(trials=16)
    assert again.winner.score == first.winner.score
    assert "raise `trials`" in lab.hpes("best", "bowl", "--store", location).out
    assert hpes.load_study("bowl", location, revision=0) == first
    assert hpes.load_study("bowl", location, revision=1) == narrow


def test_a_fixed_parameter_can_be_freed_and_fixed_again(lab):
    lab.search("--set", "n=7")
    assert "space.n was 7 and is now" in lab.search("--trials", 12).err
    freed = lab.study()
    assert [trial.params["n"] for trial in freed.trials[:6]] == [7] * 6
    assert freed.counts == {"done": 12}
    assert "n is now fixed at 7" in lab.search("--set", "n=7", "--trials", 14).err
    assert all((t.params["n"] != 7) == bool(t.excluded) for t in lab.study().trials)


def test_a_changed_fixed_value_is_refused_and_then_outdates_every_trial(lab, location):
    lab.model(SHIFTED)
    settings = {"sampler": "tpe", "trials": 8, "rescore": RESCORE}
    lab.config(**settings, fixed={"shift": 0})
    lab.search("--store", location)
    before = lab.study(store=location)
    lab.config(**settings, fixed={"shift": 100})
    error = lab.search("--store", location, code=2).err
    assert "fixed.shift was 0 and is now 100" in error and "--accept-changes" in error
    assert lab.study(store=location) == before

    assert "cannot win" in lab.search("--store", location, "--accept-changes").err
    study = lab.study(store=location)
    assert study.counts == {"outdated": 8, "done": 8}
    assert runs_of(study.trials[:8]) == runs_of(before.trials)
    leaders = sorted(before.trials, key=lambda trial: trial.loss)[:3]
    assert [trial.params for trial in study.trials[8:11]] == [trial.params for trial in leaders]
    assert min(study.winner.score.loss, study.best_trial.loss) >= 100
    table = hpes.load("bowl", location)
    assert table.excluded.notna().tolist() == (table.revision == 0).tolist()
    assert lab.hpes("best", "bowl", "--store", location, "--revision", 0, "--json").json["loss"] < 9
    assert "outdated" in lab.hpes("trials", "bowl", "--store", location, "--show", 0).out


def test_another_objective_reranks_the_trials_that_there_are(lab):
    lab.model(SHIFTED)
    lab.config(fixed={"shift": 0})
    lab.search()
    lab.config(fixed={"shift": 0}, objectives={"twise": "max"})
    assert (
        "objectives.twise: no trial has this measure; did you mean twice?" in lab.search(code=2).err
    )
    lab.config(fixed={"shift": 0}, objectives={"twice": "max"})
    lab.search()
    study = lab.study()
    assert study.best_trial.loss == max(trial.loss for trial in study.trials)


def test_another_seed_makes_another_study(lab):
    lab.search()
    lab.config(seed=1)
    assert "--study" in lab.search("--accept-changes", code=2).err


def test_a_setting_that_a_release_adds_or_drops_is_no_change(lab):
    lab.config(sampler="tpe")
    lab.search()
    with closing(sqlite3.connect("trials/studies.sqlite")) as database, database:
        header = json.loads(database.execute("SELECT header FROM studies").fetchone()[0])
        settings = header["revisions"][0]["definition"]["settings"]
        settings.popitem()
        settings["since_dropped"] = 1
        database.execute("UPDATE studies SET header = ?", [json.dumps(header)])
    lab.search("--trials", 8)
    assert len(lab.study().revisions) == 1


@pytest.mark.parametrize("shift", [0, 1])
def test_a_study_that_was_killed_can_be_revised(lab, shift):
    lab.model(BOWL.replace('Path("hold").exists()', 'Path("hold").exists() and params["n"] > 7'))
    lab.config(trials=30, seeds=2, fixed={"shift": 0})
    (lab.folder / "hold").touch()
    search = lab.start("search", "bowl", "--jobs", 3, "--no-report")
    wait_until(lambda: lab.counts().get("done", 0) > 2 and lab.counts().get("running") == 3)
    search.send_signal(signal.SIGKILL)
    search.wait()
    finished = [trial for trial in lab.study().trials if trial.state == "done"]
    (lab.folder / "hold").unlink()
    lab.config(trials=30, space=WIDER, fixed={"shift": shift})
    lab.search("--accept-changes")
    study = lab.study()
    assert study.finished and study.counts["done"] == 30
    assert runs_of(study.trials[trial.number] for trial in finished) == runs_of(finished)


def test_a_copy_follows_revisions_but_not_another_history(lab, location):
    lab.config(rescore=RESCORE)
    lab.search()
    lab.hpes("copy", "bowl", "--to", location)
    lab.hpes("copy", "bowl", "--to", "branch")
    lab.config(rescore=RESCORE, trials=9, space=WIDER)
    lab.search("--store", location)
    lab.hpes("copy", "bowl", "--store", location, "--to", "trials")
    assert lab.study() == lab.study(store=location)
    assert essence(hpes.load_study("bowl", revision=0)) == essence(lab.study(store="branch"))

    lab.config(rescore=RESCORE, trials=9)
    lab.search("--store", "branch")
    assert "another study" in lab.hpes("copy", "bowl", "--to", "branch", code=2).err
