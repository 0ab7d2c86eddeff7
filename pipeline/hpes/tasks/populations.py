"""The paper's neurons, and the least-squares weights that learning is compared with."""

import nengo
import numpy as np
from scipy.linalg import blas, solve
from threadpoolctl import ThreadpoolController

from hpes.tasks.seeds import nengo_seed, stream
from hpes.tasks.signals import Array, ball_points, unit_pointers

NEURON = nengo.LIF(tau_rc=0.02, tau_ref=0.002, initial_state={"voltage": nengo.dists.Choice([0])})
MAX_RATES = (200, 400)  # Hz
REGULARISATION = 0.1  # the noise that decoders expect, as a share of the highest rate
POINTS_AT_ONCE = 500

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
) -> nengo.Ensemble:
    """LIF neurons. Their tuning is drawn here, so that it is known before Nengo builds them."""
    rng, n = stream(seed, name), neurons_per_dimension * dimensions
    return nengo.Ensemble(
        n,
        dimensions,
        radius=radius,
        encoders=unit_pointers(rng, n, dimensions),
        intercepts=rng.uniform(*intercepts, n),
        max_rates=rng.uniform(*MAX_RATES, n),
        eval_points=ball_points(rng, n_eval_points(dimensions), dimensions),
        neuron_type=NEURON,
        label=name,
        seed=nengo_seed(seed, name),
    )


def rates(ensemble: nengo.Ensemble, points: Array) -> Array:
    """The steady firing rates in Hz, a row for each point."""
    gain, bias = NEURON.gain_bias(ensemble.max_rates, ensemble.intercepts)
    return NEURON.rates(points @ ensemble.encoders.T / ensemble.radius, gain, bias)


@on_one_thread
def solve_decoders(ensemble: nengo.Ensemble, points: Array, targets: Array) -> Array:
    """What `nengo.solvers.LstsqL2` gives, a row for each dimension of the targets.

    Nengo holds every neuron's rate at every point, which for binding in 32 dimensions is several
    gigabytes. Summing the normal equations in pieces needs only a matrix of neurons by neurons.
    """
    n = ensemble.n_neurons
    gram, projected, highest = np.zeros((n, n), order="F"), np.zeros((n, targets.shape[1])), 0.0
    for start in range(0, len(points), POINTS_AT_ONCE):
        piece = slice(start, start + POINTS_AT_ONCE)
        activity = rates(ensemble, points[piece])
        gram = blas.dsyrk(1.0, activity.T, 1.0, gram, overwrite_c=True)
        projected += activity.T @ targets[piece]
        highest = max(highest, float(activity.max()))
    if not highest:
        raise ValueError(f"no neuron of {ensemble.label} fires: lower its intercepts or its radius")
    gram[np.diag_indices(n)] += len(points) * (REGULARISATION * highest) ** 2
    return solve(gram, projected, assume_a="pos", overwrite_a=True, check_finite=False).T


def full_weights(decoders: Array, post: nengo.Ensemble) -> Array:
    """The matrix `e_j · d_i / r` that decoding into `post` stands for."""
    return post.encoders @ decoders / post.radius
