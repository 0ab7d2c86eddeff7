"""The normal equations of an ensemble's decoders, without ever holding all of its rates."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate, chain, pairwise

import numpy as np

from hpes.engine.building.kernels import arranging, cholesky, strips, sums
from hpes.engine.building.kernels.calls import call, new_memory, run
from hpes.engine.building.kernels.cholesky import BAND
from hpes.engine.building.kernels.strips import BLOCK, STRIP
from hpes.engine.building.tuning import Tuning
from hpes.engine.kernels.jit import LANES

type Steps = Iterator[list[bytes]]
"""Each step is a list of kernel calls that may run side by side."""

LARGE = 2000
"""From this many neurons, one ensemble has work enough for several threads."""
PRODUCTS_A_CALL = 2**33
"""About a tenth of a second, so that Ctrl-C is noticed."""
RATES_AT_ONCE = 2**18
"""For neuron types whose rates NumPy computes."""


class NormalEquations:
    """(AᵀA + λI) X = AᵀY, for an ensemble's rates A and the targets Y, each a row for each point.

    λ is the variance of the noise, `reg` times the highest rate, summed over the points. With
    `only_firing`, a neuron has noise only where it fires. Each sum is taken in one order, by one
    thread, so `threads` changes no bit of any result.
    """

    def __init__(
        self,
        tuning: Tuning,
        points: np.ndarray,
        targets: np.ndarray,
        reg: float,
        only_firing: bool,
        threads: int = 1,
    ) -> None:
        self._tuning, self._noise = tuning, (reg, 0 if only_firing else len(points))
        self._points = np.ascontiguousarray(points, np.float64)
        self._targets = np.ascontiguousarray(targets, np.float64)
        self._threads = threads = threads if tuning.n >= LARGE else 1
        self._rows = rows = _rounded_up(tuning.n, LANES)
        self._columns = columns = rows + _rounded_up(targets.shape[1], LANES)
        self._strips, tallest, dimensions = -(-columns // STRIP), -(-rows // STRIP), points.shape[1]
        self._results = np.full((targets.shape[1], tuning.n + 1), -1.0)
        self._scratch = BLOCK * (STRIP + rows + dimensions) + LANES
        self._indices = _rounded_up((columns + BLOCK * rows) // LANES + 2, LANES)
        sizes = {
            "gram": (self._strips * tallest - tallest * (tallest - 1) // 2) * STRIP**2,
            "tuning": tallest * STRIP * (dimensions + 2),
            "highest": threads * LANES,
            "firing": threads * rows,
            "solution": (rows + 1) * LANES,
            "places": rows,  # what comes before starts as zeros
            "pivots": rows,
            "ridges": rows,
            "lines": rows * (dimensions + 1) + 2 * LANES,
            "scratch": threads * self._scratch,
            "indices": threads * self._indices,
        }
        *starts, self.memory_size = accumulate(sizes.values(), initial=0)
        self._at = dict(zip(sizes, starts, strict=True))

    @property
    def is_quick(self) -> bool:
        """Whether `calls` can do all the work, in less time than a user would notice."""
        is_short = len(self._points) * self._rows**2 <= PRODUCTS_A_CALL and self._tuning.n < LARGE
        return is_short and self._tuning.curve.parameters is not None

    def calls(self) -> bytes:
        """What `solve` does, to be run later, for as long as this object lasts."""
        return b"".join(chain(*self._summing(np.empty(0)), *self._solving()))

    def solve(self) -> None:
        memory = new_memory(self.memory_size)
        self._run(chain(self._summing(memory), self._solving()), memory)

    def solution(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Xᵀ and each target's root mean square error, once solved. None if no neuron fires."""
        return None if self._results[0, -1] < 0 else (self._results[:, :-1], self._results[:, -1])

    def matrices(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """AᵀA, the diagonal of λI and AᵀY, as plain arrays."""
        self._run(self._summing(memory := new_memory(self.memory_size)), memory)
        rows, start = self._rows, self._at["gram"]
        whole = np.zeros((_rounded_up(rows, STRIP), self._strips * STRIP))
        for left in range(0, self._strips * STRIP, STRIP):
            strip = whole[: left + STRIP, left : left + STRIP]
            strip[...] = memory[start : (start := start + strip.size)].reshape(strip.shape)
        upper, places = np.triu(whole[:rows, :rows]), self._places(memory)
        square = (upper + np.triu(upper, 1).T)[places][:, places]
        projected = whole[places, rows : rows + self._targets.shape[1]]
        return square, memory[self._at["ridges"] + places], projected

    def _places(self, memory: np.ndarray) -> np.ndarray:
        """Each neuron's column."""
        return memory[self._at["places"] :][: self._tuning.n].view(np.int64)

    def _summing(self, memory: np.ndarray) -> Steps:
        at, tuning, rows, targets = self._at, self._tuning, self._rows, self._targets
        yield [call(strips.clear, "d", 1, 0, at["places"])]
        if neuron := tuning.curve.parameters:
            size = _rounded_up(PRODUCTS_A_CALL // rows**2 + 1, BLOCK)
            own = at["tuning"], at["places"], at["indices"], at["lines"]
            curves = (each.ctypes.data for each in (tuning.encoders, tuning.gain, tuning.bias))
            numbers = neuron[0], tuning.radius, *tuning.encoders.shape
            yield [call(arranging.arrange, "dqqdddd", 4, *own, *curves, *numbers)]
        else:
            size = _rounded_up(RATES_AT_ONCE // rows + 1, BLOCK)
            self._places(memory)[:] = np.arange(tuning.n)
        highest = -np.inf
        for first in range(0, len(targets), size):
            inputs = self._points[first : first + size]
            if not neuron:
                inputs = np.ascontiguousarray(tuning.rates(inputs), np.float64)
                highest = max(highest, inputs.max())
            given = inputs.ctypes.data, targets[first:].ctypes.data, *(neuron or (-1, 0, 0, 0))
            sizes = *inputs.shape, targets.shape[1], rows, self._columns
            yield [self._share(part, *given, *sizes) for part in range(self._threads)]
        if not neuron:  # all of its rates may be negative
            memory[at["highest"] :][:LANES] = highest
        noted = at["highest"], at["firing"]
        yield [call(cholesky.regularise, "ddd", 3, at["ridges"], *noted, *self._noise, rows)]

    def _share(self, part: int, *arguments: float) -> bytes:
        at = self._at
        counts = at["highest"] + part * LANES, at["firing"] + part * self._rows
        scratch = at["scratch"] + part * self._scratch, at["indices"] + part * self._indices
        own = at["gram"], *counts, *scratch, at["tuning"]
        return call(sums.accumulate, "ddddqddd", 6, *own, *arguments, part, self._threads)

    def _solving(self) -> Steps:
        at, rows, threads, targets = self._at, self._rows, self._threads, self._targets
        own = at["gram"], at["pivots"], at["ridges"], at["firing"]

        def factorise(*bounds: int) -> bytes:
            return call(cholesky.factorise, "dddd", 4, *own, rows, *bounds)

        stride = BAND // STRIP * threads
        for first, last in pairwise([*range(0, self._strips, stride), self._strips]):
            if top := first * STRIP:
                yield [factorise(0, top, first + part, last, threads) for part in range(threads)]
            yield [factorise(top, rows, first, last, 1)]
        pointers = at["solution"], *own, at["places"], self._results.ctypes.data
        given = targets.ctypes.data, self._tuning.n, *targets.shape, rows
        yield [call(cholesky.substitute, "dddddqdd", 6, *pointers, *given)]

    def _run(self, steps: Iterable[list[bytes]], memory: np.ndarray) -> None:
        with ThreadPoolExecutor(self._threads) as pool:  # which starts a thread only when asked
            for first, *others in steps:
                started = [pool.submit(run, each, memory) for each in others]
                run(first, memory)
                for future in started:
                    future.result()


def _rounded_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple
