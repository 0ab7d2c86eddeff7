"""A smooth model of the loss over the parameters, and which of them it depends on.

A search crowds its trials near the best point, so correlations over trials describe the search as
much as the loss. A model can be asked about the whole space evenly.
"""

import warnings
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy import linalg, stats
lazy from sklearn.exceptions import ConvergenceWarning
lazy from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from hpes_analysis.statistics.variables import Variable

MAX_INPUTS = 50
"""Numeric parameters, and categories of the others."""

MAX_TRIALS = 1000
"""The model takes cubic time, so it sees a random sample of a larger study."""

_MAX_TUNING_TRIALS = 200
_ROUGH = 0.1  # of the loss's axis: about the error in a stopped trial's estimate
_SOBOL_POINTS = 2048
_BATCH = 1024  # points predicted at once, which bounds memory


def n_inputs(parameters: Sequence[Variable]) -> int:
    return sum(len(parameter.categories) or 1 for parameter in parameters)


def trials_needed(parameters: Sequence[Variable]) -> int:
    """With fewer, tuning the kernel finds structure in noise."""
    return 10 + 5 * n_inputs(parameters)


class Surrogate:
    """A Gaussian process with a length scale for each parameter, fitted on the loss's own scale.

    Where the loss follows the product of two parameters, its valley curves across them, and few
    trials cannot trace that. So `product` is one more input; it is ignored if it does not help.
    """

    def __init__(
        self,
        table: pd.DataFrame,
        parameters: Sequence[Variable],
        loss: Variable,
        product: Variable | None = None,
    ) -> None:
        self.parameters, self.loss, self.product = list(parameters), loss, product
        sample = table.sample(min(len(table), MAX_TRIALS), random_state=0)
        self.trials = len(sample)
        inputs = self._inputs([parameter.positions(sample) for parameter in parameters])
        losses = loss.to_unit(loss.positions(sample))
        self._mean, self._spread = losses.mean(), losses.std() or 1.0
        targets = (losses - self._mean) / self._spread

        smooth = kernels.Matern(np.full(inputs.shape[1], 0.5), (0.1, 100), nu=2.5)
        noise = kernels.WhiteKernel(0.1, (1e-4, 2))
        kernel = kernels.ConstantKernel(1, (0.01, 100)) * smooth + noise
        extra = 1e-10 + (sample["state"] == "stopped").to_numpy() * (_ROUGH / self._spread) ** 2
        few = slice(_MAX_TUNING_TRIALS)
        with warnings.catch_warnings():
            # A parameter that does not matter ends at the longest length scale, as it should.
            warnings.simplefilter("ignore", ConvergenceWarning)
            tuner = GaussianProcessRegressor(kernel, alpha=extra[few])
            tuned = tuner.fit(inputs[few], targets[few]).kernel_
        self._model = GaussianProcessRegressor(tuned, alpha=extra, optimizer=None)
        self._model.fit(inputs, targets)

        # Rasmussen and Williams (2006), equation 5.12: each residual with its own trial left out.
        precision = linalg.cho_solve((self._model.L_, True), np.eye(len(targets)))
        self.r_squared = float(1 - np.mean((self._model.alpha_ / np.diag(precision)) ** 2))

    def predict(self, positions: Sequence[np.ndarray]) -> np.ndarray:
        """The loss, as a share of its axis, at each parameter's positions."""
        batches = self._batches(positions)
        return self._mean + self._spread * np.concatenate([self._model.predict(b) for b in batches])

    def through(self, point: pd.DataFrame, varied: Mapping[str, np.ndarray]) -> np.ndarray:
        """The loss as some parameters take the given positions and the rest stay at `point`."""
        return self.loss.from_unit(self.predict(self._moved(point, varied)))

    def doubt(self, point: pd.DataFrame, varied: Mapping[str, np.ndarray]) -> np.ndarray:
        """The standard error of `through`, as a share of the loss's axis."""
        batches = self._batches(self._moved(point, varied))
        spread = np.concatenate([self._model.predict(b, return_std=True)[1] for b in batches])
        variance = spread**2 - self._model.kernel_.k2.noise_level  # of the mean, not of one trial
        return self._spread * np.sqrt(variance.clip(0))

    def reach(self, point: pd.DataFrame, parameter: Variable) -> tuple[float, float]:
        """The lowest and the highest loss as one parameter alone moves away from `point`."""
        positions = np.array(parameter.levels or parameter.from_unit(np.linspace(0, 1, 101)))
        losses = self.through(point, {parameter.column: positions})
        return float(losses.min()), float(min(losses.max(), self.loss.high))

    def importances(self) -> pd.DataFrame:
        """Sobol' indices: each parameter's share of the variance, `alone` and in `total`."""

        def at_quantiles(quantiles: np.ndarray) -> np.ndarray:
            return self.predict(list(map(_draw, self.parameters, quantiles, strict=True)))

        indices = stats.sobol_indices(
            func=at_quantiles,
            n=_SOBOL_POINTS,
            dists=[stats.uniform()] * len(self.parameters),
            rng=np.random.default_rng(0),
        )
        total = np.clip(indices.total_order, 0, 1)
        table = pd.DataFrame(
            {
                "parameter": [parameter.column for parameter in self.parameters],
                "alone": np.clip(indices.first_order, 0, total),
                "total": total,
            }
        )
        return table.round(4).sort_values("total", ascending=False, kind="stable")

    def _moved(self, point: pd.DataFrame, varied: Mapping[str, np.ndarray]) -> list[np.ndarray]:
        count = len(next(iter(varied.values())))
        return [varied.get(p.column, p.positions(point).repeat(count)) for p in self.parameters]

    def _batches(self, positions: Sequence[np.ndarray]) -> list[np.ndarray]:
        inputs = self._inputs(positions)
        return np.split(inputs, range(_BATCH, len(inputs), _BATCH))

    def _inputs(self, positions: Sequence[np.ndarray]) -> np.ndarray:
        at = {p.column: values for p, values in zip(self.parameters, positions, strict=True)}
        inputs = [
            np.eye(len(p.categories))[at[p.column].astype(int)]
            if p.categories
            else p.to_unit(at[p.column])
            for p in self.parameters
        ]
        if self.product:
            inputs.append(self.product.to_unit(np.prod([at[c] for c in self.product.factors], 0)))
        return np.column_stack(inputs)


def _draw(parameter: Variable, quantiles: np.ndarray) -> np.ndarray:
    if not parameter.levels:
        return parameter.from_unit(quantiles)
    return np.array(parameter.levels)[(quantiles * len(parameter.levels)).astype(int)]
