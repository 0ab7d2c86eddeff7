"""Text for a terminal."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

lazy from pydantic_core import to_json

from hpes.wording import cell


def table(rows: Iterable[Sequence[Any]], indent: str = "") -> str:
    """Left-aligned columns. None is left blank."""
    cells = [["" if value is None else one_line(cell(value)) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths, strict=True)) for row in cells)
    return "\n".join(indent + line.rstrip() for line in lines)


def as_json(value: Any) -> str:
    """Strict JSON, in which what is not finite is null."""
    return to_json(value, indent=2, inf_nan_mode="null").decode()


def one_line(text: str) -> str:
    return " ".join(printable(text).splitlines())


def printable(text: str) -> str:
    """What a store holds must not steer the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", " ", text)
