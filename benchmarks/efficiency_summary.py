"""The search benchmark's tables and curves, from one row per task, seed, method and budget.

Losses are averaged geometrically, and intervals come from resampling each task's seeds.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from efficiency_methods import METHODS, OPTUNA, OURS, PRUNERS, TRIALS
from efficiency_tasks import DEVELOPMENT, HELD_OUT, TASKS

RESAMPLES = 2000

MOST_TIME = 4.0
"""A result that hpes does not reach is extrapolated to, up to this many times its whole time."""

COLOURS = dict(
    zip(METHODS, ["black", "#cc79a7", "#0072b2", "#56b4e9", "#009e73", "#999999"], strict=True)
)


class Comparison:
    """One task's results. Each statistic is an array: its value, and then its resamples."""

    def __init__(self, rows: pd.DataFrame) -> None:
        self.rows = rows.assign(loss=np.log(rows.loss), time=rows.running + rows.deciding)
        self.methods = set(rows.method)

    def relative_loss(self, method: str) -> np.ndarray:
        """The logarithm of hpes's loss over the method's, after as many trials."""
        ours, theirs = self._means(method, "loss")
        return ours[:, -1] - theirs

    def relative_time(self, method: str, clock: str = "time") -> np.ndarray:
        """The logarithm of the time that hpes needs for the method's result, over the method's."""
        (losses, goals), (times, spent) = self._means(method, "loss"), self._means(method, clock)
        return np.array(
            list(map(time_to_reach, np.log(times), losses, goals, strict=True))
        ) - np.log(spent)

    def best_pruner(self) -> str | None:
        """The one that is hardest on hpes."""
        pruners = (name for name in PRUNERS if name in self.methods)
        return max(pruners, key=lambda name: self.relative_time(name)[0], default=None)

    def _means(self, method: str, column: str) -> tuple[np.ndarray, np.ndarray]:
        """hpes's at each budget, and the method's at its end, over the seeds that both ran."""
        table = self.rows.pivot(index="seed", columns=["method", "trials"], values=column)
        table = table[[OURS, method]].dropna()
        count = len(table)
        rng = np.random.default_rng(list(self.rows.task.iloc[0].encode()))
        weights = np.vstack(
            [np.ones(count), rng.multinomial(count, [1 / count] * count, RESAMPLES)]
        )
        ours = table[OURS].sort_index(axis=1).to_numpy()
        return weights @ ours / count, weights @ table[method][TRIALS].to_numpy() / count


def time_to_reach(times: np.ndarray, losses: np.ndarray, goal: float) -> float:
    """Where a curve falls to the goal and stays there. It is never before its first point."""
    if not (above := np.flatnonzero(losses > goal)).size:
        return times[0]
    last = above[-1]
    start, end = (last, last + 1) if last + 1 < len(times) else (len(times) // 2, last)
    slope = (losses[start] - losses[end]) / (times[end] - times[start])
    beyond = (losses[last] - goal) / slope if slope > 0 else np.inf
    return min(times[last] + beyond, times[-1] + np.log(MOST_TIME))


def summarise(rows: Sequence[dict[str, Any]], figure: Path) -> None:
    groups = pd.DataFrame(rows).groupby("task")
    tasks = {name: Comparison(groups.get_group(name)) for name in TASKS if name in groups.groups}
    times = {
        name: {
            OPTUNA: task.relative_time(OPTUNA),
            "Optuna, objective's time alone": task.relative_time(OPTUNA, "running"),
            "Optuna, best pruner": task.relative_time(task.best_pruner() or OPTUNA),
        }
        for name, task in tasks.items()
    }
    losses = {
        name: {m: task.relative_loss(m) for m in METHODS if m != OURS and m in task.methods}
        for name, task in tasks.items()
    }
    print("The share of each peer's CPU time in which hpes reaches its result\n")
    print(_table(times, lambda log: f"{np.exp(log):.2f}"))
    print(f"\nThe loss of hpes beside each method's, after {TRIALS} trials\n")
    print(_table(losses, lambda log: f"{np.expm1(log):+.0%}".replace("-", "−")))
    finished = pd.concat(task.rows for task in tasks.values()).query(f"trials == {TRIALS}")
    means = finished.groupby(["task", "method"], sort=False)[["time", "stopped", "sound"]].mean()
    print(f"\n{means.round(2).to_string()}")
    curves(tasks).savefig(figure, dpi=90)


def _table(tasks: dict[str, dict[str, np.ndarray]], show: Any) -> str:
    """In Markdown, with 95% intervals, and the mean of each group of tasks."""
    columns = list(dict.fromkeys(column for row in tasks.values() for column in row))

    def line(label: str, names: Iterable[str]) -> list[str]:
        cells = [label]
        for column in columns:
            found = [tasks[name][column] for name in names if column in tasks[name]]
            mean = np.mean(found, axis=0) if found else None
            ends = [] if mean is None else np.quantile(mean[1:], [0.025, 0.975])
            cells.append("" if mean is None else "{} [{}, {}]".format(*map(show, [mean[0], *ends])))
        return cells

    lines = [["Task", *columns], ["---"] * (len(columns) + 1)]
    for label, group in [("**Held out**", HELD_OUT), ("**Development**", DEVELOPMENT)]:
        if names := [name for name in group if name in tasks]:
            lines += [line(label, names), *(line(name, [name]) for name in names)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def curves(tasks: dict[str, Comparison]) -> Figure:
    figure = Figure(figsize=(11, 0.6 + 2.4 * -(-len(tasks) // 4)), layout="constrained")
    legend = {}
    for index, (name, task) in enumerate(tasks.items(), 1):
        axes = figure.add_subplot(-(-len(tasks) // 4), 4, index)
        for method, rows in task.rows.groupby("method", sort=False):
            budgets = rows.groupby("trials")
            loss, margin = np.exp(budgets.loss.mean()), np.exp(2 * budgets.loss.sem())
            bars = [loss - loss / margin, loss * margin - loss]
            style = {"color": COLOURS[method], "marker": "o", "markersize": 4, "elinewidth": 0.8}
            legend[method] = axes.errorbar(budgets.time.mean(), loss, bars, **style)
        axes.set(title=f"{name} (held out)" if name in HELD_OUT else name, xlim=(0, None))
        axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("CPU seconds")
    figure.supylabel("loss on new seeds")
    figure.legend(legend.values(), legend, loc="outside upper center", ncols=6, frameon=False)
    return figure
