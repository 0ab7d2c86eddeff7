"""Numbers and names as a reader would write them."""

import json
import math
from collections.abc import Iterable
from numbers import Real
from typing import Any


def number(value: float, digits: int = 3) -> str:
    """Rounded to significant digits, though never to the left of the decimal point."""
    if 10 ** (digits - 1) <= abs(value) < 1e9:
        return f"{value:,.0f}"
    mantissa, _, exponent = f"{value:.{digits}g}".partition("e")
    return f"{mantissa}e{int(exponent)}" if exponent else mantissa


def interval(estimate: float, ends: Iterable[float] | None) -> str:
    """As `0.271 [0.262, 0.280]`, with enough digits to tell the ends apart."""
    low, high = ends or (math.nan, math.nan)
    if not 0 < high - low < math.inf:
        return number(estimate)
    decimals = 1 - math.floor(math.log10(high - low))
    if -6 <= decimals <= 7:
        middle, *bounds = (f"{value:.{max(0, decimals)}f}" for value in (estimate, low, high))
    else:
        middle, *bounds = map(number, (estimate, low, high))
    return f"{middle} [{', '.join(bounds)}]"


def percent(share: float) -> str:
    """Never 0% or 100%, which an estimate cannot claim."""
    return "under 1%" if share < 0.005 else "over 99%" if share > 0.995 else f"{share:.0%}"


def cell(value: Any) -> str:
    """Any parameter or measure."""
    if isinstance(value, str):
        return value
    if value is None or value != value:
        return "none"
    if isinstance(value, Real) and not isinstance(value, bool):
        return number(float(value), 4)
    return json.dumps(value, ensure_ascii=False, default=bool)


def capital(text: str) -> str:
    """For the start of a label. Symbols such as κS and x keep their case."""
    word = text.partition(" ")[0]
    is_word = len(word) > 2 and word.isascii() and word.isalpha() and word.islower()
    return text[0].upper() + text[1:] if is_word else text


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}" + ("" if n == 1 else "s")


def listing(items: Iterable[str]) -> str:
    *rest, last = items
    return f"{', '.join(rest)} and {last}" if rest else last


def shorten(text: str, width: int) -> str:
    """On one line of at most `width` characters."""
    line = "".join(letter if letter.isprintable() else " " for letter in text[: width + 1])
    return line if len(line) <= width else line[: width - 1] + "…"
