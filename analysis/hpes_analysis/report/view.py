"""A study as the sections of the report see it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from hpes import wording
from hpes.goal import Direction
from hpes.record import FINISHED, Choices, Definition, Dimension, Range, Score, Study
from hpes.stores.tables import Columns, trials_table
from hpes.task import Params
from hpes_analysis.report.outcome import Outcome
from hpes_analysis.statistics.stopped import estimated_values
from hpes_analysis.statistics.variables import Variable, numbers
lazy from hpes.samplers.edges import edges

MAX_OBJECTIVES = 4
"""That are drawn and modelled. Tables hold them all."""

COMPLETED = ("done", "infeasible", "outside the space")


class StudyView:
    """Outdated trials are in `table` alone, so that no section can rank them with newer ones."""

    def __init__(self, study: Study) -> None:
        self.study, self.goal = study, study.definition.goal
        self.columns = Columns.of(study)
        self.table = trials_table(study)
        self.trials = [trial for trial in study.trials if trial.excluded != "outdated"]

        self.rows = self._rows()
        """A row for each of `trials`. A parameter is a float or text, and NaN where absent. The
        state `done` is kept for trials that can win: the others are one of `COMPLETED`."""
        self.finished = self.rows[self.rows["state"].isin([*FINISHED, *COMPLETED])]
        self.completed = self.rows[self.rows["state"].isin(COMPLETED)]
        self.contenders = self.rows[self.rows["state"] == "done"]

        self.chosen: Score | None = study.best
        self.chosen_label = "winner" if study.winner else "best trial"
        if len(self.goal.objectives) > 1 and not study.winner:
            self.chosen_label = "chosen trial"
        self.chosen_row = self.rows[self.rows["number"] == getattr(self.chosen, "trial", -1)]

    def _rows(self) -> pd.DataFrame:
        is_current = np.array([t.excluded != "outdated" for t in self.study.trials], dtype=bool)
        rows = self.table[is_current].reset_index(drop=True)
        for name, column in self.columns.params.items():
            rows[column] = _values([trial.params for trial in self.trials], name)
        for name in self.goal.measures:
            column = self.column_of(name)
            rows[column] = numbers(rows[column]) if column in rows else np.nan
        state = rows["state"].astype(object)
        is_done = state == "done"
        if self.goal.constraints:
            state[is_done & ~rows["feasible"].astype(bool)] = "infeasible"
        is_outside = np.array([trial.excluded is not None for trial in self.trials], dtype=bool)
        state[is_done & is_outside] = "outside the space"
        if len(self.goal.objectives) == 1:
            (name,) = self.goal.objectives
            estimates = rows["number"].map(estimated_values(self.trials, name)).astype(float)
            rows[self.column_of(name)] = rows[self.column_of(name)].fillna(estimates)
        return rows.assign(state=state)

    def column_of(self, measure: str) -> str:
        unseen = "loss" if measure == "loss" else f"measures.{measure}"
        return self.columns.measures.get(measure, unseen)

    def name(self, key: str) -> str:
        """The task's words for a parameter or a measure, or else its name as it was written."""
        return self.study.description.labels.get(key) or key

    def title(self, key: str) -> str:
        return self.named(Variable(key, 0, 0), key).title

    def named(self, variable: Variable, key: str) -> Variable:
        label = self.study.description.labels.get(key, "loss" if key == "loss" else "")
        return replace(variable, key=key, label=label)

    @property
    def criterion(self) -> tuple[str, Direction] | None:
        """The one measure that chooses the winner, if there is one."""
        if len(self.goal.objectives) == 1:
            return next(iter(self.goal.objectives.items()))
        has_loss = self.chosen is not None and self.chosen.loss is not None
        return ("loss", "min") if has_loss and "loss" not in self.goal.objectives else None

    @cached_property
    def outcomes(self) -> list[Outcome]:
        found = []
        for name, direction in list(self.goal.objectives.items())[:MAX_OBJECTIVES]:
            rows = self.rows.dropna(subset=(column := self.column_of(name)))
            variable = self.named(Variable.outcome(rows, column, direction), name)
            context = self._rivals, self.parameters, self.product, self.chosen_row
            found.append(Outcome(variable, direction, rows, *context))
        return found

    @cached_property
    def open_outcomes(self) -> list[Outcome]:
        """Without those that merely restate a parameter, as a count of neurons can."""
        kept = [o for o in self.outcomes if not self._copies_a_parameter(o.rows, o.column)]
        return kept or self.outcomes

    @property
    def has_results(self) -> bool:
        return not self.outcomes[0].rows.empty

    @property
    def stopped_caption(self) -> str:
        """A sentence for each figure that uses the estimates, if there are any."""
        first = self.outcomes[0]
        if not (count := int((first.rows["state"] == "stopped").sum())):
            return ""
        return (
            f" For {wording.count(count, 'stopped trial')}, the {first.name} is a rough estimate: "
            "that of completed trials that were doing as well at the same stage."
        )

    @cached_property
    def edges(self) -> dict[str, str]:
        """The winner's parameters at an end of their range, towards which it still improves.

        The search's own test must hold without the winner's trial too: picked for being low, that
        one result can make a slope by itself. Older stores list every parameter at an end.
        """
        study, winner = self.study, self.study.winner
        if not (winner and winner.edges):
            return {}
        others = [trial for trial in study.trials if trial.number != winner.score.trial]
        confirmed = edges(study.definition, others, winner.score.params)
        return {name: end for name, end in winner.edges.items() if name in confirmed}

    @cached_property
    def parameters(self) -> list[Variable]:
        """Those that took, or may take, more than one value."""
        varied = [
            self.named(Variable.parameter(column, self.rows[column], self._dimension(name)), name)
            for name, column in self.columns.params.items()
            if self.rows[column].notna().any()
        ]
        return [parameter for parameter in varied if parameter.high > parameter.low]

    def _dimension(self, name: str) -> Dimension | None:
        definition = self.study.definition
        if name not in definition.varied and name in definition.fixed:
            return Choices([definition.fixed[name]])
        return definition.space.get(name)

    @cached_property
    def derived(self) -> list[Variable]:
        """Those that vary, and not just as a copy of a parameter, as κS does with S fixed."""
        return [
            self.named(Variable.derived(column, values), name)
            for name, column in self.columns.derived.items()
            if (values := numbers(self.rows[column])).nunique() > 1
            and not self._copies_a_parameter(self.rows, column)
        ]

    def _copies_a_parameter(self, rows: pd.DataFrame, column: str) -> bool:
        ranks = numbers(rows[column]).rank()
        return any(ranks.equals(numbers(rows[p.column]).rank()) for p in self.parameters)

    @cached_property
    def product(self) -> Variable | None:
        """A derived quantity that the task calls the product of two parameters that vary."""
        numeric = {p.key: p.column for p in self.parameters if not p.categories}
        for variable in self.derived:
            factors = self.study.description.products.get(variable.key)
            if factors and numeric.keys() >= set(factors):
                return replace(variable, factors=tuple(numeric[name] for name in factors))
        return None

    @cached_property
    def _rivals(self) -> pd.DataFrame:
        """The winner's comparisons that are points of the space.

        They are measured where a search has few trials, and a model must not contradict them.
        """
        if (winner := self.study.winner) is None:
            return pd.DataFrame()
        rivals = [
            r for r in winner.comparisons if _is_within(r, winner.score, self.study.definition)
        ]
        rows = self.chosen_row.loc[self.chosen_row.index.repeat(len(rivals))].assign(state="done")
        for name, column in self.columns.params.items():
            if rows[column].dtype.kind == "f":
                rows[column] = [rival.params.get(name, np.nan) for rival in rivals]
        for name, column in self.columns.derived.items():
            rows[column] = [rival.derived.get(name, np.nan) for rival in rivals]
        for name in self.goal.objectives:
            rows[self.column_of(name)] = [rival.measures.get(name, np.nan) for rival in rivals]
        return rows if rivals else pd.DataFrame()

    def describe(self, row: pd.Series) -> str:
        """A trial by its parameters or, if they are many, by its number."""
        present = [p for p in self.parameters if pd.notna(row[p.column])]
        if not 0 < len(present) <= 3:
            return f"trial {row['number']}"
        return ", ".join(f"{p.name} = {wording.cell(row[p.column])}" for p in present)


def _values(points: Sequence[Params], name: str) -> pd.Series:
    """A parameter's column. The choice `None` is text, and so differs from an absent value."""
    if all(type(point[name]) in (int, float) for point in points if name in point):
        return pd.Series([point.get(name) for point in points], dtype=float)
    texts = [wording.cell(point[name]) if name in point else None for point in points]
    return pd.Series(texts, dtype=object)


def _is_within(rival: Score, winner: Score, definition: Definition) -> bool:
    """Whether it differs from the winner only in searched numbers, and those are in range."""
    names = rival.params.keys() | winner.params.keys()
    return all(
        isinstance(searched := definition.space.get(name), Range)
        and isinstance(value := rival.params.get(name), int | float)
        and searched.low <= value <= searched.high
        for name in names
        if rival.params.get(name) != winner.params.get(name)
    )
