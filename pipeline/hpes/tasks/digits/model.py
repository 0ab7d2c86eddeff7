"""One run of learning digits: the order in which they are shown, the network and its measures."""

from typing import Any

import nengo
import numpy as np
from numpy.typing import NDArray

from hpes.engine import LearnedWeights
from hpes.engine.building import solve_decoders
from hpes.tasks.circuit import Circuit, Simulator, simulate
from hpes.tasks.digits import features
from hpes.tasks.digits.parameters import CLASSES, DigitParameters
from hpes.tasks.schedule import Schedule
from hpes.tasks.seeds import stream
from hpes.tasks.signals import DT, settled

SCORED = ("validation", "test")


class DigitCircuit(Circuit):
    """The circuit as it learns to turn a digit's pointer into its label."""

    def __init__(self, given: DigitParameters, seed: int, weights: LearnedWeights | None) -> None:
        digits = features.load(given.mnist)
        order, schedule = plan(given, digits, seed, learns=weights is None and not given.control)
        pointers, one_hot = digits.pointers, np.eye(CLASSES)[digits.labels]
        steps, learning = schedule.steps_per_tick, ~schedule.testing()
        super().__init__(given, seed, schedule, pointers[order], one_hot[order], steps)

        with self.network:
            self.output_probe = nengo.Probe(self.output)
        if weights is not None:
            self.connect_trained(weights)
        elif given.control:
            rows = digits.training[: round(given.passes * len(digits.training)) or 1]
            self.connect_control(solve_decoders(self.pre, pointers[rows], one_hot[rows]))
        else:
            self.connect_learning(schedule.decay(given.learning_rate_decay) * learning)
            self.teach_exactly(self.targets * learning[:, None])

    def measure(self, simulator: Simulator | None = None) -> dict[str, Any]:
        """The share of digits for which `post`'s largest dimension, once settled, is right."""
        scores: dict[str, Any] = {}
        with simulate(self.network, simulator) as sim:
            for split, test in zip(SCORED, self.schedule.run(sim), strict=False):
                answers = settled(sim.data[self.output_probe], self.steps_per_input)
                right = answers.argmax(axis=1) == self.targets[test].argmax(axis=1)
                scores |= {f"{split}_accuracy": float(right.mean()), f"{split}_digits": len(right)}
                if split == "validation":
                    scores |= self.costs(sim)
            self.attach_weights(sim)
        return {"loss": 1 - scores["validation_accuracy"], **scores}


def plan(
    given: DigitParameters, digits: features.Digits, seed: int, learns: bool = True
) -> tuple[NDArray[np.integer], Schedule]:
    """The rows of `digits` in the order shown, and when they are scored. Each pass is shuffled."""
    shown: list[int] = []
    rng, tests = stream(seed, "training"), []
    taught = round(given.passes * len(digits.training)) if learns else 0
    while len(shown) < taught:
        shown.extend(rng.permutation(digits.training)[: taught - len(shown)])
    for split in SCORED if given.test else SCORED[:1]:
        start = len(shown)
        shown.extend(stream(seed, split).permutation(getattr(digits, split))[: given.scored_digits])
        tests.append(slice(start, len(shown)))
    return np.array(shown), Schedule(round(given.presentation_time / DT), tuple(tests))
