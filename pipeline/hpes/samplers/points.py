"""Listing the points of a finite space, and telling new points from those that were tried."""

import itertools
import json
import math
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from graphlib import TopologicalSorter

from hpes.errors import UserError
from hpes.record import Dimension
from hpes.samplers.positions import nth_value, size_of
from hpes.space import active, is_active
from hpes.task import Params

type Space = Mapping[str, Dimension]

MAX_BRANCHES = 20_000


def identity(point: Params, names: Iterable[str]) -> Hashable:
    """Equal for points that agree on these parameters. 1 is 1.0, but is not `true`."""
    return tuple(
        (name, point[name] if type(point[name]) in (int, float) else json.dumps(point[name]))
        for name in names
        if name in point
    )


def all_points(space: Space, given: Params) -> Iterator[Params]:
    """Each point once, with the last parameter varying fastest, and those that a `when` names
    slowest. Of a continuous range it takes only the low end."""
    for branch, sizes in _branches(space, given):
        for number in range(math.prod(sizes.values())):
            point = dict(branch)
            for name in reversed(sizes):
                number, index = divmod(number, sizes[name])
                point[name] = nth_value(space[name], index)
            yield given | {name: point[name] for name in space if name in point}


def count_points(space: Space, given: Params) -> int:
    """How many points `all_points` gives."""
    total = 0
    for branches, (_, sizes) in enumerate(_branches(space, given)):
        if branches == MAX_BRANCHES:
            raise UserError(
                f"the parameters that `when` names have over {MAX_BRANCHES:,} combinations, "
                "which is too many for a grid"
            )
        total += math.prod(sizes.values())
    return total


def _branches(space: Space, given: Params) -> Iterator[tuple[Params, dict[str, int]]]:
    """Each setting of the parameters that a `when` names, and the sizes of the others under it."""
    named = {parent for dimension in space.values() for parent in dimension.when}
    order = TopologicalSorter({name: space[name].when for name in sorted(space)}).static_order()

    def extend(point: Params, parents: Sequence[str]) -> Iterator[Params]:
        if not parents:
            yield point
        elif not is_active(name := parents[0], space, point):
            yield from extend(point, parents[1:])
        else:
            for index in range(size_of(space[name]) or 1):
                yield from extend(point | {name: nth_value(space[name], index)}, parents[1:])

    for branch in extend(given, [name for name in order if name in named and name in space]):
        free = (name for name in space if name not in named and is_active(name, space, branch))
        yield branch, {name: size_of(space[name]) or 1 for name in free}


class TriedPoints:
    """Keeps a sampler from spending a trial on a repeat while new points remain."""

    def __init__(self, space: Space, first: int, tried: Sequence[Params]) -> None:
        self._space, self._next = space, first
        self._seen = {identity(point, space) for point in tried}
        self._listing = all_points(space, {})
        self._spare = next(self._listing, None)

    def first_new(self, candidates: Iterable[Params], points: Sequence[Params]) -> Params:
        """The first candidate that is not among the study's `points`, or else any point that is
        not. When the space is used up, it is the first candidate."""
        space = self._space
        self._seen.update(identity(point, space) for point in points[self._next :])
        self._next = max(self._next, len(points))
        remaining = (active(space, candidate) for candidate in candidates)
        favourite = next(remaining)
        for point in itertools.chain([favourite], remaining):
            if identity(point, space) not in self._seen:
                return point
        while self._spare is not None and identity(self._spare, space) in self._seen:
            self._spare = next(self._listing, None)
        return favourite if self._spare is None else self._spare
