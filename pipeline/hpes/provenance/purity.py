"""Objectives that are plain arithmetic. They can leave nothing behind, so runs may share a process.

Forking one for each run would take them a thousand times as long as the run itself.
"""

import builtins
from types import BuiltinFunctionType, FunctionType
from typing import Any

from hpes.provenance.libraries import is_module
from hpes.provenance.memory import instructions

_IMMUTABLE = (bool, int, float, complex, str, type(None))
_BUILTINS = (
    *(abs, all, any, bool, dict, enumerate, float, int, len, list),
    *(max, min, pow, range, round, sorted, sum, tuple, zip),
)
_EFFECTS = {"STORE_GLOBAL", "STORE_ATTR", "DELETE_GLOBAL", "DELETE_ATTR", "IMPORT_NAME"}


def is_pure(objective: Any) -> bool:
    """Whether all that it can reach is immutable, so that it can alter only what it is given."""
    waiting, attributes = [objective], set[str]()
    functions: set[FunctionType] = set()
    modules = []
    while waiting:
        value = waiting.pop()
        if type(value) is tuple:
            waiting += value
        elif is_module(value):
            modules += [value] * (value not in modules)
        elif type(value) is FunctionType:
            if value not in functions:
                functions.add(value)
                steps = list(instructions(value.__code__))
                if value.__closure__ or any(step in _EFFECTS for step, _ in steps):
                    return False
                attributes.update(name for step, name in steps if step == "LOAD_ATTR")
                scope = vars(builtins) | value.__globals__
                waiting += [scope.get(name) for step, name in steps if step == "LOAD_GLOBAL"]
                waiting += [value.__defaults__, *(value.__kwdefaults__ or {}).values()]
        elif not _is_harmless(value):
            return False
    # A module is as pure as those of its members that the code can name.
    members = (getattr(module, name, None) for module in modules for name in attributes)
    return all(map(_is_harmless, members)) and not any(name[0] == "_" for name in attributes)


def _is_harmless(value: Any) -> bool:
    is_math = type(value) is BuiltinFunctionType and value.__module__ == "math"
    is_constant = type(value) in _IMMUTABLE or type(value).__name__ == "ufunc"
    return is_math or is_constant or any(value is each for each in _BUILTINS)
