"""The paper's learning circuit, as parts for a Nengo network.

    input → pre ══ learned ══> post
    target ──── −1 ──> error <───┘        error drives the rule

`error` holds actual − target, as Nengo 4 has it; the paper's E is its negative.
"""

from collections.abc import Callable
from typing import Any

import nengo
import numpy as np

import hpes
from hpes.tasks.parameters import Learning
from hpes.tasks.populations import on_one_thread
from hpes.tasks.seeds import nengo_seed, stream
from hpes.tasks.signals import DT, Array

SYNAPSE = nengo.Lowpass(0.01)
LEARNED_SYNAPSE = nengo.Lowpass(0.005)
ERROR_SYNAPSE = nengo.Alpha(0.005)  # two 5 ms lowpasses
TEACHER_SYNAPSE = nengo.Alpha(0.0125)  # as slow as the way from the input through post to error
INHIBITION = 100.0  # radii: silences a population whatever else drives it

Simulator = Callable[..., Any]


@on_one_thread
def simulate(network: nengo.Network, simulator: Simulator | None) -> Any:
    """Builds `network`, by default for `hpes.Simulator`."""
    # A model of our own has no decoder cache, whose lock parallel workers would wait for.
    model = nengo.builder.Model(DT)
    return (simulator or hpes.Simulator)(network, dt=DT, model=model, progress_bar=False)


def present(name: str, rows: Array, steps_per_row: int) -> nengo.Node:
    """A node that shows each row in turn, and then starts again."""
    return nengo.Node(nengo.processes.PresentInput(rows, steps_per_row * DT), label=name)


def teach(error: nengo.Ensemble, targets: Array, steps_per_row: int) -> None:
    """Subtracts each exact target in turn from `error`."""
    nengo.Connection(present("teacher", -targets, steps_per_row), error, synapse=TEACHER_SYNAPSE)


def decoded(ensemble: nengo.Ensemble) -> nengo.Node:
    """An ensemble's unfiltered value, decoded once however many read it."""
    output = nengo.Node(size_in=ensemble.dimensions, label=f"{ensemble.label} output")
    nengo.Connection(ensemble, output, synapse=None)
    return output


def random_weights(seed: int, pre: nengo.Ensemble, post: nengo.Ensemble, limit: float) -> Array:
    """The weights from which learning starts, a row for each post neuron."""
    shape = (post.n_neurons, pre.n_neurons)
    return stream(seed, "weights").uniform(-limit, limit, shape)


def connect_neurons(
    seed: int, pre: nengo.Ensemble, post: nengo.Ensemble, weights: Array, rule: hpes.HPES | None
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


def connect_learning(
    seed: int,
    pre: nengo.Ensemble,
    post: nengo.Ensemble,
    error: nengo.Ensemble,
    learning: Learning,
    initial_weight: float,
    gain_exponent: float,
    modulation: nengo.Node | None,
) -> nengo.Connection:
    """Random weights from `pre` to `post`, which hPES changes so as to shrink `error`."""
    rule = hpes.HPES(
        learning.kappa,
        learning.supervision_ratio,
        gain_exponent=gain_exponent,
        modulation=modulation,
    )
    weights = random_weights(seed, pre, post, initial_weight)
    learned = connect_neurons(seed, pre, post, weights, rule)
    nengo.Connection(error, learned.learning_rule, synapse=ERROR_SYNAPSE)
    return learned


def silence(ensemble: nengo.Ensemble, gate: nengo.Node) -> None:
    """Inhibits every neuron of `ensemble` while `gate` is 1."""
    inhibition = np.full((ensemble.n_neurons, 1), -INHIBITION)
    nengo.Connection(gate, ensemble.neurons, transform=inhibition, synapse=None)


def probe_weights(connection: nengo.Connection, steps: int) -> nengo.Probe:
    """A probe that samples once, at step `steps`."""
    # Half a step early, or rounding in `sample_every / dt` could put the sample one step late.
    return nengo.Probe(connection, "weights", sample_every=(steps - 0.5) * DT)
