"""The numeric measures: against the objective or, in a study without one, the parameters."""

from functools import partial
from itertools import batched

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from hpes import wording
from hpes.estimates import estimate
from hpes.stores.tables import runs_table
from hpes_analysis.plotting import axes, marks
from hpes_analysis.plotting.style import BLUE
from hpes_analysis.report.scores import ends, shown
from hpes_analysis.report.section import Plot, Section
from hpes_analysis.report.view import StudyView
from hpes_analysis.statistics.variables import LARGEST, Variable, numbers

_MAX_GRID = 4  # measures, and parameters, of a study without a loss
_MAX_INTERVALS = 200  # trials; more bars than this would hide the dots
_PANELS = 12  # in one figure
_MAX_MEASURES = 48
_MAX_NAMED = 6
_MIN_TRIALS = 10
_CLEAR = 0.5  # a rank correlation that is worth a mention
_SIGMAS = 3  # by which it must also stand out from chance, since many measures are tried


def _numeric(view: StudyView) -> dict[str, pd.Series]:
    """By name, the values in completed trials of each measure that is a number."""
    columns = {"loss": "loss"} | view.columns.measures
    found = {name: numbers(view.completed[column]) for name, column in columns.items()}
    return {name: values for name, values in found.items() if values.notna().any()}


def against_the_objective(view: StudyView) -> Section | None:
    first, measures = view.outcomes[0], _numeric(view)
    objective = measures.pop(first.variable.key, None)
    if objective is None or objective.nunique() < 2:
        return None
    varying = {n: v for n, v in measures.items() if v.nunique() > 1 and not v.equals(objective)}
    if not varying:
        return None
    section = Section(
        "Measures",
        f"How do the other measures go with the {first.name}?",
        _correlations(view, varying, objective),
    )
    names = sorted(varying, key=lambda name: name not in view.goal.constraints)
    if len(names) > _MAX_MEASURES:
        section.notes.append(f"The first {_MAX_MEASURES} of {len(names):,} measures are drawn.")
    caption = f"Each completed trial's {first.name} against each other measure that varies."
    for place, batch in enumerate(batched(names[:_MAX_MEASURES], _PANELS, strict=False), start=1):
        table = view.completed[["number", "state", first.column]]
        table = table.assign(**{view.column_of(name): varying[name] for name in batch})
        draw = partial(against_figure, table, batch, view)
        section.plots.append(Plot("measures" + f"-{place}" * (place > 1), draw, table, caption))
    section.details["The range of each measure"] = _summary(measures, "completed trial")
    return section


def _correlations(view: StudyView, measures: dict[str, pd.Series], objective: pd.Series) -> str:
    if objective.count() < _MIN_TRIALS:
        return f"Too few trials to say: it takes {_MIN_TRIALS}, and there are {objective.count()}."
    clear = {}
    for name, values in measures.items():
        both = pd.DataFrame({"measure": values, "objective": objective}).dropna()
        rho = both.corr("spearman").to_numpy()[0, 1]
        if abs(rho) >= _CLEAR and rho**2 * (len(both) - 1) >= _SIGMAS**2:
            clear[name] = rho
    if not clear:
        return "None has a clear rank correlation with it over these trials."
    named = sorted(clear, key=lambda name: -abs(clear[name]))[:_MAX_NAMED]
    clauses = [
        f"{way} with higher {wording.listing(texts)}"
        for way, sign in (("higher", 1), ("lower", -1))
        if (texts := [f"{view.name(n)} ({clear[n]:.2f})" for n in named if sign * clear[n] > 0])
    ]
    return (
        f"Over these trials, the {view.outcomes[0].name} tends to be {', and '.join(clauses)}. "
        "The numbers are rank correlations. They follow where the search went, and prove no cause."
    )


