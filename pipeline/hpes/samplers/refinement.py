"""Moving TPE's proposal to the most promising spot nearby.

TPE sorts trials into good and bad, one parameter at a time, so a few dozen trials tell it little
about slopes. A Gaussian process on the nearest trials sees them. It is refitted for every proposal,
in a millisecond, which is why it is not scikit-learn's.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from scipy.stats import rankdata

Array = NDArray[np.float64]

NEIGHBOURS = 40
CANDIDATES = 100
KERNELS = 24
"""The kernel is the likeliest of this many random ones."""

# Lengths are in standard deviations of the neighbours, so they shrink as the search closes in.
STEP = 0.7
TYPICAL_LENGTH = 2.0
SMALLEST_SPREAD = 1e-6

# Variances are in those of the neighbours' ranks.
SIGNAL = 2.0
NOISE = (0.01, 0.5)
OPTIMISM = 2.0
"""A spot is judged by its predicted rank, less this many standard errors."""


class Neighbourhood:
    """The ranks of the trials around a proposal, as a smooth function of position.

    A row of `tried` or `pending` is a trial. Ranks make it the same for losses of any scale, and
    give stopped and failed trials a place.
    """

    def __init__(
        self, proposal: Array, tried: Array, ranks: Array, pending: Array, rng: np.random.Generator
    ) -> None:
        near = _nearest(proposal, tried)
        self._proposal, self._rng = proposal, rng
        self._tried, self._pending = tried[near], pending[_nearest(proposal, pending)]
        self._spread = np.maximum(self._tried.std(axis=0), SMALLEST_SPREAD)
        local = rankdata(ranks[near])
        self._fit((local - local.mean()) / (local.std() or 1))

    def candidates(self) -> Array:
        """The proposal, and then random steps from it."""
        steps = STEP * self._spread * self._rng.standard_normal((CANDIDATES, len(self._spread)))
        steps[0] = 0
        return self._proposal + steps

    def most_promising(self, candidates: Array) -> int:
        """Pending trials count as seen, or all those in flight would go to the same spot."""
        seen = np.vstack([self._tried, self._pending]) / self._lengths
        among = _matern(cdist(seen, seen)) + self._noise * np.eye(len(seen))
        towards = _matern(cdist(seen, candidates / self._lengths))
        mean = self._weights @ towards[: len(self._tried)]
        variance = SIGNAL - np.sum(towards * np.linalg.solve(among, towards), axis=0)
        # Rounding keeps the last bits, in which processors differ, from breaking a tie.
        return int(np.argmin(np.round(mean - OPTIMISM * np.sqrt(variance.clip(0)), 6)))

    def _fit(self, targets: Array) -> None:
        rng, tried = self._rng, self._tried
        lengths = TYPICAL_LENGTH * self._spread * rng.lognormal(0, 0.7, (KERNELS, tried.shape[1]))
        noises = np.exp(rng.uniform(np.log(NOISE[0]), np.log(NOISE[1]), KERNELS))
        distances = np.sqrt(np.square(tried[:, None] - tried) @ lengths.T**-2).transpose(2, 0, 1)
        covariances = _matern(distances) + noises[:, None, None] * np.eye(len(tried))
        weights = np.linalg.solve(covariances, targets)
        best = np.argmin(weights @ targets + np.linalg.slogdet(covariances).logabsdet)
        self._lengths, self._noise, self._weights = lengths[best], noises[best], weights[best]


def _nearest(point: Array, rows: Array) -> NDArray[np.intp]:
    return np.argsort(np.square(rows - point).sum(axis=1), kind="stable")[:NEIGHBOURS]


def _matern(distances: Array) -> Array:
    r = np.sqrt(5) * distances
    return SIGNAL * (1 + r + r * r / 3) * np.exp(-r)
