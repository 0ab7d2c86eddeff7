"""Fig 4, and the talk's PES curves: learning transmission and binding."""

from math import isclose

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from hpes.record import Study, Trial
from hpes_analysis.paper.claims import Claim
from hpes_analysis.paper.exhibit import (
    COLOURS,
    CONTROL,
    HPES,
    MATCHED,
    OURS,
    PES,
    PUBLISHED,
    RERUN,
    TASKS,
    Exhibit,
    Studies,
    draw_band,
    reference,
)
from hpes_analysis.plotting.style import GREY, new_figure
from hpes_analysis.statistics.intervals import Interval, bootstrap, ratio, summarise

TIME = "learning_time_s"
LATE_FROM = {"transmission": 25.0, "binding": 60.0}  # seconds of learning
LEARNED_BY = {"transmission": 25.0, "binding": 45.0}  # as the paper says
ABOUT = 0.1
"""Tests within this share of a time count as taken at about that time."""
LEARNED = 0.9
"""The share of the way from untrained to the control at which a function counts as learned."""
AS_GOOD = 1.1
"""An error below this multiple of another counts as being as good."""

TICKS = {"transmission": [1, 1.5, 2, 3, 5, 8], "binding": [0.9, 1, 1.2, 1.4, 1.6, 1.8]}


def trials_by_rule(study: Study) -> dict[str, Trial]:
    """Names the points of a grid by what their parameters make them."""
    points = [(study.definition.fixed | trial.params, trial) for trial in study.trials]
    learners = [(params, trial) for params, trial in points if not params.get("control")]
    hybrid = next(trial for params, trial in learners if params["supervision_ratio"] < 1)
    named = {HPES: hybrid}
    for _, trial in learners:
        if trial is not hybrid:
            matched = isclose(trial.derived["κS"], hybrid.derived["κS"], rel_tol=1e-6)
            named[MATCHED if matched else PES] = trial
    return named | {CONTROL: next(trial for params, trial in points if params.get("control"))}


def errors(studies: Studies, task: str) -> dict[str, pd.DataFrame]:
    """By rule, each test's error: a row a seed, and a column for each time."""
    return {
        rule: pd.DataFrame(
            [run.measures["curve"] for run in trial.runs],
            columns=pd.Index(trial.runs[0].measures["curve_time"], name=TIME),
        )
        for rule, trial in trials_by_rule(studies[f"fig4-{task}"]).items()
    }


def relative_errors(studies: Studies, task: str) -> dict[str, pd.DataFrame]:
    """`errors`, with each test divided by the controls' mean in that test."""
    absolute = errors(studies, task)
    return {rule: table / absolute[CONTROL].mean() for rule, table in absolute.items()}


def late(curves: pd.DataFrame, task: str) -> np.ndarray:
    """Each row's mean over the last 5 s (transmission) or 20 s (binding) of learning."""
    return curves.to_numpy()[:, curves.columns.to_numpy(float) >= LATE_FROM[task]].mean(axis=1)


def late_ratio(curves: dict[str, pd.DataFrame], task: str, rule: str, other: str) -> Interval:
    pair = late(curves[rule], task), late(curves[other], task)
    return bootstrap(*pair, statistic=ratio, paired=True)


def curves_table(studies: Studies) -> pd.DataFrame:
    parts = [
        summarise(curves.melt(value_name="mean"), [TIME], "mean").assign(
            source=OURS, task=task, rule=rule
        )
        for task in TASKS
        for rule, curves in relative_errors(studies, task).items()
    ]
    names = {"ci_low": "low", "ci_high": "high", "n_seeds": "n"}
    for source, file in ((PUBLISHED, "published_fig4"), (RERUN, "rerun_fig4")):
        parts.append(reference(file).rename(columns=names).assign(source=source))
    columns = ["source", "task", "rule", TIME, "mean", "low", "high", "n"]
    return pd.concat(parts, ignore_index=True)[columns].astype({"n": "Int64"})


def draw_curves(table: pd.DataFrame) -> Figure:
    figure, panels = new_figure(2, 2, height=5.0)
    layout = [(source, task) for source in (PUBLISHED, RERUN) for task in TASKS]
    for axes, (source, task) in zip(panels, layout, strict=True):
        _draw_task(axes, table, task, source, [HPES, PES, MATCHED])
        against = "the published curves" if source == PUBLISHED else f"the {source}"
        axes.set_title(f"{task.capitalize()}, over {against}")
    for axes in panels[::2]:
        axes.legend(ncols=2, loc="upper right", columnspacing=1)
    return figure


