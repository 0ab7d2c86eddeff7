"""Searches without a store or processes, quick enough to repeat on many seeds."""

import random
from dataclasses import replace

from hpes.config.schema import Rescore
from hpes.record import Definition, Range, Run, Score, Study, Trial, Winner
from hpes.samplers import SAMPLERS
from hpes.samplers.pruning import Leaders, Pruner, TrialPruned
from hpes.searching.rescoring import conclude
from hpes.searching.seeds import run_seed
from hpes.space import active
from hpes.stores.documents import Key
from hpes.task import Task, progress_listener

UNIT = Range(0.0, 1.0)
SQUARE = {"x": UNIT, "y": UNIT}

noise = random.Random()
"""Seeded anew for each run, by its seed and its point."""


def definition(space=SQUARE, **fields):
    return Definition("task", "1", {}, space, **fields)


def make_sampler(definition, *revision):
    return SAMPLERS[definition.sampler](definition, *revision)


def run(objective, point, seed, limits=()):
    """The objective takes the parameters by name, and gives a loss, measures, or None to fail."""
    noise.seed(f"{seed} {sorted(point.items())}")
    pruner = Pruner(limits)
    listening = progress_listener.set(pruner.report)
    try:
        result = objective(**point)
    except TrialPruned:
        return Run(seed, "stopped", progress=pruner.progress)
    finally:
        progress_listener.reset(listening)
    if result is None:
        return Run(seed, "failed")
    measures = result if isinstance(result, dict) else {"loss": result}
    return Run(seed, "done", measures, progress=pruner.progress)


def search(definition, objective, trials, *, lag=0, earlier=()):
    """With `lag`, each proposal is made with that many results still out. `earlier` are the trials
    of earlier revisions."""
    finished, points = list(earlier), [trial.params for trial in earlier]
    tried = [trial.params for trial in earlier if not trial.excluded]
    sampler, leaders = make_sampler(definition, len(earlier), tried), Leaders(definition)
    for number in range(len(earlier), len(earlier) + trials):
        visible = finished[: max(number - lag, sampler.needs(number))]
        points.append(point := active(definition.space, sampler.propose(number, visible, points)))
        leaders.extend(finished[leaders.seen : sampler.needs(number)])
        seed = run_seed(definition, Key("search", number))
        finished.append(Trial(number, point, [run(objective, point, seed, leaders.limits())]))
    return finished


def excluded(trials, why, where=lambda **point: True):
    return [replace(trial, excluded=why) if where(**trial.params) else trial for trial in trials]


def study(definition, objective, trials, *, earlier=(), **rescore):
    """A search and its rescoring."""
    finished, scores = search(definition, objective, trials, earlier=earlier), {}

    def score(groups):
        for group, params in groups.items():
            runs = [run(objective, params, run_seed(definition, key)) for key in group.keys]
            scores[group] = Score(group.label, group.trial, params, runs)
        yield
        return {group: scores[group] for group in groups}

    task = Task("task", "1", objective)
    stages = conclude(finished, make_sampler(definition), task, Rescore(**rescore), score)
    try:
        while True:
            next(stages)
    except StopIteration as end:
        found = end.value
    winner = found and Winner(
        scores[found.winner],
        rerank=[scores[group] for group in found.rerank],
        edges=found.edges,
        front=[scores[group] for group in found.front],
    )
    return Study("study", definition, len(finished), finished, winner)
