"""Grid search."""

import math
from collections.abc import Sequence

from hpes.errors import UserError
from hpes.record import Definition, Trial
from hpes.samplers.base import Sampler
from hpes.samplers.positions import nth_value, size_of
from hpes.task import Params


class GridSampler(Sampler, name="grid"):
    """Each listed point with each combination of the space. The last parameter varies fastest."""

    exhaustive = True

    @classmethod
    def check(cls, definition: Definition) -> None:
        if definition.start:
            raise UserError("a grid has no start; list its points in points")
        for name, dimension in definition.space.items():
            if size_of(dimension) is None:
                raise UserError(f"space.{name}: a grid needs choices, integers or a step")

    @property
    def size(self) -> int:
        sizes = (size_of(dimension) or 1 for dimension in self.definition.space.values())
        return max(len(self.definition.points), 1) * math.prod(sizes)

    def propose(self, number: int, finished: Sequence[Trial], points: Sequence[Params]) -> Params:
        point = {}
        for name, dimension in reversed(self.definition.space.items()):
            number, index = divmod(number, size_of(dimension) or 1)
            point[name] = nth_value(dimension, index)
        listed = self.definition.points[number] if self.definition.points else {}
        return listed | dict(reversed(point.items()))
