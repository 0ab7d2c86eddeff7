"""Random search."""

from collections.abc import Sequence

from hpes.record import Trial
from hpes.samplers.base import Sampler
from hpes.task import Params


class RandomSampler(Sampler, name="random"):
    """Uniform draws, after the starting points. Draws also fill in what those leave out."""

    def propose(self, number: int, finished: Sequence[Trial], points: Sequence[Params]) -> Params:
        if (start := self.starting_point(number)) is not None:
            return self.random_point(number) | start
        return self.first_new([], points)
