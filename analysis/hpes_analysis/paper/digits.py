"""Table 3: classifying handwritten digits."""

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from hpes.record import Trial
from hpes_analysis.paper.claims import UNKNOWN, Claim, cell
from hpes_analysis.paper.exhibit import CONTROL, HPES, PES, Exhibit, Studies
from hpes_analysis.paper.learning import trials_by_rule
from hpes_analysis.statistics.intervals import Interval, bootstrap, difference

SPAUN = "Spaun's cleanup memory"
PUBLISHED_PERCENT = {SPAUN: 94.0, PES: 96.31, HPES: 98.47}
MNIST, BUNDLED = "MNIST", "scikit-learn's digits, not MNIST"


def data_set(studies: Studies) -> str:
    return MNIST if studies["table3"].definition.fixed["mnist"] else BUNDLED


def _percent(trial: Trial, split: str) -> np.ndarray:
    return 100 * np.array([run.measures[f"{split}_accuracy"] for run in trial.runs])


def _test_percent(trial: Trial) -> Interval:
    """Mean accuracy, with Wilson's interval for the sample of test digits."""
    mean, n = _percent(trial, "test").mean(), trial.runs[0].measures["test_digits"]
    low, high = binomtest(round(mean / 100 * n), n).proportion_ci(method="wilson")
    return Interval(mean, 100 * low, 100 * high)


def accuracy_table(studies: Studies) -> pd.DataFrame:
    trials = trials_by_rule(studies["table3"])
    rows: list[tuple[object, ...]] = [
        (SPAUN, PUBLISHED_PERCENT[SPAUN], None, np.nan, *UNKNOWN, None)
    ]
    for rule in (PES, HPES, CONTROL):
        trial = trials[rule]
        ours = _percent(trial, "validation").mean(), *_test_percent(trial), len(trial.runs)
        rows.append((rule, PUBLISHED_PERCENT.get(rule), data_set(studies), *ours))
    columns = ["rule", "published_on_mnist", "data", "validation", "test", "low", "high", "seeds"]
    return pd.DataFrame(rows, columns=columns).astype({"seeds": "Int64"})


def display_accuracy(table: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Classifier": table.rule,
            "Published, on MNIST (%)": table.published_on_mnist.map(cell),
            "Our data": table.data.fillna("–"),
            "Validation (%)": table.validation.map(cell),
            "Test (%)": list(map(cell, table.test, table.low, table.high, strict=True)),
        }
    )


def claims(studies: Studies) -> list[Claim]:
    trials, tested = trials_by_rule(studies["table3"]), data_set(studies) == MNIST
    pair = _percent(trials[HPES], "test"), _percent(trials[PES], "test")
    return [
        Claim(
            "A learned network classifies MNIST better than Spaun's cleanup memory",
            "hPES's test accuracy, in percent,",
            "above",
            PUBLISHED_PERCENT[SPAUN],
            PUBLISHED_PERCENT[HPES],
            _test_percent(trials[HPES]) if tested else None,
        ),
        Claim(
            "hPES classifies MNIST better than PES",
            "hPES's test accuracy minus PES's, in points and over two seeds or more,",
            "above",
            0,
            PUBLISHED_PERCENT[HPES] - PUBLISHED_PERCENT[PES],
            bootstrap(*pair, statistic=difference, paired=True) if tested else None,
        ),
    ]


TABLE3 = Exhibit(
    "table3",
    "Table 3. Digits",
    "Accuracy with learning frozen and the digits shuffled. Our 50-dimensional features are not "
    "the paper's, so only the comparison between rules carries over. The 95% intervals allow for "
    "the sample of test digits, not for the seed.",
    ("table3",),
    accuracy_table,
    display=display_accuracy,
)
