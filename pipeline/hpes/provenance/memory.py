"""What an objective from a script or a notebook reaches in its program's memory.

This is found by reflection, which can miss a change and can see a false one. So when a value
differs, running stored trials again decides whether that matters.
"""

import argparse
import contextlib
import dis
import functools
import hashlib
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields, is_dataclass
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

lazy import numpy as np

from hpes.provenance.libraries import is_module, is_own

PYTHON = "(the version of Python)"
"""The label of the version that digests of code hold for."""

CODE = "code "
"""It starts the digest of a function, as opposed to that of a value."""

_PLAIN = (str, bytes, int, float, complex, range, type(None))
_LAYOUT = {"NOP", "NOT_TAKEN", "EXTENDED_ARG"}
_BOOKKEEPING = {"__dict__", "__doc__", "__firstlineno__", "__module__", "__weakref__", "_abc_impl"}

type Parts = Iterator[str | memoryview]


class Reach:
    """The user's functions, classes and values that an objective can lead to."""

    def __init__(self, objective: Any) -> None:
        self.functions: list[FunctionType] = []
        self.modules: dict[str, ModuleType] = {}
        self.names: set[str] = set()
        """The global names and attributes that those functions mention."""
        self.assigned: set[str] = set()
        """Those of them that the functions assign to."""
        self.has_arrays = False
        self._digests: dict[str, list[str]] = defaultdict(list)
        self._code: dict[str, list[str]] = defaultdict(list)
        self._seen: dict[Any, Any] = {}
        self._waiting: list[tuple[str, Parts]] = [("the objective", self._parts(objective))]
        while self._waiting:
            label, parts = self._waiting.pop()
            # Users' objects can do anything when they are looked at, or be nested too deeply.
            with contextlib.suppress(Exception):
                self._digests[label].append(_digest(parts))
            if not self._waiting:
                for module in list(self.modules.values()):
                    self._add_globals(vars(module), self.names)

    @property
    def digests(self) -> dict[str, str]:
        """By the name of each function, class or variable."""
        digests = {label: _digest(sorted(each)) for label, each in self._digests.items()}
        code = {f"{label}()": CODE + _digest(sorted(each)) for label, each in self._code.items()}
        return digests | code | {PYTHON: sys.implementation.cache_tag}

    def _is_new(self, key: Any, value: Any) -> bool:
        is_new = key not in self._seen
        self._seen[key] = value  # holding it keeps its id from being reused
        return is_new

    def _add_globals(self, namespace: dict[str, Any], names: Iterable[str]) -> None:
        for name in sorted(namespace.keys() & names):
            if not name.startswith("__") and self._is_new((id(namespace), name), namespace):
                label = _qualified(namespace.get("__name__"), name)
                self._waiting.append((label, self._parts(namespace[name])))

    def _parts(self, value: Any) -> Parts:
        """What a value's behaviour rests on. A function or class gives its name, and is queued."""
        kind = type(value)
        if issubclass(kind, _PLAIN):
            yield repr(value)
        elif is_module(value):
            if is_own(value):
                self.modules[value.__name__] = value
            yield value.__name__
        elif isinstance(value, FunctionType | type) and _is_own_code(value):
            label = _qualified(value.__module__, value.__qualname__)
            if self._is_new(id(value), value):
                self._waiting.append((label, self._definition(label, value)))
            yield label
        elif kind is tuple or self._is_new(id(value), value):
            contents = _contents(value)
            if contents is None:
                self.has_arrays |= hasattr(kind, "__array__")
                yield from _opaque(value)
                return
            digests = [_digest(self._parts(item)) for item in contents]
            # How hpes arranges a task's parts may change with any release.
            if not kind.__module__.startswith("hpes."):
                yield from sorted(digests) if isinstance(value, set | frozenset) else digests

    def _definition(self, label: str, value: FunctionType | type) -> Parts:
        if isinstance(value, type):
            members = vars(value).items()
            own = {k: v for k, v in members if k not in _BOOKKEEPING and not _is_generated(k, v)}
            yield from self._parts([value.__bases__, own])
            return
        self.functions.append(value)
        steps = list(instructions(value.__code__))
        self.names.update(name for step, name in steps if step.endswith(("ATTR", "FROM")))
        self.assigned.update(name for step, name in steps if step in ("STORE_GLOBAL", "STORE_ATTR"))
        self.names.update(used := [name for step, name in steps if step == "LOAD_GLOBAL"])
        self._add_globals(value.__globals__, used)
        imported = [sys.modules.get(name) for step, name in steps if step == "IMPORT_NAME"]
        self.modules |= {
            module.__name__: module for module in imported if module and is_own(module)
        }
        for name, cell in zip(value.__code__.co_freevars, value.__closure__ or (), strict=True):
            self._waiting.append((name, self._parts(cell)))
        self._code[label].append(_digest([repr(steps)]))
        yield from self._parts([value.__defaults__, value.__kwdefaults__])


