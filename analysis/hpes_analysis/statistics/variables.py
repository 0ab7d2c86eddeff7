"""A table's column as an axis: its scale, its limits and where each value lies on it."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hpes import wording
from hpes.goal import Direction
from hpes.record import Choices, Dimension, Range

_LOG_SPAN = 20  # positive values that span this factor get a log scale, if it spreads them
_SKEWED_LOG_SPAN = 3  # or this factor, if half would lie in the lowest fifth of the axis
_MAXIMISED_LOG_SPAN = 1000  # a log scale squeezes the high values, which here are the good ones
LARGEST = 1e150  # Matplotlib's margins and ticks overflow not far beyond the square of this
_FENCE = 4  # a value is extreme beyond this many times the span of the best 90%


@dataclass(frozen=True)
class Variable:
    """A *position* is a number itself, or the index of a category. It is NaN where absent."""

    column: str
    low: float
    high: float
    log: bool = False
    categories: tuple[str, ...] = ()
    label: str = ""
    """The task's words for it."""
    key: str = ""
    """Its own name, which differs from `column` if that name was taken."""
    searched: Dimension | None = None
    """For a parameter: the positions that the search may try now."""
    factors: tuple[str, ...] = ()
    """The columns whose product it is, if it is one."""

    @classmethod
    def spanning(cls, column: str, values: ArrayLike) -> Variable:
        finite = np.asarray(values, dtype=float)
        finite = finite[np.isfinite(finite)].clip(-LARGEST, LARGEST)
        low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 1.0)
        if not (low >= 1 / LARGEST and high >= _SKEWED_LOG_SPAN * low):
            return cls(column, low, high)
        median = np.median(finite)
        linear, log = (median - low) / (high - low), np.log(median / low) / np.log(high / low)
        # One value near zero is no reason to squeeze all the others into the top of a log scale.
        is_evener = high >= _LOG_SPAN * low and linear + log < 1.05
        return cls(column, low, high, log=bool(linear < 1 / 5 or is_evener))

    @classmethod
    def parameter(cls, column: str, values: pd.Series, dimension: Dimension | None) -> Variable:
        """Covers `values`, which are numbers or else text, and all of a range."""
        seen = values.dropna()
        when = dimension.when if dimension else {}
        if values.dtype.kind == "f" and isinstance(dimension, Range):
            low, high = min([dimension.low, *seen]), max([dimension.high, *seen])
            return cls(column, low, high, dimension.log and low > 0, searched=dimension)
        if values.dtype.kind == "f":
            whole = cls.spanning(column, seen)
        else:
            names = tuple(sorted(set(seen)))
            whole = cls(column, 0, len(names) - 1, categories=names)
        tried = np.unique(whole.positions(seen.to_frame(column))).tolist()
        if isinstance(dimension, Choices):
            allowed = set(map(whole.position_of, dimension.choices))
            tried = [position for position in tried if position in allowed] or tried
        return replace(whole, searched=Choices(tried, when))

    @classmethod
    def derived(cls, column: str, values: pd.Series) -> Variable:
        """One factor of 0 must not cost a product its log scale, so a zero goes to the low end."""
        nonzero = cls.spanning(column, values[values != 0])
        return nonzero if nonzero.log else cls.spanning(column, values)

    @classmethod
    def outcome(cls, table: pd.DataFrame, column: str, direction: Direction = "min") -> Variable:
        """Stops short of the odd extremely bad value, which would flatten all the others."""

        def covering(values: pd.Series) -> Variable:
            whole = cls.spanning(column, values)
            if direction == "max" and whole.high < _MAXIMISED_LOG_SPAN * whole.low:
                return replace(whole, log=False)
            return whole

        values = numbers(table[column]).dropna()
        whole = covering(values)
        if len(values) < 5:
            return whole
        scaled = whole.scaled(values)
        behind = scaled - scaled.min() if direction == "min" else scaled.max() - scaled
        most = np.quantile(behind, 0.9, method="lower")
        return covering(values[behind <= _FENCE * most]) if most > 0 else whole

    @property
    def name(self) -> str:
        """For the middle of a sentence. A name without a label stays as the user wrote it."""
        return self.label or self.key or self.column

    @property
    def title(self) -> str:
        """For the start of a sentence, or an axis."""
        return wording.capital(self.label) or self.name

    @property
    def is_searched(self) -> bool:
        """Whether the search may still try more than one value."""
        if isinstance(self.searched, Range):
            return self.searched.high > self.searched.low
        return self.searched is not None and len(self.searched.choices) > 1

    def positions(self, table: pd.DataFrame) -> np.ndarray:
        if not self.categories:
            return numbers(table[self.column]).to_numpy()
        index = {name: float(i) for i, name in enumerate(self.categories)}
        return np.array([index.get(name, np.nan) for name in table[self.column]])

    def position_of(self, value: object) -> float:
        if not self.categories:
            return float(value) if isinstance(value, int | float) else np.nan
        name = wording.cell(value)
        return self.categories.index(name) if name in self.categories else np.nan

    def draw(self, quantiles: ArrayLike) -> np.ndarray:
        """The positions that lie at these quantiles of what is searched."""
        searched, shares = (
            self.searched or Range(self.low, self.high, self.log),
            np.array(quantiles),
        )
        if isinstance(searched, Choices):
            count = len(searched.choices)
            return np.array(searched.choices)[(shares * count).astype(int).clip(max=count - 1)]
        low, high = searched.low, searched.high
        if not (step := searched.step or float(searched.integer)):
            return Variable("", low, high, searched.log).from_unit(shares)
        reach = 0 if searched.log else step / 2  # so that the ends get their whole share
        smooth = Variable("", low - reach, high + reach, searched.log).from_unit(shares)
        return (low + step * np.round((smooth - low) / step)).clip(low, high)

    def scaled(self, positions: ArrayLike) -> np.ndarray:
        """Held within the limits, and as logarithms on a log scale."""
        held = np.clip(np.asarray(positions, dtype=float), self.low, self.high)
        return np.log(held) if self.log else held

    def to_unit(self, positions: ArrayLike) -> np.ndarray:
        low, high = self.scaled([self.low, self.high])
        return (self.scaled(positions) - low) / (high - low or 1)

    def from_unit(self, shares: ArrayLike) -> np.ndarray:
        low, high = self.scaled([self.low, self.high])
        scaled = low + np.asarray(shares) * (high - low)
        return np.exp(scaled) if self.log else scaled


def numbers(values: pd.Series) -> pd.Series:
    """As floats, with NaN for whatever is not a finite number."""
    if values.dtype.kind not in "iufb":
        values = values.astype(object).map(lambda v: v if isinstance(v, int | float) else np.nan)
    floats = values.astype(float)
    return floats.where(np.isfinite(floats))
