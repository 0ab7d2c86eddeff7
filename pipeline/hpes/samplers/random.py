"""Random search."""

import random
from collections.abc import Sequence

from hpes.record import Trial
from hpes.samplers.base import Sampler, derive_seed
from hpes.samplers.positions import value_at
from hpes.task import Params


class RandomSampler(Sampler, name="random"):
    """Uniform draws, after the starting points. Draws also fill in what those leave out."""

    def propose(self, number: int, finished: Sequence[Trial], points: Sequence[Params]) -> Params:
        seed, space = self.definition.seed, self.definition.space
        # A stream for each parameter: studies whose spaces overlap then share their draws.
        point = {
            name: value_at(dimension, random.Random(derive_seed(seed, number, name)).random())
            for name, dimension in space.items()
        }
        return point | (self.starting_point(number) or {})
