"""One objective of a study: its values over the trials, and a model of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from hpes import wording
from hpes.goal import Direction
from hpes_analysis.statistics.surrogate import MAX_INPUTS, Surrogate, n_inputs, trials_needed
from hpes_analysis.statistics.variables import Variable

MIN_R_SQUARED = 0.5
"""A model that predicts left-out trials worse than this is not asked anything."""

_NEGLIGIBLE = 0.05  # of the variance
_SLIGHT_REACH = 0.05  # of the objective's axis


@dataclass
class Outcome:
    variable: Variable
    direction: Direction
    rows: pd.DataFrame
    """The trials that have a value. A stopped trial's is an estimate."""
    rivals: pd.DataFrame
    """Further points of the space that were measured."""
    parameters: Sequence[Variable]
    product: Variable | None
    chosen_row: pd.DataFrame = field(repr=False)

    @property
    def name(self) -> str:
        return self.variable.name

    @property
    def column(self) -> str:
        return self.variable.column

    @property
    def sign(self) -> int:
        """Times this, lower is better."""
        return 1 if self.direction == "min" else -1

    @property
    def best(self) -> str:
        return "lowest" if self.direction == "min" else "highest"

    @cached_property
    def evidence(self) -> pd.DataFrame:
        """All that the model is fitted to."""
        if self.column not in self.rivals:
            return self.rows
        return pd.concat([self.rows, self.rivals.dropna(subset=self.column)], ignore_index=True)

    @cached_property
    def model(self) -> Surrogate | str:
        """A model that can be trusted, or the reason why there is none."""
        if (inputs := n_inputs(self.parameters)) > MAX_INPUTS:
            return f"There are {inputs:,} parameters and choices; the model takes {MAX_INPUTS}."
        if len(self.rows) < (needed := trials_needed(self.parameters)):
            return (
                f"Too few trials to say: a model of the {self.name} takes {needed} with a result, "
                f"and this study has {len(self.rows)}."
            )
        if self.rows[self.column].nunique() == 1:
            return f"The {self.name} is the same in all {wording.count(len(self.rows), 'trial')}."
        model = Surrogate(self.evidence, self.parameters, self.variable, self.product)
        if model.r_squared < MIN_R_SQUARED:
            return (
                f"The trials do not say: a model of the {self.name} explains only "
                f"{max(0, model.r_squared):.0%} of the variation in trials that it has not seen."
            )
        return model

    @cached_property
    def importances(self) -> pd.DataFrame | None:
        """Each searched `parameter`'s shares of the variance, `alone` and in `total`.

        `lowest` and `highest` are the objective as that parameter alone moves from the chosen
        point, and are empty if the point does not have it. `clear` says whether that change exceeds
        the model's error. A parameter is `idle` if it shows next to nothing by either measure.
        """
        if isinstance(model := self.model, str):
            return None
        searched = {p.column: p for p in self.parameters if p.is_searched}
        table = model.importances().set_index("parameter").loc[list(searched)]
        table = table.assign(lowest=float("nan"), highest=float("nan"), clear=False, idle=False)
        for column, parameter in searched.items():
            if self.chosen_row[column].notna().any():
                *ends, is_clear = model.reach(self.chosen_row, parameter)
                # The model can overshoot, to an error below zero for one.
                seen = self.rows[self.column].agg(["min", "max"])
                table.loc[column, ["lowest", "highest"]] = self.variable.from_unit(ends).clip(*seen)
                table.loc[column, "clear"] = is_clear
                is_flat = not is_clear or ends[1] - ends[0] < _SLIGHT_REACH
                table.loc[column, "idle"] = is_flat and table["total"][column] < _NEGLIGIBLE
        table = table.sort_values("total", ascending=False, kind="stable")
        return table.rename_axis("parameter").reset_index()
