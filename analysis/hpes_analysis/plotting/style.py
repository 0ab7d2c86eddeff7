"""The look of every figure: sized for a journal's page, and safe for colour-blind readers."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import seaborn as sns
from matplotlib import rcsetup, style
from matplotlib.figure import Figure

# Okabe and Ito's palette for colour-blind readers.
BLUE = "#0072B2"
VERMILION = "#D55E00"
GREEN = "#009E73"
PURPLE = "#CC79A7"
ORANGE = "#E69F00"
SKY = "#56B4E9"
PALETTE = [BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY]
INK = "#222222"
GREY = "#777777"
SEQUENTIAL = "viridis"
DIVERGING = "RdBu_r"

PAGE_WIDTH = 7.0  # inches: both columns of a journal's page
COLUMN_WIDTH = 3.4
BAND_ALPHA = 0.2  # of the band that shows an interval around a line

_SETTINGS: dict[str, Any] = {
    **sns.axes_style("ticks"),
    "font.family": "DejaVu Sans",  # it ships with Matplotlib, so every machine has it
    "font.size": 8,
    "text.color": INK,
    "axes.prop_cycle": rcsetup.cycler(color=PALETTE),
    "axes.edgecolor": INK,
    "axes.labelcolor": INK,
    "axes.linewidth": 0.7,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 8.5,
    "figure.constrained_layout.hspace": 0.08,
    "figure.constrained_layout.wspace": 0.04,
    "figure.labelsize": 8,
    "image.cmap": SEQUENTIAL,
    "legend.fontsize": 7.5,
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "lines.markersize": 4,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "savefig.dpi": 200,
    **{
        f"{axis}tick.{setting}": value
        for axis in "xy"
        for setting, value in {
            "color": INK,
            "labelsize": 7.5,
            "major.size": 3,
            "major.width": 0.7,
            "minor.size": 1.6,
            "minor.width": 0.5,
        }.items()
    },
}


@contextmanager
def publication_style() -> Iterator[None]:
    """Applies the style in place of the user's own settings, then restores them.

    Matplotlib reads its settings both when a figure is built and when it is saved, so do both
    inside. Also works as a decorator.
    """
    with style.context(["default", _SETTINGS]):
        yield


class NotebookFigure(Figure):
    """Jupyter shows an ordinary figure only once pyplot has loaded its back end."""

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        self.savefig(png := io.BytesIO(), format="png", dpi=200)
        return png.getvalue(), {"width": round(100 * self.get_figwidth())}


def new_figure(
    rows: int = 1, columns: int = 1, *, width: float = PAGE_WIDTH, height: float = 2.6, **grid: Any
) -> tuple[Figure, np.ndarray]:
    """A figure and its axes as a flat array. It needs no display, and pyplot never sees it."""
    figure = NotebookFigure(figsize=(width, height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **grid).ravel()
