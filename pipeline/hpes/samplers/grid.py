"""Grid search."""

import functools
import itertools
from collections.abc import Iterator, Sequence

from hpes.errors import UserError
from hpes.record import Definition, Trial
from hpes.samplers.base import Sampler
from hpes.samplers.points import all_points, count_points, identity
from hpes.samplers.positions import size_of
from hpes.task import Params


class GridSampler(Sampler, name="grid"):
    """Each listed point with each combination of the space. The last parameter varies fastest."""

    exhaustive = True

    def __init__(
        self, definition: Definition, first: int = 0, tried: Sequence[Params] = ()
    ) -> None:
        super().__init__(definition, first, tried)
        self._names = definition.varied
        self._tried = {identity(point, self._names) for point in tried}
        self._listed = list({identity(p, self._names): p for p in definition.points}.values())
        self._remaining, self._next = self._untried(), first

    @classmethod
    def check(cls, definition: Definition) -> None:
        if definition.start:
            raise UserError("a grid has no start; list its points in points")
        for name, dimension in definition.space.items():
            if size_of(dimension) is None:
                raise UserError(f"space.{name}: a grid needs choices, integers or a step")

    @functools.cached_property
    def size(self) -> int:
        space, listed = self.definition.space, self._listed or [{}]
        return sum(count_points(space, point) for point in listed) - len(self._tried)

    def propose(self, number: int, finished: Sequence[Trial], points: Sequence[Params]) -> Params:
        if number < self._next:
            self._remaining, self._next = self._untried(), self.first
        point = next(itertools.islice(self._remaining, number - self._next, None))
        self._next = number + 1
        return point

    def _untried(self) -> Iterator[Params]:
        for listed in self._listed or [{}]:
            for point in all_points(self.definition.space, listed):
                if identity(point, self._names) not in self._tried:
                    yield point
