"""The two ways to teach and test a function: the paper's, and one with held-out inputs."""

from functools import cache

import nengo
import numpy as np

from hpes.tasks import circuit
from hpes.tasks.populations import n_eval_points
from hpes.tasks.schedule import Schedule
from hpes.tasks.seeds import stream
from hpes.tasks.settings import SAMPLE_TIME, Settings
from hpes.tasks.signals import DT, Array, ball_points, fourier_signal, rms, settled


class HeldOut:
    """Random inputs, each held for a while and never repeated. Tests freeze all learning."""

    POINTS_PER_NEURON = 5  # with fewer, least squares overfits a large population

    control_synapse = circuit.LEARNED_SYNAPSE

    def __init__(self, settings: Settings, schedule: Schedule, seed: int) -> None:
        self.settings, self.schedule, self.seed = settings, schedule, seed

        def draw(name: str, n: int) -> Array:
            return settings.target.draw(stream(seed, name), n, settings.dimensions)

        n_pre = settings.learning.neurons_per_dimension * settings.size_in
        n_points = max(n_eval_points(settings.size_in), self.POINTS_PER_NEURON * n_pre)
        self.eval_points = draw("pre points", n_points)
        self.steps_per_input = schedule.steps_per_tick

        # Streams of their own keep the tests the same however long the learning is.
        testing, final = schedule.testing(), schedule.tests[-1]
        self.inputs = np.empty((schedule.ticks, settings.size_in))
        self.inputs[~testing] = draw("training", int(np.sum(~testing)))
        self.inputs[testing] = draw("tests", int(np.sum(testing)))
        self.inputs[final] = draw("final test", final.stop - final.start)

    def pause_in_tests(self, error: nengo.Ensemble) -> nengo.Node | None:
        """Adds what stops learning in tests, and returns the rule's modulation."""
        rate = self.schedule.decay(self.settings.learning_rate_decay)
        rate[self.schedule.testing()] = 0
        return circuit.present("modulation", rate, self.schedule.steps_per_tick)

    def probe(self, output: nengo.Node) -> nengo.Probe:
        return nengo.Probe(output)

    def score(self, test: slice, probed: Array) -> dict[str, float]:
        """How far the settled answers are from their targets, and at what angle."""
        target, inputs = self.settings.target, self.inputs[test]
        targets, answers = target.function(inputs), settled(probed, self.steps_per_input)
        lengths = np.linalg.norm(answers, axis=1) * np.linalg.norm(targets, axis=1)
        cosines = np.sum(answers * targets, axis=1) / np.where(lengths > 0, lengths, 1)
        # A short test of a function that is mostly zero may hold no other target.
        scale = rms(targets) or rms(target.function(self.eval_points))
        return {
            "error": float(rms(answers - targets) / scale),
            "similarity": float(cosines.mean()),
            **target.measures(stream(self.seed, "measures"), inputs, answers),
        }


class Paper:
    """A smooth signal that repeats every 4 s. Tests silence the error, but BCM and θ go on."""

    PERIOD = 4.0  # seconds
    COMPONENTS = 160
    READOUT = nengo.Alpha(0.01)  # two 10 ms lowpasses

    control_synapse = circuit.SYNAPSE
    steps_per_input = 1

    def __init__(self, settings: Settings, schedule: Schedule, seed: int) -> None:
        self.settings, self.schedule = settings, schedule
        size = settings.size_in
        points = ball_points(stream(seed, "pre points"), n_eval_points(size), size)
        self.eval_points = settings.pre_radius * points
        self.inputs = fourier_signal(stream(seed, "training"), size, self.COMPONENTS, self.PERIOD)

        # The filters start empty, so the first period differs from all that follow.
        filtered = _through(circuit.SYNAPSE, np.tile(self.inputs, (2, 1)))
        ideal = _through(self.READOUT, settings.target.function(filtered))
        self._ideal = ideal[schedule.steps_per_tick - 1 :: schedule.steps_per_tick]

    def pause_in_tests(self, error: nengo.Ensemble) -> nengo.Node | None:
        """Adds what stops supervised learning in tests, and returns the rule's modulation."""
        steps, decay = self.schedule.steps_per_tick, self.settings.learning_rate_decay
        circuit.silence(error, circuit.present("gate", self.schedule.testing() * 1.0, steps))
        if decay == 1:
            return None
        return circuit.present("modulation", self.schedule.decay(decay), steps)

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
