"""Whether more trials are likely to help."""

import math
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from hpes import wording
from hpes.goal import non_dominated
from hpes.record import Choices, Dimension, Study
from hpes_analysis.plotting import axes, marks
from hpes_analysis.plotting.style import INK, new_figure
from hpes_analysis.report.scores import by_seed
from hpes_analysis.report.section import Plot, Section
from hpes_analysis.report.view import StudyView
from hpes_analysis.statistics.variables import LARGEST, Variable

_MIN_TRIALS = 20  # that completed or were stopped; a failure says nothing of progress
_MIN_CONTENDERS = 10
_SLIGHT = 0.01  # a gain that is not worth more trials
_SLOW = 0.05  # a front's gain that noise alone can bring
_VOLUME_POINTS = 10_000


def history(view: StudyView) -> Section | None:
    if not view.has_results or _tries_every_point(view.study):
        return None
    table = view.finished[["number", "state", *(outcome.column for outcome in view.outcomes)]]
    for outcome in view.outcomes:
        costs = (outcome.sign * view.contenders[outcome.column]).cummin()
        table[f"{outcome.column} (best)"] = outcome.sign * costs.reindex(table.index).ffill()
    caption = "Each trial's result in the search, and the best so far"
    caption += " among those that can win" * (len(view.contenders) < len(view.completed)) + "."
    draw = partial(history_figure, table, view)
    plot = Plot("history", draw, table, caption + view.stopped_caption)
    return Section("Progress", "Is the search still improving?", _progress(view), plots=[plot])


def _tries_every_point(study: Study) -> bool:
    return math.prod(map(_size, study.definition.space.values())) <= study.planned


def _size(dimension: Dimension) -> float:
    if isinstance(dimension, Choices):
        return len(dimension.choices)
    step = dimension.spacing
    return round((dimension.high - dimension.low) / step) + 1 if step else math.inf


def _progress(view: StudyView) -> str:
    """Judges by what the last third of the trials gained."""
    judged = view.finished[view.finished["state"] != "failed"]
    contenders = view.contenders.dropna(subset=[outcome.column for outcome in view.outcomes])
    recent = judged.iloc[len(judged) - len(judged) // 3 :]
    earlier = contenders[~contenders.index.isin(recent.index)]
    if len(judged) < _MIN_TRIALS or len(contenders) < _MIN_CONTENDERS or earlier.empty:
        among = f", of which {len(contenders):,} can win" * (len(contenders) < len(view.completed))
        completed = wording.count(len(view.completed), "completed trial")
        return f"Too early to say, with {completed}{among}."
    first = view.study.revisions[-1].first_trial if view.study.revisions else 0
    if first and (since := int((judged["number"] >= first).sum())) < _MIN_CONTENDERS:
        return f"Too early to say, with {wording.count(since, 'result')} since the study changed."
    last = f"the last {len(recent):,} trials" + " that did not fail" * bool(
        (view.finished["state"].loc[recent.index[0] :] == "failed").any()
    )
    if len(view.goal.objectives) > 1:
        return _front_progress(view, earlier, contenders, last)

    (outcome,) = view.outcomes
    costs = outcome.sign * contenders[outcome.column]
    before, best = costs[earlier.index].min(), costs.min()
    if best == before:
        found = contenders["number"].iloc[costs.argmin()]
        later = (view.finished["number"] > found).sum()
        return f"It has levelled off: none of the {later:,} trials since trial {found} beat it."
    gain = min(before - best, LARGEST**2)
    moved = "lowered" if outcome.sign > 0 else "raised"
    change = f"{last} {moved} the best {outcome.name} by {wording.number(gain, 2)}"
    if gain <= (noise := _noise(view)):
        return (
            f"It has levelled off: {change}, which is within the {wording.number(noise, 2)} "
            "by which a trial's result varies with its seed."
        )
    # Measured against the value alone, a constant added to the objective would hide any gain.
    if gain <= _SLIGHT * min(abs(before), costs.median() - best):
        return f"It has levelled off: {change}, which is under {_SLIGHT:.0%} of it."
    reached = wording.number(outcome.sign * best)
    return f"Yes: {change}, to {reached}. More trials may find a better point."


def _noise(view: StudyView) -> float:
    """The standard deviation that seeds alone give a trial, near the winner; NaN if not known."""
    if view.study.winner is None:
        return np.nan
    values = by_seed(view.study.winner.score, view.outcomes[0].variable.key)
    spread = values.std() / view.study.definition.seeds**0.5
    return spread if np.isfinite(spread) else np.nan


def _front_progress(view: StudyView, earlier: pd.DataFrame, now: pd.DataFrame, last: str) -> str:
    """Compares the two fronts' hypervolumes, in a box a tenth larger than they span."""
    fronts = []
    for rows in (earlier, now):
        costs = np.column_stack([o.sign * rows[o.column] for o in view.outcomes])
        fronts.append(costs[non_dominated(list(map(tuple, costs)))].clip(-LARGEST, LARGEST))
    both = np.vstack(fronts)
    spans = np.ptp(both, axis=0)
    shares = np.random.default_rng(0).uniform(0, 1.1, (_VOLUME_POINTS, both.shape[1]))
    points = both.min(axis=0) + shares * spans
    before, after = (
        np.logical_or.reduce([(points >= row).all(axis=1) for row in front]).mean()
        for front in fronts
    )
    what = "the front's hypervolume (the room that it dominates)"
    if (share := 1 - before / after) < _SLIGHT:
        return f"It has levelled off: {last} added under {_SLIGHT:.0%} of {what}."
    return f"{'Slowly' if share < _SLOW else 'Yes'}: {last} added {share:.0%} of {what}."


def history_figure(table: pd.DataFrame, view: StudyView) -> Figure:
    count = len(view.outcomes)
    figure, panels = new_figure(count, height=0.8 + 1.6 * count, sharex=True)
    start = table["number"].min()
    trial = Variable("number", start, max(start + 4, table["number"].max()), label="trial")
    for ax, outcome in zip(panels, view.outcomes, strict=True):
        y = outcome.variable
        marks.trials(ax, table, trial, y)
        best = table[f"{outcome.column} (best)"].clip(y.low, y.high)
        if best.notna().sum() > 1:
            ax.step(table["number"], best, where="post", color=INK, lw=1, label="best so far")
        for revision in view.study.revisions[1:]:
            if revision.first_trial > start:
                style = {"color": INK, "linewidth": 0.7, "linestyle": ":", "label": "revision"}
                ax.axvline(revision.first_trial - 0.5, **style)
        marks.star(ax, view.chosen_row, trial, y, view.chosen_label)
        axes.dress(ax, "x", trial)
        axes.dress(ax, "y", y)
        ax.label_outer()
    marks.legend(figure)
    return figure
