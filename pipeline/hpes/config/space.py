"""How a config writes the space to search."""

import json
import math
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, JsonValue, model_validator

from hpes.record import Choices, Dimension, Range
from hpes.validation import Table, show

MISPLACED = "a setting of the study goes above the first [table]"


def _finite_number(value: Any) -> Any:
    if type(value) is bool or not isinstance(value, int | float):
        raise ValueError(f"{show(value)} is not a number")
    if not abs(value) < 2**63:
        raise ValueError(f"{value} is not a finite number of usable size")
    return value


Number = Annotated[int | float, BeforeValidator(_finite_number)]


class SpaceEntry(Table):
    low: Number | None = None
    high: Number | None = None
    log: bool = False
    step: Number | None = None
    choices: Annotated[list[JsonValue], Field(min_length=1)] | None = None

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
