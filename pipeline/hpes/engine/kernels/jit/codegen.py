"""Compiles a kernel with Numba. The engine's uses of Numba's private options are here."""

from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any

import numba
import numpy as np
from llvmlite import binding
from numba import types

from hpes.engine.kernels.jit.cache import target_machine

_OPTIONS = {"error_model": "numpy", "_nrt": False}  # no exceptions, and no counting of references


def object_code(function: FunctionType, kinds: list[Any], symbol: str) -> bytes:
    """Code whose one export, `symbol`, takes a pointer to `function`'s arguments.

    Each of `kinds` is `int`, `float`, or the NumPy type code of what a pointer points to.
    """
    numbers = {int: types.int64, float: types.float64}
    arguments = [numbers.get(k) or types.CPointer(numba.from_dtype(np.dtype(k))) for k in kinds]
    body = _jitted(function)

    def entry(packed: Any) -> None:
        body(*packed[0])

    compiled = numba.cfunc(types.void(types.CPointer(types.Tuple(arguments))), **_OPTIONS)(entry)
    module = binding.parse_assembly(compiled.inspect_llvm())
    for value in *module.functions, *module.global_variables:
        if value.name == compiled.native_name:
            value.name = symbol
        elif not value.is_declaration:
            value.linkage = "internal"

    machine = target_machine()
    builder = binding.create_pass_builder(machine, binding.create_pipeline_tuning_options())
    passes = binding.create_new_module_pass_manager()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, builder)
    for value in module.functions:
        if value.is_declaration and value.name.lower().startswith(("numba", "nrt", "__svml")):
            raise TypeError(f"The kernel {function.__name__} must not allocate memory or raise")
    return machine.emit_object(module)


def _is_compiled(value: Any) -> bool:
    """Whether it is a kernel or marked `inline`."""
    return type(getattr(value, "body", None)) is FunctionType


@cache
def _jitted(function: FunctionType) -> Callable[..., Any]:
    """`function` for Numba, which sees through neither lazy imports nor our decorators."""
    scope = function.__globals__
    used = {name: eval(name, scope) for name in function.__code__.co_names if name in scope}
    used |= {name: _jitted(value.body) for name, value in used.items() if _is_compiled(value)}
    copy = FunctionType(function.__code__, used | {"__name__": function.__module__})
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(copy)
