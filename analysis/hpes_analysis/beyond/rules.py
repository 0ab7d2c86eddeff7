"""hPES against PES: each tuned with the same budget, and the error over κS and S."""

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from hpes.record import Score, Study
from hpes_analysis.paper.claims import cell
from hpes_analysis.paper.exhibit import HPES, PES, Exhibit, Studies
from hpes_analysis.plotting.style import SEQUENTIAL, new_figure
from hpes_analysis.statistics.intervals import bootstrap, ratio

CASES = {
    "3d": "3 dimensions",
    "8d": "8 dimensions",
    "gain": "3, the paper's gain factor",
    "large": "3, that factor, four times the neurons",
    "plain": "3, the paper's way of learning",
    "paper": "3, the paper's protocol",
    "transmission": "Transmission",
    "transmission-large": "Transmission, four times the neurons",
}
WORKS = 1.25
"""A rate works if its error is within this multiple of PES's lowest on the map."""
WIDTH_AT = {PES: 1.0, HPES: 0.5}
"""The S at which each rule's range of rates is measured."""
RATE, RATIO = "supervised_rate", "supervision_ratio"


def study_names(case: str) -> tuple[str, str, str]:
    """The search for hPES, the search for PES, and the map."""
    return f"rules-{case}-hpes", f"rules-{case}-pes", f"rules-{case}-map"


def _map_errors(study: Study) -> pd.DataFrame:
    """A row for each S and κS, and a column a seed."""
    cells = {
        (trial.params[RATIO], trial.params[RATE]): [run.measures["error"] for run in trial.runs]
        for trial in study.trials
    }
    return pd.DataFrame(cells).T.rename_axis([RATIO, RATE]).sort_index()


def decades_that_work(errors: pd.DataFrame, supervision_ratio: float) -> np.ndarray:
    """For each seed, the width of the range of κS that works, interpolated between the map's."""
    rates = np.log10(errors.index.unique(RATE).to_numpy(float))
    fine = np.linspace(rates[0], rates[-1], 1000)
    relative = errors.xs(supervision_ratio).to_numpy() / errors.xs(1.0).to_numpy().min(axis=0)
    shares = [np.mean(np.interp(fine, rates, np.log(row)) < np.log(WORKS)) for row in relative.T]
    return np.ptp(rates) * np.array(shares)


def _winner(study: Study) -> Score:
    assert study.winner is not None, "a finished search has a winner"
    return study.winner.score


def comparison_table(studies: Studies) -> pd.DataFrame:
    rows: list[tuple[object, ...]] = []
    for case, title in CASES.items():
        hybrid, pes, grid = (studies[name] for name in study_names(case))
        winners = {PES: _winner(pes), HPES: _winner(hybrid)}
        samples = {
            measure: {rule: [r.measures[measure] for r in w.runs] for rule, w in winners.items()}
            for measure in ("error", "sparsity")
        }
        errors = _map_errors(grid)
        samples["decades of κS that work"] = {
            rule: list(decades_that_work(errors, s)) for rule, s in WIDTH_AT.items()
        }
        for rule, winner in winners.items():
            for quantity, key in (("best κS", RATE), ("best S", RATIO)):
                rows.append((title, quantity, rule, winner.params[key], np.nan, np.nan, None))
        for quantity, by_rule in samples.items():
            n = len(by_rule[PES])
            rows += [(title, quantity, rule, *bootstrap(x), n) for rule, x in by_rule.items()]
            paired = bootstrap(by_rule[HPES], by_rule[PES], statistic=ratio, paired=True)
            rows.append((title, quantity, f"{HPES} ÷ {PES}", *paired, n))
    columns = ["case", "quantity", "rule", "mean", "low", "high", "n"]
    return pd.DataFrame(rows, columns=columns).astype({"n": "Int64"})


def display_comparison(table: pd.DataFrame) -> pd.DataFrame:
    cells = table.assign(cell=list(map(cell, table["mean"], table.low, table.high, strict=True)))
    wide = cells.pivot_table("cell", ["case", "quantity"], "rule", aggfunc="first", sort=False)
    return wide.fillna("–").reset_index().rename(columns={"case": "Case", "quantity": "Quantity"})


def map_table(studies: Studies) -> pd.DataFrame:
    parts = []
    for case, title in CASES.items():
        errors = _map_errors(studies[study_names(case)[-1]])
        means = errors.mean(axis=1)
        cells = {"case": title, "error": means, "relative_error": means / means.xs(1.0).min()}
        parts.append(pd.DataFrame(cells).assign(n=errors.shape[1]).reset_index())
    return pd.concat(parts, ignore_index=True)


def draw_map(table: pd.DataFrame) -> Figure:
    figure, panels = new_figure(4, 2, height=7.4)
    for axes, (case, rows) in zip(panels, table.groupby("case", sort=False), strict=True):
        rates = (1e4 * rows[RATE]).round(6)
        cells = rows.assign(rate=rates).pivot(index=RATIO, columns="rate", values="relative_error")
        sns.heatmap(
            cells[::-1].rename(columns="{:g}".format, index="{:g}".format),
            cmap=f"{SEQUENTIAL}_r",
            norm=LogNorm(0.8, 4),
            annot=cells[::-1].map(lambda error: f"{error:.{1 if error > 9.99 else 2}f}"),
            fmt="",
            annot_kws={"fontsize": 5.5},
            cbar=False,
            xticklabels=True,
            ax=axes,
        )
        axes.tick_params(rotation=0, length=0, labelsize=7)
        axes.set(title=str(case), xlabel="κS × 10⁴", ylabel="S")
    ticks = [0.8, 1, 1.5, 2, 3, 4]
    bar = figure.colorbar(panels[0].collections[0], ax=panels, extend="max", aspect=60, pad=0.02)
    bar.set_ticks(ticks, labels=[f"{tick:g}" for tick in ticks])
    bar.ax.yaxis.set_minor_locator(NullLocator())
    bar.set_label("Error ÷ PES's lowest")
    return figure


NEEDS = tuple(name for case in CASES for name in study_names(case))

EXHIBITS = (
    Exhibit(
        "rules",
        "hPES against PES",
        "The winners of equal searches, on new paired seeds, with 95% intervals. The rates that "
        f"work are read from the map, at S = {WIDTH_AT[HPES]} for hPES.",
        NEEDS,
        comparison_table,
        display=display_comparison,
    ),
    Exhibit(
        "rules-map", "The error over κS and S", "The top row is PES.", NEEDS, map_table, draw_map
    ),
)
