"""What the tasks that teach the circuit offer to a search, whatever they teach it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from hpes.task import Description, Params, Task
from hpes.tasks.parameters import CircuitParameters
from hpes.tasks.signals import Array
lazy from hpes.engine import LearnedWeights
lazy from hpes.tasks.circuit import Circuit, Simulator

# An alias, since a dataclass would import the classes that a field names.
type MakeCircuit[P] = Callable[[P, int, LearnedWeights | None], Circuit]

LABELS = {
    "learning_rate": "learning rate κ",
    "supervised_rate": "supervised rate κS",
    "supervision_ratio": "supervision ratio S",
    "learning_rate_decay": "decay of the learning rate",
    "pre_intercept_low": "lowest pre intercept",
    "pre_intercept_high": "highest pre intercept",
    "post_intercept_low": "lowest post intercept",
    "post_intercept_high": "highest post intercept",
    "neuron_cost": "price on neurons",
    "error": "test error",
    "curve": "test error",
    "curve_time": "learning time",
    "neurons": "number of neurons",
    "similarity": "similarity to the target",
    "spikes": "spikes per second",
    "synaptic_events": "synaptic events per second",
    "cleanup_accuracy": "cleanup accuracy",
    "cleanup_ceiling": "cleanup accuracy of the true binding",
    "validation_accuracy": "validation accuracy",
    "validation_digits": "validation digits",
    "test_accuracy": "test accuracy",
    "test_digits": "test digits",
    "accuracy_curve": "accuracy",
    "sparsity_curve": "sparsity",
}


def labels(resolved: Params) -> dict[str, str]:
    """Words for the tasks' measures and these parameters. Most names need only their spaces."""
    return {name: name.replace("_", " ") for name in resolved} | LABELS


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

    def trial(self, params: Params, seed: int, *, weights: LearnedWeights | None = None) -> Circuit:
        """The circuit that a trial simulates, not yet built.

        Args:
            params: The task's parameters. Those left out have their defaults.
            seed: It decides the neurons, the first weights and the inputs.
            weights: What a run with these parameters learned. The circuit then has these as fixed
                weights, holds only Nengo's own objects, and goes straight to the final test.

        Example:
            >>> objective = hpes.tasks.find("transmission").objective
            >>> weights = objective.trial({}, 0).train()
            >>> objective.trial({}, 0, weights=weights).measure(nengo.Simulator)["error"] < 0.2
            True
        """
        given = self.complete(self.parameters.check(params, self.defaults))
        self.require_memory(given)
        return self.circuit(given, seed, weights)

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
            labels(resolved),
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
