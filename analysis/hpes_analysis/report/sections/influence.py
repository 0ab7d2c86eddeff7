"""Each objective against each parameter, and which parameters matter."""

from functools import partial

import pandas as pd
import seaborn as sns
from matplotlib import ticker
from matplotlib.figure import Figure

from hpes import wording
from hpes.record import Range
from hpes_analysis.plotting import axes, marks
from hpes_analysis.plotting.style import BLUE, PAGE_WIDTH, SKY, new_figure
from hpes_analysis.report.outcome import Outcome
from hpes_analysis.report.section import Plot, Section
from hpes_analysis.report.view import StudyView
from hpes_analysis.statistics.surrogate import Surrogate
from hpes_analysis.statistics.variables import Variable

_MAX_BEST = 20
_MAX_PANELS = 12
_TIE = 0.05  # of the variance: about the error of a share


def best_values(view: StudyView) -> Section | None:
    if not (view.has_results and view.parameters):
        return None
    parameters, first = view.parameters, view.outcomes[0]
    if len(parameters) > _MAX_PANELS and first.importances is not None:
        total = first.importances.set_index("parameter")["total"]
        parameters = sorted(parameters, key=lambda parameter: -total.get(parameter.column, 0))
    shown = [*parameters, *view.derived][:_MAX_PANELS]
    outcomes = view.open_outcomes

    columns = [variable.column for variable in (*shown, *(o.variable for o in outcomes))]
    table = view.finished[["number", "state", *columns]]
    caption = f"Each trial's {wording.listing(o.name for o in outcomes)} against each parameter."
    caption += " The other parameters vary too." * (len(parameters) > 1 and len(table) > 1)
    if any(table[parameter.column].isna().any() for parameter in parameters[:_MAX_PANELS]):
        caption += " A panel has only the trials that use its parameter."
    caption += view.stopped_caption
    if len(parameters) > _MAX_PANELS:
        caption += f" {_MAX_PANELS} of the {len(parameters)} parameters."
    plot = Plot("parameters", partial(parameters_figure, table, shown, view), table, caption)
    question = f"Where is the {first.name} {'low' if first.sign > 0 else 'high'}?"
    if len(view.goal.objectives) > 1:
        question = "Where does the front lie?"
    return Section("Parameters", question, _where(view, shown), plots=[plot])


