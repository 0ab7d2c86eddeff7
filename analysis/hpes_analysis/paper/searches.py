"""Fig 5 and Tables 1 and 2: the searches, and how much each rule depends on its parameters."""

from functools import partial

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.cbook import boxplot_stats
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from hpes.record import Run, Winner
from hpes_analysis.paper.claims import UNKNOWN, Claim, cell
from hpes_analysis.paper.exhibit import (
    COLOURS,
    CONTROL,
    HPES,
    OURS,
    PES,
    PUBLISHED,
    TASKS,
    Exhibit,
    Studies,
    reference,
)
from hpes_analysis.plotting.style import GREY, INK, new_figure
from hpes_analysis.statistics.intervals import bootstrap, ratio

RULES = (PES, HPES)
SAMPLINGS = {"fig5": "TPE search", "draws": "random draws"}
BOX = {
    "whisker_low": "whislo",
    "q1": "q1",
    "median": "med",
    "q3": "q3",
    "whisker_high": "whishi",
}
PUBLISHED_BEST = {  # κ and S
    ("transmission", PES): (2.0274e-3, 1.0),
    ("transmission", HPES): (3.5189e-3, 0.7980),
    ("binding", PES): (1.4647e-3, 1.0),
    ("binding", HPES): (2.3790e-3, 0.7252),
}


def _name(kind: str, task: str, rule: str) -> str:
    return f"{kind}-{task}-{rule.lower()}"


def _winner(studies: Studies, task: str, rule: str) -> Winner:
    winner = studies[_name("fig5", task, rule)].winner
    assert winner is not None, "a finished search has a winner"
    return winner


def _errors(runs: list[Run]) -> np.ndarray:
    return np.array([run.measures["error"] for run in runs])


def _control_errors(winner: Winner) -> np.ndarray:
    return _errors(next(score.runs for score in winner.comparisons if score.label == CONTROL))


def relative_errors(studies: Studies, kind: str, task: str, rule: str) -> np.ndarray:
    """Each trial's error over the controls' mean, which is the same for both rules."""
    runs = [trial.runs[0] for trial in studies[_name(kind, task, rule)].trials]
    return _errors(runs) / _control_errors(_winner(studies, task, PES)).mean()


def boxes_table(studies: Studies) -> pd.DataFrame:
    """A row for each box, and then one for each of our trials."""
    boxes = [reference("published_fig5").assign(source=PUBLISHED, sampling=SAMPLINGS["fig5"])]
    trials = []
    for task in TASKS:
        for kind, sampling in SAMPLINGS.items():
            for rule in RULES:
                errors = relative_errors(studies, kind, task, rule)
                keys = {"source": OURS, "task": task, "sampling": sampling, "rule": rule}
                (stats,) = boxplot_stats(errors)
                box = {column: stats[key] for column, key in BOX.items()}
                boxes.append(pd.DataFrame([keys | box]))
                trials.append(pd.DataFrame({**keys, "trial": range(len(errors)), "error": errors}))
    columns = ["source", "task", "sampling", "rule", *BOX, "trial", "error"]
    return pd.concat(boxes + trials, ignore_index=True)[columns].astype({"trial": "Int64"})


def draw_boxes(table: pd.DataFrame) -> Figure:
    groups = {
        "Published\nsearch": (PUBLISHED, SAMPLINGS["fig5"]),
        "Our\nsearch": (OURS, SAMPLINGS["fig5"]),
        "Random draws,\nequal κS": (OURS, SAMPLINGS["draws"]),
    }
    figure, panels = new_figure(columns=2, height=3.1)
    for axes, task in zip(panels, TASKS, strict=True):
        axes.axhline(1, color=GREY, linewidth=0.9, zorder=0)
        for place, (source, sampling) in enumerate(groups.values()):
            for rule, x in zip(RULES, (place - 0.19, place + 0.19), strict=True):
                keys = table[["source", "task", "sampling", "rule"]]
                rows = table[(keys == (source, task, sampling, rule)).all(axis=1)]
                box, errors = rows.iloc[0], rows.error.dropna().to_numpy()
                axes.bxp(
                    [{key: box[column] for column, key in BOX.items()}],
                    [x],
                    widths=0.3,
                    showfliers=False,
                    patch_artist=True,
                    boxprops={"facecolor": (COLOURS[rule], 0.35), "edgecolor": COLOURS[rule]},
                    medianprops={"color": INK},
                    whiskerprops={"color": COLOURS[rule]},
                    capprops={"color": COLOURS[rule]},
                    label=rule if place == 0 else None,
                )
                in_order = x + np.linspace(-0.11, 0.11, len(errors))
                sns.scatterplot(x=in_order, y=errors, color=COLOURS[rule], s=3, lw=0, ax=axes)
        axes.set(title=task.capitalize(), ylabel="Error ÷ the controls' mean", yscale="log")
        axes.set_xticks(range(len(groups)), list(groups))
        axes.set(xlabel="Where the parameters came from", xlim=(-0.5, len(groups) - 0.5))
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 1.5, 2, 3, 5, 7)))
        axes.yaxis.set_minor_locator(NullLocator())
        axes.yaxis.set_major_formatter("{x:g}")
    panels[0].legend(loc="upper left")
    return figure


