"""A smooth model of an outcome, such as the loss, over the parameters.

A search crowds its trials near the best point, so correlations over trials describe the search as
much as the outcome. A model can be asked about the whole space evenly.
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
_ROUGH = 0.1  # of the outcome's axis: about the error in a stopped trial's estimate
_SIGMAS = 3  # standard errors by which a difference is clear
_SOBOL_POINTS = 2048
_BATCH = 1024  # points predicted at once, which bounds memory


def n_inputs(parameters: Sequence[Variable]) -> int:
    return sum(len(parameter.categories) or 1 for parameter in parameters)


def trials_needed(parameters: Sequence[Variable]) -> int:
    """With fewer, tuning the kernel finds structure in noise."""
    return 10 + 5 * n_inputs(parameters)


class Surrogate:
    """A Gaussian process with a length scale for each parameter, fitted on the outcome's own scale.

    Where the outcome follows the product of two parameters, its valley curves across them, and few
    trials cannot trace that. So `product` is one more input; it is ignored if it does not help.
    """

    def __init__(
        self,
        table: pd.DataFrame,
        parameters: Sequence[Variable],
        outcome: Variable,
        product: Variable | None = None,
    ) -> None:
        self.parameters, self.outcome, self.product = list(parameters), outcome, product
        sample = table.sample(min(len(table), MAX_TRIALS), random_state=0)
        self.trials = len(sample)
        inputs = self._inputs([parameter.positions(sample) for parameter in parameters])
        values = outcome.to_unit(outcome.positions(sample))
        self._mean, self._spread = values.mean(), values.std() or 1.0
        targets = (values - self._mean) / self._spread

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
        """The outcome, as a share of its axis, at each parameter's positions."""
        batches = self._batches(positions)
        return self._mean + self._spread * np.concatenate([self._model.predict(b) for b in batches])

    def through(
        self, point: pd.DataFrame, varied: Mapping[str, np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The outcome as some parameters take the given positions and the rest stay at `point`;
        and its standard error, as a share of the outcome's axis."""
        batches = self._batches(self._moved(point, varied))
        means, spreads = np.hstack([self._model.predict(b, return_std=True) for b in batches])
        variances = spreads**2 - self._model.kernel_.k2.noise_level  # of a mean, not of one trial
        values = self.outcome.from_unit(self._mean + self._spread * means)
        return values, self._spread * np.sqrt(variances.clip(0))

    def reach(self, point: pd.DataFrame, parameter: Variable) -> tuple[float, float, bool]:
        """The lowest and highest outcome, as shares of its axis, as one parameter alone crosses
        what is searched; and whether any two outcomes on the way differ beyond the model's error.
        """
        positions = parameter.draw(np.linspace(0, 1, 101))
        (inputs,) = self._batches(self._moved(point, {parameter.column: positions}))
        means, covariance = self._model.predict(inputs, return_cov=True)
        covariance -= self._model.kernel_.k2.noise_level * np.eye(len(means))
        own = np.diag(covariance)
        variances = (own[:, None] + own - 2 * covariance).clip(1e-12)  # of each difference
        is_clear = (np.subtract.outer(means, means) ** 2 > _SIGMAS**2 * variances).any()
        shares = self._mean + self._spread * means
        return shares.min(), shares.max(), bool(is_clear)

    def importances(self) -> pd.DataFrame:
        """Sobol' indices: each parameter's share of the variance, `alone` and in `total`."""

        def at_quantiles(quantiles: np.ndarray) -> np.ndarray:
            return self.predict(
                [p.draw(q) for p, q in zip(self.parameters, quantiles, strict=True)]
            )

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
        inputs = self._inputs(self._without_unmet(positions))
        return np.split(inputs, range(_BATCH, len(inputs), _BATCH))

    def _without_unmet(self, positions: Sequence[np.ndarray]) -> list[np.ndarray]:
        """NaN wherever a parameter's `when` is not met, or that of one that it depends on."""
        by_key = {p.key: p for p in self.parameters}
        at = {p.column: values for p, values in zip(self.parameters, positions, strict=True)}
        conditions = [
            (child.column, parent.column, [parent.position_of(value) for value in values])
            for child in self.parameters
            for key, values in (child.searched.when if child.searched else {}).items()
            if (parent := by_key.get(key))
        ]
        for dependent, decider, allowed in conditions * len(conditions):  # enough for any chain
            met = np.isclose(at[decider][:, None], allowed, atol=0).any(axis=1)
            at[dependent] = np.where(met, at[dependent], np.nan)
        return list(at.values())

    def _inputs(self, positions: Sequence[np.ndarray]) -> np.ndarray:
        """An absent parameter is in no category, or midway along its range."""
        at = {p.column: values for p, values in zip(self.parameters, positions, strict=True)}
        inputs = [
            at[p.column][:, None] == np.arange(len(p.categories))
            if p.categories
            else p.to_unit(at[p.column])
            for p in self.parameters
        ]
        if self.product:
            inputs.append(self.product.to_unit(np.prod([at[c] for c in self.product.factors], 0)))
        return np.nan_to_num(np.column_stack(inputs).astype(float), nan=0.5)
