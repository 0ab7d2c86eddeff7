"""What a store holds about a study, as plain data.

Searches write these records and reports read them. A *run* is one call of the objective; a *trial*
is one point of the space, run on one or more seeds.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import hpes.wording as wording
from hpes.errors import UserError, suggest
from hpes.estimates import Estimate, estimate, mean
from hpes.goal import Bounds, Goal, non_dominated
from hpes.space import Choices, Dimension, Range
from hpes.task import Description, Params

__all__ = [
    "Choices",
    "Definition",
    "Dimension",
    "Range",
    "Revision",
    "Run",
    "Score",
    "Study",
    "Trial",
    "Winner",
]

type State = Literal["queued", "running", "done", "failed", "stopped"]
"""`stopped` is a run that was ended early, most often because it was far behind the best."""

FINISHED: tuple[State, ...] = ("done", "failed", "stopped")
STATES: tuple[State, ...] = ("queued", "running", *FINISHED)

type Exclusion = Literal["outside the space", "outdated"]
"""Why a trial cannot win: the space has changed since, or the code, data or fixed values have."""


@dataclass(frozen=True)
class Definition:
    """All that decides a study's trials."""

    task: str
    task_version: str
    fixed: Params
    """Every parameter that is not varied, defaults included."""
    space: dict[str, Dimension]
    sampler: str = "tpe"
    seed: int = 0
    seeds: int = 1
    """How many seeds each trial runs on."""
    parallel: int = 8
    start: list[Params] = field(default_factory=list)
    """The points to try first."""
    points: list[Params] = field(default_factory=list)
    """A grid's listed points, each crossed with `space`."""
    settings: dict[str, Any] = field(default_factory=dict)
    """The sampler's own settings."""
    stopping: dict[str, Any] | None = None
    """The settings for stopping poor runs early; None lets every run finish."""
    goal: Goal = field(default_factory=Goal)

    @property
    def varied(self) -> list[str]:
        """The names of the parameters that differ between trials."""
        listed = (name for point in [*self.start, *self.points] for name in point)
        return list(dict.fromkeys([*listed, *self.space]))


@dataclass(frozen=True)
class Revision:
    """A stretch of a study under one definition. Each change starts another."""

    definition: Definition
    first_trial: int = 0
    """The number of the first trial that it proposed."""
    changes: list[str] = field(default_factory=list)
    """How it differs from the revision before, each as a phrase that names a key or a file."""
    outdates: bool = False
    """Whether those changes can alter a result, so that all earlier trials are outdated."""
    reruns: list[Params] = field(default_factory=list)
    """The points of the best outdated trials, which are run again first."""


@dataclass(frozen=True)
class Run:
    """One call of the objective."""

    seed: int
    state: State
    """`queued`, `running`, `done`, `failed` or `stopped`."""
    measures: dict[str, Any] = field(default_factory=dict)
    """Numbers, strings, curves (lists of numbers) and matrices (lists of curves) by name."""
    reason: str | None = None
    """Why it failed or was stopped, in one line."""
    seconds: float | None = None
    cpu_seconds: float | None = None
    """The processor's time that it took; `seconds` is the clock's."""
    finished: float | None = None
    """Seconds since 1970, by the worker's clock."""
    worker: str | None = None
    """The worker that ran it, as `host:process:id`."""
    versions: dict[str, str] = field(default_factory=dict)
    """Of Python and the packages that bear on results."""
    progress: list[float] = field(default_factory=list)
    """The losses that the objective gave to `report_progress`, in order."""

    @property
    def loss(self) -> float | None:
        return self.measures.get("loss")


@dataclass(frozen=True)
class Trial:
    """A point, and its runs in the order of their seeds."""

    number: int
    params: Params
    """The varied parameters alone, without those whose `when` is not met."""
    runs: list[Run] = field(repr=False)
    derived: dict[str, float] = field(default_factory=dict)
    """Quantities that follow from the parameters, such as κS."""
    revision: int = 0
    """The index in `Study.revisions` of the revision that proposed it."""
    excluded: Exclusion | None = None
    """Why it cannot win, if it cannot. Such a trial still guides the search."""

    @property
    def state(self) -> State:
        """Unfinished until every run is finished; then as bad as its worst run."""
        states = {run.state for run in self.runs}
        if not states.issubset(FINISHED):
            return "queued" if states == {"queued"} else "running"
        return "failed" if "failed" in states else "stopped" if "stopped" in states else "done"

    @property
    def measures(self) -> dict[str, Any]:
        """Each number's mean over the runs, and each string they agree on. Empty unless done."""
        return mean_measures(self.runs) if self.state == "done" else {}

    @property
    def loss(self) -> float | None:
        losses = [run.loss for run in self.runs if run.state == "done" and run.loss is not None]
        return mean(losses) if len(losses) == len(self.runs) else None

    @property
    def reason(self) -> str | None:
        """Why it failed or was stopped."""
        return next((run.reason for run in self.runs if run.reason), None)

    @property
    def seconds(self) -> float:
        return sum(run.seconds or 0.0 for run in self.runs)


