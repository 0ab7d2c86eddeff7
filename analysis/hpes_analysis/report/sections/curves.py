"""Curves: the winner's beside its comparisons', or some trials' where nothing can win."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
lazy from scipy import stats

from hpes import wording
from hpes.estimates import CONFIDENCE
from hpes.record import Run
from hpes_analysis.plotting import axes, marks
from hpes_analysis.plotting.style import BAND_ALPHA, PAGE_WIDTH, PALETTE
from hpes_analysis.report.section import Plot, Section
from hpes_analysis.report.view import StudyView
from hpes_analysis.statistics.variables import LARGEST, Variable

_MAX_CURVES = 8
_MAX_POINTS = 500
_WOBBLE = 0.15  # of a curve's span: it may turn back by this much and still be said to fall or rise
_SETTLED = 0.1  # of the whole change
_LINE_STYLES = ("-", "--", ":", "-.")  # lines that coincide stay visible, in grey print too


def curves(view: StudyView) -> Section | None:
    groups, notes = _groups(view), []
    if (table := curves_table(groups)).empty:
        return None
    names = table["measure"].unique()
    if len(names) > _MAX_CURVES:
        notes.append(f"These are the first {_MAX_CURVES} of {len(names):,} curves.")
        table = table[table["measure"].isin(names[:_MAX_CURVES])]
    if view.chosen is None and len(groups) < len(view.completed):
        notes.append(f"{len(groups)} of the {len(view.completed):,} completed trials are drawn.")
    caption = "One seed."
    if (seeds := table["n"].max()) > 1:
        most = "up to " if table["n"].min() < seeds else ""
        caption = f"Means over {most}{seeds} seeds, with Student's 95% intervals."
    if table.pop("alone").any():
        caption += " A curve whose points differ between seeds is drawn for the first seed alone."
    answer = " ".join(_answer(part, view) for _, part in table.groupby("measure", sort=False))
    subject = f"the {view.chosen_label}'s" if view.chosen else "the"
    plot = Plot("curves", partial(curves_figure, table, view), table, caption)
    return Section("Curves", f"How do {subject} curves run?", answer, notes, plots=[plot])


def _groups(view: StudyView) -> dict[str, Sequence[Run]]:
    if view.chosen:
        rivals = view.study.winner.comparisons if view.study.winner else []
        return {view.chosen_label: view.chosen.runs} | {r.label: r.runs for r in rivals}
    rows = view.completed.take(marks.evenly(len(view.completed), len(PALETTE)))
    labels = [view.describe(row) for _, row in rows.iterrows()]
    if len(set(labels)) < len(rows):  # two trials share a point
        labels = [f"trial {number}" for number in rows["number"]]
    return {label: view.trials[i].runs for label, i in zip(labels, rows.index, strict=True)}


def curves_table(groups: Mapping[str, Sequence[Run]]) -> pd.DataFrame:
    """For each `label` and `measure`, the mean over `n` seeds at each `x`, with its interval."""
    parts = []
    for label, runs in groups.items():
        found = [_curves_of(run) for run in runs if run.state == "done"]
        for name in dict.fromkeys(name for each in found for name in each):
            mean = _mean([each[name] for each in found if name in each])
            parts.append(pd.DataFrame({"label": label, "measure": name} | mean))
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()


type _Curve = tuple[str, np.ndarray, np.ndarray]
"""The name of the measure that it runs against or else nothing, its x and its values."""


def _curves_of(run: Run) -> dict[str, _Curve]:
    """NAME runs against NAME_time, or against a `time` or `curve_time` that several share."""
    lists = {
        name: np.array(value, dtype=float)
        for name, value in run.measures.items()
        if isinstance(value, list) and value and not isinstance(value[0], list)
    }
    found = {}
    for name, values in lists.items():
        clocks = [f"{name}_time", *["curve_time"] * name.endswith("_curve"), "time"]
        fitting = (c for c in clocks if c != name and len(lists.get(c, ())) == len(values))
        against = next(fitting, "")
        found[name] = against, lists[against] if against else np.arange(len(values)), values
    times = {against for against, _, _ in found.values()}
    return {name: curve for name, curve in found.items() if not (name and name in times)}


def _mean(seeds: list[_Curve]) -> dict[str, object]:
    against, x, _ = seeds[0]
    agree = all(np.array_equal(x, other) for _, other, _ in seeds)
    values = np.array([each for _, _, each in (seeds if agree else seeds[:1])])
    known = np.flatnonzero(np.isfinite(x) & np.isfinite(values).all(axis=0))
    known = known[np.argsort(x[known], kind="stable")]
    x, values = x[known].clip(-LARGEST, LARGEST), values[:, known].clip(-LARGEST, LARGEST)
    kept = marks.outline(values.mean(axis=0), _MAX_POINTS)
    values, count = values[:, kept], len(values)
    mean, margin = values.mean(axis=0), np.nan
    if count > 1:
        t = stats.t.ppf((1 + CONFIDENCE) / 2, count - 1)
        margin = t * values.std(axis=0, ddof=1) / np.sqrt(count)
    interval = {"value": mean, "low": mean - margin, "high": mean + margin}
    return {"against": against, "x": x[kept], **interval, "n": count, "alone": not agree}


def _answer(table: pd.DataFrame, view: StudyView) -> str:
    (label, curve), *others = table.groupby("label", sort=False)
    name, is_timed = view.name(curve["measure"].iloc[0]), bool(curve["against"].iloc[0])
    subject = f"The {name}" if label == view.chosen_label else f"For {_label(label)}, the {name}"
    answer = f"{subject} {shape(curve['x'].to_numpy(), curve['value'].to_numpy(), is_timed)}."
    if ends := [f"{wording.number(c['value'].iloc[-1])} for {_label(n)}" for n, c in others]:
        answer += f" It ends at {wording.listing(ends)}."
    return answer


def _label(label: object) -> str:
    return "the control" if label == "control" else f"“{label}”"


def shape(x: np.ndarray, values: np.ndarray, is_timed: bool) -> str:
    """What a curve does, as the rest of a sentence."""

    def when(index: int) -> str:
        return f"{wording.number(x[index])} s" if is_timed else f"point {x[index]:,.0f}"

    start, end, low, high = values[0], values[-1], values.min(), values.max()
    digits = next((d for d in range(3, 10) if high - low > 10 ** (2 - d) * abs(high)), None)
    if digits is None:
        return f"{'stays at' if len(values) > 1 else 'is'} {wording.number(start)}"
    first, last = wording.number(start, digits), wording.number(end, digits)
    rising = values if end > start else -values
    if (np.maximum.accumulate(rising) - rising).max() <= _WOBBLE * (high - low):
        settled = np.flatnonzero(np.abs(values - end) > _SETTLED * abs(end - start))[-1] + 1
        change = f"{'rises' if end > start else 'falls'} from {first} to {last}"
        if settled == len(values) - 1:
            return change
        return f"{change}, and has made {1 - _SETTLED:.0%} of that change by {when(settled)}"
    turns = {
        int(values.argmax()): ("peaks at", high - max(start, end)),
        int(values.argmin()): ("dips to", min(start, end) - low),
    }
    clauses = [
        f"{verb} {wording.number(values[index], digits)} ({when(index)})"
        for index, (verb, beyond) in sorted(turns.items())
        if beyond > _SETTLED * (high - low)
    ]
    if not clauses:
        return f"goes from {first} to {last}, with ups and downs on the way"
    return wording.listing([f"starts at {first}", *clauses, f"ends at {last}"])


def curves_figure(table: pd.DataFrame, view: StudyView) -> Figure:
    labels = list(table["label"].unique())
    figure, panels = marks.panels(table["measure"].nunique(), height=2.4)
    if max(map(len, labels)) > 24:
        figure.set_figwidth(PAGE_WIDTH)
    for ax, (measure, part) in zip(panels.flat, table.groupby("measure", sort=False), strict=True):
        for label, curve in part.groupby("label", sort=False):
            place = labels.index(label)
            color = PALETTE[place % len(PALETTE)]
            band = curve["x"], curve["low"], curve["high"]
            ax.fill_between(*band, color=color, alpha=BAND_ALPHA, linewidth=0)
            ax.plot(
                curve["x"],
                curve["value"],
                color=color,
                linestyle=_LINE_STYLES[place % len(_LINE_STYLES)],
                marker="o" if len(curve) == 1 else None,
                # A legend leaves out a label that starts with an underscore.
                label=axes.figure_text(str(label), 48).replace("_", " _", str(label)[:1] == "_"),
            )
        against = part["against"].iloc[0]
        clock = view.study.description.labels.get(against, "time")
        x = Variable("x", part["x"].min(), part["x"].max())
        axes.dress(ax, "x", x, f"{wording.capital(clock)} (s)" if against else "Point")
        y = Variable.spanning("value", part[["value", "low", "high"]].to_numpy().ravel())
        axes.dress(ax, "y", view.named(y, str(measure)))
    marks.legend(figure)
    return figure
