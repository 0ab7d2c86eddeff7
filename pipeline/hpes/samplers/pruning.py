"""Stopping hopeless runs early.

The driver sets a run's limits when it proposes the trial, from the same earlier trials that the
sampler sees, and they travel with the job. A run asks nothing of the store, so whether it is
stopped does not depend on the number of workers or on their speed.
"""

import heapq
import math
from collections.abc import Sequence
from itertools import accumulate
from typing import Annotated

from pydantic import Field

from hpes.record import Trial
from hpes.validation import Table


class Stopping(Table):
    leaders: Annotated[int, Field(ge=1)] = 2
    """A run is measured against this many best trials."""
    pace: Annotated[float, Field(ge=0, le=1)] = 0.5
    """A run is hopeless once it learns at less than this share of each leader's speed."""
    grace: Annotated[float, Field(ge=0, le=1)] = 0.2
    """The share of its reports before which no run is stopped."""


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


class TrialPruned(BaseException):
    """Ends a run. It is no `Exception`, so that an objective's own handlers let it pass."""


class Pruner:
    """Takes one run's reports of progress, and stops it at the first that is over its limit."""

    def __init__(self, limits: Sequence[float | None]) -> None:
        self._limits = limits
        self.progress: list[float] = []

    def report(self, loss: float) -> None:
        report = len(self.progress)
        self.progress.append(loss)
        limit = self._limits[report] if report < len(self._limits) else None
        if limit is not None and loss > limit:
            raise TrialPruned(
                f"at report {report + 1} of {len(self._limits)} its loss was {loss:.4g}, "
                f"where the best trials had long been at {limit:.4g} or less"
            )
