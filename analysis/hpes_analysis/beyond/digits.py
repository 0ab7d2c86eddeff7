"""The best online spiking classifier that a search found, on the test digits."""

from itertools import product

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from hpes_analysis.paper.claims import cell
from hpes_analysis.paper.digits import PUBLISHED_PERCENT
from hpes_analysis.paper.exhibit import CONTROL, HPES, Exhibit, Studies
from hpes_analysis.plotting.style import BLUE, COLUMN_WIDTH, GREY, INK, new_figure
from hpes_analysis.statistics.intervals import summarise

LEARNED = "learned"


def digits_table(studies: Studies) -> pd.DataFrame:
    rows = []
    for trial in studies["digits"].trials:
        network = CONTROL if trial.params["control"] else LEARNED
        for split, run in product(("validation", "test"), trial.runs):
            rows.append((network, split, run.seed, 100 * run.measures[f"{split}_accuracy"]))
    return pd.DataFrame(rows, columns=["network", "split", "seed", "percent"])


def draw_digits(table: pd.DataFrame) -> Figure:
    figure, (axes,) = new_figure(width=1.4 * COLUMN_WIDTH)
    style = {"hue": "network", "palette": {LEARNED: BLUE, CONTROL: GREY}, "dodge": True}
    sns.swarmplot(table, x="split", y="percent", ax=axes, **style)
    axes.axhline(PUBLISHED_PERCENT[HPES], color=INK, linestyle="--", lw=1, label="published")
    axes.set(xlabel="Digits", ylabel="Accuracy on each seed (%)")
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return figure


def display_digits(table: pd.DataFrame) -> pd.DataFrame:
    means = summarise(table, ["network", "split"], "percent")
    percents = list(map(cell, means.percent, means.low, means.high, strict=True))
    return pd.DataFrame({"Network": means.network, "Digits": means.split, "Right (%)": percents})


EXHIBITS = (
    Exhibit(
        "digits",
        "MNIST",
        "Shuffled, with learning frozen; 95% intervals over seeds.",
        ("digits",),
        digits_table,
        draw_digits,
        display_digits,
    ),
)
