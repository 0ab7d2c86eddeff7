"""One trial of learning a vector function: its network, its run and its measures."""

from collections.abc import Callable
from math import log2
from typing import Any

import nengo
import numpy as np

from hpes.tasks import circuit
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

    The control has no `error`, and decodes `f` from `pre` into `post`.
    """

    def __init__(self, settings: Settings, seed: int) -> None:
        self.settings = s = settings
        self.schedule = Schedule.spread(
            s.tick, s.learning_time, s.tests, s.test_time, s.final_test_time
        )
        self.protocol = protocol = PROTOCOLS[s.protocol](s, self.schedule, seed)
        n, points = s.learning.neurons_per_dimension, protocol.eval_points
        decode_f = {
            "eval_points": points,
            "scale_eval_points": False,
            "function": s.target.function(points),
        }

        with nengo.Network(seed=nengo_seed(seed, "network")) as self.network:
            stimulus = circuit.present("input", protocol.inputs, protocol.steps_per_input)
            pre = circuit.population(
                "pre", seed, n, s.size_in, s.pre_radius, s.pre_intercepts, points
            )
            self.post = post = circuit.population(
                "post", seed, n, s.size_out, s.post_radius, s.post_intercepts
            )
            self.output = circuit.decoded(post)
            nengo.Connection(stimulus, pre, synapse=circuit.SYNAPSE)
            self.output_probe = protocol.probe(self.output)

            if s.learning.control:
                self.connection = nengo.Connection(
                    pre, post, synapse=protocol.control_synapse, **decode_f
                )
            else:
                error = circuit.population(
                    "error", seed, n, s.size_out, s.error_radius, s.post_intercepts
                )
                nengo.Connection(pre, error, transform=-1, synapse=circuit.SYNAPSE, **decode_f)
                nengo.Connection(self.output, error, synapse=circuit.SYNAPSE)
                modulation = protocol.pause_in_tests(error)
                self.connection = circuit.connect_learning(
                    seed, pre, post, error, s.learning, modulation
                )
                self.weights_probe = circuit.probe_weights(self.connection, self.schedule.steps)

    def measure(self, simulator: Callable[..., Any]) -> dict[str, Any]:
        """Runs the whole schedule and scores each test."""
        with simulator(self.network, dt=DT, progress_bar=False) as sim:
            scores = [
                self.protocol.score(test, self._finite(sim, self.output_probe))
                for test in self.schedule.run(sim)
            ]
            weights = self._final_weights(sim)
        size = self.settings.learning.neurons_per_dimension / FREE_NEURONS_PER_DIMENSION
        return {
            "loss": scores[-1]["error"] * (1 + self.settings.neuron_cost) ** log2(size),
            **scores[-1],
            "sparsity": gini(weights),
            "neurons": self.network.n_neurons,
            "curve": [score["error"] for score in scores],
            "curve_time": self.schedule.learning_times(),
        }

    def replay(self, simulator: Callable[..., Any]) -> dict[str, Array]:
        """Runs the whole schedule, and returns the start of the final test and the weights."""
        with self.network:
            output = nengo.Probe(self.output, synapse=circuit.SYNAPSE)
            spikes = nengo.Probe(self.post.neurons[:REPLAY_NEURONS])
        with simulator(self.network, dt=DT, progress_bar=False) as sim:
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
                "weights_before": self._initial_weights(sim),
                "weights_after": self._final_weights(sim),
            }

    def _initial_weights(self, sim: Any) -> Array:
        if not self.settings.learning.control:
            return self.connection.transform.init
        return circuit.solved_weights(sim.data, self.connection)

    def _final_weights(self, sim: Any) -> Array:
        if self.settings.learning.control:
            return self._initial_weights(sim)
        return self._finite(sim, self.weights_probe)[-1]

    def _finite(self, sim: Any, probe: nengo.Probe) -> Array:
        rate = self.settings.learning.kappa
        return circuit.require_finite(sim.data[probe], rate, sim.n_steps)
