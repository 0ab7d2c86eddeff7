"""Classifying handwritten digits by learning online in spiking neurons (Table 3).

The network learns the training digits and is scored on the validation digits. Only with
`test = true` does it then meet the test digits, so no search sees them.
"""

from pathlib import Path
from typing import Annotated, Any

import nengo
import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from hpes.task import Params, Task
from hpes.tasks import circuit, digit_features, mnist
from hpes.tasks.digit_features import DIMENSIONS, Digits
from hpes.tasks.parameters import (
    Count,
    Decay,
    Fraction,
    GainExponent,
    Intercept,
    Learning,
    NonNegative,
    Positive,
    network_bytes,
    require_memory,
    require_ordered,
)
from hpes.tasks.populations import population, solve_decoders
from hpes.tasks.schedule import Schedule
from hpes.tasks.seeds import nengo_seed, stream
from hpes.tasks.signals import DT, settled

CLASSES = 10
SCORED = ("validation", "test")


class DigitParameters(Learning):
    mnist: str | None = None
    """The folder that holds MNIST. Without one, scikit-learn's small digits are used."""

    test: bool = False
    passes: Annotated[float, Field(gt=0, le=1000)] = 1.0
    scored_digits: Count = 10_000
    """At most this many digits are scored in each of validation and test."""

    presentation_time: Annotated[float, Field(ge=2 * DT, le=10)] = 0.05
    learning_rate: NonNegative | None = 2.3790e-3
    supervision_ratio: Fraction = 0.7252
    learning_rate_decay: Decay = 10.0
    initial_weight: NonNegative = 1e-4
    gain_exponent: GainExponent = 1.0
    pre_radius: Positive = 1.0
    post_radius: Positive = 1.0
    error_radius: Positive = 0.5
    pre_intercept_low: Intercept = 0.07
    pre_intercept_high: Intercept = 0.14

    @classmethod
    def resolve(cls, params: Params) -> Params:
        given = cls.check(params)
        require_ordered("pre_intercept", given.pre_intercept_low, given.pre_intercept_high)
        sizes = given.neurons_per_dimension * DIMENSIONS, given.post_size * CLASSES
        inputs = 60_000 * given.passes * (DIMENSIONS + CLASSES)
        outputs = 10_000 * given.presentation_time / DT * CLASSES
        require_memory(
            network_bytes(*sizes) + 24 * (inputs + outputs),
            f"{given.name_size()} with passes = {given.passes:g} "
            f"and presentation_time = {given.presentation_time:g}",
        )
        if given.mnist is not None:
            mnist.verify(Path(given.mnist))
        return given.model_dump()


def objective(
    params: Params, seed: int, *, simulator: circuit.Simulator | None = None
) -> dict[str, Any]:
    """The share of digits for which `post`'s largest dimension, once it has settled, is right."""
    given = DigitParameters.check(params)
    digits = digit_features.load(given.mnist)
    order, schedule = plan(given, digits, seed)
    network, probe = build(given, digits, order, schedule, seed)

    measures: dict[str, Any] = {}
    with circuit.simulate(network, simulator) as sim:
        for split, test in zip(SCORED, schedule.run(sim), strict=False):
            answers = settled(sim.data[probe], schedule.steps_per_tick)
            right = answers.argmax(axis=1) == digits.labels[order[test]]
            measures |= {f"{split}_accuracy": float(right.mean()), f"{split}_digits": len(right)}
    return {"loss": 1 - measures["validation_accuracy"], **measures, "neurons": network.n_neurons}


def plan(given: DigitParameters, digits: Digits, seed: int) -> tuple[NDArray[np.integer], Schedule]:
    """The rows of `digits` in the order shown, and when they are scored. Each pass is shuffled."""
    shown: list[int] = []
    rng, tests = stream(seed, "training"), []
    taught = 0 if given.control else round(given.passes * len(digits.training))
    while len(shown) < taught:
        shown.extend(rng.permutation(digits.training)[: taught - len(shown)])
    for split in SCORED if given.test else SCORED[:1]:
        start = len(shown)
        shown.extend(stream(seed, split).permutation(getattr(digits, split))[: given.scored_digits])
        tests.append(slice(start, len(shown)))
    return np.array(shown), Schedule(round(given.presentation_time / DT), tuple(tests))


def build(
    given: DigitParameters,
    digits: Digits,
    order: NDArray[np.integer],
    schedule: Schedule,
    seed: int,
) -> tuple[nengo.Network, nengo.Probe]:
    """The network that is shown those rows, and a probe of its answer."""
    steps, learning = schedule.steps_per_tick, ~schedule.testing()
    pre_intercepts = (given.pre_intercept_low, given.pre_intercept_high)
    like_post = (seed, given.post_size, CLASSES)
    one_hot = np.eye(CLASSES)[digits.labels]

    with nengo.Network(seed=nengo_seed(seed, "network")) as network:
        pre = population(
            "pre", seed, given.neurons_per_dimension, DIMENSIONS, given.pre_radius, pre_intercepts
        )
        post = population("post", *like_post, given.post_radius, given.post_intercepts)
        output = circuit.decoded(post)
        stimulus = circuit.present("input", digits.pointers[order], steps)
        nengo.Connection(stimulus, pre, synapse=circuit.SYNAPSE)
        if given.control:
            rows = digits.training[: round(given.passes * len(digits.training)) or 1]
            decoders = solve_decoders(pre, digits.pointers[rows], one_hot[rows])
            nengo.Connection(pre.neurons, post, transform=decoders, synapse=circuit.LEARNED_SYNAPSE)
        else:
            error = population("error", *like_post, given.error_radius, given.post_intercepts)
            circuit.teach(error, one_hot[order] * learning[:, None], steps)
            nengo.Connection(output, error, synapse=circuit.SYNAPSE)
            rate = schedule.decay(given.learning_rate_decay) * learning
            modulation = circuit.present("modulation", rate, steps)
            circuit.connect_learning(
                seed, pre, post, error, given, given.initial_weight, given.gain_exponent, modulation
            )
        return network, nengo.Probe(output)


DIGITS = Task(
    "digits",
    "1",
    objective,
    DigitParameters.resolve,
    DigitParameters.comparisons,
    DigitParameters.derived,
)
