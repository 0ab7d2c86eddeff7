"""A claim of the paper, and the one rule by which every verdict is reached."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import isnan, nan
from typing import Literal

import pandas as pd

from hpes import wording
from hpes_analysis.statistics.intervals import Interval

HOLDS, FAILS, UNDECIDED, NOT_TESTED = "holds", "does not hold", "undecided", "not tested"
UNKNOWN = Interval(nan, nan, nan)


@dataclass(frozen=True)
class Claim:
    """The claim is that `quantity` lies on one side of `bound`."""

    claim: str
    quantity: str
    side: Literal["above", "below"]
    bound: float
    published: float | None
    """The same quantity, from the paper's figures and tables."""
    ours: Interval | None

    @property
    def rule(self) -> str:
        return f"{self.quantity} is {self.side} {self.bound:g}"

    @property
    def verdict(self) -> str:
        """Decided only if our whole 95% interval lies on one side of the bound."""
        if self.ours is None:
            return NOT_TESTED
        if not self.ours.excludes(self.bound):
            return UNDECIDED
        return HOLDS if (self.ours.low > self.bound) == (self.side == "above") else FAILS


def claims_table(claims: Iterable[Claim]) -> pd.DataFrame:
    """One row a claim."""
    rows = [(c.claim, c.verdict, c.rule, c.published, *(c.ours or UNKNOWN)) for c in claims]
    columns = ["claim", "verdict", "rule", "published", "ours", "low", "high"]
    return pd.DataFrame(rows, columns=columns).astype({"published": float})


def cell(estimate: float, low: float = nan, high: float = nan) -> str:
    """`1.10 [1.04, 1.18]`, leaving out what is unknown."""
    if isnan(estimate):
        return "–"
    if low < high:
        return wording.interval(estimate, (low, high))
    return wording.number(estimate, 4 if estimate >= 10 else 3)
