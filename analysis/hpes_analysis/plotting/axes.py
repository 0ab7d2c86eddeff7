"""Scales, ticks and labels that never run into each other, whatever the figure's size."""

import textwrap
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Literal

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from hpes import wording
from hpes_analysis.statistics.variables import Variable

_POINTS_AN_INCH = 72
_LETTER_WIDTH = 0.64  # of the font's size: that of a digit, and above the mean of letters
_LABEL_SIZE = 8  # points
_MARGIN = 0.5  # inches of a panel's share of the figure that go to ticks and gaps
_MAX_TICKS = 7
_MAX_CATEGORIES = 12
_LOG_STEPS = ((1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,))
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


class SpacedTicks(ticker.Locator):
    """The densest round ticks whose labels leave a gap between them."""

    def __init__(self, integer: bool = False) -> None:
        self.integer = integer

    def __call__(self) -> Sequence[float]:
        axis = self.axis
        assert isinstance(axis, Axis)
        box, across = axis.axes.bbox, axis.axis_name == "x"  # type: ignore[attr-defined]
        points = (box.width if across else box.height) * _POINTS_AN_INCH / axis.figure.dpi
        length = round(points / axis.majorTicks[0].label1.get_fontsize())  # type: ignore[operator]
        low, high = sorted(axis.get_view_interval())
        return _spaced(low, high, axis.get_scale() == "log", self.integer, length, across)


class PlainLabels(ticker.Formatter):
    """Text without formulas, whose parsing would take longer than all the drawing."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return _labels([x])[0]

    def format_ticks(self, values: list[float]) -> list[str]:
        return _labels(values)


@lru_cache(maxsize=256)  # laying out and saving a figure asks for each axis's ticks many times
def _spaced(
    low: float, high: float, log: bool, integer: bool, length: float, across: bool
) -> tuple[float, ...]:
    """`length` is the axis's, in font sizes."""
    scale = Variable("", low, high, log)
    for offered in _candidates(low, high, log, integer):
        slack = 1e-9 * np.abs(offered).clip(max=high - low)
        ticks = offered[(offered >= low - slack) & (offered <= high + slack)]
        sizes = np.array([len(t) * _LETTER_WIDTH if across else 1.2 for t in _labels(ticks)])
        gaps = np.diff(scale.to_unit(ticks)) * length - (sizes[1:] + sizes[:-1]) / 2
        if 2 <= len(ticks) <= _MAX_TICKS and (gaps >= 0.8).all():
            return tuple(ticks)
    return (float(f"{scale.from_unit(0.5):.6g}"),)


def _candidates(low: float, high: float, log: bool, integer: bool) -> Iterator[np.ndarray]:
    """From dense to sparse."""
    if log and high >= 3 * low:
        powers = np.arange(np.floor(np.log10(low)), np.ceil(np.log10(high)) + 1)
        yield from (np.outer(10**powers, steps).ravel() for steps in _LOG_STEPS)
        yield from (10 ** powers[powers % stride == 0] for stride in range(2, len(powers)))
    for bins in range(_MAX_TICKS, 0, -1):
        locator = ticker.MaxNLocator(bins, steps=[1, 2, 5, 10], integer=integer)
        yield (ticks := np.asarray(locator.tick_values(low, high)))
    yield from (ticks[first::stride] for stride in (2, 3, 4) for first in range(stride))


def _labels(values: Sequence[float] | np.ndarray) -> list[str]:
    ticks = np.asarray(values, dtype=float)
    if len(ticks) > 1 and (ticks > 0).all():
        powers = np.log10(ticks)
        if np.abs(powers - powers.round()).max() < 1e-12 and np.abs(powers).max() > 3:
            return ["10" + str(round(power)).translate(_SUPERSCRIPTS) for power in powers]
    elif len(ticks) > 1:  # where steps add up to nearly 0
        ticks = np.where(np.abs(ticks) < 1e-9 * np.abs(ticks).max(), 0, ticks)
    largest = np.abs(ticks).max(initial=0)
    exact = (float(f"{tick:.12g}") for tick in ticks)
    if 1e-3 <= largest < 1e5:
        texts = [np.format_float_positional(tick, trim="-") for tick in exact]
    else:
        texts = [np.format_float_scientific(t, trim="-", exp_digits=1) if t else "0" for t in exact]
    return [text.replace("+", "").replace("-", "−") for text in texts]


def space_ticks(axis: Axis, integer: bool = False) -> None:
    axis.set_major_locator(SpacedTicks(integer))
    axis.set_major_formatter(PlainLabels())
    axis.set_minor_locator(ticker.NullLocator())


def dress(ax: Axes, side: Literal["x", "y"], variable: Variable, label: str | None = None) -> None:
    """Sets an axis's scale, limits, ticks and label. Call it after drawing."""
    axis = ax.xaxis if side == "x" else ax.yaxis
    set_label(ax, side, label or variable.title)
    set_limits = ax.set_xlim if side == "x" else ax.set_ylim
    if variable.categories:
        _name_categories(ax, variable.categories)
        return
    if variable.log and axis.get_scale() != "log":
        (ax.set_xscale if side == "x" else ax.set_yscale)("log")
    if variable.high > variable.low:
        set_limits(*variable.from_unit([-0.05, 1.05]))
    else:
        reach = abs(variable.low) / 10 or 1
        set_limits(variable.low - reach, variable.low + reach)
    space_ticks(axis, integer=variable.high - variable.low >= 4)


def set_label(ax: Axes, side: Literal["x", "y"], text: str) -> None:
    """Wrapped, so that it stays beside its own panel."""
    lines = textwrap.wrap(wording.shorten(text, 100), _room(ax, side), max_lines=2, placeholder="…")
    (ax.xaxis if side == "x" else ax.yaxis).set_label_text("\n".join(map(figure_text, lines)))


def _room(ax: Axes, side: Literal["x", "y"]) -> int:
    """About how many letters fit along a side of a panel."""
    grid, box = ax.get_gridspec(), ax.figure.bbox
    assert grid is not None
    share = box.width / grid.ncols if side == "x" else box.height / grid.nrows
    inches = share / ax.figure.dpi - _MARGIN / 2
    return max(8, int(inches * _POINTS_AN_INCH / (_LABEL_SIZE * 0.58)))


def _name_categories(ax: Axes, categories: Sequence[str]) -> None:
    room = _room(ax, "x") - 5
    step = -(-len(categories) // min(_MAX_CATEGORIES, max(2, room // 3)))
    names = [figure_text(name, 18) for name in categories[::step]]
    slanted = len(names) * (max(map(len, names)) + 1) > room
    ax.set_xticks(range(0, len(categories), step), names)
    for text in ax.get_xticklabels() if slanted else ():
        text.set(rotation=45, horizontalalignment="right", rotation_mode="anchor")
    ax.set_xlim(-0.5, len(categories) - 0.5)


def name_rows(ax: Axes, labels: Sequence[str]) -> None:
    """A label may have several lines."""
    texts = ["\n".join(figure_text(line, 32) for line in label.split("\n")[:2]) for label in labels]
    ax.set_yticks(range(len(labels)), texts)
    ax.set_ylim(len(labels) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0, labelsize=_LABEL_SIZE)


def figure_text(text: str, width: int = 100) -> str:
    """Users' text for a figure, where a pair of dollar signs would start a formula."""
    return wording.shorten(text, width).replace("$", r"\$")
