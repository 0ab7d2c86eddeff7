"""`sim.signals`: the current values of Nengo's signals, wherever the engine keeps them."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from nengo.builder import Signal
from nengo.builder.signal import SignalDict
from nengo.exceptions import SignalError

from hpes.engine.compiling.context import Context, view_of
from hpes.engine.compiling.instructions import Block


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
        if (block := context.blocks.get(signal.base)) in self._current:
            values = view_of(block.values, signal)
            values.setflags(write=not context.is_constant(signal))
            return values
        if signal.sparse or context.is_constant(signal):
            return context.value(signal)
        raise SignalError(
            f"{signal.name} was optimised away. Probe it, or pass optimize=False to the "
            "simulator, which keeps all but deltas and the inner states of synapses."
        )


class Mirror:
    """A plain copy of a signal that kernels keep in a form of their own."""

    def __init__(self, read: Callable[[], np.ndarray], write: Callable[[np.ndarray], None]) -> None:
        self._read, self._write = read, write
        self._values = np.array(read(), order="C")
        self._synced = self._values.copy()
        self._root: np.ndarray | None = None
        self.views: dict[Signal, Any] = {}

    def root(self) -> np.ndarray:
        """The `base` of every view that the user gets or makes, so it lives as long as they do."""
        if self._root is None:
            self._root = np.frombuffer(self._values.reshape(-1).data, self._values.dtype)
        return self._root

    def apply_edits(self) -> None:
        for signal, view in self.views.items():
            if signal.sparse and not np.may_share_memory(view.data, self._values):
                del self.views[signal]
                raise SignalError(f"{signal.name} is sparse: change only its `data`, in place")
        if not np.array_equal(self._values, self._synced):
            self._write(self._values.copy())
            self._synced[...] = self._values

    def refresh(self) -> None:
        self._synced[...] = self._values[...] = self._read()

    def release(self) -> bool:
        """Forgets the views that the user has dropped. Returns whether that is all of them."""
        held = WeakValueDictionary({None: self.root(), **self.views})
        self._root, self.views = None, {}
        self.views = {signal: view for signal, view in held.items() if signal is not None}
        self._root = held.get(None)
        return self._root is None


class Signals(LiveSignals):
    """The user's view. As in Nengo, an array follows the simulation, and a write to it acts.

    Fixed and learned matrices are handed out as mirrors, which are compared and refreshed only for
    as long as the user holds them. `on_mirrors` is told whether there are any.
    """

    def __init__(
        self, context: Context, current: set[Block], on_mirrors: Callable[[bool], None]
    ) -> None:
        super().__init__(context, current)
        self._on_mirrors = on_mirrors
        self._mirrors: dict[Signal, Mirror] = {}
        self._unlocked: set[Signal] = set()

    def __getitem__(self, signal: Signal) -> Any:
        context, base = self._context, signal.base
        matrix = context.learned.get(base)
        if matrix and matrix.is_live and signal is base:
            return matrix.read()
        if not (matrix or (context.users.get(base) and context.is_constant(base))):
            return super().__getitem__(signal)

        self._on_mirrors(True)
        if base not in self._mirrors:
            read = matrix.read if matrix else partial(self._fixed_values, base)
            write = matrix.write if matrix else partial(context.edit, base)
            self._mirrors[base] = Mirror(read, write)
        mirror = self._mirrors[base]
        if signal.sparse and signal not in mirror.views:
            mirror.views[signal] = context.value(signal).copy()
            mirror.views[signal].data = mirror.root()
        elif signal not in mirror.views:
            view = mirror.views[signal] = view_of(mirror.root(), signal)
            view.setflags(write=bool(matrix) or signal in self._unlocked)
        return mirror.views[signal]

    def __setitem__(self, signal: Signal, values: Any) -> None:
        if matrix := self._context.learned.get(signal):
            matrix.write(values)
            if signal in self._mirrors:
                self._mirrors[signal].refresh()
        else:
            super().__setitem__(signal, values)

    def __iter__(self) -> Iterator[Signal]:
        """The whole signals that have not been optimised away."""
        context = self._context
        for signal in [each for each, users in context.users.items() if users]:
            is_kept = context.blocks.get(signal) in self._current or signal in context.learned
            if is_kept or context.is_constant(signal):
                yield signal

    def __len__(self) -> int:
        return sum(1 for _ in self)

    # Those of `dict` would look at its own entries, of which there are none.
    get, items, keys, values = Mapping.get, Mapping.items, Mapping.keys, Mapping.values

    def sync(self) -> None:
        """Passes the user's writes on to the kernels, and what was learned on to the user."""
        for base, mirror in [*self._mirrors.items()]:
            mirror.apply_edits()
            if not base.sparse:
                self._unlocked -= mirror.views.keys()
                self._unlocked |= {s for s, view in mirror.views.items() if view.flags.writeable}
            if mirror.release():
                del self._mirrors[base]
            elif base in self._context.learned:
                mirror.refresh()
        self._on_mirrors(bool(self._mirrors))

    def _fixed_values(self, base: Signal) -> np.ndarray:
        values = self._context.value(base)
        return values.data if base.sparse else values
