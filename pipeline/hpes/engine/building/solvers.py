"""Nengo's regularised solvers, worked out from the normal equations alone."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from nengo.solvers import LstsqL2, LstsqL2nz, LstsqMultNoise, LstsqNoise, NnlsL2, NnlsL2nz
from nengo.utils.least_squares_solvers import Cholesky
lazy from scipy.optimize import nnls

from hpes.engine.building.kernels.calls import new_memory, run
from hpes.engine.building.least_squares import NormalEquations
from hpes.engine.building.tuning import Tuning

type Solution = tuple[np.ndarray, dict[str, np.ndarray]] | None
"""Decoders with a row for each target and measures with an element for each, or None if silent."""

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
    """Whether a `Batch` takes this solver, so that one call can serve several connections."""
    is_plain = type(solver) in (LstsqL2, LstsqL2nz) or (
        type(solver) in (NnlsL2, NnlsL2nz) and not solver.weights
    )
    return is_plain and forgives_rounding(solver, n_neurons)


class System(NamedTuple):
    """A solver that can be shared, and what it is to be given."""

    solver: Any
    tuning: Tuning
    points: np.ndarray
    targets: np.ndarray

    def equations(self, targets: np.ndarray, threads: int) -> NormalEquations:
        noise = self.solver.reg, type(self.solver) in (LstsqL2nz, NnlsL2nz)
        return NormalEquations(self.tuning, self.points, targets, *noise, threads)


class Batch:
    """Systems that are solved together. For most, `solve` needs the interpreter only once."""

    def __init__(self, systems: list[System], threads: int = 1) -> None:
        self._systems, self._threads, self._size = systems, threads, 0
        self._quick: dict[int, NormalEquations] = {}
        self._others: dict[int, Solution] = {}
        for index, system in enumerate(systems):
            is_linear = _is_ours(system) and type(system.solver) in (LstsqL2, LstsqL2nz)
            if is_linear and (equations := system.equations(system.targets, threads)).is_quick:
                self._quick[index] = equations
                self._size = max(self._size, equations.memory_size)
        self._calls = b"".join(equations.calls() for equations in self._quick.values())

    def solve(self) -> None:
        if self._calls:
            run(self._calls, new_memory(self._size))
        for index, system in enumerate(self._systems):
            if index not in self._quick:
                self._others[index] = _solved_alone(system, self._threads)

    def solutions(self) -> Iterator[Solution]:
        for index in range(len(self._systems)):
            yield _solution(self._quick[index]) if index in self._quick else self._others[index]


def _is_ours(system: System) -> bool:
    if type(system.solver) is LstsqL2:
        # With few points, Nengo's solver factorises the smaller matrix of points by points.
        return system.tuning.n <= max(2 * len(system.points), 200)
    return system.tuning.curve.parameters is not None  # they treat negative rates each its own way


def _solved_alone(system: System, threads: int) -> Solution:
    if not _is_ours(system):
        if not (rates := system.tuning.rates(system.points)).any():
            return None
        decoders, info = system.solver(rates, system.targets)
        return decoders.T, {name: values for name, values in info.items() if name != "time"}
    if type(system.solver) in (NnlsL2, NnlsL2nz):
        return _nonnegative(system, threads)
    (equations := system.equations(system.targets, threads)).solve()
    return _solution(equations)


def _solution(equations: NormalEquations) -> Solution:
    return None if (found := equations.solution()) is None else (found[0], {"rmses": found[1]})


def _nonnegative(system: System, threads: int) -> Solution:
    """Like Nengo, this fits the normal equations of the targets' positive parts."""
    targets = np.asarray(system.targets, np.float64)
    both = np.hstack([targets, np.maximum(targets, 0)])
    gram, ridges, projected = system.equations(both, threads).matrices()
    if not gram.any():
        return None
    of_whole, of_positive = projected.T.reshape(2, -1, len(gram))
    regularised = gram + np.diag(ridges)
    rows, residuals = zip(*(nnls(regularised, each) for each in of_positive), strict=True)
    decoders = np.array(rows)
    squares = np.vecdot(targets.T, targets.T) - np.vecdot(decoders, 2 * of_whole - decoders @ gram)
    errors = np.sqrt(np.maximum(squares, 0) / len(targets))
    return decoders, {"rmses": errors, "residuals": np.array(residuals)}
