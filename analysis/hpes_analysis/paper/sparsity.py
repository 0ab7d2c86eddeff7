"""Fig 3, and the talk's two weight vectors: unsupervised learning trades accuracy for sparsity."""

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from hpes_analysis.paper.claims import Claim
from hpes_analysis.paper.exhibit import (
    OURS,
    PUBLISHED,
    RERUN,
    Exhibit,
    Studies,
    draw_band,
    reference,
)
from hpes_analysis.plotting.style import BLUE, INK, VERMILION, new_figure
from hpes_analysis.statistics.intervals import bootstrap, summarise

CURVES = {"accuracy": "accuracy_curve", "gini": "sparsity_curve"}
LABELS = {"accuracy": "Accuracy of transmission", "gini": "Sparsity of the weights (Gini index)"}


def by_seed(studies: Studies, measure: str) -> pd.DataFrame:
    """A row a seed, and a column for each time."""
    runs = studies["fig3"].trials[0].runs
    curves = [run.measures[CURVES[measure]] for run in runs]
    return pd.DataFrame(curves, columns=pd.Index(runs[0].measures["curve_time"], name="time_s"))


def curves_table(studies: Studies) -> pd.DataFrame:
    parts = []
    for measure in CURVES:
        ours = summarise(by_seed(studies, measure).melt(value_name="mean"), ["time_s"], "mean")
        parts.append(ours.assign(source=OURS, measure=measure))
        names = {measure: "mean", f"{measure}_ci_low": "low", f"{measure}_ci_high": "high"}
        for source, file in ((PUBLISHED, "published_fig3"), (RERUN, "rerun_fig3")):
            rows = reference(file)[["time_s", *names]].rename(columns=names).dropna()
            parts.append(rows.assign(source=source, measure=measure))
    columns = ["source", "measure", "time_s", "mean", "low", "high", "n"]
    return pd.concat(parts, ignore_index=True)[columns].astype({"n": "Int64"})


def draw_curves(table: pd.DataFrame) -> Figure:
    figure, panels = new_figure(columns=2)
    for axes, (measure, rows) in zip(panels, table.groupby("measure", sort=False), strict=True):
        draw_band(axes, rows[rows.source == OURS], "time_s", "mean", BLUE, "Ours")
        for source, colour, dashes in ((PUBLISHED, INK, "--"), (RERUN, VERMILION, ":")):
            style = {"color": colour, "linestyle": dashes, "linewidth": 1.1, "legend": False}
            theirs = rows[rows.source == source]
            sns.lineplot(theirs, x="time_s", y="mean", label=source.capitalize(), ax=axes, **style)
        rerun = rows[rows.source == RERUN]
        axes.fill_between(rerun.time_s, rerun.low, rerun.high, color=VERMILION, alpha=0.1, lw=0)
        axes.set(xlabel="Unsupervised learning (s)", ylabel=LABELS[str(measure)])
    panels[0].legend()
    return figure


def weights_table(studies: Studies) -> pd.DataFrame:
    """The sampled weights of the seed whose gain in sparsity is the median."""
    runs = studies["fig3"].trials[0].runs
    gains = [run.measures["sparsity"] - run.measures["sparsity_curve"][0] for run in runs]
    run = runs[np.argsort(gains)[len(runs) // 2]]
    parts = []
    for when in ("before", "after"):
        weights = np.array(run.measures[f"weights_{when}"])
        sizes = np.abs(weights)
        gini = np.abs(sizes[:, None] - sizes).mean() / (2 * sizes.mean())
        vector = {"synapse": range(len(weights)), "weight": weights, "gini": gini}
        parts.append(pd.DataFrame({"seed": run.seed, "when": when, **vector}))
    return pd.concat(parts, ignore_index=True)


def draw_weights(table: pd.DataFrame) -> Figure:
    figure, panels = new_figure(columns=2, height=2.3)
    for axes, (when, rows) in zip(panels, table.groupby("when", sort=False), strict=True):
        sns.barplot(
            x=rows.synapse, y=1e3 * rows.weight, native_scale=True, color=BLUE, linewidth=0, ax=axes
        )
        title = f"{str(when).capitalize()} learning: Gini index {rows.gini.iloc[0]:.2f}"
        axes.set(title=title, xlabel="Synapse", ylabel="Weight (× 10⁻³)")
    return figure


def claims(studies: Studies) -> list[Claim]:
    def claim(text: str, quantity: str, measure: str, rises: bool) -> Claim:
        ours = by_seed(studies, measure).to_numpy()
        published = reference("published_fig3")[measure].dropna().to_numpy()
        change = bootstrap(ours[:, -1] - ours[:, 0])
        theirs = published[-1] - published[0]
        return Claim(text, quantity, "above" if rises else "below", 0, theirs, change)

    return [
        claim("Spiking BCM makes weights sparser", "The change in Gini index", "gini", True),
        claim("That sparsity costs accuracy", "The change in accuracy", "accuracy", False),
    ]


FIG3 = Exhibit(
    "fig3",
    "Fig 3. Unsupervised learning",
    "A connection starts at its least-squares weights and follows spiking BCM alone. Accuracy is "
    "1 for those weights and 0 for random ones. Bands are the 95% intervals of our mean and of "
    "the original simulator's.",
    ("fig3",),
    curves_table,
    draw_curves,
)
TALK_SPARSITY = Exhibit(
    "talk-sparsity",
    "A dense and a sparse weight vector",
    "The same evenly spaced synapses at the start and end of Fig 3, on the seed whose gain in "
    "sparsity is the median. The Gini index is 0 for equal sizes, and near 1 if one weight holds "
    "everything.",
    ("fig3",),
    weights_table,
    draw_weights,
)
