"""Choosing among TPE's draws, and the places around them, with a model of the nearest trials.

TPE sorts trials into good and bad, one parameter at a time, so a few dozen trials tell it little
about slopes, or about parameters that act together. Gaussian processes see both. There is one for
each objective, one for each bound of the constraints, and one for the chance of failing.
"""

import numpy as np
from scipy.special import erfcx, log_ndtr

from hpes.samplers import fronts
from hpes.samplers.tpe.gaussian_process import Array, GaussianProcess, Mask
from hpes.samplers.tpe.history import CURRENT, SPREAD_POINTS, Evidence
from hpes.samplers.tpe.places import Places

NEIGHBOURS = 64

PARENTS = 4
STEPS = 96
"""Each of two rounds tries so many random steps from the best few places so far."""
STEP_SIZES = (0.15, 1.5)
"""In standard deviations of the neighbours, so that steps shrink as the search closes in."""
CHANGED_PARAMETERS = 4
"""A step changes about this many."""

EDGE_STRETCH = 0.2
"""The slope at an end of a range is taken over this share of the range."""
SIGNIFICANT = 2.5
"""In standard errors."""

SAMPLES = 8
"""With several objectives, the gain in hypervolume is averaged over this many draws."""

LOG_SHIFT = 0.5
WORST = 10.0
"""What is modelled is log(scaled cost + `LOG_SHIFT`), with the cost cut off at `WORST`. So the
differences among good trials count most, and a wild result cannot flatten the rest."""

EXPLORATION = 1.5
"""The models' standard errors are multiplied by this, since few trials make them overconfident."""

RISK = 0.2
"""The search keeps out of places where more than this share of runs should fail."""


