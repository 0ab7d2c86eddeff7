"""Trade-offs: between several objectives, or between one and the number of neurons."""

from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.figure import Figure

from hpes import wording
from hpes.goal import non_dominated
from hpes.record import Score
from hpes_analysis.plotting import axes, marks
from hpes_analysis.plotting.style import INK
from hpes_analysis.report.scores import ends, shown
from hpes_analysis.report.section import Plot, Section
from hpes_analysis.report.view import StudyView
from hpes_analysis.statistics.variables import LARGEST, Variable, numbers

_MAX_ROWS = 30
_SIZES = ("neurons_per_dimension", "n_neurons", "neurons")
_CLOSE = 0.1  # behind the best value, as a share of it


def front(view: StudyView) -> Section | None:
    goal, is_rescored = view.goal, view.study.winner is not None
    measured = [(point, goal.costs(point.measures)) for point in view.study.front]
    points = [point for point, costs in measured if costs]
    if not points:
        return None
    costs = [costs for _, costs in measured if costs]
    unbeaten = [points[index] for index in non_dominated(costs)]
    section = Section("Trade-off", "What is the trade-off?", _extremes(view, unbeaten))
    if is_rescored:
        caption = "The front on new seeds, with Student's 95% intervals, over the search's trials."
        if (seen := len(view.study.best_trials)) > len(points):
            caption += f" The search's own front has {seen:,} trials."
        if beaten := [str(point.trial) for point in points if point not in unbeaten]:
            section.notes.append(
                f"On the new seeds, another point is as good on every objective as "
                f"trial{'s' * (len(beaten) > 1)} {wording.listing(beaten)}."
            )
    else:
        caption = "The front among the search's trials."
        section.notes.append(
            "The front has not been scored on new seeds. If results vary with the seed, its points "
            "are partly those that were lucky."
        )
    if missing := [str(point.trial) for point in points if goal.violation(point.measures)]:
        section.notes.append(
            f"On the new seeds, a constraint is missed by trial{'s' * (len(missing) > 1)} "
            f"{wording.listing(missing)}."
        )
    listed = [points[index] for index in marks.evenly(len(points), _MAX_ROWS)]
    if len(listed) < len(points):
        caption += f" The table has {len(listed)} of the {len(points):,} points; the CSV has all."
    section.tables.append(_listing(view, listed))
    table = _front_table(view, points, {point.trial for point in unbeaten})
    section.plots.append(Plot("front", partial(front_figure, table, view), table, caption))
    return section


def _extremes(view: StudyView, points: list[Score]) -> str:
    def values(point: Score, first: str) -> str:
        others = [name for name in view.goal.objectives if name != first]
        rest = (f"{view.name(n)} {shown(point.estimate(n)).partition(' [')[0]}" for n in others)
        return f"{shown(point.estimate(first))}, with {wording.listing(rest)}"

    where = "On new seeds" if view.study.winner else "In the search"
    if len(points) == 1:
        name = next(iter(view.goal.objectives))
        return (
            f"{where}, the front is the one trial {points[0].trial}, so it shows none. "
            f"Its {view.name(name)} is {values(points[0], name)}."
        )
    answer = f"{where}, the front has {len(points):,} points, none of which beats another on "
    answer += "every objective."
    for outcome in view.outcomes:
        name = outcome.variable.key
        best = points[int(np.argmin([outcome.sign * point.measures[name] for point in points]))]
        answer += (
            f" Its {outcome.best} {outcome.name} is {values(best, name)} (trial {best.trial})."
        )
    return answer


def _listing(view: StudyView, points: list[Score]) -> pd.DataFrame:
    varied, measures = view.study.definition.varied, view.goal.measures
    chosen = view.chosen and view.chosen.trial
    rows = [
        (
            f"{point.trial}" + f" ({view.chosen_label})" * (point.trial == chosen),
            *(shown(point.estimate(name)) for name in measures),
            *(wording.cell(point.params[name]) if name in point.params else "" for name in varied),
            f"{len(point.failures)} of {len(point.runs)}",
        )
        for point in points
    ]
    table = pd.DataFrame(rows, columns=["Trial", *measures, *varied, "Failed seeds"])
    return table if any(point.failures for point in points) else table.iloc[:, :-1]


def _front_table(view: StudyView, points: list[Score], unbeaten: set[int]) -> pd.DataFrame:
    rows = []
    for point in points:
        row: dict[str, object] = {"number": point.trial, "front": point.trial in unbeaten}
        row |= {column: point.params.get(name) for name, column in view.columns.params.items()}
        for name in view.goal.measures:
            columns = _with_ends(view.column_of(name))
            row |= dict(zip(columns, ends(point.estimate(name)), strict=True))
        rows.append(row)
    return pd.DataFrame(rows)


def _with_ends(column: str) -> list[str]:
    return [column, f"{column} (low)", f"{column} (high)"]


