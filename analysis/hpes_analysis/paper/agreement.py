"""Whether Figs 3 and 4 agree with a rerun of the paper's own simulator."""

from collections.abc import Iterator

import pandas as pd

from hpes_analysis.paper import learning, sparsity
from hpes_analysis.paper.claims import cell
from hpes_analysis.paper.exhibit import CONTROL, HPES, PES, TASKS, Exhibit, Studies, reference
from hpes_analysis.statistics.intervals import Interval, bootstrap

MAX_STANDARD_ERRORS = 3
Z95 = 1.96

RERUN_SEEDS = 15
RERUN_CONTROL = {"transmission": (0.059, 0.007), "binding": (0.218, 0.031)}  # mean and SD
RERUN_LATE = {
    ("transmission", PES): Interval(1.44, 1.31, 1.60),
    ("transmission", HPES): Interval(1.51, 1.40, 1.62),
    ("binding", PES): Interval(1.16, 1.10, 1.23),
    ("binding", HPES): Interval(1.10, 1.04, 1.18),
}
FIG3_TIMES = (0, 100, 200)


def agreement_table(studies: Studies) -> pd.DataFrame:
    """Each difference in standard errors, which are read from the widths of the intervals."""
    rows = []
    for quantity, ours, theirs in _pairs(studies):
        standard_error = sum(((x.high - x.low) / (2 * Z95)) ** 2 for x in (ours, theirs)) ** 0.5
        z = (ours.estimate - theirs.estimate) / standard_error
        rows.append((quantity, *ours, *theirs, z, abs(z) <= MAX_STANDARD_ERRORS))
    sides = [side + end for side in ("ours", "original") for end in ("", "_low", "_high")]
    return pd.DataFrame(rows, columns=["quantity", *sides, "standard_errors", "agrees"])


def _pairs(studies: Studies) -> Iterator[tuple[str, Interval, Interval]]:
    rerun = reference("rerun_fig3").set_index("time_s")
    for measure, name in (("accuracy", "Accuracy"), ("gini", "Gini index")):
        ours = sparsity.by_seed(studies, measure)
        columns = rerun[[measure, f"{measure}_ci_low", f"{measure}_ci_high"]]
        for time in FIG3_TIMES:
            theirs = Interval(*columns.loc[time].to_numpy())
            yield f"{name} after {time} s of BCM", bootstrap(ours[time]), theirs

    for task in TASKS:
        mean, deviation = RERUN_CONTROL[task]
        margin = Z95 * deviation / RERUN_SEEDS**0.5
        yield (
            f"{task.capitalize()}: the control's error",
            bootstrap(learning.errors(studies, task)[CONTROL].mean(axis=1)),
            Interval(mean, mean - margin, mean + margin),
        )
        relative = learning.relative_errors(studies, task)
        for rule in (PES, HPES):
            yield (
                f"{task.capitalize()}: {rule}'s late error ÷ the control's",
                learning.late_ratio(relative, task, rule, CONTROL),
                RERUN_LATE[task, rule],
            )


def display_agreement(table: pd.DataFrame) -> pd.DataFrame:
    def side(name: str) -> list[str]:
        ends = table[[name, f"{name}_low", f"{name}_high"]].to_numpy()
        return [cell(*row) for row in ends]

    return pd.DataFrame(
        {
            "Quantity": table.quantity,
            "Ours": side("ours"),
            "Original simulator": side("original"),
            "Standard errors apart": [f"{z:+.1f}" for z in table.standard_errors],
            "Agrees": table.agrees.map({True: "yes", False: "no"}),
        }
    )


AGREEMENT = Exhibit(
    "agreement",
    "Agreement with the original simulator",
    "The paper's code was rerun on Nengo 1.4, with 20 seeds for Fig 3 and 15 for Fig 4. To agree "
    "is to lie within three standard errors of the difference. Late is the last 5 s "
    "(transmission) or 20 s (binding) of learning.",
    ("fig3", *learning.NEEDS),
    agreement_table,
    display=display_agreement,
)
