"""What the paper's sections are made of."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.resources import files

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hpes.record import Study
from hpes_analysis.style import BAND_ALPHA, BLUE, GREEN, GREY, VERMILION

Studies = Mapping[str, Study]
"""By the name of their config in `configs/paper/`."""

TASKS = ("transmission", "binding")

HPES, PES, MATCHED, CONTROL = "hPES", "PES", "PES at hPES's κS", "control"
COLOURS = {HPES: BLUE, PES: VERMILION, MATCHED: GREEN, CONTROL: GREY}

OURS, PUBLISHED, RERUN = "ours", "published", "original simulator"


@dataclass(frozen=True)
class Exhibit:
    """A table made from some studies, and either a figure of it or its cells as text."""

    name: str
    title: str
    caption: str
    needs: tuple[str, ...]
    tabulate: Callable[[Studies], pd.DataFrame]
    draw: Callable[[pd.DataFrame], Figure] | None = None
    display: Callable[[pd.DataFrame], pd.DataFrame] | None = None


def reference(name: str) -> pd.DataFrame:
    """A table from `data/`, whose README credits it."""
    with (files(__package__) / "data" / f"{name}.csv").open("rb") as file:
        return pd.read_csv(file)


def draw_band(axes: Axes, rows: pd.DataFrame, x: str, y: str, colour: str, label: str) -> None:
    """Our mean as a line, in its interval from `low` to `high`."""
    sns.lineplot(rows, x=x, y=y, color=colour, label=label, errorbar=None, legend=False, ax=axes)
    axes.fill_between(rows[x], rows.low, rows.high, color=colour, alpha=BAND_ALPHA, linewidth=0)
