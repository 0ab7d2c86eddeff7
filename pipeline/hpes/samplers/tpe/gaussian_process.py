"""A Gaussian process over places in the space.

It is fitted for every proposal, in a millisecond or two, which is why it is not scikit-learn's.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dpotrf, dtrtri
from scipy.spatial.distance import cdist

type Array = NDArray[np.float64]
type Mask = NDArray[np.bool_]

# The hyperparameters have log-normal priors, each given as its median and its log's deviation.
LENGTH = (1.25, 1.0)
"""In standard deviations of the places, times the root of the number of parameters."""
SIGNAL = (1.0, 1.0)
NOISE = (0.05, 1.5)
"""Both are variances, as shares of the targets' variance."""

FITTING_STEPS = 8
FIRST_STEP = 0.5
SMALLEST_SPREAD = 1e-6

PESSIMISM = 1.0
"""Far from all trials, the mean is this many standard deviations above theirs. Otherwise the
corners of a space with many parameters would draw most proposals."""


class GaussianProcess:
    """A Matérn 5/2 kernel with a length for each parameter, and noise.

    A row of `places` is a trial. Columns that are `nominal` hold choices, which only match or not.
    """

    def __init__(self, places: Array, targets: Array, nominal: Mask) -> None:
        self._places = self._seen = places
        self._nominal = nominal
        self._scale = targets.std() or 1.0
        self._offset = targets.mean() + PESSIMISM * self._scale
        targets = (targets - self._offset) / self._scale
        self._fit(targets)
        self._whitener = self._whiten(self._kernel(places, places))
        self._weights = self._whitener.T @ (self._whitener @ targets)

    @property
    def noise(self) -> float:
        """The standard deviation of one run's target."""
        return float(self._scale * np.sqrt(self._noise))

    def expect(self, pending: Array) -> None:
        """Counts trials in flight as seen, or all of them would go to the same spot."""
        self._places = np.vstack([self._seen, pending])
        self._weights = np.append(self._weights[: len(self._seen)], np.zeros(len(pending)))
        self._whitener = self._whiten(self._kernel(self._places, self._places))

    def mean(self, places: Array) -> Array:
        return self._offset + self._scale * (self._weights @ self._kernel(self._places, places))

    def predict(self, places: Array) -> tuple[Array, Array]:
        """The mean at each place, and its standard error."""
        towards = self._kernel(self._places, places)
        variance = self._signal - np.square(self._whitener @ towards).sum(axis=0)
        mean = self._offset + self._scale * (self._weights @ towards)
        return mean, self._scale * np.sqrt(np.maximum(variance, 1e-12))

    def rise(self, starts: Array, ends: Array) -> Array:
        """How much the mean rises from each start to its end, in standard errors."""
        towards = self._kernel(self._places, ends) - self._kernel(self._places, starts)
        variance = 2 * (self._signal - self._kernel(starts, ends).diagonal())
        variance -= np.square(self._whitener @ towards).sum(axis=0)
        return self._weights @ towards / np.sqrt(np.maximum(variance, 1e-12))

    def _kernel(self, rows: Array, columns: Array) -> Array:
        scales = np.where(self._nominal, 0, 1 / self.lengths)
        squares = cdist(rows * scales, columns * scales, "sqeuclidean")
        for index in np.flatnonzero(self._nominal):
            squares += (rows[:, index, None] != columns[:, index]) / self.lengths[index] ** 2
        r = np.sqrt(5 * squares)
        return self._signal * (1 + r + r * r / 3) * np.exp(-r)

    def _whiten(self, covariance: Array) -> Array:
        """The inverse of the Cholesky factor of the noisy covariance."""
        noisy = covariance + self._noise * np.eye(len(covariance))
        return dtrtri(dpotrf(noisy, lower=True)[0], lower=True)[0]

    def _fit(self, targets: Array) -> None:
        """Climbs the posterior with Rprop. It reads only the gradient's signs, so the last bits,
        in which processors differ, do not reach the result."""
        places, nominal = self._places, self._nominal
        count, width = places.shape
        gaps = np.square(places[:, None] - places).reshape(-1, width)
        gaps[:, nominal] = gaps[:, nominal] > 0
        spread = np.where(nominal, 0.5, np.maximum(places.std(axis=0), SMALLEST_SPREAD))
        prior = np.log([*(LENGTH[0] * np.sqrt(width) * spread), SIGNAL[0], NOISE[0]])
        precision = np.array([*[LENGTH[1]] * width, SIGNAL[1], NOISE[1]]) ** -2
        logs, steps, previous = prior.copy(), np.full(width + 2, FIRST_STEP), np.zeros(width + 2)
        for _ in range(FITTING_STEPS):
            inverse_squares = np.exp(-2 * logs[:width])
            self._signal, self._noise = np.exp(logs[width:])
            r = np.sqrt(gaps @ (5 * inverse_squares)).reshape(count, count)
            decay = self._signal * np.exp(-r)
            slope = (1 + r) * decay
            covariance = slope + r * r / 3 * decay
            whitener = self._whiten(covariance)
            inverse = whitener.T @ whitener
            weights = inverse @ targets
            # The log likelihood's derivative by the covariance matrix, doubled.
            pull = np.outer(weights, weights) - inverse
            by_length = 5 / 3 * ((pull * slope).ravel() @ gaps) * inverse_squares
            by_variance = [np.vdot(pull, covariance), self._noise * pull.trace()]
            gradient = np.append(by_length, by_variance) / 2 - precision * (logs - prior)
            signs = np.sign(gradient.round(6))
            steps *= np.where(signs * previous < 0, 0.5, 1.1)
            logs += signs * steps
            previous = signs
        self.lengths = np.exp(logs[:width])
        self._signal, self._noise = np.exp(logs[width:])
