"""`sim.signals`: the current values of Nengo's signals, wherever the engine keeps them."""

from typing import Any

import numpy as np
from nengo.builder import Signal
from nengo.builder.signal import SignalDict
from nengo.exceptions import SignalError

from hpes.engine.compiling.context import Context
from hpes.engine.compiling.instructions import Block


def view_of(base: np.ndarray, signal: Signal) -> np.ndarray:
    """The part of `base`, the value of `signal.base`, that is `signal`."""
    if not signal.is_view:
        return base.reshape(signal.shape)
    strides = [stride * base.itemsize for stride in signal.elemstrides]
    start = base.reshape(-1)[signal.elemoffset :]
    return np.lib.stride_tricks.as_strided(start, signal.shape, strides)


class LiveSignals(SignalDict):
    """Views of the engine's memory, for the operators that run in Python."""

    def __init__(self, context: Context, current: set[Block]) -> None:
        super().__init__()
        self._context, self._current = context, current

    def __contains__(self, signal: Any) -> bool:
        in_model = isinstance(signal, Signal) and bool(self._context.users.get(signal.base))
        return in_model or super().__contains__(signal)

    def __getitem__(self, signal: Signal) -> Any:
        context = self._context
        if not context.users.get(signal.base):  # made by an operator's own `init_signals`
            return super().__getitem__(signal)
        if signal.sparse:
            if not super().__contains__(signal):
                data = signal.initial_value
                dict.__setitem__(
                    self, signal, data.allocate() if hasattr(data, "allocate") else data
                )
            return super().__getitem__(signal)
        if context.is_constant(signal):
            return signal.initial_value
        block = context.blocks.get(signal.base)
        if block not in self._current:
            raise SignalError(
                f"{signal.name} was optimised away. Probe it, or pass optimize=False to the "
                "simulator, which keeps all but deltas and the inner states of synapses."
            )
        return view_of(block.values, signal)


class Signals(LiveSignals):
    """The user's view, in which learned weights can also be read and assigned."""

    def __getitem__(self, signal: Signal) -> Any:
        if (matrix := self._context.learned.get(signal.base)) is None:
            return super().__getitem__(signal)
        if not signal.is_view:
            return matrix.read()
        part = view_of(matrix.read().copy(), signal)
        part.setflags(write=False)
        return part

    def __setitem__(self, signal: Signal, values: Any) -> None:
        if (matrix := self._context.learned.get(signal)) is None:
            super().__setitem__(signal, values)
        else:
            matrix.write(values)
