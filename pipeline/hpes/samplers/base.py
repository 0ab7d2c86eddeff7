"""What a sampler is: one class, with its settings and its traits."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from hashlib import blake2b
from itertools import chain
from random import Random
from typing import Any, ClassVar

from pydantic import ValidationError

from hpes.errors import UserError
from hpes.record import Definition, Trial
from hpes.samplers.points import TriedPoints
from hpes.samplers.positions import value_at
from hpes.task import Params
from hpes.validation import Table, explain

SAMPLERS: dict[str, type[Sampler]] = {}

PENALTY = 1e100
"""A cost this high, such as `sys.float_info.max`, counts as a failure."""

REDRAWS = 20
"""After this many draws of points that were tried, the space is gone through in order."""


class Sampler(ABC):
    """A subclass is known to configs by the `name` in its class statement."""

    name: ClassVar[str]

    Settings: ClassVar[type[Table]] = Table
    """The keys of the config's table that is named after the sampler."""

    adaptive: ClassVar[bool] = False
    """Whether it learns from results. Then at most `parallel` trials run at once, every run must
    measure the objectives, and poor runs can be stopped early."""

    exhaustive: ClassVar[bool] = False
    """Whether it visits a fixed list of points. They then share their seeds, to pair them, and the
    search goes on although its first trials fail, since those say little of the rest."""

    def __init_subclass__(cls, name: str) -> None:
        cls.name, SAMPLERS[name] = name, cls

    def __init__(
        self, definition: Definition, first: int = 0, tried: Sequence[Params] = ()
    ) -> None:
        """In a revised study it proposes from trial `first` on. `tried` has the points of the
        earlier trials that still count."""
        self.definition, self.first, self.tried = definition, first, tried
        self._tried_points = TriedPoints(definition.space, first, tried)
        self._start = [
            p for p in definition.start if not any(p.items() <= t.items() for t in tried)
        ]

    def starting_point(self, number: int) -> Params | None:
        """What the config's `start` gives this trial, which may be only some of its parameters."""
        index = number - self.first
        return self._start[index] if 0 <= index < len(self._start) else None

    @classmethod
    def check_settings(cls, table: Any) -> dict[str, Any]:
        """The settings, with every default filled in."""
        try:
            return cls.Settings.model_validate(table).model_dump()
        except ValidationError as error:
            raise UserError(explain(error, cls.name)) from None

    @classmethod
    def check(cls, definition: Definition) -> None:
        """Raises `UserError` for a study that it cannot sample."""
        if definition.points:
            raise UserError('points needs sampler = "grid"; to try points first, use start')

    @property
    def size(self) -> int | None:
        """How many points it has to propose, if they are limited."""
        return None

    def needs(self, number: int) -> int:
        """How many trials, counted from the first, must finish before this one is proposed."""
        return max(number - self.definition.parallel + 1, self.first) if self.adaptive else 0

    def random_point(self, number: int, *attempt: int) -> Params:
        """A stream for each parameter: studies whose spaces overlap then share their draws."""
        seed = self.definition.seed
        return {
            name: value_at(dimension, Random(derive_seed(seed, number, name, *attempt)).random())
            for name, dimension in self.definition.space.items()
        }

    def first_new(self, candidates: Iterable[Params], points: Sequence[Params]) -> Params:
        """The first candidate that is not among the `points` so far, or else a random point that
        is not. A point is repeated only once the space is used up."""
        attempts = [(), *((attempt,) for attempt in range(REDRAWS))]
        draws = (self.random_point(len(points), *attempt) for attempt in attempts)
        return self._tried_points.first_new(chain(candidates, draws), points)

    def favourites(self, trials: Sequence[Trial]) -> list[int]:
        """The numbers of the trials that it expects most of, best first, if it knows better than
        their own results. The rerank takes them up."""
        return []

    @abstractmethod
    def propose(self, number: int, finished: Sequence[Trial], points: Sequence[Params]) -> Params:
        """The point of trial `number`, given the points of all trials before it.

        Parameters whose `when` is not met are dropped from it afterwards.

        At least the first `needs(number)` trials are in `finished`. Reading further would make the
        study depend on the speed of its workers.
        """


def derive_seed(*path: int | str) -> int:
    """A seed below 2³¹, which every library accepts."""
    digest = blake2b("/".join(map(str, path)).encode(), digest_size=4).digest()
    return int.from_bytes(digest) >> 1
