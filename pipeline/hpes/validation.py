"""Checking the tables that users write, with messages that name the key and its value."""

import json
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from hpes.errors import hide_passwords, suggest


class Table(BaseModel):
    """Types are strict, so that `true` is never taken for a number."""

    model_config = ConfigDict(strict=True, frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        for key in table if isinstance(table, dict) else ():
            if key not in cls.model_fields:
                hint = suggest(str(key), cls.known_keys())
                raise ValueError(f"unknown key {key} = {show(table[key])}; {hint}")
        return table

    @classmethod
    def known_keys(cls) -> list[str]:
        return [name for name, field in cls.model_fields.items() if not field.exclude]


def show(value: Any) -> str:
    """A value as a config would spell it."""
    text = hide_passwords(json.dumps(value, ensure_ascii=False, default=str))
    return text if len(text) <= 80 else f"{text[:77]}..."


def explain(error: ValidationError, *table: str) -> str:
    """The first mistake, in one line. `table` is the path to the keys that were checked."""
    first = error.errors()[0]
    key = ".".join(str(part) for part in (*table, *first["loc"]) if part != "[key]")
    if first["type"] == "missing":
        return f"{key} is missing"
    if first["type"] == "value_error":
        return f"{key}: " * bool(key) + str(first["ctx"]["error"])
    is_table = first["type"] in ("model_type", "dict_type")
    message = "should be a table" if is_table else first["msg"].removeprefix("Input ")
    return f"{key} = {show(first['input'])}: {message}"
