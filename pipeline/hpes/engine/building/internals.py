"""Every use that building makes of Nengo's private names. A test notices if they change."""

from collections.abc import Mapping
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from nengo.builder import Signal


def rebound(module: ModuleType, substitutes: Mapping[str, Any]) -> dict[str, Any]:
    """Copies of a module's functions that see `substitutes` in place of its global names.

    They behave as Nengo's do because they are Nengo's, and the module itself is left alone.
    """
    names = dict(vars(module))
    for name, value in names.items():
        if isinstance(value, FunctionType) and value.__globals__ is vars(module):
            # Code of its own, since the interpreter specialises code for the globals that it sees.
            names[name] = FunctionType(value.__code__.replace(), names, name, value.__defaults__)
    names |= {name: value for name, value in substitutes.items() if name in names}
    return names


def home(function: Any) -> str:
    """The module in which a function was written, whatever its decorators claim."""
    return getattr(function, "__globals__", {}).get("__name__", "")


def signal(
    initial_value: Any = None, shape: Any = None, name: str | None = None, readonly: bool = False
) -> Signal:
    """`Signal(...)`, without the checks that a new array or a plain one cannot fail."""
    if initial_value is None:
        return unchecked_signal(np.zeros(shape), name, readonly)
    plain = type(initial_value) is np.ndarray and initial_value.flags.c_contiguous
    if plain and shape is None and not np.count_nonzero(np.isnan(initial_value)):
        return unchecked_signal(initial_value, name, readonly)
    return Signal(initial_value, shape, name, readonly=readonly)


def unchecked_signal(values: np.ndarray, name: str | None, readonly: bool) -> Signal:
    view = values.view()
    view.setflags(write=False)
    return _assembled(name, view, None, 0, readonly)


def sliced(whole: Signal, part: slice) -> Signal:
    """`whole[part]`."""
    values = whole.initial_value
    if part == slice(None):
        return whole
    if whole.is_view or values.ndim != 1 or not (indices := range(values.size)[part]):
        return whole[part]
    name, start = f"{whole.name}[{(part,)}]", indices.start * values.itemsize
    return _assembled(name, values[part], whole, start, whole.readonly)


def _assembled(name: str | None, view: np.ndarray, base: Any, start: int, readonly: bool) -> Signal:
    made = object.__new__(Signal)
    made._name, made._initial_value, made._base = name, view, base
    made._offset, made._readonly = start, readonly
    return made
