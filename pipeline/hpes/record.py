"""What a store holds about a study, as plain data.

Searches write these records and reports read them.
A *run* is one call of the objective; a *trial* is one point of the space, run on one or more seeds.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from hpes.estimates import Estimate, estimate, mean
from hpes.task import Description, Params

State = Literal["queued", "running", "done", "failed", "stopped"]
"""`stopped` is a run that was ended early because it was hopeless."""

FINISHED: tuple[State, ...] = ("done", "failed", "stopped")
STATES: tuple[State, ...] = ("queued", "running", *FINISHED)


@dataclass(frozen=True)
class Range:
    """Numbers from `low` to `high`, both included."""

    low: float
    high: float
    log: bool = False
    step: float | None = None
    integer: bool = False


@dataclass(frozen=True)
class Choices:
    choices: list[Any]


Dimension = Range | Choices


@dataclass(frozen=True)
class Definition:
    """All that decides a study's trials. It never changes once stored."""

    task: str
    task_version: str
    fixed: Params
    """Every parameter that is not varied, defaults included."""
    space: dict[str, Dimension]
    sampler: str = "tpe"
    """`tpe`, `random` or `grid`."""
    seed: int = 0
    seeds: int = 1
    """Runs a trial."""
    parallel: int = 8
    start: list[Params] = field(default_factory=list)
    """The points to try first."""
    points: list[Params] = field(default_factory=list)
    """A grid's listed points, each crossed with `space`."""
    settings: dict[str, Any] = field(default_factory=dict)
    """The sampler's own settings."""
    stopping: dict[str, Any] | None = None
    """The settings for stopping hopeless runs early; None lets every run finish."""

    @property
    def varied(self) -> list[str]:
        """The names of the parameters that differ between trials."""
        return list(
            dict.fromkeys([*(name for p in self.start + self.points for name in p), *self.space])
        )


@dataclass(frozen=True)
class Run:
    """One call of the objective."""

    seed: int
    state: State
    measures: dict[str, Any] = field(default_factory=dict)
    """Numbers, strings and curves (lists of numbers) by name, `loss` among them."""
    reason: str | None = None
    """Why it failed or was stopped, in one line."""
    seconds: float | None = None
    cpu_seconds: float | None = None
    finished: float | None = None
    """Seconds since 1970, by the worker's clock."""
    worker: str | None = None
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
    """The varied parameters alone; `Definition.fixed` has the rest."""
    runs: list[Run]
    derived: dict[str, float] = field(default_factory=dict)
    """Quantities that follow from the parameters, such as κS."""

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
        return sum(losses) / len(losses) if len(losses) == len(self.runs) else None

    @property
    def reason(self) -> str | None:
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
    derived: dict[str, float] = field(default_factory=dict)
    baseline: list[Run] = field(default_factory=list, repr=False)
    """For a comparison: the winner's runs, on the same seeds."""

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
        losses = list(_by_seed(self.runs, "loss").values())
        return mean(losses) if losses else None

    @property
    def loss_ci(self) -> tuple[float, float] | None:
        """None with fewer than two runs."""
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
    """On a third set of seeds. Studies with the same `seed` share them, so they can be paired."""
    rerank: list[Score] = field(default_factory=list)
    """The top trials on a second set of seeds, best first."""
    comparisons: list[Score] = field(default_factory=list)
    """The task's comparisons, such as `control`, on the winner's seeds."""
    edges: dict[str, str] = field(default_factory=dict)
    """Parameters at an end of their range: name → `low` or `high`."""
    replay: bytes | None = field(default=None, repr=False)
    """The arrays of `Task.replay` on the winner's first seed, as an `.npz` file."""


@dataclass(frozen=True)
class Study:
    name: str
    definition: Definition
    planned: int
    """The number of trials asked for."""
    trials: list[Trial] = field(repr=False)
    """In order of their numbers, which start at 0. Unfinished ones are included."""
    winner: Winner | None = None
    """None until rescoring is over, and for ever if it is off or the task has no loss."""
    description: Description = field(default_factory=Description)

    @property
    def finished(self) -> bool:
        return sum(trial.state in FINISHED for trial in self.trials) >= self.planned

    @property
    def best_trial(self) -> Trial | None:
        """The lowest loss that the search saw. Having been picked for it, that loss flatters."""
        scored = [(loss, t.number, t) for t in self.trials if (loss := t.loss) is not None]
        return min(scored)[2] if scored else None


def mean_measures(runs: list[Run]) -> dict[str, Any]:
    """Each number's mean over the runs that have it, and each string that they agree on."""
    means: dict[str, Any] = {}
    for name in dict.fromkeys(name for run in runs for name in run.measures):
        values = [run.measures[name] for run in runs if name in run.measures]
        if all(isinstance(value, int | float) for value in values):
            means[name] = values[0] if len(values) == 1 else sum(values) / len(values)
        elif isinstance(values[0], str) and values.count(values[0]) == len(values):
            means[name] = values[0]
    return means


def _by_seed(runs: Sequence[Run], measure: str) -> dict[int, float]:
    done = ((run.seed, run.measures.get(measure)) for run in runs if run.state == "done")
    return {seed: value for seed, value in done if isinstance(value, int | float)}
