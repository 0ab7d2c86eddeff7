"""Each search method, run on one task and seed, and the answer that it gives at each budget."""

import math
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean
from typing import Any, NamedTuple

import optuna

from hpes.config.definition import define
from hpes.config.schema import Config
from hpes.goal import non_dominated
from hpes.record import Choices, Run, Score, Trial, mean_measures
from hpes.samplers import SAMPLERS
from hpes.samplers.pruning import Leaders, Pruner, Stopping, TrialPruned
from hpes.searching.rescoring import Rerank
from hpes.searching.seeds import final_seeds, run_seed
from hpes.space import active, is_active
from hpes.stores.documents import Group, Key
from hpes.task import Params, progress_listener
from hpes.workers.loading import Source, load_task

TRIALS = 60
BUDGETS = (12, 20, 30, 42, TRIALS)
"""The numbers of trials after which hpes is asked for its answer."""

SCORING_SEEDS = 5
FRONT_SCORING_SEEDS = 2

SILENCE = 1.0
"""The error of a network that does nothing. No seed scores worse, even if it fails."""

MISS_PRICE = 5.0
"""A winner that misses a constraint by 1% has 5% added to its loss."""

FEWEST_SPIKES, MOST_SPIKES = 100, 30_000
"""A front's hypervolume is taken between these, and below `SILENCE`, on logarithmic axes."""


class Recording(NamedTuple):
    run: Run
    times: list[float]
    """The CPU seconds up to each report."""


@dataclass(frozen=True)
class Outcome:
    trials: int
    stopped: int
    running: float
    """CPU seconds in the objective, for building and simulating. The rerank is included."""
    deciding: float
    """CPU seconds of the method itself."""
    loss: float
    """On seeds that no method has seen. For a front it is one over its hypervolume."""
    sound: bool
    """Whether the answer neither failed nor missed a constraint there."""


