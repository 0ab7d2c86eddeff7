"""hyperopt's TPE for one parameter, as `hyperopt.tpe.suggest` applies it to each.

Its estimator and its draws are called directly. That spares building an expression graph for each
proposal, and `GMM1_lpdf`, which assigns to an array's shape as NumPy no longer allows.
"""

import numpy as np
from hyperopt.tpe import DEFAULT_LF, GMM1, adaptive_parzen_normal, linear_forgetting_weights

from hpes.samplers.tpe.gaussian_process import Array

PRIOR_WEIGHT = 1.0

TIE_BREAK = 1e-12
"""hyperopt sorts values with NumPy, which orders equal ones differently on different processors."""


def draw_positions(
    good: Array, bad: Array, low: float, high: float, count: int, rng: np.random.Generator
) -> Array:
    """Draws from around the good positions. The likeliest to be good, not bad, comes first."""
    near_good, near_bad = (
        adaptive_parzen_normal(
            seen + TIE_BREAK * np.arange(len(seen)), PRIOR_WEIGHT, (low + high) / 2, high - low
        )
        for seen in (good, bad)
    )
    draws = GMM1(*near_good, low=low, high=high, rng=rng, size=(count,))
    return _best_first(draws, _density(draws, *near_good) / _density(draws, *near_bad))


def draw_indices(good: Array, bad: Array, size: int, count: int, rng: np.random.Generator) -> Array:
    """The same for the indices of `size` choices."""
    near_good, near_bad = (
        np.bincount(seen.astype(int), linear_forgetting_weights(len(seen), DEFAULT_LF), size)
        + PRIOR_WEIGHT
        for seen in (good, bad)
    )
    draws = rng.choice(size, count, p=near_good / near_good.sum())
    return _best_first(draws.astype(float), (near_good / near_bad)[draws])


def _density(draws: Array, weights: Array, means: Array, deviations: Array) -> Array:
    """Up to a factor that is the same for every draw."""
    return np.exp(-0.5 * np.square((draws[:, None] - means) / deviations)) @ (weights / deviations)


def _best_first(draws: Array, odds: Array) -> Array:
    return draws[np.argsort(-np.log(odds).round(9), kind="stable")]
