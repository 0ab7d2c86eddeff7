"""How many neurons are needed for a given error."""

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.figure import Figure

from hpes import wording
from hpes_analysis.plotting import marks
from hpes_analysis.plotting.style import INK
from hpes_analysis.report.section import Plot, Section
from hpes_analysis.report.view import StudyView
from hpes_analysis.statistics.variables import Variable, numbers

_SIZES = ("neurons_per_dimension", "n_neurons", "neurons")
_CLOSE = 0.1  # above the lowest error, as a share of it


def size(view: StudyView) -> Section | None:
    varied = [c for c in _SIZES if c in view.done and numbers(view.done[c]).nunique() > 1]
    column = view.columns.measures.get("error", "loss")
    if numbers(view.done[column]).isna().all():
        column = "loss"
    if not varied:
        return None
    neurons = varied[0]
    table = view.done[["number"]].assign(**{c: numbers(view.done[c]) for c in (neurons, column)})
    table = table.dropna()
    if table.empty:
        return None
    best = front(table, neurons, column)
    table = table.assign(on_front=table.index.isin(best.index))

    lowest = best[column].iloc[-1]
    enough = smallest(best, column, lowest + _CLOSE * abs(lowest))[neurons]
    unit = "neurons per dimension" if neurons == _SIZES[0] else "neurons"
    answer = (
        f"The lowest {column}, {wording.number(lowest)}, took "
        f"{wording.number(best[neurons].iloc[-1])} {unit}"
    )
    if enough < best[neurons].iloc[-1]:
        answer += f"; {wording.number(enough)} come within {_CLOSE:.0%} of it."
    else:
        answer += f"; no smaller network came within {_CLOSE:.0%} of it."
    caption = (
        "The front joins the trials that no smaller network beat. It follows each size's luckiest "
        "trial, so new seeds will do a little worse, and a size with few trials may do better."
    )
    if (view.table["state"] == "stopped").any():
        caption += " Stopped trials are left out, and small networks may be among them."
    figure = size_figure(table, neurons, column, view)
    return Section(
        "Neurons",
        "How many neurons are needed?",
        answer,
        tables=[_sizes_for_errors(best, neurons, column, unit)],
        plots=[Plot("neurons", figure, table, caption)],
    )


def front(table: pd.DataFrame, neurons: str, error: str) -> pd.DataFrame:
    """The rows with a lower error than any other of their size or less, smallest first."""
    ordered = table.sort_values([neurons, error])
    return ordered[ordered[error] < ordered[error].cummin().shift(fill_value=np.inf)]


def smallest(best: pd.DataFrame, error: str, target: float) -> pd.Series:
    """The first row of a front that reaches `target`."""
    return best[best[error] <= target].iloc[0]


def _sizes_for_errors(best: pd.DataFrame, neurons: str, error: str, unit: str) -> pd.DataFrame:
    """At round errors from the lowest to twice it, keeping the strictest that each size meets."""
    lowest, highest = best[error].iloc[-1], best[error].iloc[0]
    top = min(highest, 2 * lowest) if lowest > 0 else highest
    targets = ticker.MaxNLocator(8, steps=[1, 2, 5, 10]).tick_values(lowest, top)
    rows = {}
    for target in sorted([*(t for t in targets if t > lowest), lowest], reverse=True):
        row = smallest(best, error, target)
        rows[row["number"]] = map(wording.number, (target, row[neurons], row[error]))
    columns = [f"Target {error}", f"Fewest {unit}", "Reached", "Trial"]
    return pd.DataFrame([(*row, f"{trial:.0f}") for trial, row in rows.items()], columns=columns)


def size_figure(table: pd.DataFrame, neurons: str, error: str, view: StudyView) -> Figure:
    x = Variable.spanning(neurons, table[neurons])
    y = Variable.outcome(table, error)
    figure, (ax,) = marks.panels(1, height=2.4)
    marks.trials(ax, table, x, y)
    best = table[table["on_front"]].sort_values(neurons)
    steps = [*best[neurons], x.high], [*best[error], best[error].iloc[-1]]
    ax.step(*steps, where="post", color=INK, linewidth=1, label="front")
    if view.chosen:
        marks.star(ax, view.chosen_row, x, y, view.chosen_label)
    x.dress(ax, "x")
    y.dress(ax, "y")
    marks.legend(figure)
    return figure
