"""Turning what an objective returned into plain data, or saying why that cannot be done."""

import json
import math
import reprlib
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

from hpes.task import plain

MAX_BYTES = 8_000_000
"""Of one run's measures as JSON: about 400,000 numbers, and half of what MongoDB allows."""


class BadResult(Exception):
    """The objective returned something unusable. The message is the trial's reason."""


def clean_loss(value: Any) -> float:
    loss = plain(value)
    if not isinstance(loss, Real) or isinstance(loss, bool):
        raise BadResult(f"the objective gave {_brief(loss)} as its loss, which is not a number")
    if not math.isfinite(loss):
        raise BadResult(f"the loss is {'NaN' if math.isnan(loss) else loss}: it diverged")
    return float(loss)


def clean_measures(result: Any, *, needs_loss: bool) -> dict[str, Any]:
    given = result if isinstance(result, Mapping) else {"loss": result}
    if "loss" in given:
        clean_loss(given["loss"])
    elif needs_loss:
        raise BadResult(f"the objective returned no 'loss' to minimise, only {_brief(list(given))}")
    measures = {
        str(name): _measure(name, plain(value))
        for name, value in given.items()
        if value is not None
    }
    if (size := len(json.dumps(measures))) > MAX_BYTES:
        raise BadResult(f"the measures take {size:,} bytes, and the limit is {MAX_BYTES:,}")
    return measures


def _measure(name: Any, value: Any) -> Any:
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    if isinstance(value, Real):
        return _number(value)
    if isinstance(value, list) and all(isinstance(item, Real) for item in value):
        return [_number(item) for item in value]
    raise BadResult(
        f"the measure {name!r} is {_brief(value)}, not a number, a string or a list of numbers"
    )


def _number(value: Real) -> float:
    return int(value) if isinstance(value, Integral) else float(value)


def _brief(value: Any) -> str:
    return reprlib.repr(value)
