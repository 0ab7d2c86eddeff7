"""The paper's neurons and its learning circuit, as parts for a Nengo network.

    input → pre ══ learned ══> post
    target ──── −1 ──> error <───┘        error drives the rule

`error` holds actual − target, as Nengo 4 has it; the paper's E is its negative.
"""

from collections.abc import Mapping
from typing import Any

import nengo
import numpy as np
from nengo.dists import Choice, Uniform, UniformHypersphere

from hpes.rule import HPES
from hpes.tasks.parameters import Learning
from hpes.tasks.seeds import nengo_seed, stream
from hpes.tasks.signals import DT, Array, ball_points

SYNAPSE = nengo.Lowpass(0.01)
LEARNED_SYNAPSE = nengo.Lowpass(0.005)
ERROR_SYNAPSE = nengo.Alpha(0.005)  # two 5 ms lowpasses
NEURON = nengo.LIF(tau_rc=0.02, tau_ref=0.002, initial_state={"voltage": Choice([0])})
MAX_RATES = Uniform(200, 400)  # Hz
INITIAL_WEIGHT = 1e-3
INHIBITION = 100.0  # radii: silences a population whatever else drives it


class DivergedError(ArithmeticError):
    """Learning drove the weights beyond what floating point can hold."""


def n_eval_points(dimensions: int) -> int:
    """The number of points on which decoders are solved."""
    return min(500 * dimensions, 5000)


def population(
    name: str,
    seed: int,
    neurons_per_dimension: int,
    dimensions: int,
    radius: float = 1.0,
    intercepts: tuple[float, float] = (-1.0, 1.0),
    eval_points: Array | None = None,
) -> nengo.Ensemble:
    """LIF neurons whose decoders are solved on `eval_points`, by default throughout the radius."""
    if eval_points is None:
        rng = stream(seed, f"{name} points")
        eval_points = radius * ball_points(rng, n_eval_points(dimensions), dimensions)
    return nengo.Ensemble(
        neurons_per_dimension * dimensions,
        dimensions,
        radius=radius,
        encoders=UniformHypersphere(surface=True),
        intercepts=Uniform(*intercepts),
        max_rates=MAX_RATES,
        eval_points=eval_points / radius,
        neuron_type=NEURON,
        label=name,
        seed=nengo_seed(seed, name),
    )


def present(name: str, rows: Array, steps_per_row: int) -> nengo.Node:
    """A node that shows each row in turn, and then starts again."""
    return nengo.Node(nengo.processes.PresentInput(rows, steps_per_row * DT), label=name)


def decoded(ensemble: nengo.Ensemble) -> nengo.Node:
    """An ensemble's unfiltered value, decoded once however many read it."""
    output = nengo.Node(size_in=ensemble.dimensions, label=f"{ensemble.label} output")
    nengo.Connection(ensemble, output, synapse=None)
    return output


def random_weights(seed: int, pre: nengo.Ensemble, post: nengo.Ensemble) -> Array:
    """The weights from which learning starts, a row for each post neuron."""
    shape = (post.n_neurons, pre.n_neurons)
    return stream(seed, "weights").uniform(-INITIAL_WEIGHT, INITIAL_WEIGHT, shape)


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


def connect_learning(
    seed: int,
    pre: nengo.Ensemble,
    post: nengo.Ensemble,
    error: nengo.Ensemble,
    learning: Learning,
    modulation: nengo.Node | None,
) -> nengo.Connection:
    """Random weights from `pre` to `post`, which hPES changes so as to shrink `error`."""
    rule = HPES(
        learning.kappa,
        learning.supervision_ratio,
        gain_exponent=learning.gain_exponent,
        modulation=modulation,
    )
    learned = connect_neurons(seed, pre, post, random_weights(seed, pre, post), rule)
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


def require_finite(values: Array, learning_rate: float, steps: int) -> Array:
    """Returns `values`, unless they show that learning has diverged."""
    if not np.isfinite(values).all():
        raise DivergedError(
            f"learning diverged: the weights overflowed within {steps * DT:g} s "
            f"at learning_rate = {learning_rate:g}"
        )
    return values


def solved_weights(built: Mapping[Any, Any], connection: nengo.Connection) -> Array:
    """The full matrix `e_j · d_i / r` that a decoded connection stands for."""
    post = connection.post_obj
    return built[post].encoders @ built[connection].weights / post.radius
