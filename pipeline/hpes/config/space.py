"""How a config writes the space to search."""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, JsonValue, model_validator

from hpes.errors import UserError, suggest
from hpes.space import Choices, Dimension, Range
from hpes.task import Params
from hpes.validation import Table, show

MISPLACED = "a setting of the study goes above the first [table]"


def _finite_number(value: Any) -> Any:
    if type(value) is bool or not isinstance(value, int | float):
        raise ValueError(f"{show(value)} is not a number")
    if not abs(value) < 2**63:
        raise ValueError(f"{value} is not a finite number of usable size")
    return value


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


Number = Annotated[int | float, BeforeValidator(_finite_number)]
Values = Annotated[list[JsonValue], Field(min_length=1), BeforeValidator(_listed)]


class SpaceEntry(Table):
    low: Number | None = None
    high: Number | None = None
    log: bool = False
    step: Number | None = None
    choices: Annotated[list[JsonValue], Field(min_length=1)] | None = None
    when: dict[str, Values] = {}

    @model_validator(mode="before")
    @classmethod
    def _require_table(cls, entry: Any) -> Any:
        if not isinstance(entry, dict | cls):
            raise ValueError(
                f"{show(entry)} should be a table such as {{ low = 0.0, high = 1.0 }} or "
                f"{{ choices = [1, 2] }}; {MISPLACED}"
            )
        return entry

    @model_validator(mode="after")
    def _check(self) -> Self:
        low, high, step = self.low, self.high, self.step
        if self.choices is not None:
            if self.model_fields_set - {"choices", "when"}:
                raise ValueError("give either choices or a range, not both")
            if len(set(map(json.dumps, self.choices))) < len(self.choices):
                raise ValueError(f"choices = {show(self.choices)} repeats a value")
            if inner := next(_inner_spaces(self.choices), None):
                raise ValueError(
                    f"a choice holds {show(inner)}, which would not be searched. Give it a line "
                    'of its own, as in rule = { choices = ["pes", "none"] } and then '
                    'rate = { low = 1e-5, high = 1e-2, when = { rule = "pes" } }'
                )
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
            return Choices(self.choices or [], self.when)
        integer = all(isinstance(value, int) for value in (self.low, self.high, self.step or 1))
        return Range(self.low, self.high, self.log, self.step, integer, self.when)


def _inner_spaces(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        is_entry = "choices" in value or value.keys() >= {"low", "high"}
        if is_entry and value.keys() <= SpaceEntry.model_fields.keys():
            yield value
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from _inner_spaces(item)


def make_space(
    entries: Mapping[str, SpaceEntry], fixed: Params, points: list[Params]
) -> dict[str, Dimension]:
    """Checks each `when`, and settles those that name a fixed parameter, such as a pinned one."""
    space = {name: entry.dimension for name, entry in entries.items()}
    listed = {key: Choices([p[key] for p in points if key in p]) for p in points for key in p}
    parents = listed | space
    for name, dimension in space.items():
        for parent, values in dimension.when.items():
            if parent not in fixed:
                _check_condition(f"space.{name}.when.{parent}", parent, values, parents)
    try:
        order = list(TopologicalSorter({n: d.when for n, d in space.items()}).static_order())
    except CycleError as error:
        circle = error.args[1][::-1]
        raise UserError(f"space.{circle[0]}.when is circular: {' needs '.join(circle)}") from None
    for name in filter(entries.__contains__, order):
        when = space[name].when
        varied = {parent: when[parent] for parent in when if parent in space or parent in listed}
        if all(p in fixed and fixed[p] in Choices(when[p]) for p in when.keys() - varied.keys()):
            space[name] = replace(space[name], when=varied)
        else:
            del space[name]
    return space


def _check_condition(
    key: str, parent: str, values: list[Any], parents: Mapping[str, Dimension]
) -> None:
    if parent not in parents:
        raise UserError(f"{key}: there is no such parameter; {suggest(parent, parents)}")
    dimension = parents[parent]
    if isinstance(dimension, Range) and not dimension.spacing:
        raise UserError(f"{key}: {parent} is continuous, and `when` needs choices or steps")
    for value in values:
        if value not in dimension:
            options = map(show, dimension.choices) if isinstance(dimension, Choices) else None
            hint = f"; {suggest(show(value), options)}" if options else ""
            raise UserError(f"{key}: {parent} is never {show(value)}{hint}")