def pes_table(studies: Studies) -> pd.DataFrame:
    table = curves_table(studies)
    return table[table.rule.isin([PES, CONTROL]) & (table.source != RERUN)]


def draw_pes(table: pd.DataFrame) -> Figure:
    figure, panels = new_figure(columns=2)
    for axes, task in zip(panels, TASKS, strict=True):
        _draw_task(axes, table, task, PUBLISHED, [PES])
        axes.set_title(task.capitalize())
    panels[0].legend()
    return figure


def _draw_task(axes: Axes, table: pd.DataFrame, task: str, source: str, rules: list[str]) -> None:
    def rows(source: str, rule: str) -> pd.DataFrame:
        return table[(table.task == task) & (table.source == source) & (table.rule == rule)]

    for rule in rules:
        draw_band(axes, rows(OURS, rule), TIME, "mean", COLOURS[rule], rule)
    axes.axhline(1, color=GREY, linewidth=0.9, label="Control")
    for rule in rules:
        if len(theirs := rows(source, rule)):
            sns.lineplot(
                theirs,
                x=TIME,
                y="mean",
                color=COLOURS[rule],
                linestyle="--" if rule == HPES else ":",
                linewidth=1,
                label=f"{rule}, {source.split()[0]}",
                legend=False,
                zorder=1.5,
                ax=axes,
            )
    axes.set(xlabel="Learning (s)", ylabel="Error ÷ the controls' mean", yscale="log")
    axes.set_yticks(TICKS[task], [f"{tick:g}" for tick in TICKS[task]])
    axes.yaxis.set_minor_locator(NullLocator())


def claims(studies: Studies) -> list[Claim]:
    by_task = [_claims(relative_errors(studies, task), task) for task in TASKS]
    return [claim for pair in zip(*by_task, strict=True) for claim in pair]


def _claims(ours: dict[str, pd.DataFrame], task: str) -> list[Claim]:
    curves = reference("published_fig4").query("task == @task")
    published = {
        str(rule): rows.set_index(TIME)[["mean"]].T for rule, rows in curves.groupby("rule")
    }
    published[CONTROL] = published[HPES] * 0 + 1

    def progress(curves: dict[str, pd.DataFrame]) -> Interval:
        gap = curves[HPES] - curves[CONTROL]
        about = np.abs(gap.columns.to_numpy() / LEARNED_BY[task] - 1) <= ABOUT + 1e-9
        first, then = gap.iloc[:, 0], gap.loc[:, about].mean(axis=1)
        return bootstrap(first - then, first, statistic=ratio, paired=True)

    def as_good(text: str, other: str, name: str) -> Claim:
        theirs = late_ratio(published, task, HPES, other).estimate if other in published else None
        quantity = f"hPES's late error over {name}"
        return Claim(text, quantity, "below", AS_GOOD, theirs, late_ratio(ours, task, HPES, other))

    return [
        Claim(
            f"{task.capitalize()} is learned in about {LEARNED_BY[task]:g} s",
            "The share of the way from untrained to the control that hPES has gone by then",
            "above",
            LEARNED,
            progress(published).estimate,
            progress(ours),
        ),
        as_good(f"Learned {task} matches the control", CONTROL, "the control's"),
        as_good(f"hPES is as good as PES at {task}", PES, "PES's, at the published rates,"),
        as_good(f"hPES is as good as PES at {task}, at the same κS", MATCHED, "PES's"),
    ]


NEEDS = tuple(f"fig4-{task}" for task in TASKS)

FIG4 = Exhibit(
    "fig4",
    "Fig 4. Learning transmission and binding",
    "Solid lines are our means at the published parameters, with 95% intervals; every rule meets "
    "the same neurons and inputs. Broken lines are the paper's curves (top) and a rerun of the "
    "paper's own simulator on 15 seeds (bottom).",
    NEEDS,
    curves_table,
    draw_curves,
)
TALK_PES = Exhibit(
    "talk-pes",
    "Learning with PES alone",
    "Fig 4's supervised curves, with the 95% intervals of our means.",
    NEEDS,
    pes_table,
    draw_pes,
)
