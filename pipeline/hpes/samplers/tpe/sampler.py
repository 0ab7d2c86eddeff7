"""hyperopt's tree-structured Parzen estimator, made repeatable in parallel, and refined.

A trial is proposed from the results of a fixed number of earlier trials alone, with those in
between shown as pending, and from a seed of its own. So it does not matter which came in first.
"""

import math
from collections.abc import Sequence
from typing import Annotated

from pydantic import Field
lazy import numpy as np
lazy from scipy.stats.qmc import Sobol

from hpes.record import Choices, Definition, Trial
from hpes.samplers.base import Sampler, derive_seed
from hpes.samplers.positions import size_of, value_at
from hpes.task import Params
from hpes.validation import Table
lazy from hpes.samplers.tpe.gaussian_process import Array
lazy from hpes.samplers.tpe.history import Evidence, History
lazy from hpes.samplers.tpe.parzen import draw_indices, draw_positions
lazy from hpes.samplers.tpe.places import Places
lazy from hpes.samplers.tpe.refinement import Neighbourhood

MAX_GOOD = 25
"""hyperopt counts no more trials than this as good."""

MAX_PENDING = 64
"""Of the trials in flight, TPE is shown this many of the latest."""

BATCHES = (1, 2, 4, 8)
BATCH_GROWS_EVERY = 64
"""In a long search one result changes little, so several proposals share a fitted model."""

RESULTS_PER_PENDING = 4
"""Early on, when each result teaches most, there is one trial in flight for this many trials."""


class TpeSettings(Table):
    startup: Annotated[int, Field(ge=1)] = 6
    """Trials are spread evenly over the space until this many results are visible."""
    gamma: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 0.6
    """The best gamma × √n of n trials count as good."""
    candidates: Annotated[int, Field(ge=1, le=10_000)] = 12
    reach: Annotated[float, Field(ge=0.001, le=1)] = 0.2
    """TPE looks this share of a range beyond the good trials, and no further,"""
    survey_every: Annotated[int, Field(ge=1)] = 8
    """except in one trial of this many, when it looks at the whole range."""
    refine: bool = True
    """Whether a model of the nearest trials moves each of the other proposals to a better spot."""


class TpeSampler(Sampler, name="tpe"):
    Settings = TpeSettings
    adaptive = True

    def __init__(
        self, definition: Definition, first: int = 0, tried: Sequence[Params] = ()
    ) -> None:
        super().__init__(definition, first, tried)
        self._settings = TpeSettings(**definition.settings)
        self._sobol = Sobol(len(definition.space), rng=derive_seed(definition.seed, "startup"))
        self._places = Places(definition.space)
        self._history = History(definition.goal, self._places)
        self._batch: tuple[int, Neighbourhood, Array] | None = None

    def needs(self, number: int) -> int:
        parallel = self.definition.parallel
        if number < parallel:
            return self.first
        in_flight = min(max(number // RESULTS_PER_PENDING, math.ceil(parallel / 4)), parallel)
        return max(number - in_flight + 1, self.first)

    def propose(self, number: int, finished: Sequence[Trial], points: Sequence[Params]) -> Params:
        settings, places, history = self._settings, self._places, self._history
        size = BATCHES[min(number // BATCH_GROWS_EVERY, len(BATCHES) - 1)]
        first = max(number - number % size, self.first)
        history.extend(finished[history.seen : self.needs(first)])
        if (start := self.starting_point(number)) is not None:
            return self._spread(number) | start
        if len(history.results) < settings.startup or not history.has_success or not places.space:
            return self.first_new([self._spread(number)], points)

        in_flight = points[max(history.seen, first - MAX_PENDING) : number]
        pending = np.reshape([places.of(point) for point in in_flight], (-1, len(places.space)))
        surveying = number % settings.survey_every == 0
        if surveying or not settings.refine:
            draws = self._draws(number, Evidence(history.results), pending, surveying)
            return self.first_new(map(places.point, places.settled(draws)), points)
        if self._batch is None or self._batch[0] != first:
            self._batch = first, *self._refine(first, pending[: len(pending) + first - number])
        _, around, candidates = self._batch
        return self.first_new(map(places.point, around.best_first(candidates, pending)), points)

    def _refine(self, number: int, pending: Array) -> tuple[Neighbourhood, Array]:
        evidence = Evidence(self._history.results)
        draws = self._draws(number, evidence, pending, surveying=False)
        around = Neighbourhood(evidence, self._places, draws[0])
        return around, around.candidates(draws, pending, self._rng("refine", number))

    def _rng(self, *path: int | str) -> np.random.Generator:
        return np.random.default_rng(derive_seed(self.definition.seed, *path))

    def favourites(self, trials: Sequence[Trial]) -> list[int]:
        """By what the trials around each one say of it, which is less noisy than its own result."""
        history = History(self.definition.goal, self._places)
        history.extend(trials)
        can_win = any(result.can_win for result in history.results)
        if not (self._settings.refine and self._places.space and can_win):
            return []
        evidence = Evidence(history.results)
        best = evidence.places[evidence.order[0]]
        return evidence.numbers[Neighbourhood(evidence, self._places, best).favourites()].tolist()

    def _draws(self, number: int, evidence: Evidence, pending: Array, surveying: bool) -> Array:
        """TPE's candidates, its own choice first. Failed and pending trials count as bad."""
        settings, rng = self._settings, self._rng("tpe", number)
        count = min(math.ceil(settings.gamma * math.sqrt(number)), MAX_GOOD)
        is_good = np.zeros(len(evidence.places), bool)
        is_good[evidence.order[: count * evidence.costs.shape[1]]] = True
        is_good &= ~evidence.failed
        others = np.vstack([evidence.places[~is_good], pending])
        columns = []
        for index, dimension in enumerate(self._places.space.values()):
            good, bad = evidence.places[is_good, index], others[:, index]
            good, bad = good[~np.isnan(good)], bad[~np.isnan(bad)]
            if isinstance(dimension, Choices):
                size = len(dimension.choices)
                columns.append(draw_indices(good, bad, size, settings.candidates, rng))
                continue
            good, low, high = good.clip(0, 1), 0.0, 1.0
            if len(good) and not surveying:
                # Its kernels are no narrower than a fixed share of its prior, so only a prior
                # around the good trials lets it close in.
                reach = settings.reach + 0.5 / (size_of(dimension) or math.inf)
                low, high = max(good.min() - reach, 0), min(good.max() + reach, 1)
            columns.append(draw_positions(good, bad, low, high, settings.candidates, rng))
        return np.column_stack(columns)

    def _spread(self, number: int) -> Params:
        """A point of a scrambled Sobol sequence, which leaves smaller gaps than random draws."""
        space, sobol = self._places.space, self._sobol
        if sobol.num_generated > number:
            sobol.reset()
        if sobol.num_generated < number:
            sobol.fast_forward(number - sobol.num_generated)
        positions = zip(space.items(), sobol.random(1)[0].tolist(), strict=True)
        return {name: value_at(dimension, position) for (name, dimension), position in positions}
