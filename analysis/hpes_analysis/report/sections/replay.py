"""The winner at work, from the arrays that were stored with it."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colors
from matplotlib.figure import Figure

from hpes import wording
from hpes_analysis.plotting import axes, marks
from hpes_analysis.plotting.arrays import MAX_SIDE, raster_figure, raster_table
from hpes_analysis.plotting.style import BLUE, DIVERGING, INK, new_figure
from hpes_analysis.report.section import Plot, Section
from hpes_analysis.report.view import StudyView

_MAX_DIMENSIONS = 3
_MAX_LAG = 100  # samples
_MAX_SAMPLES = 4000
# The arrays that each figure needs. Each letter names an axis.
_NEEDS = {
    "output": {"time": "t", "output": "td", "target": "td"},
    "spikes": {"spike_times": "s", "spike_neurons": "s"},
    "weights": {"weights_before": "ij", "weights_after": "ij"},
}

Arrays = Mapping[str, np.ndarray]


def replay(view: StudyView) -> Section | None:
    if view.chosen is None:
        return None
    section = Section("Network", "What does the winning network do?", "")
    drawers = {"output": _output, "spikes": _spikes, "weights": _weights}
    for name, arrays in _groups(view.chosen.attachments):
        if _fit(arrays, _NEEDS[name]):
            sentence, plot = drawers[name](arrays)
            section.answer = f"{section.answer} {sentence}".lstrip()
            section.plots.append(plot)
        else:
            found = (f"{n} ({arrays[n].dtype}, {arrays[n].shape})" for n in _NEEDS[name])
            section.notes.append(
                f"To be drawn together, {wording.listing(found)} must be finite numbers of "
                "matching shapes."
            )
    return section if section.plots or section.notes else None


def drawn_names(attachments: Mapping[str, Any]) -> set[str]:
    """The attachments that this section shows."""
    fitting = (name for name, arrays in _groups(attachments) if _fit(arrays, _NEEDS[name]))
    return {array for name in fitting for array in _NEEDS[name]}


def _groups(attachments: Mapping[str, Any]) -> Iterator[tuple[str, Arrays]]:
    for name, needs in _NEEDS.items():
        if all(each in attachments for each in needs):
            arrays = {n: np.asarray(attachments[n]) for n in ("time", *needs) if n in attachments}
            if all(arrays[each].size for each in needs):
                yield name, arrays


def _fit(arrays: Arrays, needs: Mapping[str, str]) -> bool:
    """Each axis must have one length. A last axis of 1 may be left out."""
    lengths: dict[str, int] = {}
    for name, letters in needs.items():
        array = arrays[name]
        if array.dtype.kind not in "iufb" or not 0 < array.ndim <= len(letters):
            return False
        sizes = zip(letters, (*array.shape, 1), strict=False)
        if not np.isfinite(array).all() or any(lengths.setdefault(a, n) != n for a, n in sizes):
            return False
    return True


def _output(arrays: Arrays) -> tuple[str, Plot]:
    time = arrays["time"]
    output, target = (arrays[n].reshape(len(time), -1).astype(float) for n in ("output", "target"))
    shown = min(output.shape[1], _MAX_DIMENSIONS)
    rows = marks.outline(output[:, 0], _MAX_SAMPLES)
    table = pd.DataFrame(
        {
            "dimension": np.repeat(np.arange(shown) + 1, len(rows)),
            "time": np.tile(time[rows], shown),
            "target": target[rows, :shown].T.ravel(),
            "output": output[rows, :shown].T.ravel(),
        }
    )
    caption = "Output against target, on the first seed."
    if shown < output.shape[1]:
        caption += f" The first {shown} of {output.shape[1]} dimensions."
    plot = Plot("output", partial(output_figure, table), table, caption)
    return _likeness(time, output, target), plot


def _likeness(time: np.ndarray, output: np.ndarray, target: np.ndarray) -> str:
    """Synapses delay and smooth the output, so its plain distance from the target says little."""
    shifts = range(min(len(time) // 20, _MAX_LAG) + 1)
    pairs = ((output[lag:], target[: len(time) - lag]) for lag in shifts)
    with np.errstate(invalid="ignore"):
        correlations = np.array([_correlation(*pair) for pair in pairs])
    if not np.isfinite(correlations).all():
        return f"Its output is {wording.number(_rms(output - target), 2)} from the target in RMS."
    lag = correlations.argmax()
    delay = f" of {wording.number(1000 * (time[lag] - time[0]))} ms before" if lag else ""
    return f"Its output has a correlation of {correlations[lag]:.2f} with the target{delay}."


def _correlation(output: np.ndarray, target: np.ndarray) -> float:
    """Over time, pooling the dimensions. NaN if either is constant."""
    x, y = (signal - signal.mean(axis=0) for signal in (output, target))
    return np.sum(x * y) / np.sqrt(np.sum(x * x) * np.sum(y * y))


def _spikes(arrays: Arrays) -> tuple[str, Plot]:
    times, neurons = arrays["spike_times"], arrays["spike_neurons"]
    recorded = arrays.get("time", times)
    span = np.ptp(np.append(recorded, times) if _fit({"t": recorded}, {"t": "t"}) else times)
    active = len(np.unique(neurons))
    sentence = f"Of the neurons recorded, {active:,} fire"
    if span > 0:
        sentence += f", at {wording.number(len(times) / active / span)} Hz on average"
    table, caption = raster_table(times, neurons)
    return sentence + ".", Plot("spikes", partial(raster_figure, table, "Time (s)"), table, caption)


def _weights(arrays: Arrays) -> tuple[str, Plot]:
    before, after = (
        arrays[name].reshape(len(arrays[name]), -1).astype(float)
        for name in ("weights_before", "weights_after")
    )
    corner = np.s_[:MAX_SIDE, :MAX_SIDE]
    post, pre = np.indices(after[corner].shape).reshape(2, -1)
    table = pd.DataFrame(
        {"post": post, "pre": pre, "before": before[corner].ravel(), "after": after[corner].ravel()}
    )
    sentence = (
        f"Learning took the RMS of its {after.size:,} weights from "
        f"{wording.number(_rms(before), 2)} to {wording.number(_rms(after), 2)}."
    )
    caption = "The weights, on one scale that is linear near zero and logarithmic beyond."
    if len(table) < after.size:
        caption += f" At most the first {MAX_SIDE} neurons of each population."
    return sentence, Plot("weights", partial(weights_figure, table), table, caption)


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(values, dtype=float))))


def output_figure(table: pd.DataFrame) -> Figure:
    dimensions = table.groupby("dimension")
    height = 0.8 + 0.8 * len(dimensions)
    figure, panels = new_figure(len(dimensions), height=height, sharex=True, sharey=True)
    for ax, (dimension, rows) in zip(panels, dimensions, strict=True):
        ax.plot(rows["time"], rows["target"], color=INK, linewidth=0.8, label="target", zorder=3)
        ax.plot(rows["time"], rows["output"], color=BLUE, linewidth=0.8, alpha=0.8, label="output")
        ax.set_ylabel(f"Dimension {dimension}")
        ax.margins(x=0)
        axes.space_ticks(ax.xaxis)
        axes.space_ticks(ax.yaxis)
    panels[-1].set_xlabel("Time (s)")
    marks.legend(figure)
    return figure


def weights_figure(table: pd.DataFrame) -> Figure:
    figure, panels = new_figure(1, 3, height=2.2, sharey=True)
    sizes = np.abs(table[["before", "after"]].to_numpy())
    sizes = sizes[sizes > 0]
    usual, limit = np.quantile(sizes, [0.5, 0.99]) if sizes.size else (1.0, 1.0)
    # A few neurons learn huge weights, which on a linear scale leave the others white.
    norm = colors.AsinhNorm(2 * usual, vmin=-limit, vmax=limit)
    before, after = (
        table.pivot(index="post", columns="pre", values=moment) for moment in ("before", "after")
    )
    moments = {"Before learning": before, "After learning": after, "Change": after - before}
    for ax, (title, matrix) in zip(panels, moments.items(), strict=True):
        image = ax.imshow(matrix, cmap=DIVERGING, norm=norm, aspect="auto", interpolation="none")
        ax.set(title=title, xlabel="Presynaptic neuron")
        axes.space_ticks(ax.xaxis, integer=True)
        axes.space_ticks(ax.yaxis, integer=True)
    panels[0].set_ylabel("Postsynaptic neuron")
    ticks = [float(f"{tick:.1g}") for tick in norm.inverse(np.linspace(0.1, 0.9, 5))]
    ticks[2] = 0
    bar = figure.colorbar(image, ax=panels, label="Weight", extend="both", pad=0.02)
    bar.set_ticks(ticks, labels=[wording.number(tick).replace("-", "−") for tick in ticks])
    bar.minorticks_off()
    return figure
