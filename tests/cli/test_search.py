"""`hpes search` and `hpes run` on one machine."""

import resource
import signal
import statistics

import pytest
from scipy import stats

from harness import BOWL, essence, has_ended, wait_until

TPE = {"sampler": "tpe", "trials": 30, "rescore": {"top": 3, "rerank_seeds": 2, "final_seeds": 4}}


def test_a_study_is_the_same_for_any_jobs_and_when_extended(lab, location):
    lab.config(**TPE)
    lab.search()
    lab.search("--store", location, "--jobs", 3, "--trials", 21)
    first = lab.study(store=location).trials
    lab.search("--store", location, "--jobs", 2)
    assert essence(lab.study(store=location)) == essence(lab.study())
    assert lab.study(store=location).trials[:21] == first


def test_running_a_finished_study_again_changes_nothing(lab):
    lab.config(**TPE)
    printed, study = lab.search().out, lab.study()
    assert lab.search().out == lab.search("--trials", 5).out == printed
    assert lab.study() == study


def test_the_winner_is_chosen_and_scored_on_seeds_of_their_own(lab):
    lab.config(**TPE)
    lab.search()
    study = lab.study()
    winner = study.winner
    best = min(study.trials, key=lambda trial: trial.loss)
    assert len(winner.rerank) == 3 and best.number in {score.trial for score in winner.rerank}
    assert winner.score.trial == min(winner.rerank, key=lambda score: score.loss).trial
    used = {run.seed for each in [*study.trials, *winner.rerank] for run in each.runs}
    assert used.isdisjoint(run.seed for run in winner.score.runs)
    losses = [run.loss for run in winner.score.runs]
    expected = stats.t.interval(0.95, 3, statistics.fmean(losses), stats.sem(losses))
    assert winner.score.loss_ci == pytest.approx(expected)


def test_a_winner_at_the_edge_is_pointed_out(lab):
    lab.config(**TPE, space={"n": {"low": 1, "high": 3}}, fixed={"x": 0})
    assert "n is at the high edge of its range" in lab.search().out


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_search_keeps_its_trials_and_leaves_no_process(lab, ending):
    lab.model(BOWL.replace('Path("hold").exists()', 'Path("hold").exists() and params["n"] > 7'))
    lab.config(trials=40)
    (lab.folder / "hold").touch()
    search = lab.start("search", "bowl", "--jobs", 2, "--no-report")
    wait_until(lambda: lab.counts().get("done", 0) > 1 and len(lab.started_runners()) == 2)
    finished = [trial for trial in lab.study().trials if trial.state == "done"]
    runners = search.runners()
    search.send_signal(ending)
    assert search.wait(60) == (-ending if ending == signal.SIGKILL else 128 + ending)
    wait_until(lambda: all(map(has_ended, runners)))
    assert "Traceback" not in search.output
    assert "interrupted" in lab.hpes("status", "bowl").out

    (lab.folder / "hold").unlink()
    lab.search()
    lab.search("--study", "undisturbed")
    assert all(trial in lab.study().trials for trial in finished)
    assert essence(lab.study()) == essence(lab.study("undisturbed"))


def test_a_full_disk_loses_no_trial(lab):
    """A limit on the size of files refuses writes as a full disk does, and needs no mount."""
    lab.model("print('chatter ' * 3000)\ntime.sleep(0.005)\nreturn params['x']")
    lab.config(trials=200)
    search = lab.start("search", "bowl", "--jobs", 1, "--no-report")
    resource.prlimit(search.pid, resource.RLIMIT_FSIZE, (2_000_000, 2_000_000))
    assert search.wait(120) == 2
    assert "disk space" in search.output and "Traceback" not in search.output
    kept = [trial for trial in lab.study().trials if trial.state == "done"]
    lab.search()
    assert kept and lab.study().trials[: len(kept)] == kept
    assert lab.counts() == {"done": 200}


def test_a_mistake_stores_nothing(lab):
    assert "--set x: write KEY=VALUE" in lab.search("--set", "x", code=2).err
    error = lab.search("--set", "supervision_ratio=1.5", config="binding", code=2).err
    assert "supervision_ratio = 1.5" in error
    assert "lease = 0" in lab.search("--lease", 0, code=2).err
    assert not (lab.folder / "trials").exists()


