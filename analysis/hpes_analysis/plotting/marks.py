"""What several figures draw alike."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hpes_analysis.plotting.style import (
    BLUE,
    GREY,
    ORANGE,
    PAGE_WIDTH,
    PALETTE,
    VERMILION,
    new_figure,
)
from hpes_analysis.statistics.variables import Variable

NARROW = 0.65 * PAGE_WIDTH
"""The width of a figure with one panel."""

_MAX_VECTOR_POINTS = 1000  # more make a PDF slow to write and to open
_RING: dict[str, Any] = {"facecolor": "none", "edgecolor": GREY, "linewidth": 0.6, "zorder": 0.9}
_COMPLETED: dict[str, dict[str, Any]] = {
    "outside the space": {"label": "outside the space", "facecolor": GREY, "marker": "D"},
    "infeasible": {"label": "missed a constraint", "facecolor": ORANGE, "marker": "s"},
    "done": {"label": "trial"},
}


def panels(
    count: int, *, blocks: int = 1, height: float = 2.2, **grid: Any
) -> tuple[Figure, np.ndarray]:
    """`blocks` × `count` axes. Each block is as many even rows of at most four as it needs."""
    rows = -(-count // 4)
    columns = -(-count // rows)
    width = PAGE_WIDTH if count > 1 else NARROW
    figure, axes = new_figure(
        blocks * rows, columns, width=width, height=blocks * rows * height + 0.3, **grid
    )
    axes = axes.reshape(blocks, -1)
    for spare in axes[:, count:].flat:
        spare.remove()
    return figure, axes[:, :count]


def label_first_column(axes: np.ndarray) -> None:
    """For panels with one scale up their sides."""
    for ax in axes.flat:
        if not ax.get_subplotspec().is_first_col():
            ax.set_ylabel("")
            ax.tick_params(axis="y", labelleft=False)


def dots(ax: Axes, x: np.ndarray, y: np.ndarray, among: int = 0, **style: Any) -> None:
    """Points that grow smaller and fainter as they, or those that they are `among`, grow many."""
    known = np.isfinite(x) & np.isfinite(y)
    if not known.any():
        return
    crowding = max(1.0, (among or len(x)) / 100) ** 0.3
    defaults = {"s": 14 / crowding, "alpha": 0.7 / crowding**0.6, "linewidth": 0, "facecolor": BLUE}
    rasterized = bool(known.sum() > _MAX_VECTOR_POINTS)
    ax.scatter(x[known], y[known], rasterized=rasterized, **(defaults | style))


def trials(ax: Axes, table: pd.DataFrame, x: Variable, y: Variable) -> None:
    """A mark for each finished trial, by its `state`.

    One beyond a scale is a triangle at that end. One without a value is a mark along the top.
    """
    across, up, state = spread(table, x), y.positions(table), table["state"].to_numpy()
    held = across if x.categories else across.clip(x.low, x.high)
    ends = {"^": up > y.high, "v": up < y.low, ">": across > held, "<": across < held}
    off = np.logical_or.reduce(list(ends.values()))
    up = up.clip(y.low, y.high)
    kinds = [(state == "stopped", {"label": "stopped (estimate)", **_RING})]
    for name, style in _COMPLETED.items():
        kinds.append(((state == name) & ~off, style))
        for marker, beyond in ends.items():
            triangle = {"label": "off the scale", "marker": marker, "s": 18}
            kinds.append(((state == name) & beyond, style | triangle))
    for rows, style in kinds:
        dots(ax, held[rows], up[rows], among=len(table), **style)
    for name, color, marker in (("stopped", GREY, "|"), ("failed", VERMILION, "x")):
        rows = (state == name) & np.isnan(up)
        style = {"facecolor": color, "marker": marker, "linewidth": 0.7, "label": name}
        top: dict[str, Any] = {"transform": ax.get_xaxis_transform(), "clip_on": False}
        dots(ax, held[rows], np.full(rows.sum(), 1.03), **style, **top)


def star(ax: Axes, row: pd.DataFrame, x: Variable, y: Variable, label: str) -> None:
    style: dict[str, Any] = {"marker": "*", "s": 130, "edgecolor": "white", "linewidth": 0.5}
    across, up = (v.positions(row).clip(v.low, v.high) for v in (x, y))
    dots(
        ax, across, up, facecolor=VERMILION, alpha=1, label=label, clip_on=False, zorder=5, **style
    )


def shade(ax: Axes, low: float | None, high: float | None, label: str) -> None:
    """Greys what lies to the left of `low` and to the right of `high`. Set the limits first."""
    left, right = ax.get_xlim()
    for start, end in ((left, low), (high, right)):
        if start is not None and end is not None and start < end:
            band = max(start, left), min(end, right)
            ax.axvspan(*band, color="#eceef1", linewidth=0, zorder=0, label=label)


def spread(table: pd.DataFrame, x: Variable) -> np.ndarray:
    """Positions, with trials in one category moved apart, and a log scale's zeros at its end."""
    positions = x.positions(table)
    if x.categories:
        return positions + np.random.default_rng(0).uniform(-0.2, 0.2, len(positions))
    return np.where(positions == 0, x.low, positions) if x.log else positions


def evenly(count: int, most: int) -> np.ndarray:
    """At most `most` of `count` indices, both ends included."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def outline(values: np.ndarray, most: int) -> np.ndarray:
    """About `most` indices of a long curve, which keep its ends, its peaks and its dips."""
    if len(values) <= most:
        return np.arange(len(values))
    stretches = np.array_split(np.arange(len(values)), most // 2 - 1)
    extremes = [each[pick(values[each])] for each in stretches for pick in (np.argmin, np.argmax)]
    return np.unique([0, *extremes, len(values) - 1])


def colors(count: int) -> list[str]:
    return [PALETTE[i % len(PALETTE)] for i in range(count)]


def legend(figure: Figure) -> None:
    """One legend above all the panels, in as many columns as fit."""
    entries: dict[str, Any] = {}
    for ax in figure.axes:
        handles, labels = ax.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    if not entries:
        return
    inches = sorted((0.42 + 0.062 * len(label) for label in entries), reverse=True)
    fit = max(1, int(np.searchsorted(np.cumsum(inches), figure.get_figwidth() - 0.1)))
    rows = -(-len(entries) // fit)
    figure.set_figheight(figure.get_figheight() + 0.15 * (rows - 1))
    shown = figure.legend(
        list(entries.values()),
        list(entries),
        loc="outside upper right",
        ncols=-(-len(entries) // rows),
        handletextpad=0.4,
        handlelength=1.6,
        columnspacing=1.2,
        borderaxespad=0.1,
    )
    for handle in shown.legend_handles:
        if handle:
            handle.set_alpha(max(handle.get_alpha() or 1, 0.7))
        if hasattr(handle, "set_sizes"):  # crowded dots are too small to make out alone
            handle.set_sizes(handle.get_sizes().clip(min=14))  # type: ignore[union-attr]
