"""Draws several points' results seed by seed, beside their differences from the first."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from hpes import wording
from hpes.estimates import Estimate
from hpes.record import Score
from hpes_analysis.plotting import axes, marks
from hpes_analysis.plotting.style import GREY, PAGE_WIDTH, new_figure
from hpes_analysis.statistics.variables import LARGEST

COLUMNS = ["measure", "label", "quantity", "seed", "value", "low", "high"]
"""`quantity` is `value` or `difference`. A row without a seed is a mean, with its interval."""


def by_seed(score: Score, measure: str) -> pd.Series:
    done = ((run.seed, run.measures.get(measure)) for run in score.runs if run.state == "done")
    return pd.Series({seed: v for seed, v in done if isinstance(v, int | float)}, dtype=float)


def ends(estimate: Estimate | None) -> tuple[float, float, float]:
    """The mean and the two ends of its interval, with NaN for what is not known."""
    return (estimate.mean, *(estimate.ci or (np.nan, np.nan))) if estimate else (np.nan,) * 3


def shown(estimate: Estimate | None) -> str:
    """A value that is the same on every seed needs no interval."""
    if estimate is None:
        return "no result"
    low, high = estimate.ci or (0, 0)
    is_exact = high - low <= 1e-12 * abs(estimate.mean)
    return wording.cell(estimate.mean) if is_exact else wording.interval(*estimate)


def scores_table(
    scores: Mapping[str, Score], measure: str, differences: Mapping[str, Estimate | None]
) -> pd.DataFrame:
    rows: list[tuple] = []
    first = by_seed(next(iter(scores.values())), measure)
    for label, score in scores.items():
        values = by_seed(score, measure)
        parts = [("value", values, score.estimate(measure))]
        parts.append(("difference", (values - first).dropna(), differences.get(label)))
        for quantity, each, mean in parts:
            if mean is not None:
                rows.append((measure, label, quantity, None, *ends(mean)))
                rows += [(measure, label, quantity, *item, np.nan, np.nan) for item in each.items()]
    table = pd.DataFrame(rows, columns=COLUMNS, dtype=object)
    return table.astype({"seed": "UInt64", "value": float, "low": float, "high": float})


def scores_figure(table: pd.DataFrame, titles: Mapping[str, str]) -> Figure:
    """A row of panels for each measure, which has its words in `titles`."""
    labels, quantities = list(table["label"].unique()), list(table["quantity"].unique())
    colors = np.array(marks.colors(len(labels)))
    figure, panels = new_figure(
        len(titles),
        len(quantities),
        width=PAGE_WIDTH if len(quantities) > 1 else marks.NARROW,
        height=len(titles) * (0.6 + 0.42 * len(labels)),
        sharey=True,
    )
    cells = [(measure, quantity) for measure in titles for quantity in quantities]
    for ax, (measure, quantity) in zip(panels, cells, strict=True):
        part = table[(table["measure"] == measure) & (table["quantity"] == quantity)]
        rows, is_mean = (
            part["label"].map(labels.index).to_numpy(int),
            part["seed"].isna().to_numpy(),
        )
        value, low, high = part[["value", "low", "high"]].to_numpy().clip(-LARGEST, LARGEST).T
        means, seeds = rows[is_mean], rows[~is_mean]
        ax.hlines(means, low[is_mean], high[is_mean], colors=colors[means], linewidth=1.6)
        ax.scatter(value[is_mean], means, s=26, c=colors[means], zorder=3)
        ax.scatter(value[~is_mean], seeds + 0.24, c=colors[seeds], s=9, alpha=0.45, linewidth=0)
        axes.space_ticks(ax.xaxis)
        axes.name_rows(ax, labels)
        if quantity == "value":
            axes.set_label(ax, "x", f"{titles[measure]} on new seeds")
        else:
            ax.axvline(0, color=GREY, linewidth=0.7, linestyle="--", zorder=0)
            axes.set_label(ax, "x", f"Difference from {labels[0]}")
    return figure
