"""The loss against each parameter, and which parameters matter."""

import pandas as pd
import seaborn as sns
from matplotlib import ticker
from matplotlib.figure import Figure

from hpes import wording
from hpes_analysis.plotting import marks
from hpes_analysis.plotting.style import BLUE, PAGE_WIDTH, SKY, new_figure
from hpes_analysis.report.section import Plot, Section
from hpes_analysis.report.view import StudyView
from hpes_analysis.statistics.variables import Variable

_MAX_BEST = 20
_MAX_PANELS = 12
_NEGLIGIBLE = 0.02  # of the variance
_SLIGHT_REACH = 0.05  # of the span of the losses


def best_values(view: StudyView) -> Section | None:
    if view.scored.empty or not view.parameters:
        return None
    parameters = view.parameters
    if len(parameters) > _MAX_PANELS and view.importances is not None:
        order = list(view.importances["parameter"])
        parameters = sorted(parameters, key=lambda parameter: order.index(parameter.column))
    shown = [*parameters, *view.derived][:_MAX_PANELS]

    best = view.scored.nsmallest(min(-(-len(view.modelled) // 10), _MAX_BEST), "loss")
    subject = "The best trial has" if len(best) == 1 else f"The best {len(best):,} trials have"
    answer = f"{subject} {wording.listing(extent(best, variable) for variable in shown)}."
    table = view.estimated[["number", "state", *(variable.column for variable in shown), "loss"]]
    caption = "Each trial's loss against each parameter. The other parameters vary too."
    caption += view.stopped_caption
    if len(parameters) > _MAX_PANELS:
        caption += f" {_MAX_PANELS} of the {len(parameters)} parameters."
    plot = Plot("parameters", parameters_figure(table, shown, view), table, caption)
    return Section("Parameters", "Where is the loss low?", answer, plots=[plot])


def extent(trials: pd.DataFrame, variable: Variable) -> str:
    """The values that some trials give a variable, in words."""
    positions = pd.Series(variable.positions(trials))
    if variable.categories:
        counts = positions.value_counts()
        share = "" if len(counts) == 1 else f" ({counts.iloc[0]:,} of them)"
        return f"{variable.name} = {variable.categories[int(counts.index[0])]}{share}"
    low, high = wording.number(positions.min()), wording.number(positions.max())
    return f"{variable.name} = {low}" if low == high else f"{variable.name} from {low} to {high}"


def parameters_figure(table: pd.DataFrame, variables: list[Variable], view: StudyView) -> Figure:
    height = 2.5 if any(variable.has_long_names for variable in variables) else 2.0
    figure, axes = marks.panels(
        len(variables), height=height, sharey=True, gridspec_kw={"wspace": 0.1}
    )
    for ax, variable in zip(axes, variables, strict=True):
        marks.losses(ax, table, variable, view.loss)
        marks.star(ax, view.chosen_row, variable, view.loss, view.chosen_label)
    for ax, variable in zip(axes, variables, strict=True):
        variable.dress(ax, "x")
        view.loss.dress(ax, "y")
        ax.yaxis.label.set_visible(ax.get_subplotspec().is_first_col())
    marks.legend(figure)
    return figure


def importance(view: StudyView) -> Section | None:
    if view.scored.empty or len(view.parameters) < 2:
        return None
    section = Section("Importance", "Which parameters matter?", "")
    if isinstance(view.model, str):
        section.answer = view.model
        return section
    table = view.importances
    assert table is not None
    reaches = {p.column: view.model.reach(view.chosen_row, p) for p in view.parameters}
    table = table.assign(
        lowest=[reaches[name][0] for name in table["parameter"]],
        highest=[reaches[name][1] for name in table["parameter"]],
    )
    section.answer = _ranking(table, view)
    section.tables.append(_reaches(table.head(_MAX_PANELS), view.chosen_label))
    caption = (
        f"Sobol' indices of a Gaussian process fitted to the {'log ' * view.loss.log}loss of "
        f"{view.model.trials:,} points. It explains {min(view.model.r_squared, 0.99):.0%} of the "
        "variation in a trial left out. An interaction counts for each parameter in it, so the "
        "bars can add up to over 100%." + view.stopped_caption
    )
    section.plots.append(Plot("importance", importance_figure(table, view), table, caption))
    return section


def _ranking(table: pd.DataFrame, view: StudyView) -> str:
    """A bad learning rate can swamp a parameter that still matters near the best point."""
    near = view.loss.to_unit(table["highest"]) - view.loss.to_unit(table["lowest"])
    names = [view.name(name) for name in table["parameter"]]
    (first, most, _), *rest = zip(names, table["total"].round(2), near, strict=True)
    answer = (
        f"{wording.capital(first)} matters most: over the ranges searched, it has a part in "
        f"{most:.0%} of the variation in loss."
    )
    idle = [name for name, share, reach in rest if share < _NEGLIGIBLE and reach < _SLIGHT_REACH]
    if others := [f"{name} ({share:.0%})" for name, share, _ in rest if name not in idle]:
        answer += f" Next {'comes' if len(others) == 1 else 'come'} {wording.listing(others)}."
    if idle:
        answer += f" Next to nothing depends on {wording.listing(idle)}."
    return answer


def _reaches(table: pd.DataFrame, label: str) -> pd.DataFrame:
    rows = [
        (name, f"{wording.number(lowest, 2)} to {wording.number(highest, 2)}")
        for name, lowest, highest in table[["parameter", "lowest", "highest"]].to_numpy()
    ]
    return pd.DataFrame(rows, columns=[f"The {label}, changing only", "Predicted loss"])


def importance_figure(table: pd.DataFrame, view: StudyView) -> Figure:
    table = table.head(_MAX_PANELS)
    figure, (ax,) = new_figure(width=0.65 * PAGE_WIDTH, height=0.8 + 0.28 * len(table))
    for share, color, label in (("total", SKY, "in interactions"), ("alone", BLUE, "alone")):
        bars = {"color": color, "label": label, "width": 0.65, "saturation": 1, "linewidth": 0}
        sns.barplot(table, x=share, y="parameter", errorbar=None, legend=False, ax=ax, **bars)
    ax.bar_label(ax.containers[0], fmt="{:.0%}", padding=3, fontsize=7.5)
    marks.name_rows(ax, [wording.capital(view.name(name)) for name in table["parameter"]])
    ax.set(xlim=(0, 1.1), xlabel="Share of the variation in loss", ylabel=None)
    ax.xaxis.set_major_formatter(ticker.PercentFormatter(1))
    marks.legend(figure)
    return figure
