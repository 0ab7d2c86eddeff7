"""Stopping hopeless runs early.

The driver sets a run's limits when it proposes the trial, from the same earlier trials that the
sampler sees, and they travel with the job. A run asks nothing of the store, so whether it is
stopped does not depend on the number of workers or on their speed.
"""

import heapq
import math
from collections.abc import Sequence
from itertools import accumulate

from hpes.record import Trial
from hpes.searching.measures import BadResult, clean_loss

MAX_REPORTS = 100_000


def limits(visible: Sequence[Trial], leaders: int, pace: float, grace: float) -> list[float | None]:
    """For report r, the worst loss that any of the best trials had from report `pace` × r on.

    The leaders are best by their *final* loss, so a slow start is tolerated wherever one paid off.
    The margin is one of time, so it holds for losses of any scale and sign, and it is widest
    where curves are steep or noisy.
    """
    reporting = (t for t in visible if t.runs[0].progress and t.loss is not None)
    best = heapq.nsmallest(leaders, reporting, key=lambda trial: trial.loss or 0.0)
    if len(best) < leaders:
        return []
    curves = [run.progress for trial in best for run in trial.runs]
    worst = [max(losses) for losses in zip(*curves, strict=False)]
    worst_from = list(accumulate(reversed(worst), max))[::-1]
    return [
        None if report < grace * len(worst) else worst_from[math.ceil(pace * report)]
        for report in range(len(worst))
    ]


class Hopeless(BaseException):
    """Ends a run. It is no `Exception`, so that an objective's own handlers let it pass."""


class Referee:
    """Hears one run's reports."""

    def __init__(self, limits: Sequence[float | None]) -> None:
        self._limits = limits
        self.progress: list[float] = []

    def hear(self, reported: float) -> None:
        loss, report = clean_loss(reported), len(self.progress)
        if report >= MAX_REPORTS:
            raise BadResult(f"the objective reported its progress over {MAX_REPORTS:,} times")
        self.progress.append(loss)
        limit = self._limits[report] if report < len(self._limits) else None
        if limit is not None and loss > limit:
            raise Hopeless(
                f"at report {report + 1} of {len(self._limits)} its loss was {loss:.4g}, "
                f"where the best trials had long been at {limit:.4g} or less"
            )
