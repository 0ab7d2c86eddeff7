"""Slow work that every trial would repeat, done once in the process that trials are forked from.

That is importing libraries and compiling with Numba, neither of which changes a result.
"""

import contextlib
import os
import re
import sys
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from hpes.provenance.inputs import Inputs
from hpes.provenance.libraries import file_of, is_library_file, library_versions, own_modules
lazy from hpes.engine import warm_up as warm_up_engine
lazy from hpes.provenance.memory import Reach

_SIMULATOR = "hpes.engine.simulator"


@dataclass(frozen=True)
class RepeatedWork:
    """What a trial did that the next would do again."""

    modules: list[str]
    libraries: dict[str, str]
    compiled: list[tuple[int, Any]]
    """For each function that Numba compiled: its index among the user's, and its signature."""


def expected_work(inputs: Inputs) -> RepeatedWork:
    """A guess that spares the first trial. What it misses is learned from that trial."""
    texts = [*inputs.program.values(), *(file.text for file in inputs.sources.values())]
    simulates = any(re.search(r"\bhpes\b.*\b(Simulator|function_task)\b", text) for text in texts)
    return RepeatedWork(["numpy.random", *[_SIMULATOR] * simulates], {}, [])


class WarmUp:
    def __init__(self) -> None:
        namespaces = map(vars, [sys.modules["__main__"], *own_modules().values()])
        values = (value for namespace in namespaces for value in namespace.values())
        self._functions = [value for value in values if type(value).__name__ == "CPUDispatcher"]
        self._digests = [Reach(function).digests for function in self._functions]
        self._note_state()

    def _note_state(self) -> None:
        self._modules = set(sys.modules)
        self._settings = dict(os.environ), list(sys.path)
        self._signatures = [len(function.signatures) for function in self._functions]

    def repeated_work(self) -> RepeatedWork | None:
        """Called in a trial's process, at its end."""
        new = []
        if len(sys.modules) != len(self._modules):
            new = [name for name in sys.modules.copy() if name not in self._modules]
        compiled = [
            (index, signature)
            for index, function in enumerate(self._functions)
            for signature in function.signatures[self._signatures[index] :]
            # Numba takes globals for constants, so the trial must not have changed any.
            if Reach(function).digests == self._digests[index]
        ]
        if not (new or compiled):
            return None
        # A trial may set a variable, or extend the path, for the sake of an import.
        is_plain = (dict(os.environ), sys.path) == self._settings
        files = {name: file_of(sys.modules.get(name)) for name in new if is_plain}
        modules = [name for name, file in files.items() if file and is_library_file(file)]
        return RepeatedWork(modules, library_versions(new), compiled)

    def do(self, work: RepeatedWork) -> None:
        """Whatever fails here will fail in the trial too, where it belongs."""
        for name in work.modules:
            with contextlib.suppress(Exception, SystemExit):
                import_module(name)
        for index, signature in work.compiled:
            with contextlib.suppress(Exception):
                self._functions[index].compile(signature)
        if _SIMULATOR in work.modules:
            with contextlib.suppress(Exception):
                warm_up_engine()
        self._note_state()
