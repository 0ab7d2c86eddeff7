"""The loss that a trial would have ended with, had it not been stopped early.

Stopped trials are the bad ones. A model of the others alone would hardly see what makes a trial
bad, and would call the parameter that does it unimportant.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
lazy from sklearn.isotonic import IsotonicRegression

from hpes.record import Run, Trial

_MIN_RUNS = 5
_MAX_RUNS = 1000  # the earliest, which are the most varied


def estimated_losses(trials: Sequence[Trial]) -> dict[int, float]:
    """By trial number, for each stopped trial that has enough completed runs to be judged by."""
    runs = [run for trial in trials for run in trial.runs]
    completed = [run for run in runs if run.state == "done" and run.loss is not None][:_MAX_RUNS]
    by_reports = defaultdict(list)
    for run in runs:
        if run.state == "stopped" and run.progress:
            by_reports[len(run.progress)].append(run)
    final = {
        id(run): loss
        for stopped in by_reports.values()
        for run, loss in zip(stopped, _final_losses(stopped, completed), strict=True)
    }
    estimates = {
        trial.number: np.mean([final.get(id(run), _own_loss(run)) for run in trial.runs])
        for trial in trials
        if trial.state == "stopped"
    }
    return {number: float(loss) for number, loss in estimates.items() if np.isfinite(loss)}


def _own_loss(run: Run) -> float:
    return run.loss if run.state == "done" and run.loss is not None else np.nan


def _final_losses(stopped: list[Run], completed: list[Run]) -> np.ndarray:
    """Reads them off a rising curve of completed runs' final losses against the same report.

    Beyond the curve's ends its slope is not known, so a run is given the nearer end's loss.
    """
    report = len(stopped[0].progress) - 1
    known = [(run.progress[report], run.loss) for run in completed if len(run.progress) > report]
    if len(known) < _MIN_RUNS:
        return np.full(len(stopped), np.nan)
    curve = IsotonicRegression(out_of_bounds="clip").fit(*np.array(known, dtype=float).T)
    return curve.predict([run.progress[report] for run in stopped])
