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
    lost = view.finished[view.finished["state"].isin(["failed", "stopped"])]
    if view.finished.empty:
        return None
    since = " and are not outdated" * (len(view.trials) < len(view.study.trials))
    failed = lost[lost["state"] == "failed"]
    stopped = len(lost) - len(failed)
    finished = wording.count(len(view.finished), "trial")
    answer = f"Of {finished} that finished{since}, {f'{len(failed):,}' if len(failed) else 'none'}"
    answer += f" failed, and {f'{stopped:,}' if stopped else 'none'}"
    answer += f" {'were' if stopped > 1 else 'was'} stopped early."
    section = Section("Failures", "Did any trials fail?", answer)
    if min(len(failed), len(view.completed)) >= _MIN_EACH:
        causes = (_parting(v, failed, view.completed) for v in (*view.parameters, *view.derived))
        section.answer += next(filter(None, causes), "")
    if infeasible := int((view.rows["state"] == "infeasible").sum()):
        section.answer += f" Of those that completed, {infeasible:,} missed a constraint."
    if lost.empty:
        return section
    reasons = reasons_table(lost)
    section.tables.append(reasons.head(_MAX_REASONS))
    if len(reasons) > _MAX_REASONS:
        section.notes.append(
            f"These are the commonest {_MAX_REASONS} of {len(reasons):,} reasons. "
            "The table of trials has them all."
        )
    return section


def _parting(variable: Variable, failed: pd.DataFrame, done: pd.DataFrame) -> str | None:
    """A sentence on the values of a variable that every failed trial has, and no other."""
    bad, good = variable.positions(failed), variable.positions(done)
    if np.isnan(bad).any():
        return None
    if variable.categories:
        if len(set(bad)) > 3 or np.isin(bad, good).any():
            return None
        values = " or ".join(variable.categories[int(i)] for i in np.unique(bad))
        return f" All that failed, and none that completed, have {variable.name} = {values}."
    if not (good := good[np.isfinite(good)]).size:
        return f" All that failed, and none that completed, use {variable.name}."
    if bad.min() > good.max():
        than = f"a higher {variable.name} ({wording.number(bad.min())} or more)"
    elif bad.max() < good.min():
        than = f"a lower {variable.name} ({wording.number(bad.max())} or less)"
    else:
        return None
    return f" All that failed have {than} than any that completed."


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
