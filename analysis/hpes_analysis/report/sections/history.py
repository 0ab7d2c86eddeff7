"""Whether more trials are likely to help."""

import math

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from hpes import wording
from hpes.record import Choices, Dimension, Study
from hpes_analysis.plotting import marks
from hpes_analysis.plotting.style import INK, new_figure
from hpes_analysis.report.scores import losses_by_seed
from hpes_analysis.report.section import Plot, Section
from hpes_analysis.report.view import StudyView
from hpes_analysis.statistics.variables import Variable

_MIN_TRIALS = 20
_SLIGHT = 0.01  # a gain, as a share of the best loss, that is not worth more trials


def history(view: StudyView) -> Section | None:
    if view.scored.empty or _tries_every_point(view.study):
        return None
    table = view.estimated[["number", "state", "loss"]].assign(best=view.scored["loss"].cummin())
    table["best"] = table["best"].ffill()
    caption = "Each trial's loss in the search, and the lowest so far." + view.stopped_caption
    plot = Plot("history", history_figure(table, view), table, caption)
    answer = convergence(table[table["state"].isin(["done", "failed", "stopped"])], _noise(view))
    return Section("Convergence", "Has the search converged?", answer, plots=[plot])


def _tries_every_point(study: Study) -> bool:
    return math.prod(map(_size, study.definition.space.values())) <= study.planned


def _size(dimension: Dimension) -> float:
    if isinstance(dimension, Choices):
        return len(dimension.choices)
    step = dimension.step or dimension.integer
    return round((dimension.high - dimension.low) / step) + 1 if step else math.inf


def _noise(view: StudyView) -> float | None:
    """The standard deviation that seeds alone give a trial's loss, near the winner."""
    if view.study.winner and np.isfinite(spread := losses_by_seed(view.study.winner.score).std()):
        return spread / view.study.definition.seeds**0.5
    return None


def convergence(finished: pd.DataFrame, noise: float | None) -> str:
    """Judges by what the last third of the trials gained."""
    recent = len(finished) // 3
    if len(finished) < _MIN_TRIALS or pd.isna(before := finished["best"].iloc[-recent - 1]):
        completed = int((finished["state"] == "done").sum())
        return f"Too early to say, with {wording.count(completed, 'completed trial')}."
    best = finished["best"].iloc[-1]
    if best == before:
        found = finished["number"].iloc[finished["best"].argmin()]
        later = (finished["number"] > found).sum()
        return f"It has levelled off: none of the {later:,} trials since trial {found} beat it."
    gain = before - best
    change = f"the last {recent:,} trials lowered the best loss by {wording.number(gain, 2)}"
    if noise is not None and gain <= noise:
        return (
            f"It has levelled off: {change}, which is within the {wording.number(noise, 2)} "
            "by which a trial's loss varies with its seed."
        )
    if gain <= _SLIGHT * abs(before):
        return f"It has levelled off: {change}, which is under {_SLIGHT:.0%} of it."
    return f"Not yet: {change}, to {wording.number(best)}. More trials may find a better point."


def history_figure(table: pd.DataFrame, view: StudyView) -> Figure:
    figure, (ax,) = new_figure(height=2.4)
    trial = Variable("number", 0, max(4, table["number"].max()))
    marks.losses(ax, table, trial, view.loss)
    ax.step(table["number"], table["best"], where="post", color=INK, lw=1, label="lowest so far")
    marks.star(ax, view.chosen_row, trial, view.loss, view.chosen_label)
    trial.dress(ax, "x", "Trial")
    view.loss.dress(ax, "y")
    marks.legend(figure)
    return figure