class Problem:
    """One task and seed. Trial n has the same seed in every method. A run that was made before is
    replayed, and charged the time that it took then."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self._task = load_task(Source(config.task, config.folder))
        self.definition = define(config, self._task)
        self._recordings: dict[Any, Recording] = {}
        self._in_runs = 0.0

    def clock(self) -> float:
        """CPU seconds outside the objective."""
        return time.process_time() - self._in_runs

    def run(self, point: Params, seed: int, report: Callable[[float], None] | None = None) -> Run:
        """`report` is given each reported loss, and may raise `TrialPruned`."""
        params = self.definition.fixed | point
        key, start, outside = (seed, *sorted(params.items())), time.process_time(), self.clock()
        progress, times, judging = list[float](), list[float](), 0.0

        def hear(loss: float, seconds: float | None = None) -> None:
            nonlocal judging
            if not math.isfinite(loss):
                raise FloatingPointError
            now = time.process_time()
            progress.append(loss)
            times.append(now - start - judging if seconds is None else seconds)
            try:
                if report:
                    report(loss)
            finally:
                judging += time.process_time() - now

        listening = progress_listener.set(hear)
        try:
            if known := self._recordings.get(key):
                for loss, seconds in zip(known.run.progress, known.times, strict=True):
                    hear(loss, seconds)
                return known.run
            run = self._measure(params, seed)
            seconds = time.process_time() - start - judging
            run = replace(run, progress=progress, cpu_seconds=seconds)
            self._recordings[key] = Recording(run, times)
            return run
        except TrialPruned:
            return Run(seed, "stopped", progress=progress, cpu_seconds=times[-1])
        finally:
            progress_listener.reset(listening)
            self._in_runs = time.process_time() - outside - judging

    def trial(self, number: int, point: Params, report: Any = None) -> Trial:
        seed = run_seed(self.definition, Key("search", number))
        return Trial(number, point, [self.run(point, seed, report)])

    def outcome(
        self, trials: Sequence[Trial], reranked: Sequence[Run], deciding: float, answer: list[int]
    ) -> Outcome:
        runs = [*(trial.runs[0] for trial in trials), *reranked]
        stopped = sum(run.state == "stopped" for run in runs)
        running = sum(run.cpu_seconds or 0 for run in runs)
        score = self._score([trials[number].params for number in answer])
        return Outcome(len(trials), stopped, running, deciding, *score)

    def _measure(self, params: Params, seed: int) -> Run:
        try:
            result: Any = self._task.objective(params, seed)
        except RuntimeError, FloatingPointError:  # a task gave up, or a model diverged
            return Run(seed, "failed")
        result = result if isinstance(result, dict) else {"loss": result}
        measures = {name: float(result[name]) for name in self.definition.goal.measures}
        sound = all(map(math.isfinite, measures.values()))
        return Run(seed, "done", measures) if sound else Run(seed, "failed")

    def _score(self, points: Sequence[Params]) -> tuple[float, bool]:
        goal = self.definition.goal
        several = len(goal.objectives) > 1
        seeds = final_seeds(self.config.seed, FRONT_SCORING_SEEDS if several else SCORING_SEEDS)
        scored = [[self.run(point, seed) for seed in seeds] for point in points]
        if several:
            return 1 / hypervolume([goal.costs(mean_measures(runs)) for runs in scored]), True
        if not scored:
            return SILENCE, False
        miss = goal.violation(mean_measures(scored[0]))
        loss = fmean(min(run.measures.get("loss", SILENCE), SILENCE) for run in scored[0])
        sound = not miss and all(run.state == "done" for run in scored[0])
        return loss * (1 + MISS_PRICE * miss), sound


def hypervolume(points: Sequence[Any]) -> float:
    """Of pairs of an error and a number of spikes."""
    area, ceiling = 0.0, MOST_SPIKES
    for error, spikes in sorted(points):
        spikes = max(spikes, FEWEST_SPIKES)
        if error < SILENCE and spikes < ceiling:
            area += math.log(SILENCE / error) * math.log(ceiling / spikes)
            ceiling = spikes
    return area


def ours(problem: Problem, budgets: Sequence[int] = BUDGETS, **changes: Any) -> Iterator[Outcome]:
    """What a real search decides, without the store and the processes."""
    for trials, reranked, deciding, answer in answers(problem, budgets, **changes):
        yield problem.outcome(trials, reranked, deciding, answer)


def answers(
    problem: Problem, budgets: Sequence[int], **changes: Any
) -> Iterator[tuple[list[Trial], list[Run], float, list[int]]]:
    definition, start = replace(problem.definition, **changes), problem.clock()
    sampler, leaders = SAMPLERS[definition.sampler](definition), Leaders(definition)
    trials, points, reranked = list[Trial](), list[Params](), dict[Key, Run]()

    def score(groups: dict[Group, Params]) -> Generator[None, None, dict[Group, Score]]:
        for group, params in groups.items():
            reranked.update({k: problem.run(params, run_seed(definition, k)) for k in group.keys})
        yield
        return {g: Score("", g.trial, p, [reranked[k] for k in g.keys]) for g, p in groups.items()}

    for number in range(budgets[-1]):
        points.append(point := active(definition.space, sampler.propose(number, trials, points)))
        leaders.extend(trials[leaders.seen : sampler.needs(number)])
        trials.append(problem.trial(number, point, Pruner(leaders.limits()).report))
        if len(trials) in budgets:
            searching = problem.clock() - start
            reranked.clear()
            answer = _result(Rerank(trials, sampler, problem.config.rescore, score).choose())
            yield trials, [*reranked.values()], problem.clock() - start, answer
            start = problem.clock() - searching


def _result[T](stages: Generator[None, None, T]) -> T:
    try:
        while True:
            next(stages)
    except StopIteration as end:
        return end.value


def with_optuna(sampler: Any, pruner: Any, problem: Problem) -> Iterator[Outcome]:
    definition, start = problem.definition, problem.clock()
    goal, space, trials = definition.goal, definition.space, list[Trial]()
    study = optuna.create_study(
        study_name=problem.config.study,
        sampler=sampler(seed=definition.seed),
        pruner=pruner and pruner(),
        directions=["minimize"] * len(goal.objectives),
    )

    def objective(asked: optuna.Trial) -> Sequence[float]:
        point, reports = Params(), []
        for name, each in space.items():
            if not is_active(name, space, point):
                continue
            if isinstance(each, Choices):
                point[name] = asked.suggest_categorical(name, each.choices)
            else:
                suggest = asked.suggest_int if each.integer else asked.suggest_float
                point[name] = suggest(name, each.low, each.high, log=each.log)

        def report(loss: float) -> None:
            reports.append(loss)
            asked.report(loss, len(reports) - 1)
            if asked.should_prune():
                raise TrialPruned

        trials.append(trial := problem.trial(asked.number, point, pruner and report))
        if trial.state != "done":
            raise optuna.TrialPruned if trial.state == "stopped" else RuntimeError
        for name, bounds in goal.constraints.items():
            asked.set_constraint(name, trial.measures[name] - bounds.max)
        return goal.costs(trial.measures)

    study.optimize(objective, TRIALS, catch=[RuntimeError])
    deciding = problem.clock() - start
    feasible = [trial for trial in trials if goal.accepts(trial.measures)]
    best = non_dominated([goal.costs(trial.measures) for trial in feasible])
    yield problem.outcome(trials, [], deciding, [feasible[index].number for index in best])


OURS, STOPPING, OPTUNA, RANDOM = "hpes", "hpes, stopping on", "Optuna", "random"

PRUNERS = {
    # Without the warm-up it judges runs before they have learned anything, and does far worse.
    "Optuna, median pruner": partial(optuna.pruners.MedianPruner, n_warmup_steps=2),
    "Optuna, Hyperband": partial(optuna.pruners.HyperbandPruner, max_resource=8),
}

METHODS: dict[str, Callable[[Problem], Iterator[Outcome]]] = {
    OURS: ours,
    STOPPING: partial(ours, budgets=[TRIALS], stopping=Stopping().model_dump()),
    OPTUNA: partial(with_optuna, optuna.samplers.TPESampler, None),
    **{name: partial(with_optuna, optuna.samplers.TPESampler, p) for name, p in PRUNERS.items()},
    RANDOM: partial(with_optuna, optuna.samplers.RandomSampler, None),
}