@dataclass(frozen=True)
class Score:
    """A point and its runs on several seeds, from which every statistic follows."""

    label: str
    """`winner`, `trial 12`, or the task's name for a comparison."""
    trial: int
    """The search trial that the point is, or is compared with."""
    params: Params
    """Every parameter, fixed ones included."""
    runs: list[Run] = field(repr=False)
    """One for each seed."""
    derived: dict[str, float] = field(default_factory=dict)
    """Quantities that follow from the parameters, such as κS."""
    baseline: list[Run] = field(default_factory=list, repr=False)
    """For a comparison: the winner's runs, on the same seeds."""
    attachments: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """What `hpes.attach` and `Task.replay` kept of the first seed, by name."""

    @property
    def measures(self) -> dict[str, Any]:
        """Each number's mean over the runs that are done."""
        return mean_measures([run for run in self.runs if run.state == "done"])

    @property
    def failures(self) -> list[Run]:
        """The runs that gave no result. Means and intervals leave them out."""
        return [run for run in self.runs if run.state != "done"]

    def estimate(self, measure: str = "loss") -> Estimate | None:
        """A measure's mean over the seeds, with Student's 95% interval."""
        return estimate(list(_by_seed(self.runs, measure).values()))

    def versus_winner(self, measure: str = "loss") -> Estimate | None:
        """For a comparison: its measure minus the winner's, seed by seed."""
        ours, winners = _by_seed(self.runs, measure), _by_seed(self.baseline, measure)
        return estimate([ours[seed] - winners[seed] for seed in ours if seed in winners])

    @property
    def loss(self) -> float | None:
        """The mean over the runs that are done."""
        losses = list(_by_seed(self.runs, "loss").values())
        return mean(losses) if losses else None

    @property
    def loss_ci(self) -> tuple[float, float] | None:
        """The 95% interval of the mean loss. None with fewer than two runs."""
        return found.ci if (found := self.estimate()) else None

    @property
    def difference(self) -> float | None:
        """For a comparison: its loss minus the winner's. Positive favours the winner."""
        return found.mean if (found := self.versus_winner()) else None

    @property
    def difference_ci(self) -> tuple[float, float] | None:
        return found.ci if (found := self.versus_winner()) else None


@dataclass(frozen=True)
class Winner:
    """The outcome of a finished search."""

    score: Score
    """On the final seeds. Studies with the same `seed` share them, so they can be paired."""
    rerank: list[Score] = field(default_factory=list, repr=False)
    """The top trials on the seeds that chose among them, best first."""
    comparisons: list[Score] = field(default_factory=list, repr=False)
    """The task's comparisons, such as `control`, on the winner's seeds."""
    edges: dict[str, str] = field(default_factory=dict)
    """Parameters whose loss is still falling at an end of their range: name → `low` or `high`."""
    front: list[Score] = field(default_factory=list, repr=False)
    """With several objectives: the trade-off, on the final seeds. The winner is one of them."""

    @property
    def advice(self) -> list[str]:
        """A sentence for each of the `edges`."""
        return [
            f"{name} is at the {end} edge of its range, and still improving: widen the range."
            for name, end in self.edges.items()
        ]


