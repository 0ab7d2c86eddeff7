"""Seeing which of the user's files code loads and reads, through Python's audit events."""

import contextlib
import functools
import os
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from contextvars import ContextVar
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any

from hpes.provenance.inputs import DataFile, Folders, Inputs, SourceFile, read_data, read_source
from hpes.provenance.libraries import file_of, is_library_file

_SYSTEM_FOLDERS = ("/dev/", "/etc/", "/proc/", "/run/", "/sys/", "/usr/lib/", "/usr/share/")
_CACHES = ("hpes.engine", "linecache", "matplotlib.font_manager", "nengo.cache", "numba.")
"""Modules that read only files of their own making, or source to quote in a traceback."""

_WRITING = os.O_WRONLY | os.O_TRUNC | os.O_CREAT
_SPAWNING = {"os.fork", "os.posix_spawn", "os.system", "subprocess.Popen"}

_observers: list[Observer] = []  # no context variable, so that it is heard from every thread
_busy = ContextVar("busy", default=False)


class Observer:
    def __init__(self, folders: Folders) -> None:
        self._folders = folders
        self._started = time.time() - 0.02  # a file's times come from a coarser clock
        self._sources: dict[str, str] = {}
        self._read: set[str] = set()
        self._written: set[str] = set()
        self._updatable: set[str] = set()
        self._spawned = False

    def hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _SPAWNING:
            self._spawned = True
        elif event == "exec":
            self.loaded(getattr(arguments[0], "co_filename", ""))
        elif event == "os.rename":
            self._opened(arguments[1], os.O_WRONLY)
        else:
            self._opened(arguments[0], arguments[2])

    def loaded(self, file: str) -> None:
        if file.endswith(".py") and not is_library_file(file := str(Path(file).absolute())):
            with contextlib.suppress(OSError, SyntaxError, ValueError):
                self._sources[file] = read_source(file)

    def _opened(self, given: Any, flags: int) -> None:
        if isinstance(given, int):
            return
        opened = os.fsdecode(given)
        file = str(Path(opened).absolute())
        if file.startswith(_SYSTEM_FOLDERS) or is_library_file(file):
            return
        if "__pycache__" in file:
            if file.endswith(".pyc") and not is_library_file(source_from_cache(file)):
                # Bytecode can miss an edit that was made within a second. Python then reads the
                # source instead.
                raise FileNotFoundError(file)
        elif not _caller().startswith(_CACHES):
            location = self._folders.location(opened)
            (self._written if flags & _WRITING else self._read).add(location)
            if flags & os.O_RDWR:
                self._updatable.add(location)

    def inputs(self, known: Mapping[str, DataFile], also_read: Iterable[str] = ()) -> Inputs:
        """What was seen. `known` spares reading a file again."""
        inputs = Inputs(written=self._written)
        read_source_files = any(location.endswith(".py") for location in self._read)
        names = module_paths() if self._sources or read_source_files else {}
        for file, text in self._sources.items():
            location = self._folders.location(file)
            own_name = Path(file).name if location.startswith((".", "/")) else location
            inputs.sources[names.get(file, own_name)] = SourceFile(location, text)
        loaded = {os.path.normpath(file) for file in [*self._sources, *names]}
        for location in self._read.union(also_read) - self._written:
            path = self._folders.path(location)
            with contextlib.suppress(OSError):
                # The run may have written to it, or a program that the run started.
                could_write = self._spawned or location in self._updatable
                is_output = could_write and path.stat().st_mtime >= self._started
                if path.is_file() and not is_output and os.path.normpath(path) not in loaded:
                    inputs.data[location] = read_data(path, known.get(location))
        return inputs


@contextlib.contextmanager
def observing(folders: Folders) -> Iterator[Observer]:
    listen()
    _observers.append(Observer(folders))
    try:
        yield _observers[-1]
    finally:
        _observers.pop()


@functools.cache
def listen() -> None:
    """A hook cannot be removed, so it is added once, and does nothing while nobody observes."""
    events = {"open", "exec", "os.rename", *_SPAWNING}

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if _observers and event in events and not _busy.get():
            with _busy.set(True):
                _observers[-1].hear(event, arguments)

    sys.addaudithook(hook)


def module_paths() -> dict[str, str]:
    """For each imported module's file: its path from the folder that it was imported from."""
    paths = {}
    for name, module in sys.modules.copy().items():
        if file := file_of(module):
            depth = name.count(".") + 1 + file.endswith("__init__.py")
            paths[file] = "/".join(file.split("/")[-depth:])
    return paths


def _caller() -> str:
    """The nearest module on the stack that is not Python's own, NumPy's or this package."""
    frame = sys._getframe(1)
    while frame.f_back:
        name = str(frame.f_globals.get("__name__"))
        package = name.partition(".")[0]
        is_plumbing = package in sys.stdlib_module_names or name.startswith(("numpy.", __name__))
        if name in _CACHES or not is_plumbing:
            return name
        frame = frame.f_back
    return ""
