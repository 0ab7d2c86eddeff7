"""Stopping hopeless runs early.

The driver sets a run's limits when it proposes the trial, from the same earlier trials that the
sampler sees, and they travel with the job. A run asks nothing of the store, so whether it is
stopped does not depend on the number of workers or on their speed.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Annotated

from pydantic import Field

from hpes.record import Definition, Trial
from hpes.validation import Table


class Stopping(Table):
    leaders: Annotated[int, Field(ge=1)] = 2
    """A run is measured against this many best trials."""
    pace: Annotated[float, Field(ge=0, le=1)] = 0.5
    """A run is behind once it learns at less than this share of each leader's speed."""
    grace: Annotated[float, Field(ge=0, le=1)] = 0.2
    """The share of its reports before which no run is stopped."""


class Leaders:
    """The best trials so far, and the limits that their curves set for a new run."""

    def __init__(self, definition: Definition) -> None:
        self._goal = definition.goal
        # One reported number cannot show that a run has no place in a trade-off.
        on = definition.stopping is not None and len(self._goal.objectives) == 1
        self._settings = Stopping(**definition.stopping or {}) if on else None
        self.seen = 0
        """How many trials it has been given."""
        self._best: list[tuple[float, Trial]] = []
        self._lengths: set[int] = set()
        self._latest: tuple[float, float] | None = None
        self._agreement = 0

    def extend(self, trials: Iterable[Trial]) -> None:
        for trial in trials:
            self.seen += 1
            if self._settings and not trial.excluded and trial.runs[0].progress:
                self._consider(trial, self._settings.leaders)

    def _consider(self, trial: Trial, leaders: int) -> None:
        measures = trial.measures
        if (costs := self._goal.costs(measures)) is None:
            return
        cost, report = costs[0], trial.runs[0].progress[-1]
        if self._latest and cost != self._latest[0]:
            self._agreement += 1 if (cost < self._latest[0]) == (report < self._latest[1]) else -1
        self._latest = cost, report
        if not self._goal.violation(measures):
            self._lengths.update(len(run.progress) for run in trial.runs)
            self._best = sorted([*self._best, (cost, trial)], key=lambda each: each[0])[:leaders]

    def limits(self) -> list[float | None]:
        """For report r, the worst loss that any of the best trials had from report `pace` × r on.

        The leaders are best by their *final* loss, so a slow start is tolerated wherever one paid
        off. The margin is one of time, so it holds for losses of any scale and sign, and it is
        widest where curves are steep or noisy.

        There are no limits where runs differ in their number of reports, since any report could
        then be a run's last, nor where lower reports do not go with better results.
        """
        settings = self._settings
        if not settings or len(self._best) < settings.leaders:
            return []
        if len(self._lengths) > 1 or self._agreement <= 0:
            return []
        curves = [run.progress for _, trial in self._best for run in trial.runs]
        worst = [max(losses) for losses in zip(*curves, strict=True)]
        worst_from = list(accumulate(reversed(worst), max))[::-1]
        spared = settings.grace * len(worst)
        return [
            None if report < spared else worst_from[math.ceil(settings.pace * report)]
            for report in range(len(worst))
        ]


class TrialPruned(BaseException):
    """Ends a run. It is no `Exception`, so that an objective's own handlers let it pass."""


class Pruner:
    """Takes one run's reports of progress, and stops it once it is behind and not catching up."""

    def __init__(self, limits: Sequence[float | None]) -> None:
        self._limits = limits
        self.progress: list[float] = []

    def report(self, loss: float) -> None:
        report = len(self.progress)
        self.progress.append(loss)
        # At its last report a run has nothing left to save, and a result to lose.
        limit = self._limits[report] if report < len(self._limits) - 1 else None
        if limit is not None and loss > limit and not self._is_catching_up():
            raise TrialPruned(
                f"at report {report + 1} of {len(self._limits)} its loss was {loss:.4g}, "
                f"where the best trials had long been at {limit:.4g} or less"
            )

    def _is_catching_up(self) -> bool:
        """Whether it would end within the last limit, if it kept the speed of its latter half."""
        progress, goal = self.progress, self._limits[-1]
        if (span := len(progress) // 2) == 0 or goal is None:
            return True
        speed = (progress[-1 - span] - progress[-1]) / span
        return progress[-1] - speed * (len(self._limits) - len(progress)) <= goal
