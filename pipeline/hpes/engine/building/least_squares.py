"""The normal equations of an ensemble's decoders, without ever holding all of its rates."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import numpy as np

from hpes.engine.building import kernels
from hpes.engine.building.kernels import BAND, BLOCK, STRIP
from hpes.engine.building.tuning import Tuning
from hpes.engine.kernels.jit import LANES

LARGE = 2000
"""From this many neurons, one ensemble has work enough for several threads."""
PRODUCTS_A_CALL = 2**33
"""About a tenth of a second, so that Ctrl-C is noticed."""
RATES_AT_ONCE = 2**18
"""For neuron types whose rates NumPy computes."""


class Silent(ValueError):
    """No neuron fires at any of the points."""


class NormalEquations:
    """AᵀA X = AᵀY, for an ensemble's rates A and the targets Y, both with a row for each point.

    Each sum is taken in one order, by one thread, so `threads` changes no bit of any result.
    """

    def __init__(
        self, tuning: Tuning, points: np.ndarray, targets: np.ndarray, threads: int = 1
    ) -> None:
        self._tuning, self._targets = tuning, targets
        self._threads = threads if tuning.n >= LARGE else 1
        self._rows = _rounded_up(tuning.n, LANES)
        self._columns = self._rows + _rounded_up(targets.shape[1], LANES)
        self._strips, tallest = -(-self._columns // STRIP), -(-self._rows // STRIP)
        squares = tallest * (tallest + 1) // 2 + (self._strips - tallest) * tallest
        self._gram = _aligned(np.zeros, squares * STRIP**2)
        self._places: Any = slice(tuning.n)
        """Each neuron's column."""
        self.highest, self._firing = self._accumulate(points)
        """The highest rate."""

    @property
    def firing(self) -> np.ndarray:
        """The number of points at which each neuron fires."""
        return self._firing[self._places]

    def solve(self, ridge: float | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """X, and each target's root mean square error, once `ridge` is added to the diagonal.

        It factorises AᵀA in place, and so can be called only once.
        """
        rows, width, threads = self._rows, self._columns - self._rows, self._threads
        silent = int((self._firing != 0).argmax()) // LANES * LANES
        ridges = np.ones(rows)
        ridges[self._places] = ridge
        common = self._gram, np.empty(rows), ridges, silent, rows

        def above_the_diagonal(part: int) -> None:
            kernels.factorise(*common, 0, first * STRIP, first + part, last, threads)

        stride = BAND // STRIP * threads if rows >= LARGE else self._strips
        for first, last in pairwise([*range(0, self._strips, stride), self._strips]):
            if first:
                self._in_parts(above_the_diagonal)
            kernels.factorise(*common, first * STRIP, rows, first, last, 1)
        solution, explained = _aligned(np.zeros, rows * width), np.empty(width)
        kernels.substitute(solution, explained, *common, self._columns)
        n_targets = self._targets.shape[1]
        decoders = solution.reshape(rows, width)[self._places, :n_targets]
        return decoders, self.errors(explained[:n_targets])

    def errors(self, explained: np.ndarray) -> np.ndarray:
        """Root mean square errors, from ‖Y‖² − ‖Y − AX‖² of the first targets."""
        targets = self._targets[:, : len(explained)]
        squares = np.vecdot(targets.T, targets.T) - explained
        return np.sqrt(np.maximum(squares, 0) / len(targets))

    def matrices(self) -> tuple[np.ndarray, np.ndarray]:
        """AᵀA and AᵀY, as plain arrays."""
        rows, start = self._rows, 0
        whole = np.zeros((_rounded_up(rows, STRIP), self._strips * STRIP))
        for left in range(0, self._strips * STRIP, STRIP):
            strip = whole[: left + STRIP, left : left + STRIP]
            strip[...] = self._gram[start : (start := start + strip.size)].reshape(strip.shape)
        upper = np.triu(whole[:rows, :rows])
        square = upper + np.triu(upper, 1).T
        projected = whole[self._places, rows : rows + self._targets.shape[1]]
        return square[self._places][:, self._places], projected

    def _accumulate(self, points: np.ndarray) -> tuple[float, np.ndarray]:
        tuning, targets, parts = self._tuning, self._targets, self._threads
        rows, columns = self._rows, self._columns
        if (neuron := tuning.curve.parameters) is None:
            table = neuron = np.zeros(1)
            tuned, size = 0, _rounded_up(RATES_AT_ONCE // rows + 1, BLOCK)
        else:
            table = self._arrange(threshold=neuron[0])
            tuned, size = rows, _rounded_up(PRODUCTS_A_CALL // rows**2 + 1, BLOCK)
        dimensions, peaks, firing = (
            points.shape[1],
            np.zeros((parts, LANES)),
            np.zeros((parts, columns)),
        )
        highest: list[float] = []

        def add(part: int) -> None:
            scratch = _aligned(np.empty, BLOCK * (STRIP + rows) + LANES)
            indices = np.empty(columns // LANES + BLOCK * rows // LANES + 2, np.int64)
            results = self._gram, peaks[part], firing[part], scratch, indices
            sizes = count, dimensions, rows, tuned, columns, part, parts
            kernels.accumulate(*results, padded, table, neuron, given, *sizes)

        for first in range(0, len(points), size):
            count = len(some := points[first : first + size])
            padded = np.zeros((count + LANES, dimensions))
            padded[:count] = some
            given = np.zeros((count, columns - tuned))
            given[:, rows - tuned :][:, : targets.shape[1]] = targets[first : first + size]
            if not tuned:
                rates = given[:, : tuning.n] = tuning.rates(some)
                highest.append(rates.max())
            self._in_parts(add)
        if not np.count_nonzero(firing[0, :rows]):
            raise Silent
        return max(highest or peaks[0].tolist()), firing[0, :rows]

    def _arrange(self, threshold: float) -> np.ndarray:
        """Puts the neurons that fire least first: a column is multiplied by those after it."""
        tuning = self._tuning
        n, dimensions = tuning.encoders.shape
        lines = np.empty((n, dimensions + 1))
        slopes = np.multiply(tuning.encoders, tuning.gain[:, None], out=lines[:, :-1])
        lines[:, -1] = (tuning.bias - threshold) / tuning.radius
        lines /= np.sqrt(np.vecdot(slopes, slopes) + 1e-100)[:, None]
        self._places, order = np.empty(n, np.int64), lines[:, -1].argsort(kind="stable")
        nearest = np.empty(LANES + 1, np.int64), np.empty(LANES + 1)
        kernels.group(self._places, *nearest, lines, order, n, dimensions)
        table = _aligned(np.zeros, _rounded_up(n, STRIP) * (dimensions + 2))
        curves = tuning.encoders, tuning.gain, tuning.bias
        kernels.arrange(table, self._places, *curves, n, dimensions)
        return table

    def _in_parts(self, work: Callable[[int], None]) -> None:
        if self._threads == 1:
            return work(0)
        with ThreadPoolExecutor(self._threads - 1) as pool:
            others = pool.map(work, range(1, self._threads))
            work(0)
            list(others)
        return None


def _rounded_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def _aligned(allocate: Callable[[int], np.ndarray], size: int) -> np.ndarray:
    """Starts on a cache line, so that no register's load spans two."""
    memory = allocate(size + LANES)
    return memory[-memory.ctypes.data // memory.itemsize % LANES :][:size]
