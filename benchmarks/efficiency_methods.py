"""Each search method, run on one task and seed, and the winner that it names at each budget."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from statistics import fmean
from typing import Any

import hyperopt
import numpy as np
import optuna
from hyperopt import hp

from hpes.config.definition import define
from hpes.config.schema import Config
from hpes.record import Run, Trial
from hpes.searching.rescoring import top_trials
from hpes.searching.seeds import final_seeds, run_seed
from hpes.searching.session import Session
from hpes.stores.documents import Key
from hpes.task import Params, progress_listener
from hpes.workers.loading import Source, load_task

BUDGETS = (10, 15, 20, 25, 30, 40, 50, 60, math.inf)
"""Simulated time, counted in whole trials. The last is whatever the finished search took."""

SCORING_SEEDS = 4

OURS = "hpes"
OURS_UNRANKED = "hpes, no rerank"


class Problem:
    """One task and seed. Trial n has the same seed in every method, and no run is made twice."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self._task = load_task(Source(config.task, config.folder))
        self.definition = define(config, self._task)
        self._runs: dict[Any, Run] = {}

    def run(
        self, point: Params, seed: int, stop: Callable[[int, float], bool] | None = None
    ) -> Run:
        """`stop` is given each report's number and loss, and may end the run."""
        key = (seed, *sorted(point.items()))
        progress: list[float] = []

        def hear(loss: float) -> None:
            progress.append(loss)
            if stop and stop(len(progress) - 1, loss):
                raise optuna.TrialPruned

        listening = progress_listener.set(hear)
        try:
            if key in self._runs:
                for loss in self._runs[key].progress:
                    hear(loss)
            else:
                measures: Any = self._task.objective(self.definition.fixed | point, seed)
                self._runs[key] = Run(seed, "done", measures, progress=progress)
        except optuna.TrialPruned:
            return Run(seed, "stopped", progress=progress)
        finally:
            progress_listener.reset(listening)
        return self._runs[key]

    def trial(self, number: int, point: Params, stop: Any = None) -> Trial:
        seed = run_seed(self.definition, Key("search", number, 0))
        return Trial(number, point, [self.run(point, seed, stop)])

    def mean_loss(self, point: Params, seeds: Sequence[int]) -> float:
        return fmean(self.run(point, seed).measures["loss"] for seed in seeds)

    def share_simulated(self, run: Run) -> float:
        """Of a whole trial's simulated time, tests included."""
        if run.state != "stopped":
            return 1.0
        fixed, reports = self.definition.fixed, len(run.progress)
        learning, tests, test = fixed["learning_time"], fixed["tests"], fixed["test_time"]
        whole = learning + tests * test + fixed["final_test_time"]
        return (reports * test + (reports - 1) * learning / tests) / whole


def optuna_tpe(pruner: Callable[[], optuna.pruners.BasePruner], problem: Problem) -> list[Trial]:
    sampler = optuna.samplers.TPESampler(seed=problem.config.seed)
    study, trials = optuna.create_study(sampler=sampler, pruner=pruner()), []

    def objective(asked: optuna.Trial) -> float:
        def stop(report: int, loss: float) -> bool:
            asked.report(loss, report)
            return asked.should_prune()

        point = {
            name: (asked.suggest_int if r.integer else asked.suggest_float)(
                name, r.low, r.high, log=r.log
            )
            for name, r in problem.definition.space.items()
        }
        trials.append(trial := problem.trial(asked.number, point, stop))
        if trial.loss is None:
            raise optuna.TrialPruned
        return trial.loss

    study.optimize(objective, problem.config.trials)
    return trials


def hyperopt_fmin(algorithm: Any, problem: Problem) -> list[Trial]:
    space, trials = {}, []
    for name, r in problem.definition.space.items():
        if r.log:
            space[name] = hp.loguniform(name, math.log(r.low), math.log(r.high))
        else:
            space[name] = (hp.uniformint if r.integer else hp.uniform)(name, r.low, r.high)

    def objective(point: Params) -> float | None:
        trials.append(trial := problem.trial(len(trials), point))
        return trial.loss

    rng = np.random.default_rng(problem.config.seed)
    hyperopt.fmin(objective, space, algorithm, problem.config.trials, rstate=rng, verbose=False)
    return trials


PEERS: dict[str, Callable[[Problem], list[Trial]]] = {
    "Optuna": partial(optuna_tpe, optuna.pruners.NopPruner),
    "Optuna, pruner": partial(optuna_tpe, optuna.pruners.MedianPruner),
    # Not a default, but what a careful user would set: it spares the reports that hpes spares.
    "Optuna, pruner after warm-up": partial(
        optuna_tpe, partial(optuna.pruners.MedianPruner, n_warmup_steps=2)
    ),
    "hyperopt.fmin": partial(hyperopt_fmin, hyperopt.tpe.suggest),
    "random": partial(hyperopt_fmin, hyperopt.rand.suggest),
}


@dataclass(frozen=True)
class Outcome:
    method: str
    budget: float
    spent: float
    """Simulated time, in whole trials, of everything that went into choosing the winner."""
    stopped: int
    winner: Params
    loss: float
    """The winner's mean loss on seeds that no method has seen."""


def compare(config: Config, session: Session) -> Iterator[Outcome]:
    problem = Problem(config)
    # The rerank is done below, since each budget needs its own.
    ours = session.run(config.model_copy(update={"rescore": None})).trials
    yield from outcomes(problem, OURS, ours, rerank=True)
    yield from outcomes(problem, OURS_UNRANKED, ours)
    for method, search in PEERS.items():
        yield from outcomes(problem, method, search(problem))


def outcomes(
    problem: Problem, method: str, trials: list[Trial], rerank: bool = False
) -> Iterator[Outcome]:
    """At each budget, what a search would have answered with as many trials as fit in it."""
    rescore = problem.config.rescore
    top, repeats = (rescore.top, rescore.rerank_seeds) if rerank and rescore else (1, 0)
    seeds = [run_seed(problem.definition, Key("rerank", 0, repeat)) for repeat in range(repeats)]
    shares = (problem.share_simulated(trial.runs[0]) for trial in trials)
    spent = [total + top * repeats for total in accumulate(shares)]
    for budget in BUDGETS:
        made = trials[: sum(total <= budget for total in spent)]
        best = [trial.params for trial in top_trials(made, top)]
        winner = min(best, key=partial(problem.mean_loss, seeds=seeds)) if seeds else best[0]
        loss = problem.mean_loss(winner, final_seeds(problem.config.seed, SCORING_SEEDS))
        stopped = sum(trial.state == "stopped" for trial in made)
        yield Outcome(method, budget, spent[len(made) - 1], stopped, winner, loss)