def test_each_way_of_failing_fails_one_trial_with_its_cause(lab):
    ways = {
        "1 / 0": "ZeroDivisionError: division by zero",
        "float('nan')": "NaN",
        "'low'": "'low' as its loss, which is not a number",
        "sys.exit(3)": "sys.exit(3)",
        "os._exit(4)": "exited with code 4",
        "__import__('ctypes').string_at(0)": "SIGSEGV",
        "os.kill(os.getpid(), 9)": "it killed 5 workers",
        "input()": "EOFError",
        "0.5": None,
    }
    lab.model("print('about to try')\nreturn eval(params['way'])")
    lab.config(sampler="grid", trials=99, space={"way": {"choices": list(ways)}})
    lab.search()
    for trial, cause in zip(lab.study().trials, ways.values(), strict=True):
        assert trial.loss == 0.5 if cause is None else cause in trial.reason
    for number in (0, 5):
        shown = lab.hpes("trials", "bowl", "--show", number).out
        assert "about to try" in shown and 'model.py", line 6' in shown


def test_a_hang_fails_at_the_timeout_and_shows_where(lab):
    lab.model("while params['n'] == 1:\n    time.sleep(1000)\nreturn 0")
    lab.config(sampler="grid", space={"n": {"choices": [1]}}, trial_timeout=0.3)
    assert "trial_timeout = 0.3 s" in lab.search(code=2).err
    assert 'model.py", line 6' in lab.hpes("trials", "bowl", "--show", 0).out


def test_a_search_whose_first_trials_all_fail_stops_and_can_be_mended(lab):
    lab.model("return params['typo']")
    lab.config(trials=5000)
    assert "KeyError: 'typo'" in lab.search(code=2).err
    assert lab.counts()["failed"] < 100
    lab.model()
    lab.search("--trials", 4)
    assert lab.counts() == {"done": 4}


def test_runs_that_failed_for_an_outside_reason_can_be_retried(lab):
    lab.model("assert seed % 3 or not Path('unplugged').exists()" + BOWL)
    lab.config(trials=12, seeds=2, rescore=TPE["rescore"])
    (lab.folder / "unplugged").touch()
    lab.search(code=3)  # the winner fails on some of its seeds
    (lab.folder / "unplugged").unlink()
    lab.search(code=3)
    assert lab.counts()["failed"] > 1
    kept = [trial for trial in lab.study().trials if trial.state == "done"]
    lab.search("--retry-failed")
    lab.search("--study", "undisturbed")
    assert essence(lab.study()) == essence(lab.study("undisturbed"))
    assert kept and all(trial in lab.study().trials for trial in kept)


def test_a_time_budget_ends_a_search_that_is_a_prefix_of_the_longer_one(lab):
    lab.model(BOWL)
    lab.config(**TPE)
    (lab.folder / "slow").touch()
    lab.search("--time-budget", "1s", "--trials", 100_000)
    brief = lab.study()
    assert brief.finished and brief.winner and brief.planned == len(brief.trials) < 100
    (lab.folder / "slow").unlink()
    lab.search("--study", "whole", "--trials", brief.planned)
    assert essence(lab.study("whole")) == essence(brief)


def test_run_takes_each_value_from_set_then_point_then_fixed(lab):
    lab.model("print('chatter')\nreturn {'loss': seed, 'given': repr(sorted(params.items()))}")
    lab.config(fixed={"a": 1, "b": 1}, point={"x": 0.5, "n": 2, "b": 2})
    pins = ["--set", "n=3", "--set", "c=.5", "--set", "d=True", "--set", "e=held-out"]
    rows = lab.hpes("run", "bowl", *pins, "--seeds", 3, "--json").json
    given = [("a", 1), ("b", 2), ("c", 0.5), ("d", True), ("e", "held-out"), ("n", 3), ("x", 0.5)]
    assert {row["given"] for row in rows} == {repr(given)}
    assert len({row["seed"] for row in rows}) == 3
    assert all(row["seed"] == row["loss"] for row in rows)
    assert not (lab.folder / "trials").exists()


def test_run_names_what_is_missing_or_failed(lab):
    assert "add --set n=VALUE" in lab.hpes("run", "bowl", "--set", "x=0", code=2).err
    assert "TypeError" in lab.hpes("run", "bowl", "--set", "x=a", "--set", "n=1", code=2).err
