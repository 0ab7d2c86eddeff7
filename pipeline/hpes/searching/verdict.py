"""Why a study's outcome cannot be relied on. The commands exit with 3 for any of these."""

from collections.abc import Iterator

from hpes.record import Score, Study
from hpes.wording import count


def faults(study: Study, score: Score | None = None) -> Iterator[str]:
    """Of the study's best point, or of another point of its front."""
    goal = study.definition.goal
    if score := score or study.best:
        subject = "The winner" if score.label == "winner" else f"Trial {score.trial}"
        if failed := score.failures:
            seeds = count(len(score.runs), "seed")
            yield f"{subject} failed on {len(failed)} of its {seeds}: {failed[0].reason}"
        if score.measures and (misses := goal.misses(score.measures)):
            yield f"{subject} misses a constraint on new seeds: {misses}."
    elif study.finished:
        measured = [trial for trial in study.trials if goal.costs(trial.measures)]
        if current := [trial for trial in measured if not trial.excluded]:
            nearest = min(current, key=lambda trial: goal.violation(trial.measures))
            misses = goal.misses(nearest.measures)
            yield f"No trial met the constraints. In the nearest, trial {nearest.number}, {misses}."
        elif measured:
            yield "No finished trial lies in the space as it is now. Raise `trials` to search it."
