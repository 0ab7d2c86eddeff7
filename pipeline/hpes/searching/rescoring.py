"""Choosing a winner among the best trials, and scoring it.

The best of many noisy results is partly luck, so each choice gets seeds of its own. Like the
driver, this keeps no state: what it asks for follows from the results so far.
"""

import math
from collections.abc import Callable, Generator, Sequence
from itertools import chain, zip_longest

lazy import numpy as np
lazy from scipy.special import stdtrit

from hpes.config.definition import as_stored
from hpes.config.schema import Rescore
from hpes.estimates import mean
from hpes.goal import Goal, Measures, non_dominated
from hpes.record import Score, Trial
from hpes.samplers import Sampler
from hpes.samplers.base import PENALTY
from hpes.samplers.edges import edges
from hpes.samplers.points import identity
from hpes.stores.documents import Conclusion, Group
from hpes.task import Params, Task
lazy from hpes.samplers.fronts import best_first, scaled

type Scoring = Callable[[dict[Group, Params]], Generator[None, None, dict[Group, Score]]]
"""Has each group's jobs run with its whole parameters, and yields until they have finished."""

TRIALS_PER_RERANKED = 20
MAX_RERANKED = 10
"""By default the rerank costs a tenth of the search. In a short one, more trials gain more."""

PROOF_SEEDS = 8
"""A point that may fail, or may miss a constraint, is tried on up to this many seeds: twice as
many once a point has worked on one seed and failed on another."""

CONFIDENCE = 0.975
"""How sure it must be that a point's mean over the final seeds will meet each bound."""

ROUNDS = 8
"""How often the rerank takes up more trials, when all so far have proved unsound."""


def conclude(
    trials: Sequence[Trial], sampler: Sampler, task: Task, rescore: Rescore, score: Scoring
) -> Generator[None, None, Conclusion | None]:
    definition, goal = sampler.definition, sampler.definition.goal
    rerank = Rerank(trials, sampler, rescore, score)
    if not (chosen := (yield from rerank.choose())):
        return None
    best, params = chosen[0], rerank.params
    front_seeds = min(rescore.front_seeds, rescore.final_seeds)
    finals = {
        n: Group("final", n, rescore.final_seeds if n == best else front_seeds) for n in chosen
    }
    rivals = as_stored(task.comparisons(task.resolve(dict(params(best)))))
    comparisons = {finals[best]._replace(label=label): rival for label, rival in rivals.items()}
    replays = {Group("replay", n, 1): params(n) for n in finals if task.replay}
    scores = yield from score({finals[n]: params(n) for n in finals} | comparisons | replays)
    front = []
    if len(goal.objectives) > 1:
        unbeaten = [each.trial for each in _front([scores[g] for g in finals.values()], goal)]
        front = [finals[number] for number in dict.fromkeys([*unbeaten, best])]
        front.sort(key=lambda group: _costs(scores[group].measures, goal))
    return Conclusion(
        winner=finals[best],
        loss=scores[finals[best]].measures.get(next(iter(goal.objectives))),
        rerank=rerank.groups,
        comparisons=list(comparisons),
        edges=edges(definition, trials, params(best)),
        front=front,
    )


