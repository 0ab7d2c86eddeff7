import math
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

from hpes.config.files import make_config
from hpes.searching.session import Session

NOISY_LEARNER = """
import random
import hpes

def objective(params, seed):
    noise = random.Random(f"{seed} {params['x']}")
    for stage in range(1, 11):
        hpes.report_progress(abs(params["x"]) * stage + 1 / stage)
    return {"loss": 1 + abs(params["x"]) + noise.gauss(0, 0.05)}
"""


@pytest.fixture
def methods(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return import_module("efficiency_methods")


def test_it_decides_as_a_real_search_does_and_counts_the_rerank(methods, tmp_path):
    (tmp_path / "noisy.py").write_text(NOISY_LEARNER)
    table = {"task": "noisy.py:objective", "trials": 40, "space": {"x": {"low": -1.0, "high": 1.0}}}
    config = make_config(table | {"stopping": True}, study="noisy", folder=tmp_path)
    with Session(tmp_path / "store", 1, progress=False) as session:
        study = session.run(config)
    *_, (trials, reranked, _, answer) = methods.answers(methods.Problem(config), [12, 40])
    assert [(t.params, t.state) for t in trials] == [(t.params, t.state) for t in study.trials]
    assert "stopped" in study.counts and answer == [study.winner.score.trial]
    assert len(reranked) == sum(len(score.runs) for score in study.winner.rerank)


def test_the_hypervolume_counts_no_area_twice(methods):
    def point(error, spikes):
        return math.exp(-error), methods.MOST_SPIKES * math.exp(-spikes)

    points = [point(1, 3), point(2, 1), point(1, 1), point(-1, 5)]
    assert methods.hypervolume(points) == pytest.approx(4)


@pytest.mark.parametrize(
    ("losses", "time"),
    [([0, 0, 0, 0], 0), ([3, 2, 0, 0], 1.5), ([3, 0, 2, 0], 2.5), ([5, 4, 3, 2], 4)],
)
def test_a_result_counts_as_reached_once_it_lasts(methods, losses, time):
    summary = import_module("efficiency_summary")
    assert summary.time_to_reach(np.arange(4.0), np.array(losses), 1) == time
