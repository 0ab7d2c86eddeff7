"""What `nengo.solvers.LstsqL2` gives, without ever holding the rates at every point."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import numpy as np

from hpes.engine.building import kernels
from hpes.engine.building.kernels import BLOCK, STRIP
from hpes.engine.building.tuning import Tuning
from hpes.engine.kernels.jit import LANES

LARGE = 2000
"""From this many neurons, one ensemble has work enough for several threads."""
PRODUCTS_A_CALL = 2**33
"""About a tenth of a second, so that Ctrl-C is noticed."""
RATES_AT_ONCE = 2**18
"""For neuron types whose rates NumPy computes."""
STRIPS_A_ROUND = 8


class Silent(ValueError):
    """No neuron fires at any of the points."""


def solve(
    tuning: Tuning, points: np.ndarray, targets: np.ndarray, reg: float, threads: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """The decoders, a column for each column of `targets`, and the root mean square errors.

    Each sum is taken in one order, by one thread, so `threads` changes no bit of the result.
    """
    system = _NormalEquations(tuning, targets.shape[1], threads if tuning.n >= LARGE else 1)
    highest = system.accumulate(points, targets)
    ridge = len(points) * (reg * highest) ** 2
    decoders, explained = system.solve(ridge)
    squares = np.maximum(np.einsum("ij,ij->j", targets, targets) - explained, 0)
    return decoders, np.sqrt(squares / len(points))


class _NormalEquations:
    def __init__(self, tuning: Tuning, n_targets: int, threads: int) -> None:
        self.tuning, self.n_targets, self.threads = tuning, n_targets, threads
        self.rows = _rounded_up(tuning.n, LANES)
        self.columns = self.rows + _rounded_up(n_targets, LANES)
        self.strips, tallest = -(-self.columns // STRIP), -(-self.rows // STRIP)
        squares = tallest * (tallest + 1) // 2 + (self.strips - tallest) * tallest
        self.gram = _aligned(np.zeros, squares * STRIP**2)
        self.places: Any = slice(tuning.n)
        """Each neuron's column."""

    def accumulate(self, points: np.ndarray, targets: np.ndarray) -> float:
        """Sums Aᵀ[A Y], and returns the highest rate."""
        tuning, rows, columns, parts = self.tuning, self.rows, self.columns, self.threads
        if (neuron := tuning.curve.parameters) is None:
            table = neuron = np.zeros(1)
            tuned, size = 0, _rounded_up(RATES_AT_ONCE // rows + 1, BLOCK)
        else:
            table = self._arrange(threshold=neuron[0])
            tuned, size = rows, _rounded_up(PRODUCTS_A_CALL // rows**2 + 1, BLOCK)
        dimensions, peaks = points.shape[1], np.zeros((parts, LANES))
        extremes: list[float] = []

        def add(part: int) -> None:
            scratch = _aligned(np.empty, BLOCK * (STRIP + rows) + LANES)
            indices = np.empty(columns // LANES + BLOCK * rows // LANES + 2, np.int64)
            memory = self.gram, peaks[part], scratch, indices, padded, table, neuron, given
            kernels.accumulate(*memory, count, dimensions, rows, tuned, columns, part, parts)

        for first in range(0, len(points), size):
            count = len(some := points[first : first + size])
            padded = np.zeros((count + LANES, dimensions))
            padded[:count] = some
            given = np.zeros((count, columns - tuned))
            given[:, rows - tuned :][:, : self.n_targets] = targets[first : first + size]
            if not tuned:
                rates = given[:, : tuning.n] = tuning.rates(some)
                extremes += rates.min(), rates.max()
            self._in_parts(add)
        if not any(extremes := extremes or peaks[0].tolist()):
            raise Silent
        return max(extremes)

    def solve(self, ridge: float) -> tuple[np.ndarray, np.ndarray]:
        rows, width, pivots = self.rows, self.columns - self.rows, np.empty(self.rows)
        common = self.gram, pivots, ridge, rows

        def above_the_diagonal(part: int) -> None:
            kernels.factorise(*common, 0, first * STRIP, first + part, last, self.threads)

        stride = STRIPS_A_ROUND * self.threads if rows >= LARGE else self.strips
        for first, last in pairwise([*range(0, self.strips, stride), self.strips]):
            if first:
                self._in_parts(above_the_diagonal)
            kernels.factorise(*common, first * STRIP, rows, first, last, 1)
        solution, explained = _aligned(np.empty, rows * width), np.empty(width)
        kernels.substitute(solution, explained, *common, self.columns)
        decoders = solution.reshape(rows, width)[self.places, : self.n_targets]
        return decoders, explained[: self.n_targets]

    def _arrange(self, threshold: float) -> np.ndarray:
        """Puts the neurons that fire least first: a column is multiplied by those after it."""
        tuning = self.tuning
        n, dimensions = tuning.encoders.shape
        table = _aligned(np.zeros, _rounded_up(n, STRIP) * (dimensions + 2))
        self.places = np.empty(n, np.int64)
        slopes = np.abs(tuning.gain) * np.sqrt(np.vecdot(tuning.encoders, tuning.encoders))
        order = ((tuning.bias - threshold) / (slopes + 1e-100)).argsort(kind="stable")
        curves = tuning.encoders, tuning.gain, tuning.bias
        kernels.arrange(table, self.places, order, *curves, n, dimensions)
        return table

    def _in_parts(self, work: Callable[[int], None]) -> None:
        if self.threads == 1:
            return work(0)
        with ThreadPoolExecutor(self.threads - 1) as pool:
            others = pool.map(work, range(1, self.threads))
            work(0)
            list(others)
        return None


def _rounded_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def _aligned(allocate: Callable[[int], np.ndarray], size: int) -> np.ndarray:
    """Starts on a cache line, so that no register's load spans two."""
    memory = allocate(size + LANES)
    return memory[-memory.ctypes.data // memory.itemsize % LANES :][:size]
