"""What the tasks that teach the circuit offer to a search, whatever they teach it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from hpes.task import Description, Params, Task
from hpes.tasks.parameters import CircuitParameters
from hpes.tasks.signals import Array
lazy from hpes.tasks.circuit import Circuit, Simulator

type MakeCircuit[P] = Callable[[P, int], Circuit]  # a dataclass would import what a field names

LABELS = {
    "learning_rate": "learning rate κ",
    "supervised_rate": "supervised rate κS",
    "supervision_ratio": "supervision ratio S",
}


@dataclass(frozen=True)
class LearningObjective[P: CircuitParameters]:
    """An objective that teaches a circuit. `simulator` is `hpes.Simulator` unless given."""

    parameters: type[P]
    complete: Callable[[P], P]
    """Fills in the defaults that were left open, and refuses what no machine could simulate."""

    require_memory: Callable[[P], None]
    circuit: MakeCircuit[P]
    defaults: Params = field(default_factory=dict)
    """Those of this task that differ from the ones in `parameters`."""

    def __call__(
        self, params: Params, seed: int, *, simulator: Simulator | None = None
    ) -> dict[str, Any]:
        return self.trial(params, seed).measure(simulator)

    def replay(
        self, params: Params, seed: int, *, simulator: Simulator | None = None
    ) -> dict[str, Array]:
        """The same run again, as arrays to look at. `Circuit.replay` lists them."""
        return self.trial(params, seed).replay(simulator)

    def trial(self, params: Params, seed: int) -> Circuit:
        """The circuit that a trial simulates. Its `network` is a `nengo.Network`."""
        given = self.complete(self.parameters.check(params, self.defaults))
        self.require_memory(given)
        return self.circuit(given, seed)

    def resolve(self, params: Params) -> Params:
        given = self.parameters.check(params, self.defaults)
        self.complete(given)
        return dict(given)

    def check_machine(self, resolved: Params) -> None:
        self.require_memory(self.complete(self.parameters.model_construct(**resolved)))

    def comparisons(self, resolved: Params) -> dict[str, Params]:
        """The control, and PES with the same rate of supervised learning."""
        given = self.parameters.model_construct(**resolved)
        points = {"control": resolved | {"control": True}}
        if 0 < given.supervision_ratio < 1:
            rate = given.learning_rate and given.learning_rate * given.supervision_ratio
            pes = {"supervision_ratio": 1.0, "learning_rate": rate}
            points["S = 1 at the same κS"] = resolved | pes
        return {} if given.control else points

    def derived(self, resolved: Params) -> dict[str, float]:
        """κS, the rate of the supervised term; or κ, if κS was given."""
        given = self.parameters.model_construct(**resolved)
        if given.supervised_rate is not None:
            return {"κ": given.kappa}
        return {"κS": given.kappa * given.supervision_ratio}

    def describe(self, resolved: Params) -> Description:
        return Description(
            LABELS,
            products={"κS": ["learning_rate", "supervision_ratio"]},
            aliases={"supervised_rate": "κS"},
            loss=self.parameters.model_construct(**resolved).describe_loss(),
        )

    def task(self, name: str, version: str) -> Task:
        return Task(
            name,
            version,
            self,
            resolve=self.resolve,
            comparisons=self.comparisons,
            derived=self.derived,
            replay=self.replay,
            describe=self.describe,
            check_machine=self.check_machine,
        )
