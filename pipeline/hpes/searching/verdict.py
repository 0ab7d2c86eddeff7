"""Why a study's outcome cannot be relied on. The commands exit with 3 for any of these."""

from collections.abc import Iterator

from hpes.goal import Goal, Measures
from hpes.record import Score, Study
from hpes.wording import count, number


def faults(study: Study, score: Score | None = None) -> Iterator[str]:
    """Of the winner, or of another point that was scored on the final seeds."""
    goal = study.definition.goal
    if score := score or (study.winner.score if study.winner else None):
        subject = "The winner" if score.label == "winner" else f"Trial {score.trial}"
        if failed := score.failures:
            seeds = count(len(score.runs), "seed")
            yield f"{subject} failed on {len(failed)} of its {seeds}: {failed[0].reason}"
        if misses := _misses(goal, score.measures):
            yield f"{subject} misses a constraint on new seeds: {misses}."
    elif study.finished and study.best_trial is None:
        measured = [trial for trial in study.trials if goal.costs(trial.measures)]
        if current := [trial for trial in measured if not trial.excluded]:
            nearest = min(current, key=lambda trial: goal.violation(trial.measures))
            misses = _misses(goal, nearest.measures)
            yield f"No trial met the constraints. In the nearest, trial {nearest.number}, {misses}."
        elif measured:
            yield "No finished trial lies in the space as it is now. Raise `trials` to search it."


def _misses(goal: Goal, measures: Measures) -> str:
    return "; ".join(
        f"{name} is {number(value, 4)} and must be {bounds}"
        for name, bounds in goal.constraints.items()
        if (value := measures.get(name)) is not None and bounds.miss(value)
    )
