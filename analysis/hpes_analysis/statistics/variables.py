"""A table's column as an axis: its scale, its limits and where each value lies on it."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from hpes import wording
from hpes.record import Dimension, Range

_LOG_SPAN = 20  # positive values that span this factor get a log scale
_SKEWED_LOG_SPAN = 3  # or this factor, if half of them would lie in the lowest fifth of the axis
_LARGEST = 1e150  # Matplotlib's margins and ticks overflow not far beyond the square of this
_FENCE = 4  # a value is huge beyond this many times the span of the lowest 90%
_MAX_NAMED_TICKS = 12
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


@dataclass(frozen=True)
class Variable:
    """A *position* is a number itself, or the index of a category."""

    column: str
    low: float
    high: float
    log: bool = False
    levels: tuple[float, ...] = ()
    """The only positions that it can take, if it is a choice."""
    categories: tuple[str, ...] = ()
    label: str = ""
    """The task's words for it."""
    factors: tuple[str, ...] = ()
    """The columns whose product it is, if it is one."""

    @classmethod
    def spanning(cls, column: str, values: ArrayLike) -> Variable:
        finite = np.asarray(values, dtype=float)
        finite = finite[np.isfinite(finite)].clip(-_LARGEST, _LARGEST)
        low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 1.0)
        skewed = finite.size > 0 and np.median(finite) < low + (high - low) / 5
        span = _SKEWED_LOG_SPAN if skewed else _LOG_SPAN
        return cls(column, low, high, log=low >= 1 / _LARGEST and high >= span * low)

    @classmethod
    def parameter(cls, table: pd.DataFrame, column: str, dimension: Dimension | None) -> Variable:
        if isinstance(dimension, Range):
            return cls(column, dimension.low, dimension.high, dimension.log)
        values = table[column]
        if values.dtype.kind in "iuf" and np.isfinite(values).all():
            return replace(cls.spanning(column, values), levels=tuple(np.unique(values)))
        names = tuple(sorted(set(map(wording.cell, values))))
        return cls(column, 0, len(names) - 1, levels=tuple(range(len(names))), categories=names)

    @classmethod
    def derived(cls, column: str, values: pd.Series) -> Variable:
        """A trial at S = 0 must not cost κS its log scale, so a zero goes to the low end."""
        nonzero = cls.spanning(column, values[values != 0])
        return nonzero if nonzero.log else cls.spanning(column, values)

    @classmethod
    def outcome(cls, table: pd.DataFrame, column: str) -> Variable:
        """Stops short of the odd huge value, which would flatten all the others."""
        values = numbers(table[column]).dropna()
        whole = cls.spanning(column, values)
        if len(values) < 5:
            return whole
        shares = whole.to_unit(values)
        most = np.quantile(shares, 0.9, method="lower")
        return cls.spanning(column, values[shares <= _FENCE * most]) if most > 0 else whole

    @property
    def name(self) -> str:
        return self.label or wording.name(self.column)

    @property
    def has_long_names(self) -> bool:
        """Whether its categories would overlap, written side by side."""
        return len(self.categories) * max(map(len, self.categories), default=0) > 24

    def positions(self, table: pd.DataFrame) -> np.ndarray:
        if not self.categories:
            return numbers(table[self.column]).to_numpy()
        index = {name: float(i) for i, name in enumerate(self.categories)}
        return np.array([index[wording.cell(value)] for value in table[self.column]])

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

    def dress(self, ax: Axes, side: Literal["x", "y"], label: str | None = None) -> None:
        """Sets an axis's scale, limits, ticks and label. Call it after drawing."""
        axis = ax.xaxis if side == "x" else ax.yaxis
        axis.set_label_text(wording.figure_text(label or wording.capital(self.name)))
        if self.categories:
            step = -(-len(self.categories) // _MAX_NAMED_TICKS)
            names = [wording.figure_text(name, 14) for name in self.categories[::step]]
            slanted = side == "x" and self.has_long_names
            axis.set_ticks(self.levels[::step], names)
            for text in axis.get_ticklabels() if slanted else ():
                text.set(rotation=40, horizontalalignment="right", rotation_mode="anchor")
            ax.set(**{f"{side}lim": (-0.5, self.high + 0.5)})
            return
        if self.log:
            ax.set(**{f"{side}scale": "log"})
            axis.set_minor_locator(ticker.NullLocator())
        locator, formatter = self.ticks()
        axis.set_major_locator(locator)
        axis.set_major_formatter(formatter)
        if self.high > self.low:
            ax.set(**{f"{side}lim": self.from_unit([-0.05, 1.05])})

    def ticks(self) -> tuple[ticker.Locator, ticker.Formatter]:
        """Plain text throughout: parsing formulas would take longer than all the drawing."""
        span = self.high / self.low if self.log else 1
        if span >= 300:
            power = ticker.FuncFormatter(
                lambda value, _: "10" + str(round(np.log10(value))).translate(_SUPERSCRIPTS)
            )
            return ticker.LogLocator(), power
        if span >= _SKEWED_LOG_SPAN:
            steps = (1, 3) if span > 50 else (1, 2, 5) if span > 10 else (1, 1.5, 2, 3, 5, 7)
            plain = ticker.FuncFormatter(lambda value, _: wording.number(value))
            return ticker.LogLocator(subs=steps, numticks=10), plain
        whole = self.high - self.low >= 4
        locator = ticker.MaxNLocator("auto", steps=[1, 2, 5, 10], integer=whole, min_n_ticks=3)
        return locator, ticker.ScalarFormatter()


def numbers(values: pd.Series) -> pd.Series:
    """As floats, with NaN for whatever is not a finite number."""
    if values.dtype.kind not in "iufb":
        values = values.map(lambda value: value if isinstance(value, int | float) else np.nan)
    floats = values.astype(float)
    return floats.where(np.isfinite(floats))