def front_figure(table: pd.DataFrame, view: StudyView) -> Figure:
    def covering(variable: Variable) -> Variable:
        values = table[_with_ends(variable.column)].to_numpy().clip(-LARGEST, LARGEST)
        log = variable.log and bool((values[:, 0] > 0).all())
        values = values[values > 0 if log else np.isfinite(values)]
        low, high = values.min(initial=variable.low), values.max(initial=variable.high)
        return replace(variable, low=low, high=high, log=log)

    pairs = list(combinations(view.outcomes, 2))
    figure, panels = marks.panels(len(pairs), height=3.0 if len(pairs) == 1 else 2.3)
    for ax, (first, second) in zip(panels.flat, pairs, strict=True):
        y, x = covering(first.variable), covering(second.variable)
        marks.trials(ax, view.completed, x, y)
        for trials in ax.collections:
            trials.set_alpha(0.5 * trials.get_alpha())
        (across, *sides), (up, *heights) = (
            table[_with_ends(v.column)].to_numpy().clip(v.low, v.high).T for v in (x, y)
        )
        ax.hlines(up, *sides, color=INK, linewidth=0.8)
        ax.vlines(across, *heights, color=INK, linewidth=0.8)
        if len(pairs) == 1:
            steps = table[table["front"]].sort_values(x.column, ascending=second.sign > 0)
            at = (steps[v.column].clip(v.low, v.high) for v in (x, y))
            ax.step(*at, where="post", color=INK, linewidth=0.6, alpha=0.5)
        label = "front, on new seeds" if view.study.winner else "front"
        marks.dots(ax, across, up, facecolor=INK, alpha=1, zorder=3, label=label)
        chosen = table[table["number"].isin(view.chosen_row["number"])]
        marks.star(ax, chosen, x, y, view.chosen_label)
        axes.dress(ax, "x", x)
        axes.dress(ax, "y", y)
    marks.legend(figure)
    return figure


def size(view: StudyView) -> Section | None:
    """With one objective, the trade-off against neurons is read off the search's own trials."""
    rows, first = view.contenders, view.outcomes[0]
    varied = [c for c in _SIZES if c in rows and numbers(rows[c]).nunique() > 1]
    name, sign = first.variable.key, first.sign
    if name == "loss" and numbers(rows.get(view.column_of("error"), pd.Series())).notna().any():
        name = "error"  # a loss may hold a price on neurons
    if len(view.goal.objectives) > 1 or not varied or view.column_of(name) in varied:
        return None
    neurons, column = varied[0], view.column_of(name)
    table = rows[["number", "state"]].assign(**{c: numbers(rows[c]) for c in (neurons, column)})
    if (table := table.dropna()).empty:
        return None
    best = table.iloc[non_dominated(list(zip(table[neurons], sign * table[column], strict=True)))]
    table = table.assign(front=table.index.isin(best.index))

    most, reached = best.iloc[-1][[neurons, column]]
    enough = best.loc[(best[column] - reached).abs() <= _CLOSE * abs(reached), neurons].iloc[0]
    unit = "neurons per dimension" if neurons == _SIZES[0] else "neurons"
    answer = (
        f"In the search, the {first.best} {view.name(name)}, {wording.number(reached)}, took "
        f"{wording.number(most)} {unit}"
    )
    if enough < most:
        answer += f"; {wording.number(enough)} came within {_CLOSE:.0%} of it."
    elif len(best) > 1:
        answer += f"; no smaller network came within {_CLOSE:.0%} of it."
    else:
        answer += ", the fewest of any trial that can win."
    caption = (
        "The front joins the trials that no smaller network matched. It follows each size's best "
        "trial, so new seeds may do worse, and a size with few trials may do better."
    )
    if (view.rows["state"] == "stopped").any():
        caption += " Stopped trials are left out, and small networks may be among them."
    x = view.named(Variable.spanning(neurons, table[neurons]), neurons)
    y = view.named(Variable.outcome(table, column, first.direction), name)
    return Section(
        "Neurons",
        "How many neurons are needed?",
        answer,
        tables=[_sizes_for_targets(best, x, y, sign, unit)],
        plots=[Plot("neurons", partial(size_figure, table, x, y, view), table, caption)],
    )


def _sizes_for_targets(
    best: pd.DataFrame, neurons: Variable, result: Variable, sign: int, unit: str
) -> pd.DataFrame:
    """At round values near the best, keeping the strictest that each size meets."""
    costs = sign * best[result.column]
    lowest, highest = costs.clip(-LARGEST, LARGEST).iloc[[-1, 0]]
    top = min(highest, lowest + abs(lowest) or highest) if lowest else highest
    targets = ticker.MaxNLocator(8, steps=[1, 2, 5, 10]).tick_values(lowest, top)
    rows = {}
    for target in sorted([*(t for t in targets if t > costs.min()), costs.min()], reverse=True):
        row = best[costs <= target].iloc[0]
        values = sign * target + 0, row[neurons.column], row[result.column]
        rows[row["number"]] = map(wording.number, values)
    columns = [f"Target {result.name}", f"Fewest {unit}", "Reached", "Trial"]
    return pd.DataFrame([(*row, str(trial)) for trial, row in rows.items()], columns=columns)


def size_figure(table: pd.DataFrame, x: Variable, y: Variable, view: StudyView) -> Figure:
    figure, ((ax,),) = marks.panels(1, height=2.4)
    marks.trials(ax, table, x, y)
    best = table[table["front"]].sort_values(x.column)
    values = best[y.column].clip(y.low, y.high)
    steps = [*best[x.column].clip(x.low, x.high), x.high], [*values, values.iloc[-1]]
    ax.step(*steps, where="post", color=INK, linewidth=1, label="front")
    marks.star(ax, view.chosen_row, x, y, view.chosen_label)
    axes.dress(ax, "x", x)
    axes.dress(ax, "y", y)
    marks.legend(figure)
    return figure
