"""One run of learning a vector function: its network and its measures."""

from math import log2
from typing import Any

from hpes.engine import LearnedWeights
from hpes.engine.building import solve_decoders
from hpes.task import report_progress
from hpes.tasks.circuit import Circuit, Simulator, simulate
from hpes.tasks.functions.parameters import FunctionParameters, Target
from hpes.tasks.functions.protocols import PROTOCOLS
from hpes.tasks.schedule import Schedule
from hpes.tasks.signals import Array, gini

FREE_NEURONS_PER_DIMENSION = 25
"""The size at which `neuron_cost` adds nothing."""


class FunctionCircuit(Circuit):
    """The circuit as it learns `target`, under either protocol."""

    given: FunctionParameters

    def __init__(
        self, target: Target, given: FunctionParameters, seed: int, weights: LearnedWeights | None
    ) -> None:
        tests = given.tests, given.test_time, given.final_test_time
        schedule = Schedule.spread(given.tick, given.learning_time, *tests)
        self.test_times = schedule.learning_times()
        if weights is not None:
            wait = PROTOCOLS[given.protocol].wait(schedule)
            schedule = Schedule.spread(given.tick, wait, 0, given.test_time, given.final_test_time)
            self.test_times = self.test_times[-1:]
        elif given.control and given.protocol == "held-out":
            # Nothing changes between its tests, and their inputs do not depend on the time.
            schedule = Schedule.spread(given.tick, 0, *tests)
        self.target = target
        self.protocol = protocol = PROTOCOLS[given.protocol](target, given, schedule, seed)
        inputs, steps = protocol.inputs, protocol.steps_per_input
        super().__init__(given, seed, schedule, inputs, target.function(inputs), steps)

        with self.network:
            self.output_probe = protocol.probe(self.output)
        if weights is not None:
            self.connect_trained(weights)
        elif given.control:
            self.connect_control(self._decoders(), protocol.control_synapse)
        else:
            protocol.connect_learning(self)
            if given.teacher == "exact":
                self.teach_exactly(self.targets)
            else:
                self.teach_from_pre(self._decoders())

    def measure(self, simulator: Simulator | None = None) -> dict[str, Any]:
        with simulate(self.network, simulator) as sim:
            scores = []
            for test in self.schedule.run(sim):
                scores.append(self.protocol.score(test, sim.data[self.output_probe]))
                if test != self.schedule.tests[-1]:
                    report_progress(self._loss(scores[-1]["error"]))
            weights, costs = self.final_weights(sim), self.costs(sim)
            self.attach_weights(sim)
        return {
            "loss": self._loss(scores[-1]["error"]),
            **scores[-1],
            "sparsity": gini(weights),
            **costs,
            "curve": [score["error"] for score in scores],
            "curve_time": self.test_times,
        }

    def _decoders(self) -> Array:
        points = self.protocol.eval_points
        return solve_decoders(self.pre, points, self.target.function(points))

    def _loss(self, error: float) -> float:
        """The control pays for an `error` population too, so that losses compare as errors do."""
        given, pre, post = self.given, self.pre, self.post
        neurons = pre.n_neurons + 2 * post.n_neurons
        size = neurons / (pre.dimensions + 2 * post.dimensions)
        factor = (1 + given.neuron_cost) ** log2(size / FREE_NEURONS_PER_DIMENSION)
        return error * factor + given.error_per_neuron * neurons
