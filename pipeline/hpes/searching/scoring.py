"""The statistics of choosing a winner. Reports show these numbers and compute none of their own."""

import json
import math
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import Any

from hpes.record import Interval, Trial
from hpes.stores.documents import Job

CONFIDENCE = 0.95


def mean_with_interval(values: Sequence[float]) -> tuple[float | None, Interval | None]:
    """The mean, and Student's interval for it."""
    if len(values) < 2:
        return (values[0] if values else None), None
    from scipy.special import stdtrit

    mean = fmean(values)
    quantile = float(stdtrit(len(values) - 1, (1 + CONFIDENCE) / 2))
    margin = quantile * stdev(values) / math.sqrt(len(values))
    return mean, (mean - margin, mean + margin)


def top_trials(trials: Sequence[Trial], count: int) -> list[Trial]:
    """The trials with the lowest losses, one for each distinct point."""
    distinct: dict[str, Trial] = {}
    for _, _, trial in sorted((t.loss, t.number, t) for t in trials if t.loss is not None):
        distinct.setdefault(json.dumps(trial.params), trial)
        if len(distinct) == count:
            break
    return list(distinct.values())


def rank(jobs: Sequence[Job]) -> tuple[int, float]:
    """Orders reranked points. One that fails on some seeds loses to any that fails on fewer."""
    losses = _losses(jobs)
    return len(jobs) - len(losses), fmean(losses.values()) if losses else math.inf


def summarise(label: str, jobs: Sequence[Job], winner: Sequence[Job] = ()) -> dict[str, Any]:
    """The stored form of a `Score`. With the winner's jobs, the paired difference too."""
    losses, baseline = _losses(jobs), _losses(winner)
    loss, loss_ci = mean_with_interval(list(losses.values()))
    paired = [losses[repeat] - baseline[repeat] for repeat in losses if repeat in baseline]
    difference, difference_ci = mean_with_interval(paired)
    return {
        "label": label,
        "trial": jobs[0].key.trial,
        "params": jobs[0].params,
        "derived": jobs[0].derived,
        "keys": [str(job.key) for job in jobs],
        "loss": loss,
        "loss_ci": loss_ci,
        "difference": difference,
        "difference_ci": difference_ci,
    }


def _losses(jobs: Sequence[Job]) -> dict[int, float]:
    done = (job for job in jobs if job.run.state == "done")
    return {job.key.repeat: job.run.loss for job in done if job.run.loss is not None}
