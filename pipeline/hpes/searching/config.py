"""A study's TOML config, checked without loading its task."""

import json
import math
import re
import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    ValidationError,
    model_validator,
)

from hpes.errors import UserError
from hpes.record import Choices, Dimension, Range
from hpes.task import Params

MAX_TRIALS = 1_000_000
MAX_SEEDS = 10_000
MAX_PARAMETERS = 200
MAX_NAME_LENGTH = 100
MAX_CONFIG_BYTES = 10_000_000
DEFAULT_TRIALS = 60

MISPLACED = "a setting of the study goes above the first [table]"

_SECONDS_IN = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400}

_PACKAGE = Path(__file__).parents[1]
# A wheel ships the configs inside the package; a checkout has them at its root.
BUNDLED = next((p for p in [_PACKAGE / "configs"] if p.is_dir()), _PACKAGE.parents[1] / "configs")


def show(value: Any) -> str:
    """A value as a config would spell it."""
    text = json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= 80 else f"{text[:77]}..."


def _finite_number(value: Any) -> Any:
    if type(value) is bool or not isinstance(value, int | float):
        raise ValueError(f"{show(value)} is not a number")
    if not abs(value) < 2**63:
        raise ValueError(f"{value} is not a finite number of usable size")
    return value


def _printable(name: str) -> str:
    if not name.isprintable() or not 0 < len(name) <= MAX_NAME_LENGTH:
        raise ValueError(f"{name!r} must be 1 to {MAX_NAME_LENGTH} printable characters")
    return name


