"""The best online spiking classifier that a search found, on the test digits."""

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from hpes_analysis.intervals import summarise
from hpes_analysis.paper.claims import cell
from hpes_analysis.paper.digits import PUBLISHED_PERCENT
from hpes_analysis.paper.exhibit import CONTROL, HPES, Exhibit, Studies
from hpes_analysis.style import BLUE, GREY, INK, new_figure

SEARCH, LEARNED = "search", "learned"


def digits_table(studies: Studies) -> pd.DataFrame:
    """A row for each trial of the search, and for each seed of its winner and the control."""
    rows = [
        (SEARCH, "validation", trial.number, 100 * trial.measures["validation_accuracy"])
        for trial in studies["digits"].trials
    ]
    for trial in studies["digits-test"].trials:
        network = CONTROL if trial.params["control"] else LEARNED
        for split in ("validation", "test"):
            percents = [100 * run.measures[f"{split}_accuracy"] for run in trial.runs]
            rows += [(network, split, *numbered) for numbered in enumerate(percents)]
    return pd.DataFrame(rows, columns=["network", "split", "number", "percent"])


def draw_digits(table: pd.DataFrame) -> Figure:
    figure, (search, scored) = new_figure(columns=2)
    trials, runs = table[table.network == SEARCH], table[table.network != SEARCH]
    sns.scatterplot(trials, x="number", y="percent", color=BLUE, ax=search)
    search.set(title="The search", xlabel="Trial", ylabel="Validation accuracy (%)")
    search.locator_params("x", integer=True)
    palette = {LEARNED: BLUE, CONTROL: GREY}
    sns.swarmplot(
        runs, x="split", y="percent", hue="network", palette=palette, dodge=True, ax=scored
    )
    scored.axhline(PUBLISHED_PERCENT[HPES], color=INK, linestyle="--", lw=1, label="published")
    scored.set(title="Its best point, on new seeds", xlabel="Digits", ylabel="Accuracy (%)")
    scored.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return figure


def display_digits(table: pd.DataFrame) -> pd.DataFrame:
    means = summarise(table[table.network != SEARCH], ["network", "split"], "percent")
    percents = list(map(cell, means.percent, means.low, means.high))
    return pd.DataFrame({"Network": means.network, "Digits": means.split, "Right (%)": percents})


EXHIBITS = (
    Exhibit(
        "digits",
        "MNIST",
        "Shuffled, with learning frozen; 95% intervals over seeds.",
        ("digits", "digits-test"),
        digits_table,
        draw_digits,
        display_digits,
    ),
)
