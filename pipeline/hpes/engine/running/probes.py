"""Where a probe's samples are kept."""

import math
from collections.abc import Mapping
from typing import Any

import nengo
import numpy as np
from nengo.builder import Signal
from nengo.simulator import SimulationData

from hpes.engine.compiling.context import Context
from hpes.engine.compiling.instructions import Block, PythonCall, aligned_zeros
from hpes.engine.kernels import probes
from hpes.engine.kernels.probes import ADDRESS, COUNT

GROWTH = 8
"""Memory costs nothing until a sample is written to it, and each move to a larger buffer does."""
FEWEST_VALUES = 2**12
MOST_VALUES = 2**27
"""What a probe sets aside before a run has come that far; long runs get interrupted."""


class Recording:
    """The samples of one probe. `log` tells the kernels their address and number."""

    def __init__(self, probe: nengo.Probe, signal: Signal, dt: float) -> None:
        self.signal, self.size = signal, math.prod(signal.shape)
        self.period = 1.0 if probe.sample_every is None else max(probe.sample_every / dt, 1.0)
        self.log = Block.standalone(probes.LOG_SLOTS, np.int64)
        self._log = self.log.values.data
        self._is_transposed = False  # as some learned matrices are; it saves turning each sample
        self._buffer = np.empty((0, self.size))

    def lower(self, context: Context) -> None:
        """Emits the calls that take a sample. They follow all Python calls, which may raise."""
        signal, timing = self.signal, (context.clock, context.side_effects, self.size, self.period)
        if matrix := context.learned.get(signal):
            context.emit(probes.start_sample, self.log, *timing)
            matrix.lower_sample(self.log)
            self._is_transposed = matrix.is_transposed
        elif signal.sparse or signal.dtype.kind != "f":
            reads = [] if signal.sparse else [context.block(signal)]
            reads += context.clock, context.side_effects
            reason = "it probes something other than an array of floats"
            context.step.append(PythonCall(self, reason, reads, [context.side_effects]))
        else:
            context.emit(probes.record, self.log, context.read(signal), *timing)

    def clear(self) -> None:
        """Leaves room for one sample, since a node may call this in the middle of a step."""
        self._move(np.empty((0, self.size)), 1)

    def reserve(self, steps: int) -> int:
        """Makes room for some of the next `steps`, and returns for how many there is room."""
        count = self._log[COUNT]
        if len(self._buffer) < count + 2:
            wanted = max(int(steps / self.period), GROWTH * count, FEWEST_VALUES // self.size)
            extra = min(wanted, max(MOST_VALUES // self.size, count))
            self._move(self._buffer[:count], count + extra + 2)
        return int((len(self._buffer) - count - 1) * self.period)

    def append(self, step: int, sample: Any) -> None:
        if step % self.period < 1:
            self._buffer[self._log[COUNT]] = np.ravel(
                sample.toarray() if self.signal.sparse else sample
            )
            self._log[COUNT] += 1

    def restore(self, samples: np.ndarray) -> None:
        rows = samples.swapaxes(1, 2) if self._is_transposed else samples
        self._move(rows.reshape(-1, self.size), len(rows))

    def samples(self) -> np.ndarray:
        rows, shape = self._buffer[: self._log[COUNT]], self.signal.shape
        if self._is_transposed:
            samples = rows.reshape(len(rows), *shape[::-1]).swapaxes(1, 2)
        else:
            samples = rows.reshape(len(rows), *shape)
        samples = samples.astype(self.signal.dtype, copy=False)
        samples.setflags(write=False)
        return samples

    def _move(self, kept: np.ndarray, capacity: int) -> None:
        # Always new memory: the user may still hold the old samples.
        buffer = aligned_zeros(capacity * self.size)[: capacity * self.size]
        buffer = buffer.reshape(capacity, self.size)
        buffer[: len(kept)] = kept
        # One statement without a call, in which Python sees no interrupt.
        state = buffer, buffer.ctypes.data, len(kept)
        self._buffer, self._log[ADDRESS], self._log[COUNT] = state


class Data(SimulationData):
    """`sim.data`: the samples of each probe, and what was built for each other object."""

    def __init__(self, built: Mapping[Any, Any], recordings: Mapping[Any, Recording]) -> None:
        super().__init__(built)
        self.recordings = recordings

    def __getitem__(self, key: Any) -> Any:
        if key in self.recordings:
            return self.recordings[key].samples()
        return super().__getitem__(key)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy is Nengo's own kind, which needs no simulator."""
        return SimulationData, (dict(self.raw) | {probe: self[probe] for probe in self.recordings},)
