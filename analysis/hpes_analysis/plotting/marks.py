"""What several figures draw alike."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hpes import wording
from hpes_analysis.plotting.style import BLUE, GREY, PAGE_WIDTH, PALETTE, VERMILION, new_figure
from hpes_analysis.statistics.variables import Variable

_MAX_VECTOR_POINTS = 2000  # more make a PDF slow to write and to open


def panels(count: int, *, height: float = 2.2, **grid: Any) -> tuple[Figure, np.ndarray]:
    """`count` axes, in even rows of at most four."""
    rows = -(-count // 4)
    columns = -(-count // rows)
    width = PAGE_WIDTH if count > 1 else 0.65 * PAGE_WIDTH
    figure, axes = new_figure(rows, columns, width=width, height=rows * height + 0.3, **grid)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def dots(ax: Axes, x: np.ndarray, y: np.ndarray, **style: Any) -> None:
    """Points that grow smaller and fainter as they grow many."""
    if not np.isfinite(y).any():
        return
    crowding = max(1.0, len(x) / 100) ** 0.3
    defaults = {"color": BLUE, "s": 13 / crowding, "alpha": 0.65 / crowding**0.6, "linewidth": 0}
    rasterized = len(x) > _MAX_VECTOR_POINTS
    sns.scatterplot(x=x, y=y, ax=ax, rasterized=rasterized, legend=False, **(defaults | style))


def trials(ax: Axes, table: pd.DataFrame, x: Variable, y: Variable, **style: Any) -> None:
    """A dot a trial, or a triangle at the top for one that is off the scale."""
    across, up = spread(table, x), y.positions(table)
    beyond = up > y.high
    dots(ax, across[~beyond], up[~beyond], **({"label": "trial"} | style))
    top = np.full(beyond.sum(), y.high)
    dots(ax, across[beyond], top, marker="^", s=18, label="off the scale")


def losses(ax: Axes, table: pd.DataFrame, x: Variable, loss: Variable) -> None:
    """Every finished trial. One that has no loss, not even an estimate, is a tick along the top."""
    trials(ax, table[table["state"] == "done"], x, loss)
    stopped = table[table["state"] == "stopped"]
    ring = {"facecolor": "none", "edgecolor": GREY, "linewidth": 0.6}
    estimates = loss.positions(stopped).clip(max=loss.high)
    dots(ax, spread(stopped, x), estimates, label="stopped (estimate)", zorder=0.9, **ring)
    unscored = table[table["loss"].isna()]
    for state, color, marker in (("stopped", GREY, "|"), ("failed", VERMILION, "x")):
        if len(rows := unscored[unscored["state"] == state]):
            ax.scatter(
                spread(rows, x),
                np.full(len(rows), 1.03),
                transform=ax.get_xaxis_transform(),
                clip_on=False,
                s=12,
                color=color,
                marker=marker,
                linewidth=0.7,
                label=state,
                rasterized=len(rows) > _MAX_VECTOR_POINTS,
            )


def star(ax: Axes, row: pd.DataFrame, x: Variable, y: Variable, label: str) -> None:
    style: dict[str, Any] = {
        "marker": "*",
        "s": 110,
        "edgecolor": "white",
        "linewidth": 0.5,
        "zorder": 5,
    }
    ax.scatter(x.positions(row), y.positions(row), color=VERMILION, label=label, **style)


def spread(table: pd.DataFrame, x: Variable) -> np.ndarray:
    """Positions, with trials in one category moved apart, and a log scale's zeros at its end."""
    positions = x.positions(table).clip(min=x.low if x.log else -np.inf)
    jitter = 0.2 if x.categories else 0
    return positions + np.random.default_rng(0).uniform(-jitter, jitter, len(positions))


def estimates(
    ax: Axes, table: pd.DataFrame, value: str, rows: Sequence[int], colors: Sequence[str]
) -> None:
    """A mean and its interval on each of the given rows."""
    ax.hlines(rows, table["low"], table["high"], colors=colors, linewidth=1.6)
    ax.scatter(table[value], rows, s=26, c=colors, zorder=3)


def name_rows(ax: Axes, labels: Sequence[str]) -> None:
    ax.set_yticks(range(len(labels)), [wording.figure_text(label) for label in labels])
    ax.set_ylim(len(labels) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0, labelsize=8)


def colors(count: int) -> list[str]:
    return [PALETTE[i % len(PALETTE)] for i in range(count)]


def legend(figure: Figure, columns: int = 6) -> None:
    """One legend above all the panels."""
    entries: dict[str, Any] = {}
    for ax in figure.axes:
        handles, labels = ax.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    if not entries:
        return
    shown = figure.legend(
        list(entries.values()),
        list(entries),
        loc="outside upper right",
        ncols=columns,
        handletextpad=0.4,
        handlelength=1.6,
        columnspacing=1.2,
        borderaxespad=0.1,
    )
    for handle in shown.legend_handles:
        if handle:
            handle.set_alpha(max(handle.get_alpha() or 1, 0.65))