def best_table(task: str, studies: Studies) -> pd.DataFrame:
    """The paper's best parameters, and ours with their error on new seeds."""
    rows: list[tuple[object, ...]] = []
    for rule in RULES:
        winner = _winner(studies, task, rule)
        pair = _errors(winner.score.runs), _control_errors(winner)
        ours = winner.score.params["learning_rate"], winner.score.params["supervision_ratio"]
        error = bootstrap(*pair, statistic=ratio, paired=True)
        rows += [
            (rule, PUBLISHED, *PUBLISHED_BEST[task, rule], *UNKNOWN),
            (rule, OURS, *ours, *error),
        ]
    columns = ["rule", "source", "learning_rate", "supervision_ratio", "error", "low", "high"]
    table = pd.DataFrame(rows, columns=columns)
    table.insert(4, "supervised_rate", table.learning_rate * table.supervision_ratio)
    return table


def display_best(table: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Rule": table.rule,
            "Source": table.source,
            "κ × 10³": (1e3 * table.learning_rate).map(cell),
            "S": table.supervision_ratio.map(cell),
            "κS × 10³": (1e3 * table.supervised_rate).map(cell),
            "Error ÷ the control's": list(
                map(cell, table.error, table.low, table.high, strict=True)
            ),
        }
    )


def claims(studies: Studies) -> list[Claim]:
    boxes = reference("published_fig5").set_index(["task", "rule"])
    spreads = (boxes.q3 - boxes.q1).to_dict()

    def claim(kind: str, task: str) -> Claim:
        searched = kind == "fig5"
        samples = [relative_errors(studies, kind, task, rule) for rule in (HPES, PES)]
        return Claim(
            f"hPES is less sensitive to its parameters at {task}"
            + ("" if searched else ", over equal ranges of κS"),
            f"The interquartile range of hPES's errors over PES's, in the {SAMPLINGS[kind]},",
            "below",
            1,
            spreads[task, HPES] / spreads[task, PES] if searched else None,
            bootstrap(*samples, statistic=_spread_ratio),
        )

    return [claim(kind, task) for kind in SAMPLINGS for task in TASKS]


def _spread_ratio(first: np.ndarray, second: np.ndarray, axis: int) -> np.ndarray:
    a, b = (np.ptp(np.quantile(x, [0.25, 0.75], axis=axis), axis=0) for x in (first, second))
    return a / np.maximum(b, np.finfo(float).eps)  # a resample of a few trials can have no spread


FIG5 = Exhibit(
    "fig5",
    "Fig 5. Sensitivity to the parameters",
    "Each dot is a trial, in order from left to right, on a seed of its own. Boxes span the "
    "quartiles, and whiskers reach the last trial within 1.5 box lengths. The searches draw κ "
    "from the same range for both rules, which gives hPES a narrower range of κS; the random "
    "draws give both the same range of κS.",
    tuple(_name(kind, task, rule) for kind in SAMPLINGS for task in TASKS for rule in RULES),
    boxes_table,
    draw_boxes,
)
TABLE1, TABLE2 = (
    Exhibit(
        f"table{place}",
        f"Table {place}. The best parameters for {task}",
        "Ours are the winners of Fig 5's searches after their top trials were reranked. Their "
        "error, with its 95% interval, is from seeds that played no part in the choice.",
        tuple(_name("fig5", task, rule) for rule in RULES),
        partial(best_table, task),
        display=display_best,
    )
    for place, task in enumerate(TASKS, 1)
)
