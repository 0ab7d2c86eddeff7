"""Turning what an objective returned into plain data, or saying why that cannot be done."""

import json
import math
import reprlib
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

from hpes.errors import suggest
from hpes.task import plain

MAX_BYTES = 8_000_000
"""Of one run's measures as JSON: about 400,000 numbers, and half of what MongoDB allows."""


MISSING = "the objective returned no"


class BadResult(Exception):
    """The objective returned something unusable. The message is the trial's reason."""


def clean_loss(value: Any, name: str = "loss") -> float:
    loss = plain(value)
    if not isinstance(loss, Real) or isinstance(loss, bool):
        raise BadResult(f"the objective gave {_brief(loss)} as its {name}, which is not a number")
    if not math.isfinite(loss):
        raise BadResult(f"the {name} is {'NaN' if math.isnan(loss) else loss}: it diverged")
    return float(loss)


def clean_measures(result: Any, required: Mapping[str, str]) -> dict[str, Any]:
    """`required` has the measures that must be numbers, each with the key that names it."""
    given = result if isinstance(result, Mapping) else {"loss": result}
    if isinstance(status := given.get("status"), str) and status == "fail":  # as in hyperopt
        raise BadResult("the objective returned the status 'fail'")
    for name, key in required.items():
        if name not in given:
            raise BadResult(f"{key}: {MISSING} {name!r}; {suggest(name, map(str, given))}")
    for name in given.keys() & {"loss", *required}:
        clean_loss(given[name], name)
    measures = {
        str(name): _measure(name, plain(value))
        for name, value in given.items()
        if value is not None
    }
    if (size := len(json.dumps(measures))) > MAX_BYTES:
        raise BadResult(f"the measures take {size:,} bytes, and the limit is {MAX_BYTES:,}")
    return measures


def _measure(name: Any, value: Any, rank: int = 2) -> Any:
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    if isinstance(value, Real):
        return _number(value)
    if isinstance(value, list) and all(isinstance(item, Real) for item in value):
        return [_number(item) for item in value]
    is_rows = isinstance(value, list) and all(isinstance(row, list) for row in value)
    if is_rows and len({len(row) for row in value}) == 1 and rank > 1:
        return [_measure(name, row, rank - 1) for row in value]
    raise BadResult(
        f"the measure {name!r} is {_brief(value)}, not a number, string, list of numbers or matrix"
    )


def _number(value: Real) -> float:
    return int(value) if isinstance(value, Integral) else float(value)


def _brief(value: Any) -> str:
    return reprlib.repr(value)
