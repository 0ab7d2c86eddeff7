"""Classifying handwritten digits by learning online in spiking neurons (Table 3).

The network learns the training digits and is scored on the validation digits. Only with
`test = true` does it go on to learn those too and meet the test digits, so no search sees them.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import nengo
import numpy as np
from numpy.typing import NDArray
from pydantic import Field

import hpes
from hpes.contract import Params, Task
from hpes.tasks import circuit, digit_features, mnist
from hpes.tasks.digit_features import DIMENSIONS, Digits
from hpes.tasks.parameters import (
    Count,
    Decay,
    Fraction,
    Intercept,
    Learning,
    NonNegative,
    Positive,
    network_bytes,
    require_memory,
    require_ordered,
)
from hpes.tasks.schedule import Schedule
from hpes.tasks.seeds import nengo_seed, stream
from hpes.tasks.signals import DT

CLASSES = 10
CONTROL_DIGITS = 10_000
"""The control's weights are solved on this many training digits."""

LABEL_SYNAPSE = nengo.Alpha(0.0125)
"""Makes a label reach `error` about when `post`'s answer to its digit does."""


class DigitParameters(Learning):
    mnist: str | None = None
    """The folder that holds MNIST. Without one, scikit-learn's small digits are used."""

    test: bool = False
    passes: Annotated[float, Field(gt=0, le=1000)] = 1.0
    scored_digits: Count = 10_000
    """At most this many digits are scored in each of validation and test."""

    presentation_time: Annotated[float, Field(ge=DT, le=10)] = 0.05
    learning_rate: NonNegative | None = 2.3790e-3
    supervision_ratio: Fraction = 0.7252
    learning_rate_decay: Decay = 1.0
    post_radius: Positive = 1.0
    error_radius: Positive = 1.0
    pre_intercept_low: Intercept = 0.07
    pre_intercept_high: Intercept = 0.14
    post_intercept_low: Intercept = -1.0
    post_intercept_high: Intercept = 1.0

    @classmethod
    def resolve(cls, params: Params) -> Params:
        given = cls.check(params)
        require_ordered("pre_intercept", given.pre_intercept_low, given.pre_intercept_high)
        require_ordered("post_intercept", given.post_intercept_low, given.post_intercept_high)
        n = given.neurons_per_dimension
        inputs = 60_000 * given.passes * (DIMENSIONS + CLASSES)
        outputs = 10_000 * given.presentation_time / DT * CLASSES
        require_memory(
            network_bytes(n * DIMENSIONS, n * CLASSES, CONTROL_DIGITS) + 24 * (inputs + outputs),
            f"neurons_per_dimension = {n} with passes = {given.passes:g} "
            f"and presentation_time = {given.presentation_time:g}",
        )
        if given.mnist is not None:
            mnist.verify(Path(given.mnist))
        return given.model_dump()


def objective(
    params: Params, seed: int, *, simulator: Callable[..., Any] | None = None
) -> dict[str, Any]:
    """The share of digits for which `post`'s largest dimension, over a presentation, is right."""
    given = DigitParameters.check(params)
    digits = digit_features.load(given.mnist)
    order, schedule = plan(given, digits, seed)
    network, probe = build(given, digits, order, schedule, seed)

    measures: dict[str, Any] = {}
    with (simulator or hpes.Simulator)(network, dt=DT, progress_bar=False) as sim:
        for split, test in zip(("validation", "test"), schedule.run(sim), strict=False):
            output = circuit.require_finite(sim.data[probe], given.kappa, sim.n_steps)
            answers = output.reshape(-1, schedule.steps_per_tick, CLASSES).sum(axis=1)
            right = answers.argmax(axis=1) == digits.labels[order[test]]
            measures |= {f"{split}_accuracy": float(right.mean()), f"{split}_digits": len(right)}
    return {"loss": 1 - measures["validation_accuracy"], **measures, "neurons": network.n_neurons}


def plan(given: DigitParameters, digits: Digits, seed: int) -> tuple[NDArray[np.integer], Schedule]:
    """The rows of `digits` in the order shown, and when they are scored. Each pass is shuffled."""
    stages = [("validation", digits.training, digits.validation)]
    if given.test:
        stages.append(("test", digits.validation, digits.test))

    shown: list[int] = []
    tests = []
    for name, taught, scored in stages:
        rng = stream(seed, f"training before {name}")
        end = len(shown) + (0 if given.control else round(given.passes * len(taught)))
        while len(shown) < end:
            shown.extend(rng.permutation(taught)[: end - len(shown)])
        shown.extend(stream(seed, name).permutation(scored)[: given.scored_digits])
        tests.append(slice(end, len(shown)))
    return np.array(shown), Schedule(round(given.presentation_time / DT), tuple(tests))


def build(
    given: DigitParameters,
    digits: Digits,
    order: NDArray[np.integer],
    schedule: Schedule,
    seed: int,
) -> tuple[nengo.Network, nengo.Probe]:
    """The network that is shown those rows, and a probe of its answer."""
    n, steps = given.neurons_per_dimension, schedule.steps_per_tick
    pre_intercepts = (given.pre_intercept_low, given.pre_intercept_high)
    post_intercepts = (given.post_intercept_low, given.post_intercept_high)
    one_hot = np.eye(CLASSES)[digits.labels]
    solved_on = stream(seed, "control").permutation(digits.training)[:CONTROL_DIGITS]

    with nengo.Network(seed=nengo_seed(seed, "network")) as network:
        pre = circuit.population("pre", seed, n, DIMENSIONS, 1.0, pre_intercepts)
        post = circuit.population("post", seed, n, CLASSES, given.post_radius, post_intercepts)
        output = circuit.decoded(post)
        stimulus = circuit.present("input", digits.pointers[order], steps)
        nengo.Connection(stimulus, pre, synapse=circuit.SYNAPSE)
        if given.control:
            nengo.Connection(
                pre,
                post,
                eval_points=digits.pointers[solved_on],
                function=one_hot[solved_on],
                synapse=circuit.LEARNED_SYNAPSE,
            )
        else:
            error = circuit.population(
                "error", seed, n, CLASSES, given.error_radius, post_intercepts
            )
            labels = one_hot[order] * ~schedule.testing()[:, None]
            nengo.Connection(circuit.present("label", -labels, steps), error, synapse=LABEL_SYNAPSE)
            nengo.Connection(output, error, synapse=circuit.SYNAPSE)
            rate = schedule.decay(given.learning_rate_decay) * ~schedule.testing()
            modulation = circuit.present("modulation", rate, steps)
            circuit.connect_learning(seed, pre, post, error, given, modulation)
        return network, nengo.Probe(output)


DIGITS = Task(
    "digits",
    "1",
    objective,
    DigitParameters.resolve,
    DigitParameters.comparisons,
    DigitParameters.derived,
)