class Rerank:
    """Runs the best trials on new seeds, until it has a winner or a front that is sound: one that
    neither fails nor comes so near a constraint's bound that other seeds could take it over."""

    def __init__(
        self, trials: Sequence[Trial], sampler: Sampler, rescore: Rescore, score: Scoring
    ) -> None:
        self._definition, self._goal = sampler.definition, sampler.definition.goal
        self._rescore, self._score = rescore, score
        self._several = len(self._goal.objectives) > 1
        top = rescore.top or min(max(len(trials) // TRIALS_PER_RERANKED, 1), MAX_RERANKED)
        self._count = rescore.front if self._several else top
        self._trials = {trial.number: trial for trial in trials}
        self._waiting = top_trials(trials, len(trials), self._goal)
        distinct = {trial.number for trial in self._waiting}
        favourites = [self._trials[n] for n in sampler.favourites(trials) if n in distinct]
        # One objective's best results take turns with the favourites, should the model be wrong.
        turns = [favourites, self._waiting]
        merged = filter(None, chain(*(turns if self._several else zip_longest(*turns))))
        self._waiting = list({trial.number: trial for trial in merged}.values())
        self._failures_seen = any(self._failures(t) for t in trials if not t.excluded)
        self._proof_seeds = PROOF_SEEDS
        self._scores: dict[int, Score] = {}

    def params(self, number: int) -> Params:
        return self._definition.fixed | self._trials[number].params

    @property
    def groups(self) -> list[Group]:
        """What it ran, best first."""
        ranked = sorted(self._scores.values(), key=self._rank)
        return [Group("rerank", score.trial, len(score.runs)) for score in ranked]

    def choose(self) -> Generator[None, None, list[int]]:
        """The winner's number, and then those of the rest of the front."""
        in_doubt = self._failures_seen or self._goal.constraints
        # The final seeds weed a front anyway, so noise alone is no reason to rerank it.
        if len(self._waiting) < 2 or not (in_doubt or (self._count > 1 and not self._several)):
            unranked = [Score("", t.number, t.params, t.runs) for t in self._waiting[: self._count]]
            return self._winner_first(unranked)
        for attempt in range(ROUNDS):
            if not (batch := self._next_batch(attempt)):
                break
            yield from self._run(dict.fromkeys(batch, self._rescore.rerank_seeds))
            while unproven := [score for score in self._leaders() if not self._is_proven(score)]:
                most = self._proof_seeds
                yield from self._run({s.trial: min(2 * len(s.runs), most) for s in unproven})
            if len(self._leaders()) >= (self._count / 2 if self._lost_points() else 1):
                break
        return self._winner_first(self._leaders() or [min(self._scores.values(), key=self._rank)])

    def _winner_first(self, points: Sequence[Score]) -> list[int]:
        best = self._goal.best(points)
        return [each.trial for each in sorted(points, key=lambda p: p is not best)][: self._count]

    def _lost_points(self) -> bool:
        return self._several and any(map(self._is_unsound, self._scores.values()))

    def _next_batch(self, attempt: int) -> list[int]:
        """Later batches look ever further down the list, since neighbours share their faults."""
        margins = [self._margins(s) for s in self._scores.values() if len(s.runs) >= PROOF_SEEDS]
        if margins:
            self._waiting.sort(key=lambda trial: self._violation(trial.measures, margins[-1]) > 0)
        stride = max(min(2 ** (attempt - 1), len(self._waiting) // (2 * self._count)), 1)
        taken = self._waiting[: stride * self._count]
        del self._waiting[: len(taken)]
        return [trial.number for trial in taken[::stride]]

    def _run(self, seeds: dict[int, int]) -> Generator[None]:
        groups = {Group("rerank", n, count): self.params(n) for n, count in seeds.items()}
        for score in (yield from self._score(groups)).values():
            self._scores[score.trial] = score
            if self._failures(score):
                self._failures_seen, self._proof_seeds = True, 2 * PROOF_SEEDS

    def _leaders(self) -> list[Score]:
        """The best point, or the front, of those that have not proved unsound."""
        standing = [score for score in self._scores.values() if not self._is_unsound(score)]
        if self._several:
            return _front(standing, self._goal)
        return sorted(standing, key=self._costs)[:1]

    def _failures(self, point: Trial | Score) -> int:
        """How many of its runs failed, or gave a penalty in place of a result."""
        return sum(
            run.state == "failed" or max(self._goal.costs(run.measures) or [0]) >= PENALTY
            for run in point.runs
        )

    def _is_unsound(self, score: Score) -> bool:
        if self._failures(score) or not self._goal.accepts(score.measures):
            return True
        return len(score.runs) >= PROOF_SEEDS and self._risk(score) > 0

    def _is_proven(self, score: Score) -> bool:
        in_doubt = self._failures_seen or self._risk(score)
        return len(score.runs) >= self._proof_seeds or not in_doubt

    def _rank(self, score: Score) -> tuple[float, ...]:
        """One that fails on some seeds loses to any that fails less often."""
        if not self._is_unsound(score):
            return 0, 0, 0, *self._costs(score)
        failing = self._failures(score) / len(score.runs)
        return 1, failing, self._goal.violation(score.measures), *self._costs(score)

    def _costs(self, score: Score) -> tuple[float, ...]:
        return _costs(score.measures, self._goal)

    def _risk(self, score: Score) -> float:
        return self._violation(score.measures, self._margins(score))

    def _margins(self, score: Score) -> dict[str, float]:
        """How far each constrained measure's mean over the final seeds could be from this one."""
        margins = {}
        finals = self._rescore.final_seeds
        finals = min(finals, self._rescore.front_seeds) if self._several else finals
        for name in self._goal.constraints:
            values = [run.measures[name] for run in score.runs if name in run.measures]
            if (count := len(values)) < 2:
                margins[name] = math.inf
                continue
            middle = mean(values)
            deviation = math.hypot(*(value - middle for value in values)) / math.sqrt(count - 1)
            error = deviation * math.sqrt(1 / count + 1 / finals)
            steady = min(values) == max(values)
            margins[name] = 0.0 if steady else float(stdtrit(count - 1, CONFIDENCE)) * error
        return margins

    def _violation(self, measures: Measures, margins: dict[str, float]) -> float:
        return sum(
            bounds.miss(measures.get(name, math.nan) + sign * margins[name])
            for name, bounds in self._goal.constraints.items()
            for sign in (-1, 1)
        )


def top_trials(trials: Sequence[Trial], count: int, goal: Goal) -> list[Trial]:
    """The best trials that can win, one for each distinct point.

    With several objectives, the first few of them are spread along the front.
    """
    measured = ((trial, trial.measures) for trial in trials if not trial.excluded)
    contenders = [(t, _costs(measures, goal)) for t, measures in measured if goal.accepts(measures)]
    costs = [each for _, each in contenders]
    if len(goal.objectives) > 1 and costs:
        order = best_first(scaled(np.array(costs), np.array(costs)), min(count, 100))
    else:
        order = sorted(range(len(costs)), key=costs.__getitem__)
    distinct: dict[object, Trial] = {}
    for index in order:
        trial = contenders[index][0]
        distinct.setdefault(identity(trial.params, sorted(trial.params)), trial)
    return list(distinct.values())[:count]


def _costs(measures: Measures, goal: Goal) -> tuple[float, ...]:
    return goal.costs(measures) or (math.inf,) * len(goal.objectives)


def _front(scores: Sequence[Score], goal: Goal) -> list[Score]:
    return [scores[index] for index in non_dominated([_costs(s.measures, goal) for s in scores])]
