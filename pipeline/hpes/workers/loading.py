"""Finding the task that a config or a command line names. A store never names code to load."""

import contextlib
import glob
import inspect
import logging
import sys
import traceback
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module, invalidate_caches
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from hpes import tasks
from hpes.errors import UserError, suggest
from hpes.provenance.inputs import DataFile, Folders, Inputs, digest, read_data
from hpes.provenance.libraries import library_versions, own_modules, version_of
from hpes.provenance.observing import observing
from hpes.provenance.sources import literals
from hpes.task import Objective, Task
lazy from hpes.provenance.memory import Reach
lazy from hpes.provenance.program import edited_since_start, program_files

logger = logging.getLogger(__name__)

_BUILT_IN_LIBRARIES = ("hpes", "nengo", "numba", "numpy", "scipy")


@dataclass(frozen=True)
class Source:
    """Where a task comes from."""

    reference: str
    """A built-in task's name, `file.py:name` or `package.module:name`."""
    folder: Path = field(default_factory=Path.cwd)
    objective: Objective | Task | None = None
    """A task that exists only in the memory of a script or a notebook."""
    patterns: Sequence[str] = ()
    """Of files that the objective reads in ways that cannot be observed."""

    @property
    def built_in(self) -> bool:
        return self.objective is None and ":" not in self.reference

    @property
    def file(self) -> Path | None:
        where = self.reference.rpartition(":")[0]
        return (self.folder / Path(where).expanduser()).resolve() if where.endswith(".py") else None

    @property
    def absolute_reference(self) -> str | None:
        """What a config in any folder could call the task, if anything."""
        if self.objective is not None:
            return None
        return f"{self.file}:{self.reference.rpartition(':')[2]}" if self.file else self.reference


@dataclass(frozen=True, eq=False)
class Model:
    """A task that has been loaded, with all that its runs start from."""

    source: Source
    task: Task
    folders: Folders
    inputs: Inputs
    """The code and data that are known before any run."""
    declared: list[str]
    """The locations of the files that the source's patterns match."""
    modules: dict[str, ModuleType] = field(default_factory=own_modules)
    path: list[str] = field(default_factory=lambda: list(sys.path))
    nengo_was_imported: bool = field(default_factory=lambda: "nengo" in sys.modules)
    """If so, the program may have changed Nengo's defaults."""

    @property
    def version(self) -> str:
        """As a study shows it: the task's own version and, for a user's task, a digest."""
        own = "" if self.source.built_in else self.inputs.code_digest()
        return "+".join(filter(None, [self.task.version, own]))

    def declared_version(self, shown: str) -> str:
        """The task's own version, out of what a study shows."""
        return shown if self.source.built_in else shown.rpartition("+")[0]

    def install(self) -> None:
        """Two models may each have a `helpers.py`, so a process is given to one."""
        _remove_own_modules()
        sys.modules.update(self.modules)
        sys.path[:] = self.path


def load_model(source: Source) -> Model:
    """A task that is given by name is read afresh from its files, as a worker would read it."""
    folders = Folders(source.file.parent if source.file else source.folder, Path.cwd())
    patterns = [
        folders.location(str(source.folder / Path(p).expanduser())) for p in source.patterns
    ]
    declared, matches = _declared_data(patterns, folders)
    if source.built_in:
        versions = {name: version_of(name) or "" for name in _BUILT_IN_LIBRARIES}
        inputs = Inputs(data=matches, patterns=patterns, libraries=versions)
        return Model(source, _built_in(source.reference), folders, inputs, declared)
    if source.objective is not None:
        task, reach = as_task(source.objective), Reach(source.objective)
        inputs = Inputs({}, reach.names, matches, libraries=library_versions(sys.modules))
        inputs.patterns, inputs.memory = patterns, reach.digests
        inputs.program, inputs.entry = program_files(source.objective, reach)
        return Model(source, task, folders, inputs, declared)

    earlier = _remove_own_modules()
    invalidate_caches()
    try:
        with observing(folders) as observer:
            task = _import_task(source)
        inputs = observer.inputs(matches)
        inputs.update(Inputs(data=matches, libraries=library_versions(sys.modules)))
        inputs.patterns = patterns
        inputs.used_names, inputs.entry = {task.name.rpartition(":")[2]}, task.name
        model = Model(source, task, folders, inputs, declared)
    finally:
        _remove_own_modules()
        sys.modules.update(earlier)
    _refuse_lost_values(model, earlier)
    return model


def load_task(source: Source) -> Task:
    return load_model(source).task


def as_task(found: Any, name: str | None = None) -> Task:
    if isinstance(found, Task):
        return replace(found, name=name or found.name)
    name = name or getattr(found, "__name__", None) or type(found).__name__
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
    return Task(name, "", found)


def _import_task(source: Source) -> Task:
    where, _, attribute = source.reference.rpartition(":")
    if path := source.file:
        if not path.is_file():
            raise UserError(f"task {source.reference}: there is no file {path}")
        name, module = path.name, _run_file(path)
    else:
        _put_first_on_path(source.folder)
        with _blaming(where):
            name, module = where, import_module(where)
    if not hasattr(module, attribute):
        public = [key for key, value in vars(module).items() if _could_be_task(value, module)]
        raise UserError(f"{where} has no function {attribute!r}; {suggest(attribute, public)}")
    return as_task(getattr(module, attribute), f"{name}:{attribute}")


def _declared_data(patterns: list[str], folders: Folders) -> tuple[list[str], dict[str, DataFile]]:
    """The files that match; and a digest of each, and of each pattern's list of them."""
    locations: list[str] = []
    data: dict[str, DataFile] = {}
    for pattern in patterns:
        folder = folders.working if pattern.startswith("./") else folders.model
        names = glob.glob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207
        found = {
            name: read_data(folder / name) for name in sorted(names) if (folder / name).is_file()
        }
        if not found:
            raise UserError(f"inputs: no file matches {pattern!r} in {folder}")
        listing = digest(repr(list(found)))
        data |= found | {f"the list of files that match {pattern}": DataFile(listing)}
        locations += found
    return locations, data


def _remove_own_modules() -> dict[str, ModuleType]:
    return {name: sys.modules.pop(name) for name in own_modules()}


def _refuse_lost_values(model: Model, earlier: dict[str, ModuleType]) -> None:
    """Those that this program has set in modules that the task has now imported afresh."""
    texts = {model.folders.path(file.location): file.text for file in model.inputs.sources.values()}
    for module in model.modules.keys() & earlier.keys():
        file, was, now = earlier[module].__file__, earlier[module], model.modules[module]
        for name, written in literals(texts.get(Path(file or ""), "")).items():
            value = getattr(was, name, written)
            is_plain = isinstance(value, str | int | float) and getattr(now, name) == written
            if is_plain and value != written and file:
                problem = (
                    f"this program has {module}.{name} = {value!r}, but {model.task.name} is given "
                    f"by name, and so is read afresh with {written!r}. To search with this "
                    "program's values, give hpes.search the function itself"
                )
                if not edited_since_start(file):
                    raise UserError(problem)
                logger.warning("The file may have been edited: %s.", problem)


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


def _put_first_on_path(folder: Path) -> None:
    sys.path[:] = [str(folder), *(entry for entry in sys.path if entry != str(folder))]


def _run_file(path: Path) -> ModuleType:
    _put_first_on_path(path.parent)
    name = f"_hpes_{path.stem}" if path.stem in sys.modules else path.stem  # such as `random.py`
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
