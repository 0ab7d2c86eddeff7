"""Seeded 95% bootstrap intervals: the same values always give the same interval."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
lazy from scipy import stats

CONFIDENCE = 0.95
RESAMPLES = 4000
_FEW = 10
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


@np.errstate(over="ignore", invalid="ignore")  # a run that diverged gives no interval
def bootstrap(
    *samples: ArrayLike, statistic: Statistic = np.mean, paired: bool = False
) -> Interval:
    """The statistic of one or more samples, with its interval.

    `paired` resamples whole rows, for values that share seeds: `bootstrap(hpes, pes,
    statistic=difference, paired=True)`.

    Plain percentiles are too narrow for the few seeds that simulations afford. So, after
    Hesterberg (2015), their level is raised until for normal data they would match Student's
    interval. Under ten values even that is not enough, and the interval is Student's, from the
    bootstrap's standard error.
    """
    arrays = [np.asarray(sample, dtype=float) for sample in samples]
    estimate = float(statistic(*arrays, axis=-1))
    count = min(len(array) for array in arrays)
    if count < 2:
        return Interval(estimate, np.nan, np.nan)
    reach = stats.t.ppf((1 + CONFIDENCE) / 2, count - 1) * np.sqrt(count / (count - 1))
    few = count < _FEW
    result = stats.bootstrap(
        arrays,
        statistic,
        paired=paired,
        vectorized=True,
        n_resamples=RESAMPLES,
        batch=max(1, _BATCH_VALUES // sum(len(array) for array in arrays)),
        confidence_level=CONFIDENCE if few else 2 * stats.norm.cdf(reach) - 1,
        method="percentile",
        rng=np.random.default_rng(0),
    )
    half_width = reach * result.standard_error
    ends = (estimate - half_width, estimate + half_width) if few else result.confidence_interval
    return Interval(estimate, *map(float, ends))


def summarise(table: pd.DataFrame, by: Sequence[str], value: str) -> pd.DataFrame:
    """One row a group: the columns `by`, the mean as `value`, then `low`, `high` and `n`."""
    groups = table.dropna(subset=[value]).groupby(list(by), sort=False, observed=True)[value]
    return pd.DataFrame(
        [(*key, *bootstrap(values), len(values)) for key, values in groups],
        columns=[*by, value, "low", "high", "n"],
    )
