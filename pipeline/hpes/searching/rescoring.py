"""Choosing a winner among the best trials, and scoring it.

The best of many noisy results is partly luck, so each choice gets seeds of its own. Like the
driver, this keeps no state: what it asks for follows from the results so far.
"""

import json
import math
from collections.abc import Callable, Generator, Sequence

from hpes.config.definition import as_stored
from hpes.config.schema import Rescore
from hpes.goal import Goal, non_dominated
from hpes.record import Definition, Score, Trial
from hpes.samplers.positions import edges
from hpes.stores.documents import Conclusion, Group
from hpes.task import Params, Task

type Scoring = Callable[[dict[Group, Params]], Generator[None, None, dict[Group, Score]]]
"""Has each group's jobs run with its whole parameters, and yields until they have finished."""


def conclude(
    trials: Sequence[Trial], definition: Definition, task: Task, rescore: Rescore, score: Scoring
) -> Generator[None, None, Conclusion | None]:
    goal = definition.goal
    if not (top := top_trials(trials, rescore.top, goal)):
        return None
    params = {trial.number: definition.fixed | trial.params for trial in top}
    best, front, rerank = top[0].number, [], []
    if len(top) > 1:
        scores = yield from score(
            {Group("rerank", n, rescore.rerank_seeds): params[n] for n in params}
        )
        rerank = sorted(scores, key=lambda group: rank(scores[group], goal))
        soundest = rank(scores[rerank[0]], goal)[:2]
        sound = [scores[group] for group in rerank if rank(scores[group], goal)[:2] == soundest]
        best = (goal.best(sound) or sound[0]).trial
        costs = [goal.costs(each.measures) or () for each in sound]
        front = [sound[index].trial for index in non_dominated(costs)]
    if len(goal.objectives) == 1:
        front = []
    elif not front:
        front = [best]

    finals = {n: Group("final", n, rescore.final_seeds) for n in [best, *front]}
    rivals = as_stored(task.comparisons(task.resolve(dict(params[best]))))
    comparisons = {finals[best]._replace(label=label): rival for label, rival in rivals.items()}
    replays = {Group("replay", n, 1): params[n] for n in finals if task.replay}
    scores = yield from score({finals[n]: params[n] for n in finals} | comparisons | replays)
    return Conclusion(
        winner=finals[best],
        loss=scores[finals[best]].measures.get(next(iter(goal.objectives))),
        rerank=rerank,
        comparisons=list(comparisons),
        edges=edges(definition.space, params[best]),
        front=[finals[number] for number in front],
    )


def top_trials(trials: Sequence[Trial], count: int, goal: Goal) -> list[Trial]:
    """The best trials that can win, one for each distinct point; or the front of them."""
    contenders = [trial for trial in trials if not trial.excluded and goal.accepts(trial.measures)]
    costs = [goal.costs(trial.measures) or () for trial in contenders]
    if len(goal.objectives) > 1:
        return [contenders[index] for index in non_dominated(costs)]
    distinct: dict[str, Trial] = {}
    for index in sorted(range(len(costs)), key=costs.__getitem__):
        distinct.setdefault(json.dumps(contenders[index].params), contenders[index])
        if len(distinct) == count:
            break
    return list(distinct.values())


def rank(score: Score, goal: Goal) -> tuple[float, ...]:
    """Orders reranked points. One that fails on some seeds loses to any that fails on fewer."""
    measures = score.measures
    return len(score.failures), goal.violation(measures), *(goal.costs(measures) or [math.inf])
