"""Arrays as lines, heat maps and rasters. Each figure comes with the table that it shows."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib import colors
from matplotlib.figure import Figure

from hpes import wording
from hpes_analysis.plotting import axes, marks
from hpes_analysis.plotting.style import DIVERGING, INK, PAGE_WIDTH, SEQUENTIAL, new_figure
from hpes_analysis.statistics.variables import LARGEST

MAX_SIDE = 200
"""Rows, and columns, of a heat map: more would be under a pixel each."""

_MAX_POINTS = 2000
_MAX_NEURONS = 40  # more rows than this, or more spikes in one, merge into grey
_MAX_SPIKES_A_NEURON = 60


def _drawable(values: np.ndarray) -> np.ndarray:
    floats = values.astype(float)
    return np.where(np.isfinite(floats), floats.clip(-LARGEST, LARGEST), np.nan)


def lines_table(array: np.ndarray) -> pd.DataFrame:
    """A line for each column. A long one is thinned, but keeps its peaks and dips."""
    parts = []
    for column, values in enumerate(_drawable(array).reshape(len(array), -1).T):
        rows = marks.outline(np.nan_to_num(values), _MAX_POINTS)
        parts.append(pd.DataFrame({"column": column, "row": rows, "value": values[rows]}))
    return pd.concat(parts)


def lines_figure(table: pd.DataFrame, title: str) -> Figure:
    figure, (ax,) = new_figure(height=2.0)
    columns = table.groupby("column")
    for column, line in columns:
        label = f"column {column}" if len(columns) > 1 else None
        marker = "o" if len(line) <= 20 else None
        ax.plot(line["row"], line["value"], linewidth=0.9, marker=marker, label=label)
    ax.margins(x=0.01)
    axes.space_ticks(ax.xaxis, integer=True)
    axes.space_ticks(ax.yaxis)
    axes.set_label(ax, "x", "Row" if len(columns) > 1 else "Index")
    axes.set_label(ax, "y", title)
    marks.legend(figure)
    return figure


def matrix_table(matrices: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """A column for each of several matrices of one shape, at evenly spaced rows and columns."""
    rows, columns = (marks.evenly(size, MAX_SIDE) for size in next(iter(matrices.values())).shape)
    places = {"row": rows.repeat(len(columns)), "column": np.tile(columns, len(rows))}
    values = {n: _drawable(m[np.ix_(rows, columns)]).ravel() for n, m in matrices.items()}
    return pd.DataFrame(places | values)


def matrix_figure(table: pd.DataFrame, title: str) -> Figure:
    names = table.columns[2:]
    width = PAGE_WIDTH if len(names) > 1 else marks.NARROW
    figure, panels = new_figure(1, len(names), width=width, height=2.7, sharey=True)
    values = table[names].to_numpy()
    known = values[np.isfinite(values)]
    is_signed = known.min() < 0 < known.max()
    limit = np.abs(known).max()
    norm = colors.Normalize(*((-limit, limit) if is_signed else (known.min(), known.max())))
    extent = (-0.5, table["column"].max() + 0.5, table["row"].max() + 0.5, -0.5)
    style = {"norm": norm, "cmap": DIVERGING if is_signed else SEQUENTIAL, "extent": extent}
    for ax, name in zip(panels, names, strict=True):
        matrix = table[name].to_numpy().reshape(table["row"].nunique(), -1)
        image = ax.imshow(matrix, aspect="auto", interpolation="none", **style)
        ax.set(xlabel="Column", title=wording.capital(name) if len(names) > 1 else "")
        axes.space_ticks(ax.xaxis, integer=True)
        axes.space_ticks(ax.yaxis, integer=True)
    panels[0].set_ylabel("Row")
    bar = figure.colorbar(image, ax=panels, label=axes.figure_text(title, 36), pad=0.02)
    axes.space_ticks(bar.long_axis)
    return figure


def raster_table(times: np.ndarray, neurons: np.ndarray) -> tuple[pd.DataFrame, str]:
    """As many of the spikes as can be told apart, and a caption that says which they are."""
    table = pd.DataFrame({"time": times, "neuron": neurons}).sort_values("time", kind="stable")
    active = np.unique(neurons)
    drawn = active[marks.evenly(len(active), _MAX_NEURONS)]
    table = table[table["neuron"].isin(drawn)]
    caption = "A tick for each spike"
    if len(drawn) < len(active):
        caption += f" of {len(drawn)} evenly spaced neurons, of the {len(active):,} that fire"
    if len(table) > (most := _MAX_SPIKES_A_NEURON * len(drawn)):
        table = table[table["time"] <= table["time"].iloc[most]]
        caption += ", in the first part of the recording"
    return table, caption + "."


def raster_figure(table: pd.DataFrame, label: str) -> Figure:
    neurons, rows = np.unique(table["neuron"], return_inverse=True)
    figure, (ax,) = new_figure(height=2.4)
    size = min(8, 100 / len(neurons))  # points: a little under a row's height
    ax.plot(table["time"], rows, "|", color=INK, markersize=size, markeredgewidth=0.6)
    named = marks.evenly(len(neurons), 6)
    ax.set_yticks(named, [wording.cell(float(neuron)) for neuron in neurons[named]])
    ax.set(xlabel=label, ylabel="Neuron", ylim=(-1, len(neurons)))
    ax.margins(x=0.005)
    axes.space_ticks(ax.xaxis)
    return figure