def _seconds(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if not (match := re.fullmatch(r"(\d*\.?\d+) *(s|m|min|h|d)?", value.strip().lower())):
        raise ValueError(f'{show(value)} is not a time such as 90, "90s", "10m" or "2h"')
    return float(match[1]) * _SECONDS_IN[match[2] or "s"]


Number = Annotated[int | float, BeforeValidator(_finite_number)]
Name = Annotated[str, AfterValidator(_printable)]
Point = dict[Name, JsonValue]
Seeds = Annotated[int, Field(ge=1, le=MAX_SEEDS)]
Seconds = Annotated[float, Field(gt=0, le=1e9), BeforeValidator(_seconds)]


class _Table(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        known = [name for name, field in cls.model_fields.items() if not field.exclude]
        for key in table.keys() - cls.model_fields.keys():
            close = get_close_matches(str(key).lower(), known, n=1)
            hint = f"did you mean {close[0]}?" if close else f"the keys are {', '.join(known)}"
            raise ValueError(f"unknown key {key} = {show(table[key])}; {hint}")
        return table


class SpaceEntry(_Table):
    low: Number | None = None
    high: Number | None = None
    log: bool = False
    step: Number | None = None
    choices: Annotated[list[JsonValue], Field(min_length=1)] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        low, high, step = self.low, self.high, self.step
        if self.choices is not None:
            if self.model_fields_set != {"choices"}:
                raise ValueError("give either choices or a range, not both")
            if len(set(map(json.dumps, self.choices))) < len(self.choices):
                raise ValueError(f"choices = {show(self.choices)} repeats a value")
        elif low is None or high is None:
            raise ValueError("give both low and high, or choices")
        elif low >= high:
            raise ValueError(f"low = {low} must be less than high = {high}")
        elif self.log and low <= 0:
            raise ValueError(f"a log range must lie above 0, but low = {low}")
        elif step is not None:
            if self.log:
                raise ValueError(f"step = {step} does not go with log = true; list choices instead")
            steps = (high - low) / step if step > 0 else 0
            if not 0.5 < steps < 2**53 or not math.isclose(steps, round(steps)):
                raise ValueError(f"step = {step} does not lead from low = {low} to high = {high}")
        return self

    @property
    def dimension(self) -> Dimension:
        if self.low is None or self.high is None:
            return Choices(self.choices or [])
        integer = all(isinstance(value, int) for value in (self.low, self.high, self.step or 1))
        return Range(self.low, self.high, self.log, self.step, integer)


class TpeSettings(_Table):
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


class Stopping(_Table):
    leaders: Annotated[int, Field(ge=1)] = 2
    """A run is measured against this many best trials."""
    pace: Annotated[float, Field(ge=0, le=1)] = 0.5
    """A run is hopeless once it learns at less than this share of each leader's speed."""
    grace: Annotated[float, Field(ge=0, le=1)] = 0.2
    """The share of its reports before which no run is stopped."""


class Rescore(_Table):
    top: Annotated[int, Field(ge=1, le=100)] = 3
    rerank_seeds: Seeds = 2
    final_seeds: Seeds = 10


def _switch(value: Any) -> Any:
    return {} if value is True else None if value is False else value


def _lowercase(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


class Config(_Table):
    task: str
    trials: Annotated[int, Field(ge=1, le=MAX_TRIALS)] | None = None
    seed: Annotated[int, Field(ge=0)] = 0
    sampler: Annotated[Literal["tpe", "random", "grid"], BeforeValidator(_lowercase)] = "tpe"
    seeds: Seeds = 1
    parallel: Annotated[int, Field(ge=1, le=10_000)] = 8
    trial_timeout: Seconds | None = None
    time_budget: Seconds | None = None
    fixed: Point = {}
    space: Annotated[dict[Name, SpaceEntry], Field(max_length=MAX_PARAMETERS)] = {}
    point: Point = {}
    points: list[Point] = []
    start: list[Point] = []
    tpe: TpeSettings = TpeSettings()
    stopping: Annotated[Stopping | None, BeforeValidator(_switch)] = Stopping()
    rescore: Annotated[Rescore | None, BeforeValidator(_switch)] = Rescore()

    study: str = Field(exclude=True)
    folder: Path = Field(exclude=True)
    """Where a relative `task` starts from."""
    pickled: bytes | None = Field(None, exclude=True, repr=False)
    """The task itself, when it was given as a Python object."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        listed = {name for point in self.points for name in point}
        tables = {"[fixed]": self.fixed.keys(), "[space]": self.space.keys(), "points": listed}
        for one, other in [("[fixed]", "[space]"), ("[space]", "points")]:
            for name in set(tables[one]) & set(tables[other]):
                raise ValueError(f"{name} is in both {one} and {other}; keep one")
        if self.sampler != "grid":
            if self.points:
                raise ValueError('points needs sampler = "grid"; to try points first, use start')
            return self
        if self.start:
            raise ValueError("a grid has no start; list its points in points")
        return self


def load_config(
    source: str | Path,
    *,
    study: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    pins: Params | None = None,
) -> Config:
    """Reads a path or a bundled name. The study is named after the file.

    `overrides` replace top-level keys. `pins` fix task parameters and take them out of the space.
    """
    path = _locate(source)
    try:
        if path.stat().st_size > MAX_CONFIG_BYTES:
            raise UserError(f"{source} is over {MAX_CONFIG_BYTES:,} bytes; is it a config?")
        text = path.read_text(encoding="utf-8-sig")
        table = tomllib.loads(text)
    except OSError as error:
        raise UserError(f"cannot read {source}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UserError(f"{source} is not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        # Its repr shows what an editor hides, such as a no-break space.
        lines = [
            text.split("\n")[int(n) - 1]
            for n in re.findall(r"line (\d+), column \d+.$", str(error))
        ]
        quoted = f": {lines[-1][:100]!r}" if lines else ""
        raise UserError(f"{source} is not valid TOML: {error}{quoted}") from None
    return make_config(
        table | dict(overrides or {}),
        study=path.stem if study is None else study,
        folder=path.parent,
        pins=pins,
        origin=f"{source}: ",
    )


def make_config(
    table: Mapping[str, Any],
    *,
    study: str,
    folder: Path | None = None,
    pins: Params | None = None,
    pickled: bytes | None = None,
    origin: str = "",
) -> Config:
    """Checks a config that is given as the table that its TOML would hold."""
    check_study_name(study)
    context = {"study": study, "folder": (folder or Path()).absolute(), "pickled": pickled}
    for key in context.keys() & table.keys():
        raise UserError(f"{origin}unknown key {key} = {show(table[key])}")
    try:
        config = Config.model_validate({**table, **context})
        return _pinned(config, pins) if pins else config
    except ValidationError as error:
        raise UserError(origin + _explain(error)) from None


def check_study_name(name: str) -> None:
    try:
        _printable(name)
    except ValueError as error:
        raise UserError(f"the study's name {error}") from None
    if "::" in name:
        raise UserError(f"the study's name {name!r} may not contain '::', which stores reserve")


def bundled_names() -> list[str]:
    paths = sorted(BUNDLED.rglob("*.toml"), key=lambda path: (len(path.parts), path))
    return [path.relative_to(BUNDLED).with_suffix("").as_posix() for path in paths]


def _locate(source: str | Path) -> Path:
    path = Path(source).expanduser()
    for candidate in (path, Path(f"{path}.toml")):
        if candidate.is_file():
            return candidate
    names = bundled_names()
    if (name := str(source).removesuffix(".toml")) in names:
        return BUNDLED / f"{name}.toml"
    nearby = [str(other) for other in path.parent.glob("*.toml")]
    close = get_close_matches(str(source), nearby + names, n=1)
    hint = f"did you mean {close[0]}?" if close else f"the bundled ones are {', '.join(names)}"
    raise UserError(f"there is no config {source}; {hint}")


def _pinned(config: Config, pins: Params) -> Config:
    def unpinned(table: Mapping[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in table.items() if name not in pins}

    def distinct(points: list[Point]) -> list[Params]:
        unique = {json.dumps(point, sort_keys=True): point for point in map(unpinned, points)}
        return list(unique.values())

    given = {name: getattr(config, name) for name in config.model_fields_set}
    changes = {
        "fixed": config.fixed | pins,
        "space": unpinned(config.space),
        "point": unpinned(config.point),
        "points": distinct(config.points),
        "start": distinct(config.start),
    }
    return Config.model_validate(given | changes)


def _explain(error: ValidationError) -> str:
    first = error.errors()[0]
    key = ".".join(str(part) for part in first["loc"] if part != "[key]")
    if first["type"] == "missing":
        return f'{key} is missing; start with a line such as task = "binding"'
    if first["type"] == "value_error":
        return f"{key}: " * bool(key) + str(first["ctx"]["error"])
    if first["type"] == "model_type" and key.startswith("space."):
        message = "should be a table such as { low = 0.0, high = 1.0 } or { choices = [1, 2] }"
        if key.removeprefix("space.") in Config.model_fields:
            message += f"; {MISPLACED}"
    elif first["type"] in ("model_type", "dict_type"):
        message = "should be a table"
    else:
        message = first["msg"].removeprefix("Input ")
    return f"{key} = {show(first['input'])}: {message}"
