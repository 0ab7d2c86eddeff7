"""Seeded 95% bootstrap intervals: the same values always give the same interval."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

CONFIDENCE = 0.95
RESAMPLES = 4000
_BATCH_VALUES = 2_000_000  # resampled values held in memory at once

Statistic = Callable[..., Any]
"""`statistic(*samples, axis)` reduces each sample along `axis`, as `numpy.mean` does."""


class Interval(NamedTuple):
    """An estimate and its 95% interval. The ends are NaN when there is only one value."""

    estimate: float
    low: float
    high: float

    def excludes(self, value: float) -> bool:
        return bool(value < self.low or value > self.high)


def difference(first: np.ndarray, second: np.ndarray, axis: int) -> np.ndarray:
    """The first sample's mean minus the second's."""
    return np.mean(first, axis=axis) - np.mean(second, axis=axis)


def ratio(first: np.ndarray, second: np.ndarray, axis: int) -> np.ndarray:
    """The first sample's mean over the second's."""
    return np.mean(first, axis=axis) / np.mean(second, axis=axis)


def bootstrap(
    *samples: ArrayLike, statistic: Statistic = np.mean, paired: bool = False
) -> Interval:
    """The statistic of one or more samples, with its interval.

    `paired` resamples whole rows, for values that share seeds: `bootstrap(hpes, pes,
    statistic=difference, paired=True)`.

    This is the expanded percentile interval (Hesterberg, 2015). Plain percentiles are too narrow
    for the ten or so seeds that simulations afford, so the level is raised to the one at which,
    for normal data, they would match Student's interval.
    """
    arrays = [np.asarray(sample, dtype=float) for sample in samples]
    estimate = float(statistic(*arrays, axis=-1))
    count = min(len(array) for array in arrays)
    if count < 2:
        return Interval(estimate, np.nan, np.nan)
    half_width = stats.t.ppf((1 + CONFIDENCE) / 2, count - 1) * np.sqrt(count / (count - 1))
    ends = stats.bootstrap(
        arrays,
        statistic,
        paired=paired,
        vectorized=True,
        n_resamples=RESAMPLES,
        batch=max(1, _BATCH_VALUES // sum(len(array) for array in arrays)),
        confidence_level=min(2 * stats.norm.cdf(half_width) - 1, 1 - 1 / RESAMPLES),
        method="percentile",
        rng=np.random.default_rng(0),
    ).confidence_interval
    return Interval(estimate, float(ends.low), float(ends.high))


def summarise(table: pd.DataFrame, by: Sequence[str], value: str) -> pd.DataFrame:
    """One row a group: the columns `by`, the mean as `value`, then `low`, `high` and `n`."""
    groups = table.dropna(subset=[value]).groupby(list(by), sort=False, observed=True)[value]
    return pd.DataFrame(
        [(*key, *bootstrap(values), len(values)) for key, values in groups],
        columns=[*by, value, "low", "high", "n"],
    )
