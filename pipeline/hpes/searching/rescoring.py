"""Choosing a winner among the best trials."""

import json
import math
from collections.abc import Sequence

from hpes.record import Score, Trial


def top_trials(trials: Sequence[Trial], count: int) -> list[Trial]:
    """The trials with the lowest losses, one for each distinct point."""
    distinct: dict[str, Trial] = {}
    for _, _, trial in sorted((t.loss, t.number, t) for t in trials if t.loss is not None):
        distinct.setdefault(json.dumps(trial.params), trial)
        if len(distinct) == count:
            break
    return list(distinct.values())


def rank(score: Score) -> tuple[int, float]:
    """Orders reranked points. One that fails on some seeds loses to any that fails on fewer."""
    return len(score.failures), math.inf if score.loss is None else score.loss
