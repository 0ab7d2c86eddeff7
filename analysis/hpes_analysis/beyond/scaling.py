"""How the neurons and the learning time that binding needs grow with its dimensions."""

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator
from scipy import stats

from hpes.errors import UserError
from hpes.record import Study
from hpes_analysis.paper.claims import cell
from hpes_analysis.paper.exhibit import Exhibit, Studies
from hpes_analysis.plotting.style import BAND_ALPHA, BLUE, GREY, SEQUENTIAL, new_figure

CRITERION = 0.9  # of similarity
SPAUN_DIMENSIONS = 512
LABELS = {"neurons": "Neurons in pre", "time": "Learning (s)"}
NEEDS = tuple(f"scaling-{resource}" for resource in LABELS)
TRIED, NEEDED, FITTED, EXTRAPOLATED = "tried", "needed", "fitted", "extrapolated"


def _tried(study: Study, resource: str) -> pd.DataFrame:
    rows = []
    for trial in study.trials:
        d, n = trial.params["dimensions"], trial.params["neurons_per_dimension"]
        amount = 2 * d * n if resource == "neurons" else trial.params["learning_time"]
        rows.append((d, amount, trial.measures["similarity"]))
    return pd.DataFrame(rows, columns=["dimensions", "amount", "similarity"])


def _needed(tried: pd.DataFrame, resource: str) -> pd.DataFrame:
    """Where the similarity first crosses the criterion, between the two nearest amounts."""
    rows = []
    for d, group in tried.sort_values("amount").groupby("dimensions"):
        shortfall = np.log(1 - group.similarity.to_numpy())  # nearly linear in log amount
        first = int(np.argmax(group.similarity >= CRITERION))
        if first == 0:
            raise UserError(f"scaling-{resource} does not cross {CRITERION} at dimensions = {d}")
        around = [first, first - 1]
        amounts = np.log(group.amount.to_numpy()[around])
        rows.append((d, np.exp(np.interp(np.log(1 - CRITERION), shortfall[around], amounts))))
    return pd.DataFrame(rows, columns=["dimensions", "amount"])


def _law(needed: pd.DataFrame) -> pd.DataFrame:
    """A power law, with the 95% interval of its exponent and of what it predicts.

    Both come from the scatter about the line, which holds the noise of seeds and any curvature.
    """
    x, n = np.log(needed.dimensions.to_numpy()), len(needed)
    fit = stats.linregress(x, np.log(needed.amount))
    reach = stats.t.ppf(0.975, n - 2) * fit.stderr
    dimensions = 2 ** np.arange(2, int(np.log2(SPAUN_DIMENSIONS)) + 1)
    amount = np.exp(fit.intercept) * dimensions**fit.slope
    factor = np.exp(reach * np.sqrt((n + 1) * x.var() + (np.log(dimensions) - x.mean()) ** 2))
    return pd.DataFrame(
        {
            "kind": np.where(dimensions <= needed.dimensions.max(), FITTED, EXTRAPOLATED),
            "dimensions": dimensions,
            "amount": amount,
            "low": amount / factor,
            "high": amount * factor,
            "exponent": fit.slope,
            "exponent_low": fit.slope - reach,
            "exponent_high": fit.slope + reach,
        }
    )


def scaling_table(studies: Studies) -> pd.DataFrame:
    parts = []
    for resource, name in zip(LABELS, NEEDS, strict=True):
        tried = _tried(studies[name], resource)
        needed = _needed(tried, resource)
        kinds = (tried.assign(kind=TRIED), needed.assign(kind=NEEDED), _law(needed))
        parts += [part.assign(resource=resource) for part in kinds]
    table = pd.concat(parts, ignore_index=True)
    return table[["resource", "kind", *table.columns.drop(["resource", "kind"])]]


def draw_scaling(table: pd.DataFrame) -> Figure:
    figure, panels = new_figure(2, 2, height=4.8)
    for (resource, label), top, bottom in zip(LABELS.items(), panels[:2], panels[2:], strict=True):
        rows = table[table.resource == resource]
        tried = rows[rows.kind == TRIED].astype({"dimensions": str})
        style = {"hue": "dimensions", "palette": SEQUENTIAL, "marker": "o", "errorbar": None}
        sns.lineplot(tried, x="amount", y="similarity", legend=top is panels[1], ax=top, **style)
        top.axhline(CRITERION, color=GREY, linewidth=0.7, zorder=0)
        top.set(xscale="log", xlabel=label, ylabel="Similarity")

        law = rows[rows.kind.isin([FITTED, EXTRAPOLATED])]
        xy = {"x": "dimensions", "y": "amount", "color": BLUE, "ax": bottom}
        sns.scatterplot(rows[rows.kind == NEEDED], label=f"For a similarity of {CRITERION}", **xy)
        power = cell(*law[["exponent", "exponent_low", "exponent_high"]].iloc[0])
        sns.lineplot(law[law.kind == FITTED], label=f"Exponent {power}", errorbar=None, **xy)
        sns.lineplot(law, linestyle=":", linewidth=1, label="Extrapolation", errorbar=None, **xy)
        bottom.fill_between(law.dimensions, law.low, law.high, color=BLUE, alpha=BAND_ALPHA, lw=0)
        bottom.set(xscale="log", yscale="log", xlabel="Dimensions", ylabel=label)
        bottom.set_xticks(law.dimensions, law.dimensions.astype(str))
        bottom.xaxis.set_minor_locator(NullLocator())
    sns.move_legend(panels[1], "center left", bbox_to_anchor=(1, 0.5), title="Dimensions")
    return figure


def display_scaling(table: pd.DataFrame) -> pd.DataFrame:
    def rough(*amounts: float) -> str:
        return "{:,.0f} [{:,.0f}, {:,.0f}]".format(*(float(f"{x:.2g}") for x in amounts))

    laws = table[table.kind == EXTRAPOLATED]
    cells = laws.assign(
        Needed=laws.resource.map(LABELS),
        Exponent=list(map(cell, laws.exponent, laws.exponent_low, laws.exponent_high, strict=True)),
        amount=list(map(rough, laws.amount, laws.low, laws.high, strict=True)),
    ).pivot_table("amount", ["Needed", "Exponent"], "dimensions", aggfunc="first", sort=False)
    return cells[[32, SPAUN_DIMENSIONS]].rename(columns="Extrapolated to {}".format).reset_index()


EXHIBITS = (
    Exhibit(
        "scaling",
        "Scaling",
        f"What a similarity of {CRITERION} takes, as a power of the dimensions; 95% intervals.",
        NEEDS,
        scaling_table,
        draw_scaling,
        display_scaling,
    ),
)
