"""A study as the sections of the report see it."""

from dataclasses import replace
from functools import cached_property

import pandas as pd

from hpes import wording
from hpes.record import Definition, Range, Run, Score, Study, Trial
from hpes.stores.tables import Columns, trials_table
from hpes_analysis.statistics.stopped import estimated_losses
from hpes_analysis.statistics.surrogate import MAX_INPUTS, Surrogate, n_inputs, trials_needed
from hpes_analysis.statistics.variables import Variable, numbers

MIN_R_SQUARED = 0.5
"""A model that predicts left-out trials worse than this is not asked anything."""


class StudyView:
    def __init__(self, study: Study) -> None:
        self.study = study
        self.columns = Columns.of(study)
        self.table = trials_table(study)
        self.done = self.table[self.table["state"] == "done"]
        self.scored = self.done[numbers(self.done["loss"]).notna()]

        # As `table`, but a stopped trial has the loss that it would likely have ended with.
        estimates = self.table["number"].map(estimated_losses(study.trials)).astype(float)
        self.estimated = self.table.assign(loss=self.table["loss"].fillna(estimates))
        self.modelled = self.estimated[numbers(self.estimated["loss"]).notna()]
        self.loss = Variable.outcome(self.modelled, "loss")

        # The winner or, until there is one, the trial with the lowest loss.
        self.chosen: Trial | None = study.best_trial
        self.chosen_runs: list[Run] = self.chosen.runs if self.chosen else []
        self.chosen_label = "best trial"
        if study.winner:
            score = study.winner.score
            self.chosen = next(trial for trial in study.trials if trial.number == score.trial)
            self.chosen_runs, self.chosen_label = score.runs, "winner"

    @property
    def stopped_caption(self) -> str:
        """A sentence for each figure that uses the estimates, if there are any."""
        if not (count := len(self.modelled) - len(self.scored)):
            return ""
        return (
            f" For {wording.count(count, 'stopped trial')}, the loss is a rough estimate: "
            "that of completed trials that were doing as well at the same stage."
        )

    @property
    def chosen_row(self) -> pd.DataFrame:
        return self.table[self.table["number"] == (self.chosen.number if self.chosen else -1)]

    @cached_property
    def parameters(self) -> list[Variable]:
        """Those that can take more than one value."""
        space = self.study.definition.space
        varied = [
            replace(Variable.parameter(self.table, column, space.get(name)), label=self.name(name))
            for name, column in self.columns.params.items()
        ]
        return [parameter for parameter in varied if parameter.high > parameter.low]

    @cached_property
    def derived(self) -> list[Variable]:
        """Those that vary, and not just as a copy of a parameter, as κS does with S fixed."""
        ranks = [pd.Series(parameter.positions(self.table)).rank() for parameter in self.parameters]
        return [
            Variable.derived(column, values)
            for column in self.columns.derived.values()
            if (values := numbers(self.table[column])).nunique() > 1
            and not any(values.rank().equals(rank) for rank in ranks)
        ]

    @cached_property
    def product(self) -> Variable | None:
        """A derived quantity that is the product of two parameters that vary, such as κS."""
        numeric = {p.column for p in self.parameters if not p.categories}
        for variable in self.derived:
            factors = self.study.description.products.get(variable.column)
            if factors and numeric.issuperset(factors):
                return replace(variable, factors=tuple(factors))
        return None

    def name(self, key: str) -> str:
        return self.study.description.labels.get(key) or wording.name(key)

    @cached_property
    def rivals(self) -> pd.DataFrame:
        """The winner's comparisons that are points of the space, such as S = 1 at its κS.

        They are measured where a search has few trials, and a model must not contradict them.
        """
        winner, definition = self.study.winner, self.study.definition
        rows = [
            {"state": "done", "loss": rival.loss}
            | {column: rival.params.get(name) for name, column in self.columns.params.items()}
            | {column: rival.derived.get(name) for name, column in self.columns.derived.items()}
            for rival in (winner.comparisons if winner else ())
            if winner and rival.loss is not None and _is_within(rival, winner.score, definition)
        ]
        return pd.DataFrame(rows)

    @cached_property
    def evidence(self) -> pd.DataFrame:
        """All that a model of the loss is fitted to."""
        return pd.concat([self.modelled, self.rivals], ignore_index=True)

    @cached_property
    def model(self) -> Surrogate | str:
        """A model of the loss that can be trusted, or the reason why there is none."""
        if (inputs := n_inputs(self.parameters)) > MAX_INPUTS:
            return f"There are {inputs:,} parameters and choices; the model takes {MAX_INPUTS}."
        if len(self.modelled) < (needed := trials_needed(self.parameters)):
            return (
                f"Too few trials to say: it takes {needed} with a loss, "
                f"and this study has {len(self.modelled)}."
            )
        if self.loss.high == self.loss.low:
            return "None: every trial has the same loss."
        model = Surrogate(self.evidence, self.parameters, self.loss, self.product)
        if model.r_squared < MIN_R_SQUARED:
            return (
                "None stands out from the noise: a model of the loss explains only "
                f"{max(0, model.r_squared):.0%} of the variation in trials that it has not seen."
            )
        return model

    @cached_property
    def importances(self) -> pd.DataFrame | None:
        return None if isinstance(self.model, str) else self.model.importances()

    def describe(self, row: pd.Series) -> str:
        """A trial by its parameters or, if they are many, by its number."""
        if not 0 < len(self.parameters) <= 3:
            return f"trial {row['number']}"
        return ", ".join(f"{p.name} = {wording.cell(row[p.column])}" for p in self.parameters)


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
