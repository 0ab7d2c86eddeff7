"""Tables as CSV, JSON and Parquet. The same table always gives the same bytes."""

import json
import math
import os
import threading
from pathlib import Path
from typing import Any

import pandas as pd
lazy import pyarrow as pa

from hpes.errors import UserError

_FORMULA_STARTS = ("=", "+", "-", "@")


def csv_text(table: pd.DataFrame) -> str:
    """CSV in which lists are JSON, and text that a spreadsheet would run starts with a `'`."""
    cells = table.copy()
    for name in table.select_dtypes(exclude=["number", "bool"]):
        cells[name] = pd.Series(map(_cell, table[name]), index=table.index, dtype=object)
    return cells.rename(columns=_cell).to_csv(index=False, lineterminator="\n")


def json_text(table: pd.DataFrame) -> str:
    """A list with one object a row, at full precision. What is missing or not finite is null."""
    rows = (json.dumps(_finite(row), ensure_ascii=False) for row in table.to_dict("records"))
    return "[" + ",".join(f"\n  {row}" for row in rows) + "\n]\n"


def write_csv(table: pd.DataFrame, path: Path) -> None:
    replace_file(path, csv_text(table).encode(errors="replace"))


def replace_file(path: Path, content: bytes) -> None:
    """A reader, such as a browser, finds the old file or the new one, and never a part."""
    draft = path.with_name(f".{os.getpid()}-{threading.get_ident()}.part")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Writes the format that the path's suffix names."""
    match path.suffix.lower():
        case ".csv":
            write_csv(table, path)
        case ".json":
            replace_file(path, json_text(table).encode(errors="replace"))
        case ".parquet":
            replace_file(path, _one_type_a_column(table).to_parquet(index=False))
        case _:
            raise UserError(f"cannot tell the format of {path}: end it in .csv, .json or .parquet")


def _one_type_a_column(table: pd.DataFrame) -> pd.DataFrame:
    """A Parquet column has one type, so choices such as `[1, "auto"]` become JSON text."""
    typed = table.copy()
    for name in table.columns[table.dtypes == "object"]:
        try:
            pa.array(table[name], from_pandas=True)
        except pa.ArrowException, OverflowError:
            typed[name] = table[name].map(json.dumps, na_action="ignore")
    return typed


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _finite(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _cell(value: Any) -> Any:
    if isinstance(value, list | dict):
        return json.dumps(_finite(value))
    if isinstance(value, str):
        # A spreadsheet starts a new row at a bare carriage return, which CSV leaves unquoted.
        value = value.replace("\r\n", "\n").replace("\r", "\n")
        return f"'{value}" if value.lstrip().startswith(_FORMULA_STARTS) else value
    return value
