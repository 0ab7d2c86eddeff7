"""Which trials failed or were stopped, and why."""

import numpy as np
import pandas as pd

from hpes import wording
from hpes_analysis.report.section import Section
from hpes_analysis.report.view import StudyView
from hpes_analysis.statistics.variables import Variable

_MAX_REASONS = 20
_MAX_NUMBERS = 8
_NUMBER = r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?"
_MIN_EACH = 5  # failed and completed trials; with fewer, a parameter may part them by chance


def failures(view: StudyView) -> Section | None:
    table = view.table
    lost = table[table["state"].isin(["failed", "stopped"])]
    finished = len(lost) + len(view.done)
    if not finished:
        return None
    section = Section("Failures", "Did any trials fail?", "None failed, and none was stopped.")
    if lost.empty:
        return section
    failed = lost[lost["state"] == "failed"]
    stopped = len(lost) - len(failed)
    how_many = f"{len(failed):,}" if len(failed) else "None"
    section.answer = f"{how_many} of {wording.count(finished, 'finished trial')} failed"
    if stopped:
        section.answer += f", and {stopped:,} {'was' if stopped == 1 else 'were'} stopped early"
    section.answer += "."
    if min(len(failed), len(view.done)) >= _MIN_EACH:
        causes = (_parting(v, failed, view.done) for v in (*view.parameters, *view.derived))
        if cause := next(filter(None, causes), None):
            section.answer += f" The trials that failed, and none that completed, have {cause}."
    reasons = reasons_table(lost)
    section.tables.append(reasons.head(_MAX_REASONS))
    if len(reasons) > _MAX_REASONS:
        section.notes.append(
            f"These are the commonest {_MAX_REASONS} of {len(reasons):,} reasons. "
            "The table of trials has them all."
        )
    return section


def _parting(variable: Variable, failed: pd.DataFrame, done: pd.DataFrame) -> str | None:
    """The values of a variable that every failed trial has, if no completed one has them."""
    bad, good = variable.positions(failed), variable.positions(done)
    if variable.categories:
        if len(set(bad)) > 3 or np.isin(bad, good).any():
            return None
        return f"{variable.name} = " + " or ".join(
            variable.categories[int(i)] for i in np.unique(bad)
        )
    if bad.min() > good.max():
        return f"{variable.name} of {wording.number(bad.min())} or more"
    if bad.max() < good.min():
        return f"{variable.name} of {wording.number(bad.max())} or less"
    return None


def reasons_table(lost: pd.DataFrame) -> pd.DataFrame:
    """One row for the reasons that differ only in their numbers, the commonest first."""
    reasons = lost["reason"].fillna("no reason was recorded").astype(str)
    kinds = lost.assign(reason=reasons).groupby(
        [lost["state"], reasons.str.replace(_NUMBER, "#", regex=True)], sort=False
    )
    rows = []
    for positions in sorted(kinds.indices.values(), key=len, reverse=True):
        numbers = lost["number"].to_numpy()[positions]
        shown = ", ".join(map(str, numbers[:_MAX_NUMBERS])) + ", …" * (len(numbers) > _MAX_NUMBERS)
        reason = wording.shorten(reasons.iloc[positions[0]], 400)
        rows.append((lost["state"].iloc[positions[0]], f"{len(numbers):,}", reason, shown))
    return pd.DataFrame(rows, columns=["State", "Count", "Reason, as the first gave it", "Trials"])
