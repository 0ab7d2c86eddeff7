"""hyperopt's tree-structured Parzen estimator, made repeatable in parallel.

Trial n is proposed from the results of trials up to n − parallel alone, with those in between
shown as pending, and from a seed of its own. So it does not matter which results came in first.
"""

from collections.abc import Sequence
from typing import Any

from hyperopt import Domain, Trials, hp, tpe

from hpes.contract import Params
from hpes.record import Choices, Definition, Trial
from hpes.searching.samplers import RandomSampler
from hpes.searching.seeds import derive_seed
from hpes.searching.space import contains, index_of, position_of, value_at


class TpeSampler:
    def __init__(self, definition: Definition) -> None:
        self._definition = definition
        self._random = RandomSampler(definition)
        # hyperopt sees each range as positions from 0 to 1, and each choice as an index.
        self._domain = Domain(
            None,
            {
                name: hp.randint(name, len(dimension.choices))
                if isinstance(dimension, Choices)
                else hp.uniform(name, 0, 1)
                for name, dimension in definition.space.items()
            },
        )
        self._documents: list[dict[str, Any]] = []
        self._results_seen = 0
        self._successes = 0

    def needs(self, number: int) -> int:
        return max(number - self._definition.parallel + 1, 0)

    def propose(self, number: int, finished: Sequence[Trial], points: Sequence[Params]) -> Params:
        definition, settings = self._definition, self._definition.settings
        self._observe(finished[self._results_seen : self.needs(number)], points)
        starting = number < len(definition.points) or self._successes < settings["startup"]
        if starting or not definition.space:
            return self._random.propose(number, finished, points)

        history = Trials(refresh=False)
        history._trials = self._documents  # inserting them would validate each one again
        (suggestion,) = tpe.suggest(
            [number],
            self._domain,
            history,
            derive_seed(definition.seed, "tpe", number),
            n_startup_jobs=0,
            n_EI_candidates=settings["candidates"],
            gamma=settings["gamma"],
            verbose=False,
        )
        point = {}
        for name, dimension in definition.space.items():
            (value,) = suggestion["misc"]["vals"][name]
            if isinstance(dimension, Choices):
                point[name] = dimension.choices[value]
            else:
                point[name] = value_at(dimension, value)
        return point

    def _observe(self, newly_visible: Sequence[Trial], points: Sequence[Params]) -> None:
        for number in range(len(self._documents), len(points)):
            self._documents.append(self._document(number, points[number]))
        for trial in newly_visible:
            # Failed and pending trials have no loss, which TPE takes as infinite and steers from.
            if trial.loss is not None:
                self._documents[trial.number]["result"]["loss"] = trial.loss
                self._successes += 1
        self._results_seen += len(newly_visible)

    def _document(self, number: int, point: Params) -> dict[str, Any]:
        values: dict[str, list[Any]] = {}
        for name, dimension in self._definition.space.items():
            if not contains(dimension, point.get(name)):  # its job document was malformed
                values[name] = []
            elif isinstance(dimension, Choices):
                values[name] = [index_of(dimension, point[name])]
            else:
                values[name] = [position_of(dimension, point[name])]
        numbers = {name: [number] * len(value) for name, value in values.items()}
        misc = {"tid": number, "idxs": numbers, "vals": values}
        return {"tid": number, "misc": misc, "result": {}}
