"""Binding at 8, 16 and 32 dimensions, beside the least-squares control."""

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from hpes_analysis.paper.claims import cell
from hpes_analysis.paper.exhibit import CONTROL, Exhibit, Studies, draw_band
from hpes_analysis.plotting.style import BLUE, GREY, INK, PALETTE, new_figure
from hpes_analysis.statistics.intervals import summarise

DIMENSIONS = (8, 16, 32)
NEEDS = tuple(f"binding-{d}d" for d in DIMENSIONS)
LEARNED, EXACT = "learned", "true binding"
COLOURS = {LEARNED: BLUE, CONTROL: GREY, EXACT: INK}
LABELS = {"similarity": "Similarity", "cleanup_accuracy": "Cleanup accuracy"}
TIME = "learning_time_s"


def binding_table(studies: Studies) -> pd.DataFrame:
    """The error in each test, and the other measures in the last."""
    rows = []
    for d, name in zip(DIMENSIONS, NEEDS, strict=True):
        for trial in studies[name].trials:
            network = CONTROL if trial.params["control"] else LEARNED
            for found in (run.measures for run in trial.runs):
                times = found["curve_time"]
                curve = zip(times, found["curve"], strict=True)
                rows += [(d, network, "error", time, error) for time, error in curve]
                rows += [(d, network, measure, times[-1], found[measure]) for measure in LABELS]
                if network == CONTROL:  # both meet the same pairs
                    rows.append((d, EXACT, "cleanup_accuracy", times[-1], found["cleanup_ceiling"]))
    keys = ["dimensions", "network", "measure", TIME]
    return summarise(pd.DataFrame(rows, columns=[*keys, "mean"]), keys, "mean")


def draw_binding(table: pd.DataFrame) -> Figure:
    figure, (curves, *panels) = new_figure(columns=3, width_ratios=[1.5, 1, 1])
    errors = table[table.measure == "error"]
    for (d, rows), colour in zip(errors.groupby("dimensions"), PALETTE[1:], strict=False):
        learned, control = (rows[rows.network == network] for network in (LEARNED, CONTROL))
        draw_band(curves, learned, TIME, "mean", colour, f"{d} dimensions")
        curves.hlines(control["mean"].iloc[-1], 0, rows[TIME].max(), colour, ":", linewidth=1)
    curves.plot([], [], ":", color=GREY, linewidth=1, label="Control")
    curves.set(xlabel="Learning (s)", ylabel="Error", ylim=(0, 1.1))
    curves.legend()

    for axes, (measure, label) in zip(panels, LABELS.items(), strict=True):
        for shift, (network, colour) in zip((-0.15, 0, 0.15), COLOURS.items(), strict=True):
            rows = table[(table.measure == measure) & (table.network == network)]
            x = rows.dimensions.map(DIMENSIONS.index) + shift
            marker = {LEARNED: "o", CONTROL: "s", EXACT: "^"}[network]
            style = {"color": colour, "marker": marker, "legend": False, "s": 22, "linewidth": 0}
            sns.scatterplot(x=x, y=rows["mean"], label=network.capitalize(), ax=axes, **style)
            axes.vlines(x, rows.low, rows.high, colour, linewidth=1)
        axes.set_xticks(range(len(DIMENSIONS)), list(map(str, DIMENSIONS)))
        axes.set(xlabel="Dimensions", ylabel=label, ylim=(0.5, 1.01), xlim=(-0.5, 2.5))
    panels[-1].legend(loc="lower right", handletextpad=0)
    return figure


def display_binding(table: pd.DataFrame) -> pd.DataFrame:
    last = table.drop_duplicates(["dimensions", "network", "measure"], keep="last")
    cells = last.assign(cell=list(map(cell, last["mean"], last.low, last.high, strict=True)))
    wide = cells.pivot(index=["dimensions", "network", "n"], columns="measure", values="cell")
    names = {"dimensions": "Dimensions", "network": "Network", "n": "Seeds", "error": "Error"}
    return wide[["error", *LABELS]].fillna("–").reset_index().rename(columns=names | LABELS)


EXHIBITS = (
    Exhibit(
        "binding",
        "Binding in more dimensions",
        "On pairs never seen, with learning frozen; 95% intervals over seeds.",
        NEEDS,
        binding_table,
        draw_binding,
        display_binding,
    ),
)
