"""Slow work that every trial would repeat, done once in the process that trials are forked from.

That is importing libraries and compiling with Numba, neither of which changes a result.
"""

import contextlib
import os
import re
import sys
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from hpes.provenance.inputs import Inputs
from hpes.provenance.libraries import file_of, is_library_file, library_versions, own_modules
from hpes.task import Task
lazy from hpes.engine import warm_up as warm_up_engine
lazy from hpes.engine.running import numba_steps
lazy from hpes.provenance.memory import Reach

_SIMULATOR = "hpes.engine.simulator"


@dataclass(frozen=True)
class RepeatedWork:
    """What a trial did that the next would do again."""

    modules: list[str]
    libraries: dict[str, str] = field(default_factory=dict)
    compiled: list[tuple[int, Any]] = field(default_factory=list)
    """For each function that Numba compiled: its index among the user's, and its signature."""
    nodes: list[tuple[int, bool, bool]] = field(default_factory=list)
    """The same for each that the simulator has compiled a call to."""


def expected_work(inputs: Inputs) -> RepeatedWork:
    """A guess that spares the first trial. What it misses is learned from that trial."""
    texts = [*inputs.program.values(), *(file.text for file in inputs.sources.values())]
    simulates = any(re.search(r"\bhpes\b.*\b(Simulator|function_task)\b", text) for text in texts)
    return RepeatedWork(["numpy.random", *[_SIMULATOR] * simulates])


def _with_fixed_globals(functions: list[Any], task: Task) -> list[Any]:
    """Numba takes globals for constants, so one that trials may set must be compiled by each."""
    trial = Reach(task)
    if trial.names & {"exec", "globals", "setattr", "vars"}:
        return []
    reaches = [(function, Reach(function)) for function in functions]
    return [f for f, own in reaches if not (own.has_arrays or own.names & trial.assigned)]


class WarmUp:
    def __init__(self, task: Task) -> None:
        namespaces = map(vars, [sys.modules["__main__"], *own_modules().values()])
        values = (value for namespace in namespaces for value in namespace.values())
        jitted = [value for value in values if type(value).__name__ == "CPUDispatcher"]
        self._functions = _with_fixed_globals(jitted, task) if jitted else []
        self._note_state()

    def _note_state(self) -> None:
        self._modules = set(sys.modules)
        self._settings = dict(os.environ), list(sys.path)
        self._signatures = [len(function.signatures) for function in self._functions]
        self._nodes = self._compiled_nodes()

    def _compiled_nodes(self) -> set[tuple[int, bool, bool]]:
        keys = numba_steps.COMPILED if self._functions and _SIMULATOR in sys.modules else ()
        return {(self._functions.index(f), t, x) for f, t, x in keys if f in self._functions}

    def repeated_work(self) -> RepeatedWork | None:
        """Called in a trial's process, at its end."""
        new = []
        if len(sys.modules) != len(self._modules):
            new = [name for name in sys.modules.copy() if name not in self._modules]
        compiled = [
            (index, signature)
            for index, function in enumerate(self._functions)
            for signature in function.signatures[self._signatures[index] :]
        ]
        nodes = sorted(self._compiled_nodes() - self._nodes)
        if not (new or compiled or nodes):
            return None
        # A trial may set a variable, or extend the path, for the sake of an import.
        is_plain = (dict(os.environ), sys.path) == self._settings
        files = {name: file_of(sys.modules.get(name)) for name in new if is_plain}
        modules = [name for name, file in files.items() if file and is_library_file(file)]
        return RepeatedWork(modules, library_versions(new), compiled, nodes)

    def do(self, work: RepeatedWork) -> None:
        """Whatever fails here will fail in the trial too, where it belongs."""
        for name in work.modules:
            with contextlib.suppress(Exception, SystemExit):
                import_module(name)
        for index, signature in work.compiled:
            with contextlib.suppress(Exception):
                self._functions[index].compile(signature)
        for index, takes_time, takes_input in work.nodes:
            numba_steps.native_call(self._functions[index], takes_time, takes_input)
        if _SIMULATOR in work.modules:
            with contextlib.suppress(Exception):
                warm_up_engine()
        self._note_state()
