"""Draws several points' losses seed by seed, beside their differences from the first."""

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.figure import Figure

from hpes import wording
from hpes.record import Score
from hpes_analysis.plotting import marks
from hpes_analysis.plotting.style import GREY, PAGE_WIDTH, new_figure
from hpes_analysis.statistics.intervals import Interval

COLUMNS = ["label", "quantity", "seed", "value", "low", "high"]
"""`quantity` is `loss` or `difference`. A row without a seed is a mean, with its interval."""


def losses_by_seed(score: Score) -> pd.Series:
    losses = {run.seed: run.loss for run in score.runs if run.state == "done"}
    return pd.Series(losses, dtype=float).dropna()


def as_interval(estimate: float | None, ends: tuple[float, float] | None) -> Interval:
    return Interval(np.nan if estimate is None else estimate, *(ends or (np.nan, np.nan)))


def scores_table(scores: dict[str, Score], differences: dict[str, Interval]) -> pd.DataFrame:
    rows: list[tuple] = []
    first = losses_by_seed(next(iter(scores.values())))
    for label, score in scores.items():
        losses = losses_by_seed(score)
        parts = [("loss", losses, as_interval(score.loss, score.loss_ci))]
        if label in differences:
            parts.append(("difference", (losses - first).dropna(), differences[label]))
        for quantity, values, mean in parts:
            rows.append((label, quantity, None, *mean))
            rows += [(label, quantity, seed, v, np.nan, np.nan) for seed, v in values.items()]
    table = pd.DataFrame(rows, columns=COLUMNS, dtype=object)
    return table.astype({"seed": "UInt64", "value": float, "low": float, "high": float})


def scores_figure(table: pd.DataFrame) -> Figure:
    labels = list(table["label"].unique())
    colors = marks.colors(len(labels))
    quantities = table.groupby("quantity", sort=False)
    figure, axes = new_figure(
        1,
        len(quantities),
        width=PAGE_WIDTH * (1 if len(quantities) > 1 else 0.65),
        height=0.6 + 0.42 * len(labels),
        sharey=True,
    )
    for ax, (quantity, part) in zip(axes, quantities, strict=True):
        rows, is_mean = part["label"].map(labels.index).to_numpy(), part["seed"].isna().to_numpy()
        means, seeds = rows[is_mean].tolist(), rows[~is_mean]
        marks.estimates(ax, part[is_mean], "value", means, [colors[row] for row in means])
        faint = {"c": [colors[row] for row in seeds], "s": 9, "alpha": 0.45, "linewidth": 0}
        ax.scatter(part["value"][~is_mean], seeds + 0.24, **faint)
        ax.xaxis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]))
        marks.name_rows(ax, labels)
        if quantity == "loss":
            ax.set_xlabel("Loss on new seeds")
        else:
            ax.axvline(0, color=GREY, linewidth=0.7, linestyle="--", zorder=0)
            ax.set_xlabel(f"Difference from {wording.figure_text(labels[0])}")
    return figure
