"""The two ways to teach and test a function: the paper's, and one with held-out inputs."""

from functools import cache

import nengo
import numpy as np

from hpes.tasks.circuit import LEARNED_SYNAPSE, SYNAPSE, Circuit
from hpes.tasks.functions.parameters import SAMPLE_TIME, FunctionParameters, Target
from hpes.tasks.populations import n_eval_points
from hpes.tasks.schedule import Schedule
from hpes.tasks.seeds import stream
from hpes.tasks.signals import DT, Array, ball_points, fourier_signal, rms, settled


class HeldOut:
    """Random inputs, each held for a while and never repeated. Tests freeze all learning."""

    POINTS_PER_NEURON = 5  # with fewer, least squares overfits a large population

    control_synapse = LEARNED_SYNAPSE

    def __init__(
        self, target: Target, given: FunctionParameters, schedule: Schedule, seed: int
    ) -> None:
        self.target, self.seed, size = target, seed, target.size_in(given)

        def draw(name: str, n: int) -> Array:
            return target.draw(stream(seed, name), n, given.dimensions)

        n_pre = given.neurons_per_dimension * size
        n_points = max(n_eval_points(size), self.POINTS_PER_NEURON * n_pre)
        self.eval_points = draw("pre points", n_points)
        self.steps_per_input = schedule.steps_per_tick

        # Streams of their own keep the tests the same however long the learning is.
        testing, final = schedule.testing(), schedule.tests[-1]
        self.inputs = np.empty((schedule.ticks, size))
        self.inputs[~testing] = draw("training", int(np.sum(~testing)))
        self.inputs[testing] = draw("tests", int(np.sum(testing)))
        self.inputs[final] = draw("final test", final.stop - final.start)

    @staticmethod
    def wait(schedule: Schedule) -> float:
        """The seconds that must pass for the final test to have the inputs that it has there."""
        return 0.0

    def connect_learning(self, circuit: Circuit) -> None:
        rate = circuit.schedule.decay(circuit.given.learning_rate_decay)
        circuit.connect_learning(rate * ~circuit.schedule.testing())

    def probe(self, output: nengo.Node) -> nengo.Probe:
        return nengo.Probe(output)

    def score(self, test: slice, probed: Array) -> dict[str, float]:
        """How far the settled answers are from their targets, and at what angle."""
        target, inputs = self.target, self.inputs[test]
        targets, answers = target.function(inputs), settled(probed, self.steps_per_input)
        lengths = np.linalg.norm(answers, axis=1) * np.linalg.norm(targets, axis=1)
        cosines = np.sum(answers * targets, axis=1) / np.where(lengths > 0, lengths, 1)
        # A short test of a function that is mostly zero may hold no other target.
        scale = rms(targets) or rms(target.function(self.eval_points))
        score = {
            "error": float(rms(answers - targets) / scale),
            "similarity": float(cosines.mean()),
        }
        if target.measures:
            score |= target.measures(stream(self.seed, "measures"), inputs, answers)
        return score


class Paper:
    """A smooth signal that repeats every 4 s. Tests silence the error, but BCM and θ go on."""

    PERIOD = 4.0  # seconds
    COMPONENTS = 160
    READOUT = nengo.Alpha(0.01)  # two 10 ms lowpasses

    control_synapse = SYNAPSE
    steps_per_input = 1

    def __init__(
        self, target: Target, given: FunctionParameters, schedule: Schedule, seed: int
    ) -> None:
        size = target.size_in(given)
        points = ball_points(stream(seed, "pre points"), n_eval_points(size), size)
        self.eval_points = given.pre_radius * points
        self.inputs = fourier_signal(stream(seed, "training"), size, self.COMPONENTS, self.PERIOD)

        # The filters start empty, so the first period differs from all that follow.
        filtered = _through(SYNAPSE, np.tile(self.inputs, (2, 1)))
        ideal = _through(self.READOUT, target.function(filtered))
        self._ideal = ideal[schedule.steps_per_tick - 1 :: schedule.steps_per_tick]

    @classmethod
    def wait(cls, schedule: Schedule) -> float:
        return schedule.tests[-1].start * SAMPLE_TIME % cls.PERIOD

    def connect_learning(self, circuit: Circuit) -> None:
        decay = circuit.given.learning_rate_decay
        circuit.connect_learning(None if decay == 1 else circuit.schedule.decay(decay))
        circuit.silence_error_in_tests()

    def probe(self, output: nengo.Node) -> nengo.Probe:
        return nengo.Probe(output, synapse=self.READOUT, sample_every=SAMPLE_TIME)

    def score(self, test: slice, probed: Array) -> dict[str, float]:
        """The mean absolute difference from the filtered target, over samples and dimensions."""
        ticks, period = np.arange(test.start, test.stop), len(self._ideal) // 2
        ideal = self._ideal[np.where(ticks < period, ticks, period + ticks % period)]
        return {"error": float(np.abs(ideal - probed).mean())}


def _through(synapse: nengo.LinearFilter, signal: Array) -> Array:
    """`signal` as a connection with this synapse would deliver it."""
    response = _impulse_response(synapse)
    return np.stack([np.convolve(row, response)[: len(row)] for row in signal.T], axis=1)


@cache
def _impulse_response(synapse: nengo.LinearFilter) -> Array:
    impulse = np.zeros((250, 1))  # by then, under 1e-9 of a 10 ms synapse's response is left
    impulse[1] = 1  # a connection is one step late
    return synapse.filt(impulse, dt=DT, y0=0).ravel()


PROTOCOLS: dict[str, type[HeldOut | Paper]] = {"held-out": HeldOut, "paper": Paper}
