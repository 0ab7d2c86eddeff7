"""hyperopt's tree-structured Parzen estimator, made repeatable in parallel.

Trial n is proposed from the results of trials up to n − parallel alone, with those in between
shown as pending, and from a seed of its own. So it does not matter which results came in first.
"""

import math
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import Field
lazy import numpy as np
lazy from hyperopt import Domain, Trials, hp, tpe
lazy from scipy.stats.qmc import Sobol

from hpes.record import Choices, Definition, Range, Trial
from hpes.samplers.base import Sampler, derive_seed
from hpes.samplers.positions import index_of, position_of, size_of, value_at
from hpes.task import Params
from hpes.validation import Table
lazy from hpes.samplers.refinement import Neighbourhood

Standing = tuple[float, float]
"""Orders trials, best first: by how far they got, and then by their loss at that point."""

NO_RESULT: Standing = (0, 0)

MAX_GOOD = 25
"""hyperopt counts no more trials than this as good."""


class TpeSettings(Table):
    startup: Annotated[int, Field(ge=1)] = 6
    """Trials are spread evenly over the space until this many results are visible."""
    gamma: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 0.6
    """The best gamma × √n of n trials count as good."""
    candidates: Annotated[int, Field(ge=1, le=10_000)] = 5
    reach: Annotated[float, Field(ge=0.001, le=1)] = 0.2
    """TPE looks this share of a range beyond the good trials, and no further,"""
    survey_every: Annotated[int, Field(ge=1)] = 4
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
        self._sobol = Sobol(len(definition.space), rng=derive_seed(definition.seed, "startup"))
        self._documents: list[dict[str, Any]] = []
        self._standings: list[Standing] = []
        self._places: list[list[float]] = []
        # Sorted, because the order in which a config lists its space is no part of a definition.
        self._space = dict(sorted(definition.space.items()))
        self._ranges = {name: d for name, d in self._space.items() if isinstance(d, Range)}
        self._results_seen = 0
        self._informative = 0

    def propose(self, number: int, finished: Sequence[Trial], points: Sequence[Params]) -> Params:
        definition, settings = self.definition, self.definition.settings
        self._observe(finished[self._results_seen : self.needs(number)], points)
        if (start := self.starting_point(number)) is not None:
            return self._spread(number) | start
        if self._informative < settings["startup"] or not definition.space:
            return self._spread(number)

        # TPE uses only the order of the losses. Ranks leave it no ties, which NumPy's sort would
        # break differently on different processors.
        order = sorted(range(number), key=self._standings.__getitem__)
        for rank, index in enumerate(order):
            self._documents[index]["result"]["loss"] = rank
        good = order[: min(math.ceil(settings["gamma"] * math.sqrt(number)), MAX_GOOD)]
        surveying = number % settings["survey_every"] == 0
        priors = {name: self._prior(name, [] if surveying else good) for name in definition.space}

        history = Trials(refresh=False)
        history._trials = self._documents  # inserting them would validate each one again
        (suggestion,) = tpe.suggest(
            [number],
            Domain(None, priors),
            history,
            derive_seed(definition.seed, "tpe", number),
            n_startup_jobs=0,
            n_EI_candidates=settings["candidates"],
            gamma=settings["gamma"],
            verbose=False,
        )
        point = {}
        for name, dimension in definition.space.items():
            (value,) = suggestion["misc"]["vals"][name]
            if isinstance(dimension, Choices):
                point[name] = dimension.choices[value]
            else:
                point[name] = value_at(dimension, value)
        if settings["refine"] and self._ranges and not surveying:
            point |= self._refined(number, point)
        return point

    def _refined(self, number: int, point: Params) -> Params:
        """Better values nearby for the ranges. The choices stay TPE's."""
        seen, ranges = self._results_seen, self._ranges
        standings = self._standings[:seen]
        rank_of = {standing: rank for rank, standing in enumerate(sorted(standings))}
        ranks = np.array([rank_of[standing] for standing in standings])
        places = np.array([*self._places, self._place(self._values(point))])
        choices = np.s_[:, len(ranges) :]
        places[choices] = places[choices] == places[choices][-1]  # the proposal's option, or not
        rng = np.random.default_rng(derive_seed(self.definition.seed, "refine", number))
        around = Neighbourhood(places[-1], places[:seen], ranks, places[seen:-1], rng)

        candidates = around.candidates().clip(0, 1)
        candidates[choices] = 1
        for positions, dimension in zip(candidates.T, ranges.values(), strict=False):
            if size_of(dimension):
                positions[:] = [position_of(dimension, value_at(dimension, p)) for p in positions]
        best = candidates[around.most_promising(candidates)].tolist()
        return {name: value_at(ranges[name], p) for name, p in zip(ranges, best, strict=False)}

    def _place(self, values: dict[str, list[Any]]) -> list[float]:
        """The position in each range, and then the index of each choice."""
        names = dict.fromkeys([*self._ranges, *self._space])
        return [float(values[name][0]) if values[name] else 0.5 for name in names]

    def _prior(self, name: str, around: Sequence[int]) -> Any:
        """hyperopt sees a choice as an index, and a range as positions from 0 to 1.

        Its kernels are no narrower than a fixed share of the prior, so a prior around the good
        trials lets it close in. One that juts out of the range lets it try the very end.
        """
        dimension = self.definition.space[name]
        if isinstance(dimension, Choices):
            return hp.randint(name, len(dimension.choices))
        positions = [p for number in around for p in self._documents[number]["misc"]["vals"][name]]
        if not positions:
            return hp.uniform(name, 0, 1)
        half_step = 0.5 / (size_of(dimension) or math.inf)
        reach = self.definition.settings["reach"] + half_step
        return hp.uniform(name, min(positions) - reach, max(positions) + reach)

    def _spread(self, number: int) -> Params:
        """A point of a scrambled Sobol sequence, which leaves smaller gaps than random draws."""
        space, sobol = self.definition.space, self._sobol
        if sobol.num_generated > number:
            sobol.reset()
        if sobol.num_generated < number:
            sobol.fast_forward(number - sobol.num_generated)
        positions = dict(zip(self._space, sobol.random(1)[0].tolist(), strict=True))
        return {name: value_at(dimension, positions[name]) for name, dimension in space.items()}

    def _observe(self, newly_visible: Sequence[Trial], points: Sequence[Params]) -> None:
        for number in range(len(self._documents), len(points)):
            values = self._values(points[number])
            self._documents.append(_document(number, values))
            self._standings.append(NO_RESULT)
            self._places.append(self._place(values))
        for trial in newly_visible:
            self._standings[trial.number] = standing = _standing(trial)
            self._informative += standing != NO_RESULT
        self._results_seen += len(newly_visible)

    def _values(self, point: Params) -> dict[str, list[Any]]:
        """As hyperopt holds them."""
        values: dict[str, list[Any]] = {}
        for name, dimension in self.definition.space.items():
            if point.get(name) not in dimension:  # its job document was malformed
                values[name] = []
            elif isinstance(dimension, Choices):
                values[name] = [index_of(dimension, point[name])]
            else:
                values[name] = [position_of(dimension, point[name])]
        return values


def _document(number: int, values: dict[str, list[Any]]) -> dict[str, Any]:
    numbers = {name: [number] * len(value) for name, value in values.items()}
    misc = {"tid": number, "idxs": numbers, "vals": values}
    return {"tid": number, "misc": misc, "result": {}}


def _standing(trial: Trial) -> Standing:
    """Failed trials come last, with the pending ones, so TPE steers away from both."""
    if trial.loss is not None:
        return -math.inf, trial.loss
    if trial.state != "stopped":
        return NO_RESULT
    stopped = (run.progress for run in trial.runs if run.state == "stopped" and run.progress)
    return max(((-len(losses), losses[-1]) for losses in stopped), default=NO_RESULT)
