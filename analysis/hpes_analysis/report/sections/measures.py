"""What a study without a loss measured."""

import pandas as pd
from matplotlib.figure import Figure

from hpes import wording
from hpes.stores.tables import runs_table
from hpes_analysis.plotting import marks
from hpes_analysis.plotting.style import BLUE, PAGE_WIDTH, new_figure
from hpes_analysis.report.section import Plot, Section
from hpes_analysis.report.view import StudyView
from hpes_analysis.statistics.intervals import bootstrap, summarise
from hpes_analysis.statistics.variables import Variable, numbers

_MAX_PANELS = 4  # of measures, and of parameters
_MAX_INTERVALS = 200  # trials; more bars than this would hide the dots


def measures(view: StudyView) -> Section | None:
    if view.chosen is not None or view.done.empty:
        return None
    columns = [c for c in view.columns.measures.values() if numbers(view.done[c]).notna().any()]
    section = Section("Measures", "What was measured?", "This study has no loss, so nothing won.")
    if not columns:
        return section
    runs = runs_table(view.study)
    runs = runs[runs["number"].isin(view.done["number"])]
    section.tables.append(_summary(runs, columns))
    varying = [column for column in columns if numbers(view.done[column]).nunique() > 1]
    if not (varying and view.parameters):
        mean, *ends = bootstrap(numbers(runs[columns[0]]).dropna())
        section.answer += f" The mean {wording.name(columns[0])} is {wording.interval(mean, ends)}."
        return section

    values = numbers(view.done[varying[0]])
    lowest, highest = (view.describe(view.done.iloc[i]) for i in (values.argmin(), values.argmax()))
    section.answer += (
        f" {wording.capital(wording.name(varying[0]))} runs from {wording.number(values.min())} "
        f"({lowest}) to {wording.number(values.max())} ({highest})."
    )
    parameters = view.parameters[:_MAX_PANELS]
    table = view.done[["number", *(parameter.column for parameter in parameters)]].copy()
    caption = "A dot a trial."
    bars = view.study.definition.seeds > 1 and len(table) <= _MAX_INTERVALS
    for column in varying[:_MAX_PANELS]:
        table[column] = numbers(view.done[column])
        if bars:
            seeds = pd.DataFrame({"number": runs["number"], "value": numbers(runs[column])})
            bounds = summarise(seeds, ["number"], "value").set_index("number")
            for end in ("low", "high"):
                table[f"{column} ({end})"] = table["number"].map(bounds[end])
            caption = "Each trial's mean over its seeds, with a bootstrapped 95% interval."
    figure = measures_figure(table, parameters, varying[:_MAX_PANELS])
    section.plots.append(Plot("measures", figure, table, caption))
    return section


def _summary(runs: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    rows = [
        (column, *map(wording.number, numbers(runs[column]).agg(["min", "median", "max"])))
        for column in columns
    ]
    over = f"Over {wording.count(len(runs), 'run')}"
    return pd.DataFrame(rows, columns=[over, "Lowest", "Median", "Highest"])


def measures_figure(table: pd.DataFrame, parameters: list[Variable], columns: list[str]) -> Figure:
    figure, axes = new_figure(
        len(columns),
        len(parameters),
        width=PAGE_WIDTH * (1 if len(parameters) > 1 else 0.65),
        height=0.5 + 1.7 * len(columns),
    )
    for row, column in zip(axes.reshape(len(columns), -1), columns, strict=True):
        ends = [end for end in (f"{column} (low)", f"{column} (high)") if end in table]
        y = Variable.spanning(column, table[[column, *ends]].to_numpy().ravel())
        for ax, x in zip(row, parameters, strict=True):
            marks.trials(ax, table, x, y)
            if ends:
                ax.vlines(marks.spread(table, x), *table[ends].T.to_numpy(), color=BLUE, lw=0.8)
            x.dress(ax, "x")
            y.dress(ax, "y")
            ax.label_outer()
    return figure
