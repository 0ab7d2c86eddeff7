"""Nengo's regularised solvers, worked out from the normal equations alone."""

from typing import Any

import numpy as np
from nengo.solvers import LstsqL2, LstsqL2nz, LstsqMultNoise, LstsqNoise, NnlsL2, NnlsL2nz
from nengo.utils.least_squares_solvers import Cholesky
lazy from scipy.optimize import nnls

from hpes.engine.building.least_squares import NormalEquations, Silent
from hpes.engine.building.tuning import Tuning

type Solution = tuple[np.ndarray, dict[str, np.ndarray]]
"""Decoders with a column for each target, and measures with an element for each."""

WORST_CONDITION = 1e8
"""Of neurons / reg². Past it, rounding in another order moves decoders by more than 1e-9."""


def forgives_rounding(solver: Any, n_neurons: int) -> bool:
    """Whether the last bits of the rates are known to leave a solver's result all but the same."""
    if type(solver) in (NnlsL2, NnlsL2nz):
        return n_neurons <= WORST_CONDITION * solver.reg**2
    if type(solver) in (LstsqL2, LstsqL2nz, LstsqNoise, LstsqMultNoise):
        noise = solver.reg if isinstance(solver, LstsqL2) else solver.noise
        return type(solver.solver) is Cholesky and n_neurons <= WORST_CONDITION * noise**2
    return False


def can_share(solver: Any, n_neurons: int) -> bool:
    """Whether `solve` takes this solver, so that one call can serve several connections."""
    is_plain = type(solver) in (LstsqL2, LstsqL2nz) or (
        type(solver) in (NnlsL2, NnlsL2nz) and not solver.weights
    )
    return is_plain and forgives_rounding(solver, n_neurons)


def solve(
    solver: Any, tuning: Tuning, points: np.ndarray, targets: np.ndarray, threads: int = 1
) -> Solution:
    """What the solver gives for the rates at `points`. Raises `Silent` if those are all zero."""
    kind = type(solver)
    if kind is LstsqL2:
        # With few points, Nengo's solver factorises the smaller matrix of points by points.
        is_ours = tuning.n <= max(2 * len(points), 200)
    else:  # the others treat negative rates each in its own way
        is_ours = tuning.curve.parameters is not None
    if not is_ours:
        if not (rates := tuning.rates(points)).any():
            raise Silent
        decoders, info = solver(rates, targets)
        return decoders, {name: values for name, values in info.items() if name != "time"}
    if kind in (NnlsL2, NnlsL2nz):
        both = np.hstack([targets, np.maximum(targets, 0)])
        equations = NormalEquations(tuning, points, both, threads)
        return _nonnegative(equations, _ridge(solver, equations, len(points)))
    equations = NormalEquations(tuning, points, targets, threads)
    decoders, errors = equations.solve(_ridge(solver, equations, len(points)))
    return decoders, {"rmses": errors}


def _ridge(solver: Any, equations: NormalEquations, n_points: int) -> Any:
    """The variance of each neuron's noise, summed over the points at which it has any."""
    variance = (solver.reg * equations.highest) ** 2
    if type(solver) in (LstsqL2, NnlsL2):
        return variance * n_points
    return variance * np.maximum(equations.firing, 1)  # a silent neuron gets 0 with any ridge


def _nonnegative(equations: NormalEquations, ridge: Any) -> Solution:
    """Like Nengo, this fits the normal equations of the targets' positive parts."""
    gram, projected = equations.matrices()
    of_whole, of_positive = np.hsplit(projected, 2)
    regularised = gram + np.diag(np.broadcast_to(ridge, len(gram)))
    columns, residuals = zip(*(nnls(regularised, each) for each in of_positive.T), strict=True)
    decoders = np.column_stack(columns)
    explained = np.sum(decoders * (2 * of_whole - gram @ decoders), axis=0)
    return decoders, {"rmses": equations.errors(explained), "residuals": np.array(residuals)}
