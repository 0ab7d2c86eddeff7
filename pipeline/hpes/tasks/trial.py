"""One trial of learning a vector function: its network, its run and its measures."""

from math import log2
from typing import Any

import nengo
import numpy as np

from hpes.task import report_progress
from hpes.tasks import circuit
from hpes.tasks.populations import full_weights, population, solve_decoders
from hpes.tasks.protocols import PROTOCOLS
from hpes.tasks.schedule import Schedule
from hpes.tasks.seeds import nengo_seed
from hpes.tasks.settings import Settings
from hpes.tasks.signals import DT, Array, gini

FREE_NEURONS_PER_DIMENSION = 25
"""The size at which the loss equals the error."""

REPLAY_STEPS = 2000
REPLAY_NEURONS = 50


class Trial:
    """The network for some settings and a seed, ready for either simulator.

    input → pre ══ learned ══> post
             └─ −f ─> error <───┘

    An exact teacher gives `f` to `error` from outside. The control has no `error`, and decodes `f`
    from `pre` into `post`.
    """

    def __init__(self, settings: Settings, seed: int) -> None:
        self.settings = s = settings
        tests = (s.tests, s.test_time, s.final_test_time)
        self.schedule = Schedule.spread(s.tick, s.learning_time, *tests)
        self.test_times = self.schedule.learning_times()
        if s.learning.control and s.protocol == "held-out":
            # Nothing changes between its tests, and their inputs do not depend on the time.
            self.schedule = Schedule.spread(s.tick, 0, *tests)
        self.protocol = protocol = PROTOCOLS[s.protocol](s, self.schedule, seed)
        learning, steps = s.learning, protocol.steps_per_input

        with nengo.Network(seed=nengo_seed(seed, "network")) as self.network:
            stimulus = circuit.present("input", protocol.inputs, steps)
            self.pre = pre = population(
                "pre",
                seed,
                learning.neurons_per_dimension,
                s.size_in,
                s.pre_radius,
                s.pre_intercepts,
            )
            like_post = (seed, learning.post_size, s.size_out)
            self.post = post = population(
                "post", *like_post, s.post_radius, learning.post_intercepts
            )
            self.output = circuit.decoded(post)
            nengo.Connection(stimulus, pre, synapse=circuit.SYNAPSE)
            self.output_probe = protocol.probe(self.output)

            if learning.control:
                self.connection = nengo.Connection(
                    pre.neurons, post, transform=self._solve(), synapse=protocol.control_synapse
                )
                return
            error = population("error", *like_post, s.error_radius, learning.post_intercepts)
            nengo.Connection(self.output, error, synapse=circuit.SYNAPSE)
            if s.teacher == "exact":
                circuit.teach(error, s.target.function(protocol.inputs), steps)
            else:
                nengo.Connection(
                    pre.neurons, error, transform=-self._solve(), synapse=circuit.SYNAPSE
                )
            modulation = protocol.pause_in_tests(error)
            self.connection = circuit.connect_learning(
                seed, pre, post, error, learning, s.initial_weight, s.gain_exponent, modulation
            )
            self.weights_probe = circuit.probe_weights(self.connection, self.schedule.steps)

    def measure(self, simulator: circuit.Simulator | None) -> dict[str, Any]:
        """Runs the whole schedule and scores each test."""
        with circuit.simulate(self.network, simulator) as sim:
            scores = []
            for test in self.schedule.run(sim):
                scores.append(self.protocol.score(test, sim.data[self.output_probe]))
                if test != self.schedule.tests[-1]:
                    report_progress(scores[-1]["error"] * self._price())
            weights = self._final_weights(sim)
        return {
            "loss": scores[-1]["error"] * self._price(),
            **scores[-1],
            "sparsity": gini(weights),
            "neurons": self.network.n_neurons,
            "curve": [score["error"] for score in scores],
            "curve_time": self.test_times,
        }

    def replay(self, simulator: circuit.Simulator | None) -> dict[str, Array]:
        """Runs the whole schedule, and returns the start of the final test and the weights."""
        with self.network:
            output = nengo.Probe(self.output, synapse=circuit.SYNAPSE)
            spikes = nengo.Probe(self.post.neurons[:REPLAY_NEURONS])
        with circuit.simulate(self.network, simulator) as sim:
            *_, final = self.schedule.run(sim)
            shown = np.array(sim.data[output][:REPLAY_STEPS])
            steps = final.start * self.schedule.steps_per_tick + np.arange(len(shown))
            inputs = self.protocol.inputs
            spike_steps, spike_neurons = np.nonzero(sim.data[spikes][:REPLAY_STEPS])
            return {
                "time": np.arange(len(shown)) * DT,
                "target": self.settings.target.function(
                    inputs[steps // self.protocol.steps_per_input % len(inputs)]
                ),
                "output": shown,
                "spike_times": spike_steps * DT,
                "spike_neurons": spike_neurons,
                "weights_before": self._initial_weights(),
                "weights_after": self._final_weights(sim),
            }

    def _solve(self) -> Array:
        points = self.protocol.eval_points
        return solve_decoders(self.pre, points, self.settings.target.function(points))

    def _price(self) -> float:
        """The control pays for an `error` population too, so that losses compare as errors do."""
        s = self.settings
        per_dimension = (self.pre.n_neurons + 2 * self.post.n_neurons) / (
            s.size_in + 2 * s.size_out
        )
        return (1 + s.neuron_cost) ** log2(per_dimension / FREE_NEURONS_PER_DIMENSION)

    def _initial_weights(self) -> Array:
        given = self.connection.transform.init
        return full_weights(given, self.post) if self.settings.learning.control else given

    def _final_weights(self, sim: Any) -> Array:
        if self.settings.learning.control:
            return self._initial_weights()
        return sim.data[self.weights_probe][-1]
