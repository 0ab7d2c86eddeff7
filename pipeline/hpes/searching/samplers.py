"""Samplers say which point each trial tries. They know nothing of stores, workers or time."""

import math
import random
from collections.abc import Sequence
from typing import Protocol

from hpes.record import Definition, Trial
from hpes.searching.seeds import derive_seed
from hpes.searching.space import nth_value, size_of, value_at
from hpes.task import Params


class Sampler(Protocol):
    def needs(self, number: int) -> int:
        """How many trials, counted from the first, must finish before this one is proposed."""

    def propose(self, number: int, finished: Sequence[Trial], points: Sequence[Params]) -> Params:
        """The point of trial `number`, given the points of all trials before it.

        At least the first `needs(number)` trials are in `finished`. Reading further would make the
        study depend on the speed of its workers.
        """


def make_sampler(definition: Definition) -> Sampler:
    if definition.sampler == "tpe":
        from hpes.searching.tpe import TpeSampler

        return TpeSampler(definition)
    return GridSampler(definition) if definition.sampler == "grid" else RandomSampler(definition)


class RandomSampler:
    """Uniform draws, after the starting points. Draws also fill in what those leave out."""

    def __init__(self, definition: Definition) -> None:
        self._definition = definition

    def needs(self, number: int) -> int:
        return 0

    def propose(self, number: int, finished: Sequence[Trial], points: Sequence[Params]) -> Params:
        seed, space, starts = self._definition.seed, self._definition.space, self._definition.points
        # A stream for each parameter: studies whose spaces overlap then share their draws.
        point = {
            name: value_at(dimension, random.Random(derive_seed(seed, number, name)).random())
            for name, dimension in space.items()
        }
        return point | (starts[number] if number < len(starts) else {})


class GridSampler:
    """Each listed point with each combination of the space. The last parameter varies fastest."""

    def __init__(self, definition: Definition) -> None:
        self._definition = definition

    def needs(self, number: int) -> int:
        return 0

    def propose(self, number: int, finished: Sequence[Trial], points: Sequence[Params]) -> Params:
        point = {}
        for name, dimension in reversed(self._definition.space.items()):
            number, index = divmod(number, size_of(dimension) or 1)
            point[name] = nth_value(dimension, index)
        listed = self._definition.points[number] if self._definition.points else {}
        return listed | dict(reversed(point.items()))


def grid_size(definition: Definition) -> int:
    sizes = (size_of(dimension) or 1 for dimension in definition.space.values())
    return max(len(definition.points), 1) * math.prod(sizes)
