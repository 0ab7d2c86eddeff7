"""The paper's learning circuit, which every learning task teaches.

    input → pre ══ learned ══> post
    target ──── −1 ──> error <───┘        error drives the rule

`error` holds actual − target, as Nengo 4 has it; the paper's E is its negative.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import nengo
import numpy as np

from hpes import engine
from hpes.attachments import attach
from hpes.engine.files.weights import export
from hpes.rule import HPES
from hpes.tasks.parameters import POPULATIONS, CircuitParameters
from hpes.tasks.populations import full_weights, on_one_thread, population
from hpes.tasks.schedule import Schedule, advance
from hpes.tasks.seeds import nengo_seed, stream
from hpes.tasks.signals import DT, Array

SYNAPSE = nengo.Lowpass(0.01)
LEARNED_SYNAPSE = nengo.Lowpass(0.005)
ERROR_SYNAPSE = nengo.Alpha(0.005)  # two 5 ms lowpasses
TEACHER_SYNAPSE = nengo.Alpha(0.0125)  # as slow as the way from the input through post to error
INHIBITION = 100.0  # radii: silences a population whatever else drives it

REPLAY_STEPS = 2000
REPLAY_NEURONS = 50

type Simulator = Callable[..., Any]


class Circuit(ABC):
    """The network of one run, ready for either simulator.

    It starts as `input → pre` and `post`. A task joins the two with `connect_control`, with
    `connect_trained`, or with `connect_learning` and a teacher, and says how to `measure` them.

    Attributes:
        network: The `nengo.Network`.
        input: The node that presents the inputs.
        pre: The ensemble that represents them.
        post: The ensemble that represents the answer.
        output: A node with the unfiltered value of `post`.
        connection: The connection from `pre` to `post`.
    """

    def __init__(
        self,
        given: CircuitParameters,
        seed: int,
        schedule: Schedule,
        inputs: Array,
        targets: Array,
        steps_per_input: int,
    ) -> None:
        self.given, self.seed, self.schedule = given, seed, schedule
        self.targets, self.steps_per_input = targets, steps_per_input
        with nengo.Network(seed=nengo_seed(seed, "network")) as self.network:
            self._spikes = nengo.Node(size_in=len(POPULATIONS), label="spike counts")
            self._spikes_probe = nengo.Probe(self._spikes)
            self.input = present("input", inputs, steps_per_input)
            self.pre = self._population("pre", inputs.shape[1], given.pre_radius)
            self.post = self._population("post", targets.shape[1], given.post_radius)
            # Decoded once, however many read it.
            self.output = nengo.Node(size_in=self.post.dimensions, label="post output")
            nengo.Connection(self.post, self.output, synapse=None)
            nengo.Connection(self.input, self.pre, synapse=SYNAPSE)
        # The neurons that one spike of each population reaches.
        self._fan_out = {"pre": self.post.n_neurons, "post": 0, "error": 0}

    def connect_control(self, decoders: Array, synapse: nengo.Lowpass = LEARNED_SYNAPSE) -> None:
        """Fixed least-squares weights in place of learning, and no `error`."""
        with self.network:
            self.connection = nengo.Connection(
                self.pre.neurons, self.post, transform=decoders, synapse=synapse
            )

    def connect_trained(self, weights: engine.LearnedWeights) -> None:
        """Fixed weights from an earlier run, and no `error`."""
        with self.network:
            self.connection = weights.connect(self.pre, self.post)

    def connect_learning(self, rate: Array | None) -> None:
        """Random weights that hPES changes to shrink `error`. `rate` scales κ in each tick."""
        given, schedule = self.given, self.schedule
        with self.network:
            self.error = self._population("error", self.post.dimensions, given.error_radius)
            nengo.Connection(self.output, self.error, synapse=SYNAPSE)
            node = None if rate is None else present("modulation", rate, schedule.steps_per_tick)
            ratio, exponent = given.supervision_ratio, given.gain_exponent
            rule = HPES(given.kappa, ratio, gain_exponent=exponent, modulation=node)
            weights = random_weights(self.seed, self.pre, self.post, given.initial_weight)
            self.connection = connect_neurons(self.seed, self.pre, self.post, weights, rule)
            nengo.Connection(self.error, self.connection.learning_rule, synapse=ERROR_SYNAPSE)
            # Once, at the end: half a step early, or rounding could put the sample a step late.
            last_step = (schedule.steps - 0.5) * DT
            self._weights = nengo.Probe(self.connection, "weights", sample_every=last_step)
        self._fan_out |= {"post": self.error.n_neurons, "error": self.post.n_neurons}

    def teach_exactly(self, targets: Array) -> None:
        """Subtracts each input's target from `error`."""
        with self.network:
            teacher = present("teacher", -targets, self.steps_per_input)
            nengo.Connection(teacher, self.error, synapse=TEACHER_SYNAPSE)

    def teach_from_pre(self, decoders: Array) -> None:
        """Subtracts from `error` the target as it is decoded from `pre`."""
        with self.network:
            nengo.Connection(self.pre.neurons, self.error, transform=-decoders, synapse=SYNAPSE)
        self._fan_out["pre"] += self.error.n_neurons

    def silence_error_in_tests(self) -> None:
        with self.network:
            gate = present("gate", self.schedule.testing() * 1.0, self.schedule.steps_per_tick)
            inhibition = np.full((self.error.n_neurons, 1), -INHIBITION)
            nengo.Connection(gate, self.error.neurons, transform=inhibition, synapse=None)

    @abstractmethod
    def measure(self, simulator: Simulator | None = None) -> dict[str, Any]:
        """Runs the whole schedule, and scores its tests."""

    def train(self) -> engine.LearnedWeights:
        """Runs the whole schedule, and returns the weights at its end."""
        with simulate(self.network, None) as sim:
            advance(sim, self.schedule.steps)
            return sim.export(self.connection)

    def replay(self, simulator: Simulator | None = None) -> dict[str, Array]:
        """Runs the whole schedule, and returns arrays to look at.

        `time`, `target` and `output` cover the first 2 s of the final test, as do `spike_times`
        and `spike_neurons` for up to 50 post neurons. `weights_before` and `weights_after` have
        a row for each post neuron, and leave out its gain.
        """
        with self.network:
            output = nengo.Probe(self.output, synapse=SYNAPSE)
            spikes = nengo.Probe(self.post.neurons[:REPLAY_NEURONS])
        with simulate(self.network, simulator) as sim:
            start = self.schedule.tests[-1].start * self.schedule.steps_per_tick
            steps = np.arange(start, min(start + REPLAY_STEPS, self.schedule.steps))
            advance(sim, start)
            sim.clear_probes()
            sim.run_steps(len(steps))
            spike_steps, spike_neurons = np.nonzero(sim.data[spikes])
            arrays = {
                "time": np.arange(len(steps)) * DT,
                "target": self.targets[steps // self.steps_per_input % len(self.targets)],
                "output": np.array(sim.data[output]),
                "spike_times": spike_steps * DT,
                "spike_neurons": spike_neurons,
                "weights_before": self.initial_weights(),
            }
            advance(sim, self.schedule.steps)
            return arrays | {"weights_after": self.final_weights(sim)}

    def attach_weights(self, sim: Any) -> None:
        """Has a search keep the weights as they are now, if this run is a winner's."""
        attach("weights", lambda: export(sim.model, sim.signals, self.connection))

    def costs(self, sim: Any) -> dict[str, float]:
        """The neurons, and their spikes and synaptic events a second in the test just run.

        A synaptic event is one spike reaching one neuron. Each connection between populations
        counts as all to all, even where the simulator passes a decoded vector.
        """
        spikes = sim.data[self._spikes_probe].mean(axis=0)
        return {
            "neurons": self.network.n_neurons,
            "spikes": float(spikes.sum()),
            "synaptic_events": float(spikes @ [self._fan_out[name] for name in POPULATIONS]),
        }

    def initial_weights(self) -> Array:
        transform = self.connection.transform.init
        is_decoded = self.connection.post_obj is self.post
        return full_weights(transform, self.post) if is_decoded else transform

    def final_weights(self, sim: Any) -> Array:
        is_learned = self.connection.learning_rule_type is not None
        return sim.data[self._weights][-1] if is_learned else self.initial_weights()

    def _population(self, name: str, dimensions: int, radius: float) -> nengo.Ensemble:
        given = self.given
        size = given.neurons_per_dimension if name == "pre" else given.post_size
        tuning = radius, given.intercepts(name), given.neuron_type
        ensemble = population(name, self.seed, size, dimensions, *tuning)
        # A sum in the network costs an addition for each spike; a probe would copy every neuron.
        total = np.zeros((len(POPULATIONS), ensemble.n_neurons))
        total[POPULATIONS.index(name)] = 1
        nengo.Connection(ensemble.neurons, self._spikes, transform=total, synapse=None)
        return ensemble


@on_one_thread
def simulate(network: nengo.Network, simulator: Simulator | None) -> Any:
    """Builds `network`, by default for `hpes.Simulator`."""
    # A model of our own has no decoder cache, whose lock parallel workers would wait for.
    model = nengo.builder.Model(DT)
    return (simulator or engine.Simulator)(network, dt=DT, model=model, progress_bar=False)


def present(name: str, rows: Array, steps_per_row: int) -> nengo.Node:
    """A node that shows each row in turn, and then starts again."""
    return nengo.Node(nengo.processes.PresentInput(rows, steps_per_row * DT), label=name)


def random_weights(seed: int, pre: nengo.Ensemble, post: nengo.Ensemble, limit: float) -> Array:
    """The weights from which learning starts, a row for each post neuron."""
    return stream(seed, "weights").uniform(-limit, limit, (post.n_neurons, pre.n_neurons))


def connect_neurons(
    seed: int, pre: nengo.Ensemble, post: nengo.Ensemble, weights: Array, rule: HPES | None
) -> nengo.Connection:
    """A full matrix of weights, which do not include the post neurons' gains."""
    return nengo.Connection(
        pre.neurons,
        post.neurons,
        transform=weights,
        synapse=LEARNED_SYNAPSE,
        learning_rule_type=rule,
        seed=nengo_seed(seed, "thresholds"),
    )
