"""The search benchmark's tables and curves, from one row per task, seed, method and budget."""

import math
from collections.abc import Sequence

import pandas as pd
from matplotlib.figure import Figure

from efficiency_methods import OURS, OURS_UNRANKED, PEERS
from hpes.estimates import estimate

COLOURS = dict(
    zip(
        [OURS, OURS_UNRANKED, *PEERS],
        ["black", "black", "#0072b2", "#56b4e9", "#009e73", "#d55e00", "#999999"],
        strict=True,
    )
)


def tables(results: pd.DataFrame) -> str:
    """In Markdown: each method's finished search, and hpes against the best peer."""
    tasks = dict(list(results.groupby("task", sort=False)))
    finished = [["Method", *(f"{task}: {what}" for task in tasks for what in ("loss", "time"))]]
    for method in COLOURS:
        finished.append([method])
        for rows in tasks.values():
            ends = _at(rows, method, math.inf)
            mean, margin = _mean_and_margin(ends.loss)
            finished[-1] += [f"{mean:.4f} ± {margin:.4f}", f"{ends.spent.mean():.0f}"]
    verdicts = [verdict(rows) for rows in tasks.values()]
    against = [["Task", *verdicts[0]]]
    against += [[task, *found.values()] for task, found in zip(tasks, verdicts, strict=True)]
    return f"{_markdown(finished)}\n\n{_markdown(against)}"


def verdict(rows: pd.DataFrame) -> dict[str, str]:
    """The best peer has the lowest mean loss once finished. Does hpes match it in half its time?"""
    peer = min(PEERS, key=lambda method: _at(rows, method, math.inf).loss.mean())
    theirs = _at(rows, peer, math.inf)
    ours = rows[rows.method == OURS].groupby("budget")[["loss", "spent"]].mean()
    half = max(ours.index[ours.index <= theirs.spent.mean() / 2], default=None)
    # A match counts only if it lasts at every larger budget.
    matched = ours[ours.loss[::-1].cummax()[::-1] <= theirs.loss.mean()]

    def difference(budget: float) -> str:
        paired = _at(rows, OURS, budget).loss - theirs.loss
        mean, margin = _mean_and_margin(100 * paired / theirs.loss.mean())
        return f"{mean:+.1f}% ± {margin:.1f}"

    return {
        "Best peer": peer,
        "Its time": f"{theirs.spent.mean():.0f}",
        "hpes matches it at": f"{matched.spent.iloc[0]:.0f}" if len(matched) else "never",
        "Loss of hpes at half that time": f"{difference(half)} (at {half:.0f})" if half else "none",
        "Once finished": difference(math.inf),
        "Target": "met" if half in matched.index else "missed",
    }


def curves(results: pd.DataFrame) -> Figure:
    tasks = results.groupby("task", sort=False)
    figure = Figure(figsize=(3.2 * len(tasks), 4.2), layout="constrained")
    panels = figure.subplots(1, len(tasks), squeeze=False)[0]
    for axes, (task, rows) in zip(panels, tasks, strict=True):
        for method, colour in COLOURS.items():
            budgets = rows[rows.method == method].groupby("budget")
            time, loss = budgets.spent.mean(), budgets.loss.mean()
            margin = budgets.loss.agg(lambda losses: _mean_and_margin(losses)[1])
            dashes = ":" if method == OURS_UNRANKED else "-"
            axes.plot(time, loss, dashes, color=colour, label=method, marker="o", markevery=[-1])
            if method != OURS_UNRANKED:
                axes.fill_between(time, loss - margin, loss + margin, color=colour, alpha=0.1, lw=0)
        axes.set(title=task, xlabel="simulated time, in whole trials", xlim=(0, None))
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("winner's loss on new seeds")
    legend = panels[0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside lower center", ncols=4, frameon=False)
    return figure


def _at(rows: pd.DataFrame, method: str, budget: float) -> pd.DataFrame:
    return rows[(rows.method == method) & (rows.budget == budget)].set_index("seed")


def _mean_and_margin(values: pd.Series) -> tuple[float, float]:
    mean, interval = estimate(values.tolist())
    assert mean is not None and interval is not None
    return mean, interval[1] - mean


def _markdown(rows: Sequence[Sequence[str]]) -> str:
    header, *body = rows
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *body])
