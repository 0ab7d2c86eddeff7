import math
from importlib import import_module
from pathlib import Path

import pandas as pd
import pytest

from hpes.config.files import make_config
from hpes.record import Run
from hpes.searching.session import Session
from hpes.tasks.schedule import Schedule

NOISY_LEARNER = """
import random
import hpes

def objective(params, seed):
    noise = random.Random(f"{seed} {params['x']}")
    for stage in range(1, 11):
        hpes.report_progress(abs(params["x"]) + 1 / stage)
    return {"loss": abs(params["x"]) + noise.gauss(0, 0.05)}
"""
SCHEDULE = {"learning_time": 15.0, "tests": 10, "test_time": 1.0, "final_test_time": 10.0}


@pytest.fixture
def methods(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return import_module("efficiency_methods")


@pytest.fixture
def config(tmp_path):
    (tmp_path / "noisy.py").write_text(NOISY_LEARNER)
    space = {"x": {"low": -1.0, "high": 1.0}}
    table = {"task": "noisy.py:objective", "trials": 30, "fixed": SCHEDULE, "space": space}
    return make_config(table, study="noisy", folder=tmp_path)


def test_it_scores_the_winner_that_a_real_search_names_and_counts_the_rerank(methods, config):
    with Session(config.folder / "store", 1, progress=False) as session:
        study = session.run(config)
    problem = methods.Problem(config)
    *within_budgets, finished = methods.outcomes(problem, "hpes", study.trials, rerank=True)
    assert SCHEDULE | finished.winner == study.winner.score.params
    searched = sum(problem.share_simulated(trial.runs[0]) for trial in study.trials)
    reranked = sum(len(score.runs) for score in study.winner.rerank)
    assert searched < 30 and finished.spent == pytest.approx(searched + reranked)
    assert all(outcome.spent <= outcome.budget for outcome in within_budgets)


def test_a_stopped_run_is_charged_up_to_the_end_of_its_last_test(methods, config):
    problem, schedule = methods.Problem(config), Schedule.spread(0.1, **SCHEDULE)
    for reports, test in enumerate(schedule.tests[:-1], 1):
        run = Run(0, "stopped", progress=[1.0] * reports)
        assert problem.share_simulated(run) == pytest.approx(test.stop / schedule.ticks)


@pytest.mark.parametrize(
    ("ours", "target"),
    [([3, 1, 1, 1], "met"), ([3, 3, 1, 1], "missed"), ([1, 1, 3, 1], "missed")],
)
def test_the_target_needs_a_lasting_match_in_half_the_best_peers_time(methods, ours, target):
    budgets = [10, 20, 30, math.inf]
    rows = [("hpes", b, min(b, 50), loss) for b, loss in zip(budgets, ours, strict=True)]
    rows += [(peer, math.inf, 60, 4) for peer in methods.PEERS if peer != "random"]
    rows += [("random", math.inf, 40, 2)]
    table = pd.DataFrame(rows, columns=["method", "budget", "spent", "loss"])
    found = import_module("efficiency_summary").verdict(
        pd.concat([table.assign(seed=0), table.assign(seed=1)])
    )
    assert (found["Best peer"], found["Target"]) == ("random", target)