def _where(view: StudyView, variables: list[Variable]) -> str:
    first, rows = view.outcomes[0], view.contenders
    costs = (first.sign * rows[first.column]).dropna()
    among = " that can win" * (len(rows) < len(view.completed))
    if costs.empty:
        return "No trial can win, so none is best."
    if len(costs) == 1:
        return f"One trial{among or ' that completed'} is too few to say."
    if len(view.goal.objectives) > 1:
        best = rows[rows["number"].isin([point.trial for point in view.study.front])]
        subject = f"Its {len(best):,} trials have" if len(best) > 1 else "Its one trial has"
    elif costs.nunique() == 1:
        return f"All {len(costs):,} trials{among} have the same {first.name}."
    else:
        count = min(-(-len(first.rows) // 10), _MAX_BEST, len(costs) // 2)
        best = rows.loc[costs.nsmallest(count, keep="all").index]
        subject = f"The best {len(best):,} trials{among} have"
        subject = subject if len(best) > 1 else f"The best trial{among} has"
    extents = [text for variable in variables if (text := extent(best, variable))]
    return f"{subject} {wording.listing(extents or ['none of these parameters'])}."


def extent(trials: pd.DataFrame, variable: Variable) -> str | None:
    """The values that some trials give a variable, in words. None if none of them has it."""
    positions = pd.Series(variable.positions(trials)).dropna()
    if positions.empty:
        return None
    if variable.categories:
        counts = positions.value_counts()
        count, text = counts.iloc[0], f"= {variable.categories[int(counts.index[0])]}"
    else:
        low, high = wording.number(positions.min()), wording.number(positions.max())
        count, text = len(positions), f"= {low}" if low == high else f"from {low} to {high}"
    return f"{variable.name} {text}" + f" ({count:,} of them)" * int(count < len(trials))


def parameters_figure(table: pd.DataFrame, variables: list[Variable], view: StudyView) -> Figure:
    height = 2.3 if any(variable.categories for variable in variables) else 2.0
    outcomes = view.open_outcomes
    figure, blocks = marks.panels(len(variables), blocks=len(outcomes), height=height)
    for block, y in zip(blocks, (outcome.variable for outcome in outcomes), strict=True):
        for ax, x in zip(block, variables, strict=True):
            marks.trials(ax, table, x, y)
            marks.star(ax, view.chosen_row, x, y, view.chosen_label)
            axes.dress(ax, "x", x)
            axes.dress(ax, "y", y)
            if isinstance(now := x.searched, Range) and (now.low, now.high) != (x.low, x.high):
                ends = (
                    now.low if now.low > x.low else None,
                    now.high if now.high < x.high else None,
                )
                marks.shade(ax, *ends, "not searched now")
    marks.label_first_column(blocks)
    marks.legend(figure)
    return figure


def importance(view: StudyView) -> Section | None:
    if not view.has_results or sum(parameter.is_searched for parameter in view.parameters) < 2:
        return None
    section = Section("Importance", "Which parameters matter?", "")
    names = {parameter.column: parameter for parameter in view.parameters}
    sentences, tables, fits = [], {}, []
    for outcome in view.open_outcomes:
        if isinstance(model := outcome.model, str):
            sentences.append(model)
            continue
        assert outcome.importances is not None
        table = outcome.importances
        # A slope at the edge is an effect, however small beside the others.
        at_edge = table["parameter"].map(lambda column: names[column].key in view.edges)
        tables[outcome.variable.key] = table = table.assign(idle=table["idle"] & ~at_edge)
        sentences.append(_ranking(table, outcome, names))
        fits.append(_fit(outcome, model))
        if view.chosen:
            section.tables.append(_reaches(table.head(_MAX_PANELS), outcome, names, view))
    section.answer = " ".join(sentences)
    if tables:
        table = pd.concat(tables, names=["objective"]).reset_index("objective").drop(columns="idle")
        caption = (
            f"Sobol' indices of a Gaussian process. {' '.join(fits)} An interaction counts for "
            f"each parameter in it, so the bars can add up to over 100%.{view.stopped_caption}"
        )
        if (view.rows["state"] == "failed").any():
            caption += " Failed trials are left out."
        draw = partial(importance_figure, table, names, view)
        section.plots.append(Plot("importance", draw, table, caption))
    return section


def _fit(outcome: Outcome, model: Surrogate) -> str:
    return (
        f"Fitted to the {'log ' * outcome.variable.log}{outcome.name} of {model.trials:,} points, "
        f"it explains {wording.percent(model.r_squared)} of the variation in points left out."
    )


def _ranking(table: pd.DataFrame, outcome: Outcome, names: dict[str, Variable]) -> str:
    """A bad learning rate can swamp a parameter that still matters near the best point."""
    records = table.to_dict("records")
    rows = [(names[row["parameter"]].name, row["total"], row["idle"]) for row in records]
    shares = {name: f"{name} ({wording.percent(share)})" for name, share, _ in rows}
    first = [name for name, share, _ in rows if share > rows[0][1] - _TIE]
    idle = [name for name, _, is_idle in rows if is_idle and name not in first]
    others = [shares[name] for name in shares if name not in first + idle]
    answer = f"Over the ranges searched, the {outcome.name} depends "
    if len(first) > 1:
        answer += f"{'most, and about equally,' if others or idle else 'about equally'} on "
        answer += f"{wording.listing(map(shares.__getitem__, first))}."
    else:
        share = wording.percent(rows[0][1])
        answer += f"most on {first[0]}, which has a part in {share} of its variation."
    if others:
        answer += f" Next {'comes' if len(others) == 1 else 'come'} {wording.listing(others)}."
    if idle:
        answer += f" The trials show little or no effect of {wording.listing(idle)}."
    return answer


def _reaches(
    table: pd.DataFrame, outcome: Outcome, names: dict[str, Variable], view: StudyView
) -> pd.DataFrame:
    rows = []
    for column, *ends, is_clear in table[["parameter", "lowest", "highest", "clear"]].to_numpy():
        text = " to ".join(dict.fromkeys(map(wording.number, ends)))
        text += "" if is_clear else ", a change within the model's error"
        rows.append((names[column].key, "not used" if pd.isna(ends[0]) else text))
    columns = [f"The {view.chosen_label}, changing only", f"Predicted {outcome.name}"]
    return pd.DataFrame(rows, columns=columns)


def importance_figure(table: pd.DataFrame, names: dict[str, Variable], view: StudyView) -> Figure:
    order = list(table["parameter"].unique()[:_MAX_PANELS])
    objectives = table[table["parameter"].isin(order)].groupby("objective", sort=False)
    width = PAGE_WIDTH if len(objectives) > 1 else marks.NARROW
    figure, panels = new_figure(
        1, len(objectives), width=width, height=0.8 + 0.28 * len(order), sharey=True
    )
    for ax, (objective, part) in zip(panels, objectives, strict=True):
        for share, color, label in (("total", SKY, "in interactions"), ("alone", BLUE, "alone")):
            bars = {"color": color, "label": label, "width": 0.65, "saturation": 1, "linewidth": 0}
            where = {"x": share, "y": "parameter", "order": order, "ax": ax}
            sns.barplot(part, errorbar=None, legend=False, **where, **bars)
        ax.bar_label(ax.containers[0], fmt="{:.0%}", padding=3, fontsize=7.5)
        axes.name_rows(ax, [names[column].title for column in order])
        axes.set_label(ax, "x", f"Share of the variation in {view.name(str(objective))}")
        ax.set(xlim=(0, 1.15), xticks=[0, 0.5, 1], ylabel=None)
        ax.xaxis.set_major_formatter(ticker.PercentFormatter(1))
    marks.legend(figure)
    return figure
