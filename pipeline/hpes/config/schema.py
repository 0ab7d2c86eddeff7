"""The keys of a config, checked without loading its task."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    model_validator,
)

from hpes.config.space import Number, SpaceEntry
from hpes.errors import check_name, suggest
from hpes.goal import Bounds, Goal
from hpes.samplers import SAMPLERS
from hpes.samplers.pruning import Stopping
from hpes.validation import Table, show

MAX_TRIALS = 1_000_000
MAX_SEEDS = 10_000
MAX_PARAMETERS = 200
MAX_OBJECTIVES = 10
DEFAULT_TRIALS = 60

_SECONDS_IN = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400}


def _seconds(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if not (match := re.fullmatch(r"(\d*\.?\d+) *(s|m|min|h|d)?", value.strip().lower())):
        raise ValueError(f'{show(value)} is not a time such as 90, "90s", "10m" or "2h"')
    return float(match[1]) * _SECONDS_IN[match[2] or "s"]


Name = Annotated[str, AfterValidator(check_name)]
Point = dict[Name, JsonValue]
Space = dict[Name, SpaceEntry]
Seeds = Annotated[int, Field(ge=1, le=MAX_SEEDS)]
Seconds = Annotated[float, Field(gt=0, le=1e9), BeforeValidator(_seconds)]


class Rescore(Table):
    top: Annotated[int, Field(ge=1, le=100)] | None = None
    """How many trials are reranked. By default it grows with the length of the search."""
    rerank_seeds: Seeds = 2
    final_seeds: Seeds = 10
    front: Annotated[int, Field(ge=1, le=100)] = 10
    """With several objectives, this many points of the front are rescored, in place of `top`."""
    front_seeds: Seeds = 5
    """How many of the final seeds the front's points get, other than the winner."""


def _switch(value: Any) -> Any:
    return {} if value is True else None if value is False else value


def _sampler_name(given: str) -> str:
    if (name := given.strip().lower()) not in SAMPLERS:
        raise ValueError(f"there is no sampler {show(given)}; {suggest(name, SAMPLERS)}")
    return name


def _direction(given: Any) -> Any:
    word = given.strip().lower() if isinstance(given, str) else given
    return word[:3] if word in ("minimise", "minimize", "maximise", "maximize") else word


Direction = Annotated[Literal["min", "max"], BeforeValidator(_direction)]


class Constraint(Table):
    min: Number | None = None
    max: Number | None = None

    @model_validator(mode="before")
    @classmethod
    def _require_bound(cls, entry: Any) -> Any:
        if not (entry and isinstance(entry, dict | cls)):
            raise ValueError(f"{show(entry)} should be a table such as {{ max = 60 }}")
        return entry

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"min = {self.min} must not exceed max = {self.max}")
        return self


class Recorded(Table):
    """In a winner's config: what `hpes run` should find again."""

    measures: dict[Name, Number] = {}
    files: dict[str, str] = {}
    """A digest of each source and data file."""
    machine: str = ""
    """A digest of the name of the machine that measured them."""
    none: list[Name] = []
    """The parameters whose value is None, which TOML cannot hold."""


class Config(Table):
    task: str
    trials: Annotated[int, Field(ge=1, le=MAX_TRIALS)] | None = None
    seed: Annotated[int, Field(ge=0)] = 0
    sampler: Annotated[str, AfterValidator(_sampler_name)] = "tpe"
    seeds: Seeds = 1
    parallel: Annotated[int, Field(ge=1, le=10_000)] = 8
    objectives: dict[Name, Direction] = Field(
        {"loss": "min"}, min_length=1, max_length=MAX_OBJECTIVES
    )
    constraints: dict[Name, Constraint] = {}
    target: Number | None = None
    inputs: list[str] = []
    recorded: Recorded | None = None
    trial_timeout: Seconds | None = None
    time_budget: Seconds | None = None
    fixed: Point = {}
    space: Annotated[Space, Field(max_length=MAX_PARAMETERS)] = {}
    point: Point = {}
    points: list[Point] = []
    start: list[Point] = []
    stopping: Annotated[Stopping | None, BeforeValidator(_switch)] = None
    rescore: Annotated[Rescore | None, BeforeValidator(_switch)] = Rescore()

    settings: dict[str, Any] = Field({}, exclude=True)
    """The tables that are named after samplers, such as [tpe]. Each sampler checks its own."""
    study: str = Field(exclude=True)
    folder: Path = Field(exclude=True)
    """Where a relative `task` starts from."""
    objective: Any = Field(None, exclude=True, repr=False)
    """The task itself, when it was given as a Python object."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        listed = {name for point in self.points for name in point}
        tables = {"[fixed]": self.fixed.keys(), "[space]": self.space.keys(), "points": listed}
        for one, other in [("[fixed]", "[space]"), ("[space]", "points")]:
            for name in set(tables[one]) & set(tables[other]):
                raise ValueError(f"{name} is in both {one} and {other}; keep one")
        if self.target is not None and len(self.objectives) > 1:
            raise ValueError(
                f"target = {self.target} needs a single objective; make the others constraints"
            )
        return self

    @property
    def goal(self) -> Goal:
        bounds = {name: Bounds(each.min, each.max) for name, each in self.constraints.items()}
        return Goal(dict(self.objectives), bounds)

    @classmethod
    def known_keys(cls) -> list[str]:
        return [*super().known_keys(), *SAMPLERS]
