"""Learning curves: the winner's beside its comparisons', or each trial's where nothing won."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from hpes import wording
from hpes.record import Run
from hpes_analysis.plotting import marks
from hpes_analysis.plotting.style import BAND_ALPHA, PAGE_WIDTH, PALETTE
from hpes_analysis.report.section import Plot, Section
from hpes_analysis.report.view import StudyView
from hpes_analysis.statistics.intervals import summarise
from hpes_analysis.statistics.variables import Variable

_MAX_CURVES = 4
_MAX_POINTS = 100  # each has an interval to resample
_LINE_STYLES = ("-", "--", ":", "-.")  # lines that coincide stay visible, in grey print too


def winner_curves(view: StudyView) -> Section | None:
    if view.chosen is None:
        return None
    groups = {view.chosen_label: view.chosen_runs}
    if view.study.winner:
        groups |= {rival.label: rival.runs for rival in view.study.winner.comparisons}
    return _section(f"How does the {view.chosen_label} learn?", groups)


def trial_curves(view: StudyView) -> Section | None:
    if view.chosen is not None:
        return None
    runs = {trial.number: trial.runs for trial in view.study.trials}
    rows = view.done.take(_evenly(len(view.done), len(PALETTE)))
    groups = {view.describe(row): runs[row["number"]] for _, row in rows.iterrows()}
    if len(groups) < len(rows):  # two trials share a point
        groups = {f"trial {number}": runs[number] for number in rows["number"]}
    section = _section("How do the curves run?", groups)
    if section and len(rows) < len(view.done):
        section.notes.append(f"{len(rows)} of the {len(view.done):,} completed trials are drawn.")
    return section


def curves_table(groups: Mapping[str, Sequence[Run]]) -> pd.DataFrame:
    """The mean over seeds of each `measure` at each `x`, for each `label`."""
    points = pd.DataFrame(
        [(label, *point) for label, runs in groups.items() for r in runs for point in _points(r)],
        columns=["label", "measure", "against", "x", "value"],
    )
    points = points.loc[np.isfinite(points[["x", "value"]].to_numpy(dtype=float)).all(axis=1)]
    shown = points["measure"].isin(points["measure"].unique()[:_MAX_CURVES])
    by = ["label", "measure", "against", "x"]
    return summarise(points[shown].sort_values("x", kind="stable"), by, "value").sort_values(
        "label", key=lambda labels: labels.map(list(groups).index), kind="stable"
    )


def _points(run: Run) -> Iterator[tuple[str, str, float, float]]:
    """A curve called NAME runs against the one called NAME_time, if that is as long."""
    curves = {name: value for name, value in run.measures.items() if isinstance(value, list)}
    for name, values in curves.items() if run.state == "done" else ():
        if name.endswith("_time") and name.removesuffix("_time") in curves:
            continue
        times = curves.get(f"{name}_time", [])
        against, x = ("time", times) if len(times) == len(values) else ("index", range(len(values)))
        yield from ((name, against, x[i], values[i]) for i in _evenly(len(values), _MAX_POINTS))


def _evenly(count: int, most: int) -> list[int]:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()


def _section(question: str, groups: Mapping[str, Sequence[Run]]) -> Section | None:
    table = curves_table(groups)
    if table.empty:
        return None
    has_error = any("error" in run.measures for runs in groups.values() for run in runs)
    names = {"curve": "test error"} if has_error else {}
    caption = "One seed."
    if (seeds := table["n"].max()) > 1:
        caption = f"Means over {seeds} seeds, with bootstrapped 95% intervals."
    plot = Plot("curves", curves_figure(table, names), table, caption)
    return Section("Learning", question, _answer(table, names), plots=[plot])


def _answer(table: pd.DataFrame, names: Mapping[str, str]) -> str:
    measure = table["measure"].iloc[0]
    (label, curve), *others = table[table["measure"] == measure].groupby("label", sort=False)
    x, values = curve["x"].to_numpy(), curve["value"].to_numpy()
    start, end = wording.number(values[0]), wording.number(values[-1])
    answer = f"The {names.get(measure, wording.name(measure))} "
    if start == end:
        answer += f"ends at {end}"
    else:
        answer += f"{'falls' if values[-1] < values[0] else 'rises'} from {start} to {end}"
    if label not in ("winner", "best trial"):
        answer += f" for {label}"
    if start != end:
        reached = wording.number(
            x[np.argmax((values - values[0]) / (values[-1] - values[0]) >= 0.9)]
        )
        when = f"{reached} s" if curve["against"].iloc[0] == "time" else f"point {reached}"
        answer += f", and has made 90% of that change by {when}"
    if others:
        ends = (
            f"{wording.number(c['value'].iloc[-1])} for {wording.label(str(other))}"
            for other, c in others
        )
        answer += f". It ends at {wording.listing(ends)}"
    return answer + "."


def curves_figure(table: pd.DataFrame, names: Mapping[str, str]) -> Figure:
    labels = list(table["label"].unique())
    figure, axes = marks.panels(table["measure"].nunique(), height=2.4)
    columns = 3
    if max(map(len, labels)) > 24:
        figure.set_figwidth(PAGE_WIDTH)
        columns = 2
    for ax, (measure, curves) in zip(axes, table.groupby("measure", sort=False), strict=True):
        for label, curve in curves.groupby("label", sort=False):
            place = labels.index(label)
            color = PALETTE[place % len(PALETTE)]
            ax.fill_between(
                curve["x"], curve["low"], curve["high"], color=color, alpha=BAND_ALPHA, linewidth=0
            )
            sns.lineplot(
                x=curve["x"],
                y=curve["value"],
                estimator=None,
                color=color,
                linestyle=_LINE_STYLES[place % len(_LINE_STYLES)],
                marker="o" if len(curve) == 1 else None,
                label=wording.figure_text(str(label), 48),
                legend=False,
                ax=ax,
            )
        name = names.get(str(measure), str(measure))
        timed = curves["against"].iloc[0] == "time"
        ax.set_xlabel(
            "Point" if not timed else "Learning time (s)" if name != measure else "Time (s)"
        )
        values = curves["value"]
        Variable.spanning(name, np.concatenate([values, curves["low"], curves["high"]])).dress(
            ax, "y"
        )
    marks.legend(figure, columns)
    return figure
