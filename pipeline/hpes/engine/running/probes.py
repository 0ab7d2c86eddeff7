"""Where a probe's samples are kept."""

import math
from collections.abc import Mapping
from typing import Any

import nengo
import numpy as np
from nengo.builder import Signal
from nengo.simulator import SimulationData

from hpes.engine.compiling.instructions import Block, aligned_zeros
from hpes.engine.kernels.timing import ADDRESS, COUNT

RESERVED_BYTES = 2**30
"""The most that a probe sets aside before a run has come that far; long runs get interrupted."""


class Recording:
    """The samples of one probe. `log` tells the `record` kernel their address and number."""

    def __init__(self, probe: nengo.Probe, signal: Signal, dt: float) -> None:
        self.signal, self.size = signal, math.prod(signal.shape)
        self.period = 1.0 if probe.sample_every is None else max(probe.sample_every / dt, 1.0)
        self.log = Block.standalone(2, np.int64)
        self.transposed = False
        """Whether samples are kept as learned matrices are, which saves turning each one."""
        self._chunk_rows = 0
        self.clear()

    def clear(self) -> None:
        self.log.data[COUNT] = 0
        self._allocate(self._chunk_rows)  # a node may call this with the chunk under way

    def _allocate(self, capacity: int) -> None:
        # Always new memory: the user may still hold the old samples.
        self._capacity, self._buffer = capacity, aligned_zeros(capacity * self.size)
        self.log.data[ADDRESS] = self._buffer.ctypes.data

    def reserve(self, steps: int, steps_to_come: int) -> None:
        """Makes room for the next `steps`, and while at it for the rest of the run."""
        count = self.log.data.item(COUNT)
        self._chunk_rows = int(steps / self.period) + 1
        needed = count + self._chunk_rows
        if needed > self._capacity:
            rest = min(int(steps_to_come / self.period) + 2, RESERVED_BYTES // (8 * self.size))
            kept = self._buffer[: count * self.size]
            self._allocate(max(needed, count + rest, 2 * count))
            self._buffer[: kept.size] = kept

    def next_due(self, step: int) -> int:
        """The first step after `step` that is sampled, by Nengo's rule."""
        due = max(step + 1, math.ceil((step // self.period + 1) * self.period) - 1)
        while due % self.period >= 1:
            due += 1
        return due

    def append(self, sample: np.ndarray) -> None:
        count = self.log.data.item(COUNT)
        self._rows(count + 1)[count] = sample
        self.log.data[COUNT] += 1

    def restore(self, samples: np.ndarray) -> None:
        self._allocate(len(samples))
        self._rows(len(samples))[...] = samples
        self.log.data[COUNT] = len(samples)

    def samples(self) -> np.ndarray:
        samples = self._rows(self.log.data.item(COUNT)).astype(self.signal.dtype, copy=False)
        samples.setflags(write=False)
        return samples

    def _rows(self, count: int) -> np.ndarray:
        values, shape = self._buffer[: count * self.size], self.signal.shape
        if self.transposed:
            return values.reshape(count, *shape[::-1]).swapaxes(1, 2)
        return values.reshape(count, *shape)


class Data(SimulationData):
    """`sim.data`: the samples of each probe, and what was built for each other object."""

    def __init__(self, built: Mapping[Any, Any], recordings: Mapping[Any, Recording]) -> None:
        super().__init__(built)
        self.recordings = recordings

    def __getitem__(self, key: Any) -> Any:
        if key in self.recordings:
            return self.recordings[key].samples()
        return super().__getitem__(key)