def instructions(code: CodeType) -> Iterator[tuple[str, Any]]:
    """Code as it runs, whatever its docstring, its layout and its place in a file."""
    steps = [step for step in dis.get_instructions(code) if step.opname not in _LAYOUT]
    for step in steps:
        if isinstance(step.argval, CodeType):
            yield from instructions(step.argval)
        elif step.jump_target is not None:
            yield step.opname, sum(other.offset < step.jump_target for other in steps)
        elif isinstance(step.argval, frozenset):
            yield step.opname, sorted(map(repr, step.argval))
        else:
            yield step.opname, step.argval


def _contents(value: Any) -> Iterable[Any] | None:
    """The values within a value, or None if it is a library's own business."""
    match value:
        case list() | tuple() | set() | frozenset():
            return value
        case dict():
            return value.items()
        case functools.partial():
            return value.func, value.args, value.keywords
        case MethodType():
            return value.__func__, value.__self__
        case property():
            return [value.fget]
        case functools.cached_property():
            return [value.func]
        case type() | FunctionType():
            return [value.__wrapped__] if hasattr(value, "__wrapped__") else None
    if type(value).__name__ == "cell":
        return [] if "empty" in repr(value) else [value.cell_contents]
    if _is_own_code(type(value)) or isinstance(value, SimpleNamespace | argparse.Namespace):
        slots = [getattr(value, name, None) for name in getattr(type(value), "__slots__", ())]
        return [type(value), getattr(value, "__dict__", None), slots]
    if is_dataclass(value):
        return [getattr(value, each.name) for each in fields(value)]
    if isinstance(value, classmethod | staticmethod) or "__wrapped__" in _attributes(value):
        return [value.__wrapped__]  # such as Numba's wrappers
    return None


def _attributes(value: Any) -> Mapping[str, Any]:
    return getattr(value, "__dict__", {})


def _opaque(value: Any) -> Parts:
    if isinstance(value, type | FunctionType):
        yield value.__name__
    elif type(value).__module__.startswith(("numpy", "pandas")) and hasattr(value, "__array__"):
        array = np.ascontiguousarray(value)
        yield f"{array.dtype} {array.shape}"
        yield repr(array.tolist()) if array.dtype.hasobject else array.view(np.uint8).data
    elif " at 0x" not in (text := repr(value)):
        yield text


def _is_own_code(value: FunctionType | type) -> bool:
    """A decorator's wrapper can claim any module, so a function goes by its globals."""
    name = value.__module__ if isinstance(value, type) else value.__globals__.get("__name__")
    return name == "__main__" or name not in sys.modules or is_own(sys.modules[name])


def _is_generated(name: str, member: Any) -> bool:
    """Such as a dataclass's record of its fields."""
    return name.startswith("__") and (name.startswith("__annotat") or not callable(member))


def _qualified(module: str | None, name: str) -> str:
    return name if module in (None, "__main__") else f"{module}.{name}"


def _digest(parts: Iterable[str | memoryview]) -> str:
    state = hashlib.sha256()
    for part in parts:
        state.update(part.encode(errors="replace") + b"\0" if isinstance(part, str) else part)
    return state.hexdigest()[:16]
