"""The value that a trial's objective would have ended with, had it not been stopped early.

Stopped trials are the bad ones. A model of the others alone would hardly see what makes a trial
bad, and would call the parameter that does it unimportant.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
lazy from sklearn.isotonic import IsotonicRegression

from hpes.record import Run, Trial
from hpes_analysis.statistics.variables import LARGEST

_MIN_RUNS = 5
_MAX_RUNS = 1000  # the earliest, which are the most varied


def estimated_values(trials: Sequence[Trial], measure: str = "loss") -> dict[int, float]:
    """By trial number, for each stopped trial that has enough completed runs to be judged by."""
    runs = [run for trial in trials for run in trial.runs]
    if not any(run.state == "stopped" for run in runs):
        return {}
    completed = [run for run in runs if np.isfinite(_own(run, measure))][:_MAX_RUNS]
    by_reports = defaultdict(list)
    for run in runs:
        if run.state == "stopped" and run.progress:
            by_reports[len(run.progress)].append(run)
    final = {
        id(run): loss
        for stopped in by_reports.values()
        for run, loss in zip(stopped, _final(stopped, completed, measure), strict=True)
    }
    estimates = {
        trial.number: np.mean([final.get(id(run), _own(run, measure)) for run in trial.runs])
        for trial in trials
        if trial.state == "stopped"
    }
    return {number: float(loss) for number, loss in estimates.items() if np.isfinite(loss)}


def _own(run: Run, measure: str) -> float:
    value = run.measures.get(measure) if run.state == "done" else None
    return float(value) if isinstance(value, int | float) else np.nan


def _final(stopped: list[Run], completed: list[Run], measure: str) -> np.ndarray:
    """Reads them off a monotonic curve of completed runs' final values against the same report.

    Beyond the curve's ends its slope is not known, so a run is given the nearer end's value.
    """
    report = len(stopped[0].progress) - 1
    known = [(r.progress[report], _own(r, measure)) for r in completed if len(r.progress) > report]
    if len(known) < _MIN_RUNS:
        return np.full(len(stopped), np.nan)
    reported, final = np.array(known, dtype=float).clip(-LARGEST, LARGEST).T
    ranks = reported.argsort(kind="stable").argsort(), final.argsort(kind="stable").argsort()
    rises = bool(np.cov(*ranks)[0, 1] >= 0)  # an accuracy falls as the reported loss rises
    curve = IsotonicRegression(increasing=rises, out_of_bounds="clip").fit(reported, final)
    return curve.predict(np.clip([run.progress[report] for run in stopped], -LARGEST, LARGEST))
