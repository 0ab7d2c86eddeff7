"""Finding the task that a config or a command line names. A store never names code to load."""

import contextlib
import functools
import inspect
import pickle
import platform
import sys
import traceback
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from importlib import import_module, metadata
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

lazy import cloudpickle

from hpes import tasks
from hpes.errors import UserError, suggest
from hpes.task import Objective, Task
from hpes.workers import fingerprints


@dataclass(frozen=True)
class Source:
    """All that another process on this machine needs to load a task."""

    reference: str
    """A built-in task's name, `file.py:name` or `package.module:name`."""
    folder: Path = field(default_factory=Path.cwd)
    pickled: bytes | None = field(default=None, repr=False)
    """A task that exists only in the memory of a script or a notebook."""

    @property
    def built_in(self) -> bool:
        return self.pickled is None and ":" not in self.reference

    @property
    def file(self) -> Path | None:
        where = self.reference.rpartition(":")[0]
        return (self.folder / Path(where).expanduser()).resolve() if where.endswith(".py") else None

    @property
    def absolute_reference(self) -> str | None:
        """What a config in any folder could call the task, if anything."""
        if self.pickled is not None:
            return None
        return f"{self.file}:{self.reference.rpartition(':')[2]}" if self.file else self.reference


def load_task(source: Source) -> Task:
    if source.pickled is not None:
        return pickle.loads(source.pickled)
    if source.built_in:
        return _built_in(source.reference)
    where, _, attribute = source.reference.rpartition(":")
    if path := source.file:
        if not path.is_file():
            raise UserError(f"task {source.reference}: there is no file {path}")
        version = fingerprints.source_fingerprint(path, path.parent)
        name, module = path.name, _run_file(path)
    else:
        _add_to_path(source.folder)
        with _blaming(where):
            name, module = where, import_module(where)
        version = fingerprints.module_fingerprint(module)
    if not hasattr(module, attribute):
        public = [key for key, value in vars(module).items() if _could_be_task(value, module)]
        raise UserError(f"{where} has no function {attribute!r}; {suggest(attribute, public)}")
    return _as_task(getattr(module, attribute), f"{name}:{attribute}", version)


def task_from_object(objective: Objective | Task) -> Task:
    name = objective.name if isinstance(objective, Task) else getattr(objective, "__name__", None)
    version = fingerprints.object_fingerprint(objective)
    return _as_task(objective, name or type(objective).__name__, version)


def pickle_task(task: Task) -> bytes:
    try:
        return cloudpickle.dumps(task)
    except (pickle.PicklingError, TypeError) as error:
        raise UserError(
            f"{task.name} uses something that cannot be sent to another process ({error}); "
            "create that inside the function"
        ) from None


@functools.cache
def package_versions() -> dict[str, str]:
    packages = ("hpes", "nengo", "numba", "numpy", "scipy", "hyperopt")
    return {"python": platform.python_version()} | {p: metadata.version(p) for p in packages}


def shared_code() -> dict[str, str]:
    """What two machines must share, beyond the task's version, to give the same results."""
    code = {name: package_versions()[name] for name in ("hpes", "nengo")}
    return code | {"the source of the tasks and the engine": fingerprints.simulation_fingerprint()}


def _built_in(name: str) -> Task:
    if task := tasks.find(name.strip().lower()):
        return task
    if name.endswith(".py"):
        hint = f'name the function too, as in "{name}:objective"'
    else:
        hint = suggest(name, [*tasks.NAMES, "my_model.py:objective"])
    raise UserError(f"unknown task {name!r}; {hint}")


def _could_be_task(value: Any, module: ModuleType) -> bool:
    own_function = inspect.isfunction(value) and value.__module__ == module.__name__
    return own_function or isinstance(value, Task)


def _as_task(found: Any, name: str, version: str) -> Task:
    if isinstance(found, Task):
        return replace(found, name=name, version=f"{found.version}+{version}")
    if not callable(found):
        raise UserError(f"{name} is of type {type(found).__name__}, not a function")
    try:
        signature = inspect.signature(found)
        signature.bind({}, 0)
    except TypeError:
        raise UserError(
            f"{name} takes {signature}, but an objective must take (params, seed)"
        ) from None
    except ValueError:  # compiled functions may have no signature to check
        pass
    return Task(name, version, found)


def _add_to_path(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))


def _run_file(path: Path) -> ModuleType:
    """Runs the source itself: cached bytecode can miss an edit that was made within a second."""
    _add_to_path(path.parent)
    taken = getattr(sys.modules.get(path.stem), "__file__", None) != str(path)
    name = f"_hpes_{path.stem}" if path.stem in sys.modules and taken else path.stem
    module = module_from_spec(spec_from_file_location(name, path))  # type: ignore[arg-type]
    sys.modules[module.__name__] = module
    with _blaming(str(path)):
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


@contextlib.contextmanager
def _blaming(where: str) -> Iterator[None]:
    """Makes whatever goes wrong in importing a user's code a message with its line."""
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    except SyntaxError as error:
        place = f"{error.filename or where}, line {error.lineno}"
        raise UserError(f"syntax error in {place}: {error.msg}") from None
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == where]
        cause = f"{type(error).__name__}: {error}"
        raise UserError(f"cannot import {where}{''.join(lines[-1:])}: {cause}") from None
