"""Lets the compiled loop call a function that the user has compiled with Numba."""

from collections.abc import Callable
from typing import Any

import numba
from numba import types
from numba.core.errors import NumbaError
from numba.extending import overload

from hpes.engine.kernels.jit.native import doubles_at
from hpes.engine.kernels.python import INPUT, IS_STAGED, N_INPUTS, N_OUTPUTS, STAGED, TIME

_REAL = types.Float, types.Integer, types.Boolean

COMPILED: dict[tuple[Any, bool, bool], Any] = {}
"""By the arguments of `native_call`. It also keeps the code alive."""


def native_call(function: Any, takes_time: bool, takes_input: bool) -> int:
    """The address of a kernel that calls `function`, or 0 if Numba cannot make one."""
    if (key := (function, takes_time, takes_input)) not in COMPILED:
        COMPILED[key] = _compile(*key)
    return COMPILED[key].address if COMPILED[key] else 0


def _compile(function: Any, takes_time: bool, takes_input: bool) -> Any:
    def entry(call: Any) -> None:
        staged, n_outputs = doubles_at(call[STAGED]), call[N_OUTPUTS]
        x = numba.carray(doubles_at(call[STAGED] + 8 * n_outputs), call[N_INPUTS])
        for j in range(len(x)):
            x[j] = doubles_at(call[INPUT])[j]
        t = doubles_at(call[TIME])[0] if takes_time else 0.0
        try:
            if takes_time and takes_input:  # Numba compiles only the branch that applies
                call[IS_STAGED] = _stage(function(t, x), staged, n_outputs)
            elif takes_time:
                call[IS_STAGED] = _stage(function(t), staged, n_outputs)
            else:
                call[IS_STAGED] = _stage(function(x), staged, n_outputs)
        except Exception:
            call[IS_STAGED] = False

    try:
        return numba.cfunc(types.void(types.CPointer(types.int64)))(entry)
    except NumbaError:
        return None


def _stage(value: Any, staged: Any, n: int) -> bool:
    """Copies a result to `staged[:n]`. Returns whether it fits."""
    raise NotImplementedError("only compiled code calls this")


@overload(_stage, strict=False)
def _stage_by_type(value: Any, staged: Any, n: Any) -> Callable[..., bool] | None:
    def nothing(value: Any, staged: Any, n: int) -> bool:
        return n == 0

    def number(value: Any, staged: Any, n: int) -> bool:
        for j in range(n):
            staged[j] = value
        return True

    def sequence(value: Any, staged: Any, n: int) -> bool:
        if len(value) != n and n > 0:
            return False
        for j in range(n):
            staged[j] = value[j]
        return True

    is_sequence = isinstance(value, types.UniTuple | types.List) or getattr(value, "ndim", 0) == 1
    if is_sequence and isinstance(value.dtype, _REAL):
        return sequence
    return nothing if value is types.none else number if isinstance(value, _REAL) else None