class Neighbourhood:
    """What the trials nearest to a place predict for the places around it."""

    def __init__(self, evidence: Evidence, places: Places, centre: Array) -> None:
        self._evidence, self._places = evidence, places
        self._nominal = np.append(places.nominal, True)  # the generation is one more choice
        rows = self._inputs(evidence.places)
        rows[:, -1] = evidence.generation
        self._near = near = self._nearest(rows, centre)
        self._rows = rows[near]
        self._several = evidence.costs.shape[1] > 1
        self._targets = targets = self._log_costs()
        self._objectives = [self._model(self._rows, each) for each in targets[near].T]
        failed = evidence.failed[near]
        self._failures = [self._model(self._rows, failed - RISK)] if failed.any() else []
        self._pending: int | None = None
        self._sound = ~evidence.failed
        if (safe := self._sound & self._is_safe(self._inputs(evidence.places))).any():
            self._sound = safe
        self._bounds = [
            self._model(self._rows[known], _squashed(excesses[known]))
            for excesses in evidence.excesses[near].T
            if (known := np.isfinite(excesses)).any()
        ]

    def favourites(self) -> np.ndarray:
        """The rows of the evidence that can win, by what the trials around each one say of it."""
        evidence = self._evidence
        rows = evidence.order[evidence.can_win[evidence.order]]
        means = self._smoothed()[rows].round(6)
        if self._several:
            rows = rows[fronts.best_first(np.exp(means) - LOG_SHIFT, SPREAD_POINTS)]
        else:
            rows = rows[np.argsort(means[:, 0], kind="stable")]
        return rows[np.argsort(~self._sound[rows], kind="stable")]

    def _smoothed(self) -> Array:
        """The targets, with the models' means in place of the near ones."""
        means, rows = self._targets.copy(), self._inputs(self._evidence.places[self._near])
        means[self._near] = np.column_stack([model.mean(rows) for model in self._objectives])
        return means

    def _is_safe(self, rows: Array) -> Mask:
        """A success in the midst of failures was probably luck."""
        risks = [model.mean(rows).round(6) for model in self._failures]
        return risks[0] < 0 if risks else np.ones(len(rows), bool)

    def falling(self, place: Array) -> np.ndarray:
        """For the low and the high end of each range: whether the first objective, seen from this
        place, is clearly still falling there."""
        width = len(place)
        ends = np.tile(self._inputs(place[None]), (2, width, 1))
        inner, own = ends.copy(), np.arange(width)
        for rows, inset in [(ends, 0), (inner, EDGE_STRETCH)]:
            rows[:, own, own] = self._places.inside_ends(inset)
        rise = self._objectives[0].rise(*(each.reshape(2 * width, -1) for each in (ends, inner)))
        return (rise.reshape(2, width).round(6) > SIGNIFICANT) & ~self._places.nominal

    def candidates(self, draws: Array, pending: Array, rng: np.random.Generator) -> Array:
        """TPE's draws, and steps from the best trials and from the best draws."""
        evidence = self._evidence
        self._samples = rng.standard_normal((SAMPLES // 2, 1, len(self._objectives)))
        self._expect(pending)
        leaders = evidence.order[self._sound[evidence.order]]
        leaders = leaders[: PARENTS * len(self._objectives) ** 2]
        # A parameter that a trial lacks takes TPE's value, should a step bring it into play.
        parents = np.where(np.isnan(evidence.places[leaders]), draws[0], evidence.places[leaders])
        parents = np.where(self._places.nominal, parents, parents.clip(0, 1))
        falling = self.falling(parents[0]) | self._several
        found = np.vstack([draws, self._steps(parents, draws, falling, 1, rng)])
        promise = self._promise(self._places.settled(found))
        parents = found[np.argsort(-promise, kind="stable")[:PARENTS]]
        closer = self._steps(parents, draws, falling, 0.5, rng)
        return self._places.settled(np.vstack([found, closer]))

    def best_first(self, candidates: Array, pending: Array) -> Array:
        """The candidates in order of promise, with these places in flight."""
        self._expect(pending)
        return candidates[np.argsort(-self._promise(candidates), kind="stable")]

    def _expect(self, pending: Array) -> None:
        if len(pending) != self._pending:
            self._pending, rows = len(pending), self._inputs(pending)
            for model in [*self._objectives, *self._bounds]:
                model.expect(rows)
            self._to_beat = self._best_so_far(rows)

    def _steps(
        self, parents: Array, draws: Array, falling: Array, size: float, rng: np.random.Generator
    ) -> Array:
        starts = parents[rng.integers(len(parents), size=STEPS)]
        sizes = size * np.exp(rng.uniform(*np.log(STEP_SIZES), size=(STEPS, 1)))
        spread = np.maximum(self._rows[:, :-1].std(axis=0), 1e-6)
        moved = starts + sizes * spread * rng.standard_normal(starts.shape)
        # A step stops at an end only where the loss falls towards it. Otherwise it bounces back,
        # or proposals would pile up on the ends of a range that makes no difference.
        if not self._several:
            moved = moved.clip(np.where(falling[0], 0, -np.inf), np.where(falling[1], 1, np.inf))
        moved = 1 - np.abs(1 - moved % 2)
        nominal = self._places.nominal
        moved = np.where(nominal, draws[rng.integers(len(draws), size=STEPS)], moved)
        share = np.where(nominal, 0.3, CHANGED_PARAMETERS / len(nominal))
        return np.where(rng.random(starts.shape) < share, moved, starts)

    def _promise(self, places: Array) -> Array:
        """The logarithm of the expected improvement, times the chance of meeting every bound."""
        rows = self._inputs(places)
        promise = np.zeros(len(rows))
        nearest_miss = self._inputs(self._evidence.places[self._evidence.order[:1]])
        for model in self._bounds:
            mean, error = model.predict(rows)
            # Until a trial meets the constraints, the aim is to miss them by less.
            if self._to_beat is None and (miss := model.mean(nearest_miss)[0]) > 0:
                promise += _log_improvement(miss - mean, error)
            else:
                promise += log_ndtr(-(mean + model.noise) / error)
        for model in self._failures:
            mean, error = model.predict(rows)
            promise += log_ndtr(-mean / error)
        if self._to_beat is not None:
            means, errors = np.stack([model.predict(rows) for model in self._objectives], axis=-1)
            if self._several:
                samples = means + EXPLORATION * errors * np.vstack([self._samples, -self._samples])
                gains = fronts.volumes(np.exp(samples) - LOG_SHIFT) - self._to_beat
                # Where no sample gains, the nearest miss decides.
                nearest = 1e-9 * np.exp(gains.max(axis=(0, 2)))
                promise += np.log(np.maximum(gains, 0).mean(axis=(0, 2)) + nearest)
            else:
                promise += _log_improvement(self._to_beat - means[:, 0], EXPLORATION * errors[:, 0])
        return promise.round(6)  # the last bits, in which processors differ, must not break a tie

    def _best_so_far(self, pending: Array) -> Array | None:
        """By the models, not by the noisy results. None while no trial meets the constraints."""
        evidence = self._evidence
        contenders = evidence.can_win if evidence.can_win.any() else evidence.violations == 0
        contenders = contenders & self._sound
        if not contenders.any():
            return None
        for model in [*self._bounds, *self._failures]:
            pending = pending[model.mean(pending) < 0]
        hopes = np.column_stack([model.mean(pending) for model in self._objectives])
        means = np.vstack([self._smoothed()[contenders], hopes])
        if self._several:
            return fronts.volumes(np.exp(means) - LOG_SHIFT).max(axis=0)
        return means.min(axis=0)

    def _log_costs(self) -> Array:
        """They are the same for costs of any scale and offset. A failure is the worst."""
        evidence = self._evidence
        costs = np.zeros_like(evidence.costs)
        for rows in evidence.generations():
            costs[rows] = evidence.scaled_costs(rows).clip(-LOG_SHIFT / 2, WORST)
        costs[evidence.failed] = np.maximum(costs.max(axis=0), fronts.CORNER)
        return np.log(costs + LOG_SHIFT)

    def _model(self, rows: Array, targets: Array) -> GaussianProcess:
        return GaussianProcess(rows, targets, self._nominal)

    def _inputs(self, places: Array) -> Array:
        return np.column_stack([self._places.filled(places), np.full(len(places), CURRENT)])

    def _nearest(self, rows: Array, centre: Array) -> np.ndarray:
        gaps = rows - self._inputs(centre[None])
        distances = np.where(self._nominal, 0.25 * (gaps != 0), np.square(gaps)).sum(axis=1)
        return np.argsort(distances.round(12), kind="stable")[:NEIGHBOURS]


def _squashed(excesses: Array) -> Array:
    """It keeps the sign, and tames the far misses."""
    typical = np.sort(np.abs(excesses))[(len(excesses) - 1) // 2] or 1
    return np.arcsinh(np.clip(excesses / (3 * typical), -WORST, WORST))


def _log_improvement(lead: Array, error: Array) -> Array:
    """log E[max(lead + error × a normal draw, 0)], in a form that does not underflow."""
    z = np.clip(lead / error, -1e3, 20)
    ratio = np.sqrt(np.pi / 2) * erfcx(-z / np.sqrt(2))  # Φ(z) / φ(z)
    return np.log(np.maximum(error, lead / 20)) - z * z / 2 + np.log1p(z * ratio)
