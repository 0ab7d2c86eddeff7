"""A stored study as tidy tables."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hpes.record import Run, Study, Trial
from hpes.task import Params

_LEADING = ("number", "state", "loss")
_TRAILING = ("seed", "seconds", "reason")


@dataclass(frozen=True)
class Columns:
    """The column that holds each parameter, derived quantity and measure, by its own name.

    A name that is taken gets a prefix, as in `params.state` or `measures.seconds`.
    """

    params: dict[str, str]
    derived: dict[str, str]
    measures: dict[str, str]

    @classmethod
    def of(cls, study: Study) -> Columns:
        taken = {*_LEADING, *_TRAILING, *_optional_columns(study)}

        def claim(prefix: str, names: Iterable[str]) -> dict[str, str]:
            columns = {}
            for name in dict.fromkeys(names):
                column = name
                while column in taken:
                    column = f"{prefix}.{column}"
                taken.add(column)
                columns[name] = column
            return columns

        runs = [run for trial in study.trials for run in trial.runs if run.state == "done"]
        return cls(
            claim("params", study.varied),
            claim("derived", (name for trial in study.trials for name in trial.derived)),
            claim("measures", (name for run in runs for name in run.measures if name != "loss")),
        )


def trials_table(study: Study) -> pd.DataFrame:
    """One row a trial. Over several seeds, numbers and curves are means.

    The columns are `number`, `state`, `loss`, each varied parameter, derived quantity and measure,
    `seed` (where a trial has one), `seconds` and `reason`. Only a trial that is done has measures.
    Constraints add `feasible`, several objectives `front`, and changes `revision` and `excluded`.
    """
    rows = [(trial, trial, trial.measures | _mean_curves(trial)) for trial in study.trials]
    table = _table(study, rows)
    return table.drop(columns="seed") if any(len(t.runs) > 1 for t in study.trials) else table


def runs_table(study: Study) -> pd.DataFrame:
    """One row for each seed of each trial, with the columns of `trials_table`."""
    return _table(study, [(t, run, run.measures) for t in study.trials for run in t.runs])


def _row(
    columns: Columns, trial: Trial, outcome: Trial | Run, measures: Mapping[str, Any]
) -> dict[str, Any]:
    row = {
        "number": trial.number,
        "state": outcome.state,
        "seed": (outcome if isinstance(outcome, Run) else trial.runs[0]).seed,
        "seconds": outcome.seconds,
        "reason": outcome.reason,
        **{column: trial.params.get(name) for name, column in columns.params.items()},
        **{columns.derived[name]: value for name, value in trial.derived.items()},
    }
    if row["state"] == "done":
        row["loss"] = outcome.loss
        row |= {column: measures.get(name) for name, column in columns.measures.items()}
    return row


def _optional_columns(study: Study) -> list[str]:
    goal, revised = study.definition.goal, len(study.revisions) > 1
    wanted = {"feasible": goal.constraints, "front": len(goal.objectives) > 1}
    return [name for name in wanted if wanted[name]] + ["revision", "excluded"] * revised


def _table(study: Study, outcomes: Sequence[tuple[Trial, Trial | Run, Params]]) -> pd.DataFrame:
    columns, goal, optional = Columns.of(study), study.definition.goal, _optional_columns(study)
    front = {trial.number for trial in study.best_trials} if "front" in optional else set()
    rows = []
    for trial, outcome, measures in outcomes:
        marks = {
            "feasible": outcome.state == "done" and not goal.violation(measures),
            "front": trial.number in front,
            "revision": trial.revision,
            "excluded": trial.excluded,
        }
        rows.append(_row(columns, trial, outcome, measures) | {n: marks[n] for n in optional})
    own = [*columns.params.values(), *columns.derived.values(), *columns.measures.values()]
    table = pd.DataFrame(rows, columns=[*_LEADING, *own, *optional, *_TRAILING])
    return table.astype({"number": int, "loss": float, "seconds": float})


def _mean_curves(trial: Trial) -> dict[str, list[float]]:
    """The pointwise mean of each curve or matrix that has the same shape on every seed."""
    means: dict[str, list[float]] = {}
    for name, first in trial.runs[0].measures.items():
        curves = [run.measures.get(name) for run in trial.runs]
        if len(curves) == 1:
            means |= {name: first} if isinstance(first, list) else {}
        elif all(
            isinstance(curve, list) and np.shape(curve) == np.shape(first) for curve in curves
        ):
            same = curves.count(first) == len(curves)
            means[name] = first if same else np.array(curves, dtype=float).mean(axis=0).tolist()
    return means
