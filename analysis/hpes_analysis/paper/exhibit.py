"""An exhibit is a table made from stored studies, and a figure of it or its cells as text."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hpes.record import Run, Study
from hpes_analysis.export import write_csv
from hpes_analysis.plotting.saving import SavedFigure, save_figure
from hpes_analysis.plotting.style import BAND_ALPHA, BLUE, GREEN, GREY, VERMILION, publication_style

Studies = Mapping[str, Study]
"""By the name of their config."""

TASKS = ("transmission", "binding")

HPES, PES, MATCHED, CONTROL = "hPES", "PES", "PES at hPES's κS", "control"
COLOURS = {HPES: BLUE, PES: VERMILION, MATCHED: GREEN, CONTROL: GREY}

OURS, PUBLISHED, RERUN = "ours", "published", "original simulator"

QUICK = "Quick run: too few seeds and trials to rely on"


@dataclass(frozen=True)
class Exhibit:
    """`needs` names the studies that `tabulate` reads."""

    name: str
    title: str
    caption: str
    needs: tuple[str, ...]
    tabulate: Callable[[Studies], pd.DataFrame]
    draw: Callable[[pd.DataFrame], Figure] | None = None
    display: Callable[[pd.DataFrame], pd.DataFrame] | None = None


@dataclass(frozen=True)
class Written:
    """An exhibit as the page shows it: a figure, or cells of text."""

    exhibit: Exhibit
    figure: SavedFigure | None
    cells: pd.DataFrame | None


@publication_style()
def write_exhibit(exhibit: Exhibit, studies: Studies, out: Path, quick: bool) -> Written:
    """Writes its table as CSV, and its figure, if it has one, as PDF and PNG."""
    table = exhibit.tabulate(studies)
    saved = None
    if exhibit.draw:
        figure = exhibit.draw(table)
        if quick:
            figure.suptitle(QUICK, color=VERMILION, fontsize="medium")
        saved = save_figure(figure, marked(table, quick), out, exhibit.name)
    else:
        write_csv(marked(table, quick), out / f"{exhibit.name}.csv")
    return Written(exhibit, saved, exhibit.display(table) if exhibit.display else None)


def marked(table: pd.DataFrame, quick: bool) -> pd.DataFrame:
    """The table, with a column that says so if it comes from a quick run."""
    return table.assign(quick=True) if quick else table


def runs_of(study: Study) -> list[Run]:
    """Every run, those of the rescoring included."""
    winner = study.winner
    scores = [winner.score, *winner.rerank, *winner.comparisons] if winner else []
    return [
        run for runs in [t.runs for t in study.trials] + [s.runs for s in scores] for run in runs
    ]


def reference(name: str) -> pd.DataFrame:
    """A table from `data/`, whose README credits it."""
    with (files(__package__) / "data" / f"{name}.csv").open("rb") as file:
        return pd.read_csv(file)


def draw_band(axes: Axes, rows: pd.DataFrame, x: str, y: str, colour: str, label: str) -> None:
    """Our mean as a line, in its interval from `low` to `high`."""
    sns.lineplot(rows, x=x, y=y, color=colour, label=label, errorbar=None, legend=False, ax=axes)
    axes.fill_between(rows[x], rows.low, rows.high, color=colour, alpha=BAND_ALPHA, linewidth=0)
