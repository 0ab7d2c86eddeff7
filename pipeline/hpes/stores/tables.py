"""A stored study as tidy tables."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hpes.record import Run, Study, Trial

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
        taken = {*_LEADING, *_TRAILING}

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
            claim("params", study.definition.varied),
            claim("derived", (name for trial in study.trials for name in trial.derived)),
            claim("measures", (name for run in runs for name in run.measures if name != "loss")),
        )


def trials_table(study: Study) -> pd.DataFrame:
    """One row a trial. Over several seeds, numbers and curves are means.

    The columns are `number`, `state`, `loss`, each varied parameter, derived quantity and measure,
    `seed` (where a trial has one), `seconds` and `reason`. Only a trial that is done has measures.
    """
    columns = Columns.of(study)
    rows = [
        _row(columns, trial, trial, {**trial.measures, **_mean_curves(trial)})
        for trial in study.trials
    ]
    table = _table(columns, rows)
    return table if study.definition.seeds == 1 else table.drop(columns="seed")


def runs_table(study: Study) -> pd.DataFrame:
    """One row for each seed of each trial, with the columns of `trials_table`."""
    columns = Columns.of(study)
    rows = [_row(columns, trial, run, run.measures) for trial in study.trials for run in trial.runs]
    return _table(columns, rows)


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


def _table(columns: Columns, rows: list[dict[str, Any]]) -> pd.DataFrame:
    own = [*columns.params.values(), *columns.derived.values(), *columns.measures.values()]
    table = pd.DataFrame(rows, columns=[*_LEADING, *own, *_TRAILING])
    return table.astype({"number": int, "loss": float, "seconds": float})


def _mean_curves(trial: Trial) -> dict[str, list[float]]:
    """The pointwise mean of each curve that has the same length on every seed."""
    means = {}
    for name, first in trial.runs[0].measures.items():
        curves = [run.measures.get(name) for run in trial.runs]
        if all(isinstance(curve, list) and len(curve) == len(first) for curve in curves):
            same = curves.count(first) == len(curves)
            means[name] = first if same else np.array(curves, dtype=float).mean(axis=0).tolist()
    return means
