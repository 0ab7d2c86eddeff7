"""What the finished trials say, as arrays, and their order from best to worst."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hpes.goal import Goal
from hpes.record import Trial
from hpes.samplers import fronts
from hpes.samplers.base import PENALTY
from hpes.samplers.tpe.gaussian_process import Mask
from hpes.samplers.tpe.places import Places

KEPT = 64
"""A long history keeps this many of its best results and as many of its latest, so that a proposal
costs the same however many trials there are."""

FORGET_OUTDATED_AFTER = 30
"""With this many current results, the outdated ones have nothing to add."""

SPREAD_POINTS = 16
"""So many points of a front are ordered by how much they add to it."""

CURRENT = -1


class Result(NamedTuple):
    number: int
    place: list[float]
    costs: Sequence[float]
    """NaN if it failed, and an estimate if it was stopped."""
    excesses: list[float]
    """How far it is beyond each bound of the constraints: negative inside, and NaN if unknown."""
    violation: float
    generation: int
    """`CURRENT`, or an outdated trial's revision. Costs compare only within a generation."""
    can_win: bool
    progress: list[float]
    """Its reports, if it ran to the end."""


class Evidence:
    """Results as arrays, with a row for each."""

    def __init__(self, results: Sequence[Result]) -> None:
        self.numbers = np.array([result.number for result in results])
        self.places = np.array([result.place for result in results])
        self.costs = np.array([result.costs for result in results], float)
        self.excesses = np.array([result.excesses for result in results], float)
        self.violations = np.array([result.violation for result in results], float)
        self.generation = np.array([result.generation for result in results])
        self.can_win = np.array([result.can_win for result in results])
        self.failed = np.isnan(self.costs[:, 0])
        self.order = self._order()
        """The rows from best to worst."""

    def generations(self) -> Iterator[Mask]:
        """For each generation, which rows are its results with costs."""
        for generation in sorted(set(self.generation[~self.failed].tolist())):
            yield (self.generation == generation) & ~self.failed

    def scaled_costs(self, rows: Mask) -> np.ndarray:
        """Those of one generation, on the scale of its front."""
        feasible = rows & (self.violations == 0)
        contenders = next(each for each in (rows & self.can_win, feasible, rows) if each.any())
        return fronts.scaled(self.costs[rows], self.costs[contenders])

    def _order(self) -> np.ndarray:
        """By how far the constraints are missed, and then by cost. Failures come last."""
        standing = np.full(len(self.numbers), np.inf)
        for rows in self.generations():
            merit, violations = self.costs[rows, 0], self.violations[rows]
            if self.costs.shape[1] > 1:
                costs = np.where(violations[:, None] > 0, fronts.FAR, self.scaled_costs(rows))
                merit = np.argsort(fronts.best_first(costs, SPREAD_POINTS))
            ranks = np.argsort(np.lexsort([merit, violations]))
            # The best outdated trials take turns with the best current ones, at half the rate.
            standing[rows] = np.where(self.generation[rows] == CURRENT, ranks, 2 * ranks + 0.5)
        return np.argsort(standing, kind="stable")


class History:
    """It depends only on the trials that it has been given, and not on how they were batched."""

    def __init__(self, goal: Goal, places: Places) -> None:
        self._goal, self._places = goal, places
        self.results: list[Result] = []
        self.seen = 0
        """How many trials it has been given."""
        self._current = 0

    def extend(self, trials: Iterable[Trial]) -> None:
        for trial in trials:
            self.seen += 1
            if (result := self._result(trial)) is None:
                continue
            self.results.append(result)
            if result.generation == CURRENT and not math.isnan(result.costs[0]):
                self._current += 1
                if self._current == FORGET_OUTDATED_AFTER:
                    self.results = [each for each in self.results if each.generation == CURRENT]
            if len(self.results) > 3 * KEPT:
                self._forget()

    @property
    def has_success(self) -> bool:
        return any(not math.isnan(result.costs[0]) for result in self.results)

    def _forget(self) -> None:
        evidence, count = Evidence(self.results), len(self.results)
        inside = evidence.order[evidence.can_win[evidence.order]]
        kept = {*evidence.order[:KEPT], *inside[: KEPT // 2], *range(count - KEPT, count)}
        self.results = [self.results[row] for row in sorted(kept)]

    def _result(self, trial: Trial) -> Result | None:
        """None if it says nothing: it was abandoned, or is from before the goal had a measure."""
        goal, measures = self._goal, trial.measures
        generation = trial.revision if trial.excluded == "outdated" else CURRENT
        costs, violation = goal.costs(measures), goal.violation(measures)
        if trial.state == "stopped":
            costs, violation = self._estimate(trial, generation), 0.0
        if costs is None and trial.state != "failed":
            return None
        if costs is None or max(costs) >= PENALTY:
            costs = (math.nan,) * len(goal.objectives)
        excesses = [
            sign * _beyond(value, bound) if isinstance(value, int | float) else math.nan
            for name, bounds in goal.constraints.items()
            for value in [measures.get(name)]
            for sign, bound in [(-1, bounds.min), (1, bounds.max)]
            if bound is not None
        ]
        whole = trial.state == "done" and not math.isnan(costs[0])
        return Result(
            trial.number,
            self._places.of(trial.params),
            costs,
            excesses,
            violation,
            generation,
            can_win=whole and not violation and not trial.excluded,
            progress=trial.runs[0].progress if whole else [],
        )

    def _estimate(self, trial: Trial, generation: int) -> tuple[float] | None:
        """A stopped run is taken to end in the place that it held among whole runs at that report.

        Ranking it last would teach the search to avoid all that learns slowly.
        """
        progress = next((run.progress for run in trial.runs if run.state == "stopped"), [])
        report = len(progress) - 1
        peers = [r for r in self.results if r.generation == generation and len(r.progress) > report]
        if not progress or not peers or len(self._goal.objectives) > 1:
            return None
        then = np.sort([peer.progress[report] for peer in peers]).clip(-PENALTY, PENALTY)
        finally_ = np.sort([peer.costs[0] for peer in peers])
        beyond = max(progress[-1] - float(then[-1]), 0)
        return (float(np.interp(progress[-1], then, finally_)) + beyond,)


def _beyond(value: float, bound: float) -> float:
    """Like the logarithm of their ratio, since budgets such as spikes grow by multiplying."""
    unit = abs(bound) / 20 or 1.0
    return math.asinh(min(max(value / unit, -PENALTY), PENALTY)) - math.asinh(bound / unit)
