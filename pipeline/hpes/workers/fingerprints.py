"""Versions for users' objectives: digests that change with the code, but not with its layout."""

import ast
import dis
import functools
import inspect
import pickle
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields, is_dataclass
from hashlib import blake2b
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

_PACKAGE = Path(__file__).parents[1]
_LIBRARIES = [
    _PACKAGE,
    *(Path(sysconfig.get_path(key)) for key in ("stdlib", "purelib", "platlib")),
]


def digest(parts: Iterable[str | bytes]) -> str:
    state = blake2b(digest_size=6)
    for part in parts:
        state.update(part.encode(errors="replace") if isinstance(part, str) else part)
        state.update(b"\0")
    return state.hexdigest()


def source_fingerprint(path: Path, root: Path, package: str | None = None) -> str:
    """Of a file and the files that it imports from under `root`, or from `package` alone."""
    sources: dict[Path, str] = {}
    waiting = [path]
    while waiting:
        if (file := waiting.pop()) in sources:
            continue
        try:
            tree = ast.parse(file.read_bytes())
        except SyntaxError, ValueError:  # importing it will say so, if it is ever imported
            sources[file] = ""
            continue
        for node in ast.walk(tree):
            waiting.extend(_imported_files(node, file, root, package))
            if isinstance(body := getattr(node, "body", None), list):
                body[:] = [statement for statement in body if not _is_docstring(statement)]
        sources[file] = ast.unparse(tree)
    return digest(sorted(sources.values()))


def _is_docstring(statement: ast.AST) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _imported_files(node: ast.AST, file: Path, root: Path, package: str | None) -> Iterator[Path]:
    if isinstance(node, ast.Import):
        names = [alias.name for alias in node.names]
    elif isinstance(node, ast.ImportFrom):
        names = [f"{node.module or ''}.{alias.name}".lstrip(".") for alias in node.names]
        if 0 < node.level <= len(file.parents):
            root, package = file.parents[node.level - 1], None
    else:
        return
    for parts in (name.split(".") for name in names):
        if package in (None, parts[0]):
            for depth in range(1, len(parts) + 1):
                stem = root.joinpath(*parts[:depth])
                yield from filter(Path.is_file, [stem.with_suffix(".py"), stem / "__init__.py"])


def module_fingerprint(module: ModuleType) -> str:
    """Of a module's source, and of the rest of its package as far as it imports that."""
    file = getattr(module, "__file__", None)
    if file is None or not file.endswith(".py"):
        return module.__name__
    path = Path(file)
    root = path.parents[module.__name__.count(".") + (path.name == "__init__.py")]
    package = module.__name__.partition(".")[0] if _is_library(module) else None
    return source_fingerprint(path, root, package)


def _is_library(module: ModuleType) -> bool:
    file = getattr(module, "__file__", None)
    return file is None or any(Path(file).is_relative_to(folder) for folder in _LIBRARIES)


def object_fingerprint(objective: Any) -> str:
    """Of a function from a script or a notebook, with the helpers and the data that it uses."""
    return digest(_describe(objective, {}))


def _describe(value: Any, seen: dict[int, Any]) -> Iterator[str | bytes]:
    if isinstance(value, str | bytes | int | float | complex | None):
        yield repr(value)
        return
    if id(value) in seen:
        return
    seen[id(value)] = value  # holding it keeps its id from being reused
    yield type(value).__name__
    if isinstance(value, ModuleType):
        yield value.__name__ if _is_library(value) else module_fingerprint(value)
    elif isinstance(value, set | frozenset):
        yield from sorted(map(object_fingerprint, value))
    elif (parts := _parts(value)) is not None:
        for part in parts:
            yield from _describe(part, seen)
    else:
        try:
            yield pickle.dumps(value, protocol=5)
        except pickle.PicklingError, TypeError, AttributeError:
            yield from _describe(getattr(value, "__dict__", None), seen)


def _parts(value: Any) -> Iterable[Any] | None:
    """What a value's behaviour rests on, or None if it is plain data."""
    if isinstance(value, list | tuple):
        return value
    if isinstance(value, Mapping):
        return value.items()
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names]
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, property):
        return [value.fget]
    if inspect.ismethod(value):
        return [value.__func__, value.__self__]
    if inspect.isfunction(value):
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        if _from_library(value):
            return [value.__qualname__, cells]
        used = [value.__globals__.get(name) for name in _global_names(value.__code__)]
        return [value.__code__, value.__defaults__, value.__kwdefaults__, cells, used]
    if inspect.isclass(value):
        if _from_library(value):
            return [value.__qualname__]
        members = vars(value).items()
        own = [m for name, m in members if not name.startswith("_") or inspect.isfunction(m)]
        return [value.__bases__, own]
    if callable(value) and hasattr(value, "__wrapped__"):  # such as Numba's and functools' wrappers
        return [value.__wrapped__]
    if is_dataclass(value):
        return [type(value), *(getattr(value, field.name) for field in fields(value))]
    if not _from_library(type(value)) and hasattr(value, "__dict__"):
        return [type(value), vars(value)]
    return None


def _from_library(value: Any) -> bool:
    module = sys.modules.get(value.__module__)
    return module is not None and module.__name__ != "__main__" and _is_library(module)


def _global_names(code: CodeType) -> Iterator[str]:
    yield from (op.argval for op in dis.get_instructions(code) if op.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _global_names(constant)


@functools.cache
def simulation_fingerprint() -> str:
    """Of the code behind the built-in tasks, for telling one checkout from another."""
    files = [*_PACKAGE.glob("rule.py"), *_PACKAGE.glob("engine/**/*.py")]
    files += _PACKAGE.glob("tasks/**/*.py")
    return digest(file.read_text(encoding="utf-8") for file in sorted(files))
