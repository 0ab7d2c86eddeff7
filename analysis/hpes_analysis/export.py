"""Tables as CSV, JSON and Parquet. The same table always gives the same bytes."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@")


def csv_text(table: pd.DataFrame) -> str:
    """CSV in which lists are JSON, and text that a spreadsheet would run starts with a `'`."""
    cells = table.copy()
    for name in table.select_dtypes(exclude=["number", "bool"]):
        cells[name] = pd.Series(map(_cell, table[name]), index=table.index, dtype=object)
    return cells.rename(columns=_cell).to_csv(index=False, lineterminator="\n")


def write_csv(table: pd.DataFrame, path: Path) -> None:
    path.write_text(csv_text(table), encoding="utf-8", newline="")


def _cell(value: Any) -> Any:
    if isinstance(value, list | dict):
        return json.dumps(value)
    if isinstance(value, str):
        # A spreadsheet starts a new row at a bare carriage return, which CSV leaves unquoted.
        value = value.replace("\r\n", "\n").replace("\r", "\n")
        return f"'{value}" if value.lstrip().startswith(_FORMULA_STARTS) else value
    return value
