"""The paper's neurons, and the least-squares weights that learning is compared with."""

import nengo
from threadpoolctl import ThreadpoolController

from hpes.tasks.seeds import nengo_seed, stream
from hpes.tasks.signals import Array, ball_points, unit_pointers

_MEMBRANE = {"tau_rc": 0.02, "tau_ref": 0.002}  # seconds
_AT_REST = {"voltage": nengo.dists.Choice([0])}
NEURON_TYPES = {
    "LIF": nengo.LIF(**_MEMBRANE, initial_state=_AT_REST),  # the paper's
    "AdaptiveLIF": nengo.AdaptiveLIF(**_MEMBRANE, initial_state=_AT_REST),
    "PoissonLIF": nengo.PoissonSpiking(nengo.LIFRate(**_MEMBRANE)),
    "RegularLIF": nengo.RegularSpiking(nengo.LIFRate(**_MEMBRANE)),
}
"""All have the same tuning curves, so κ means the same for each. Types whose rate has no ceiling,
such as rectified linear neurons, are left out: the unsupervised term makes them diverge."""

MAX_RATES = (200, 400)  # Hz

on_one_thread = ThreadpoolController().wrap(limits=1)
"""As in a search's workers. NumPy's and SciPy's threads fight over small matrices, and the order
of their sums could move a spike."""


def n_eval_points(dimensions: int) -> int:
    """The number of points on which the paper solves decoders."""
    return min(500 * dimensions, 5000)


def population(
    name: str,
    seed: int,
    neurons_per_dimension: int,
    dimensions: int,
    radius: float = 1.0,
    intercepts: tuple[float, float] = (-1.0, 1.0),
    neuron_type: str = "LIF",
) -> nengo.Ensemble:
    """The neurons' tuning is drawn here, so that it is known before Nengo builds them."""
    rng, n = stream(seed, name), neurons_per_dimension * dimensions
    return nengo.Ensemble(
        n,
        dimensions,
        radius=radius,
        encoders=unit_pointers(rng, n, dimensions),
        intercepts=rng.uniform(*intercepts, n),
        max_rates=rng.uniform(*MAX_RATES, n),
        eval_points=ball_points(rng, n_eval_points(dimensions), dimensions),
        neuron_type=NEURON_TYPES[neuron_type],
        label=name,
        seed=nengo_seed(seed, name),
    )


def full_weights(decoders: Array, post: nengo.Ensemble) -> Array:
    """The matrix `e_j · d_i / r` that decoding into `post` stands for."""
    return post.encoders @ decoders / post.radius