def against_figure(table: pd.DataFrame, names: tuple[str, ...], view: StudyView) -> Figure:
    figure, panels = marks.panels(len(names), height=2.0 if len(names) > 1 else 2.4)
    y = view.outcomes[0].variable
    for ax, name in zip(panels.flat, names, strict=True):
        x = view.named(Variable.spanning(column := view.column_of(name), table[column]), name)
        marks.trials(ax, table, x, y)
        marks.star(ax, view.chosen_row, x, y, view.chosen_label)
        axes.dress(ax, "x", x)
        axes.dress(ax, "y", y)
        if bounds := view.goal.constraints.get(name):
            marks.shade(ax, bounds.min, bounds.max, "beyond the bound")
    marks.label_first_column(panels)
    marks.legend(figure)
    return figure


def without_a_loss(view: StudyView) -> Section | None:
    if view.has_results or view.completed.empty:
        return None
    section = Section("Measures", "What was measured?", "This study has no loss, so nothing won.")
    if not (measures := _numeric(view)):
        return section
    runs = runs_table(view.study)
    runs = runs[runs["number"].isin(view.completed["number"])]
    by_run = {name: numbers(runs[view.column_of(name)]) for name in measures}
    section.tables.append(_summary(by_run, "run"))
    varying = [name for name, values in measures.items() if values.nunique() > 1]
    if not (varying and view.parameters):
        name = next(iter(by_run))
        mean = estimate(by_run[name].dropna().tolist())
        section.answer += f" The mean {view.name(name)} is {shown(mean)}."
        return section

    values = measures[varying[0]]
    lowest, highest = (
        view.describe(view.completed.iloc[i]) for i in (values.argmin(), values.argmax())
    )
    section.answer += (
        f" The {view.name(varying[0])} runs from {wording.number(values.min())} ({lowest}) "
        f"to {wording.number(values.max())} ({highest})."
    )
    parameters, names = view.parameters[:_MAX_GRID], varying[:_MAX_GRID]
    table = view.completed[["number", "state", *(parameter.column for parameter in parameters)]]
    bars = view.study.definition.seeds > 1 and len(table) <= _MAX_INTERVALS
    for name in names:
        table[column := view.column_of(name)] = measures[name]
        if bars:
            seeds = by_run[name].groupby(runs["number"])
            bounds = [ends(estimate(each.dropna().tolist()))[1:] for _, each in seeds]
            table[[f"{column} (low)", f"{column} (high)"]] = np.array(bounds)
    caption = "A dot a trial."
    if bars:
        caption = "Each trial's mean over its seeds, with Student's 95% interval."
    draw = partial(grid_figure, table, parameters, names, view)
    section.plots.append(Plot("measures", draw, table, caption))
    return section


def _summary(measures: dict[str, pd.Series], noun: str) -> pd.DataFrame:
    rows = [
        (name, *(wording.number(values.quantile(q, "nearest")) for q in (0, 0.5, 1)))
        for name, values in measures.items()
    ]
    over = f"Over {wording.count(len(next(iter(measures.values()))), noun)}"
    return pd.DataFrame(rows, columns=[over, "Lowest", "Median", "Highest"])


def grid_figure(
    table: pd.DataFrame, parameters: list[Variable], names: list[str], view: StudyView
) -> Figure:
    figure, blocks = marks.panels(len(parameters), blocks=len(names), height=1.9)
    for block, name in zip(blocks, names, strict=True):
        column = view.column_of(name)
        bounds = [end for end in (f"{column} (low)", f"{column} (high)") if end in table]
        y = view.named(Variable.spanning(column, table[[column, *bounds]].to_numpy().ravel()), name)
        for ax, x in zip(block, parameters, strict=True):
            marks.trials(ax, table, x, y)
            if bounds:
                heights = table[bounds].to_numpy().clip(-LARGEST, LARGEST).T
                ax.vlines(marks.spread(table, x), *heights, color=BLUE, linewidth=0.8)
            axes.dress(ax, "x", x)
            axes.dress(ax, "y", y)
    marks.label_first_column(blocks)
    return figure