@dataclass(frozen=True, repr=False)
class Study:
    """A search's trials, and what it found."""

    name: str
    definition: Definition
    """That of the latest revision."""
    planned: int
    """The number of trials asked for."""
    trials: list[Trial]
    """In order of their numbers, which start at 0. Unfinished ones are included."""
    winner: Winner | None = None
    """None until rescoring is over, and for ever if it is off or no trial could win."""
    revisions: list[Revision] = field(default_factory=list)
    """The definitions that the study has had, from the first."""
    description: Description = field(default_factory=Description)

    @property
    def finished(self) -> bool:
        """Whether every planned trial has ended."""
        return sum(trial.state in FINISHED for trial in self.trials) >= self.planned

    @property
    def varied(self) -> list[str]:
        """The names of the parameters that any revision varied."""
        definitions = [self.definition, *(revision.definition for revision in self.revisions)]
        return list(dict.fromkeys(name for each in definitions for name in each.varied))

    @property
    def best_trial(self) -> Trial | None:
        """The best that the search saw. Having been picked for it, its result flatters."""
        return self.definition.goal.best(self._contenders())

    @property
    def best_trials(self) -> list[Trial]:
        """Those that no other trial beats on every objective, in order of the first objective."""
        goal, trials = self.definition.goal, self._contenders()
        costs = [goal.costs(trial.measures) or () for trial in trials]
        return [trials[index] for index in non_dominated(costs)]

    @property
    def front(self) -> list[Score]:
        """The trade-off between several objectives: rescored, or else as the search saw it."""
        if self.winner:
            return self.winner.front
        several = len(self.definition.goal.objectives) > 1
        return [self.score_of(trial) for trial in self.best_trials] if several else []

    @property
    def best(self) -> Score | None:
        """The winner's score; or, until there is a winner, the best trial's."""
        if self.winner:
            return self.winner.score
        return self.score_of(trial) if (trial := self.best_trial) else None

    def pick(self, bounds: Mapping[str, Mapping[str, float]]) -> Score:
        """The point of the front that is within the bounds, and best on the other objectives.

        Args:
            bounds: A `min`, a `max` or both for each measure or parameter, as in `constraints`.
                A measure's mean over the seeds must be within them.

        Example:
            >>> study.pick({"error": {"max": 0.15}}).params
        """
        if not (front := self.front):
            raise UserError(f"{self.name!r} has no front to pick from: that needs two objectives")
        values = [point.params | point.derived | point.measures for point in front]
        limits = {name: Bounds.of(name, ends) for name, ends in bounds.items()}
        known = dict.fromkeys(name for each in values for name in each)
        for name in limits.keys() - known:
            raise UserError(f"the front has no measure {name!r}; {suggest(name, known)}")
        objectives = self.definition.goal.objectives
        free = {name: direction for name, direction in objectives.items() if name not in limits}
        goal = Goal(free or objectives, limits)
        within = [p for p, each in zip(front, values, strict=True) if goal.accepts(each)]
        # A mean over the seeds that worked says too little of a point that fails on others.
        if picked := goal.best([point for point in within if not point.failures] or within):
            return picked
        misses = goal.misses(min(values, key=goal.violation))
        raise UserError(f"no point of the front is within the bounds. In the nearest, {misses}")

    def score_of(self, trial: Trial) -> Score:
        """A trial on the seeds of the search itself."""
        params = self.definition.fixed | trial.params
        return Score(f"trial {trial.number}", trial.number, params, trial.runs, trial.derived)

    @property
    def counts(self) -> dict[str, int]:
        """How many trials are in each state, or are excluded for each reason; most first."""
        return dict(Counter(trial.excluded or trial.state for trial in self.trials).most_common())

    @property
    def tally(self) -> str:
        """Such as `60 trials: 55 done, 4 stopped, 1 failed`."""
        parts = ", ".join(f"{number:,} {kind}" for kind, number in self.counts.items())
        return wording.count(len(self.trials), "trial") + (f": {parts}" if parts else "")

    def __repr__(self) -> str:
        revised = f" (revision {len(self.revisions) - 1})" if len(self.revisions) > 1 else ""
        lines = [f"Study {self.name!r}{revised}, {self.tally}"]
        if best := self.best:
            role = "Winner" if self.winner else "Best, not yet scored on new seeds"
            lines.append(f"{role}: trial {best.trial}")
            varied = (name for name in self.definition.varied if name in best.params)
            lines += [f"  {name} = {wording.cell(best.params[name])}" for name in varied]
            failed = f", of which {len(best.failures)} failed" if best.failures else ""
            lines.append(f"On {wording.count(len(best.runs), 'seed')}{failed}:")
            estimates = {name: best.estimate(name) for name in self.definition.goal.measures}
            lines += [f"  {name} {wording.interval(*e)}" for name, e in estimates.items() if e]
        lines += self.winner.advice if self.winner else []
        if front := self.front:
            lines.append(f"Front: {wording.count(len(front), 'point')}")
        return "\n".join(lines)

    def _contenders(self) -> list[Trial]:
        goal = self.definition.goal
        return [t for t in self.trials if not t.excluded and goal.accepts(t.measures)]


def mean_measures(runs: Sequence[Run]) -> dict[str, Any]:
    """Each number's mean over the runs that have it, and each string that they agree on."""
    means: dict[str, Any] = {}
    for name in dict.fromkeys(name for run in runs for name in run.measures):
        values = [run.measures[name] for run in runs if name in run.measures]
        if all(isinstance(value, int | float) for value in values):
            means[name] = values[0] if len(values) == 1 else mean(values)
        elif isinstance(values[0], str) and values.count(values[0]) == len(values):
            means[name] = values[0]
    return means


def _by_seed(runs: Sequence[Run], measure: str) -> dict[int, float]:
    done = ((run.seed, run.measures.get(measure)) for run in runs if run.state == "done")
    return {seed: value for seed, value in done if isinstance(value, int | float)}
