"""Tune learning in a spiking network.

Names are imported on first use: Nengo, Numba, hyperopt and pandas take seconds to load, and most
commands need only some of them.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hpes.errors import UserError
from hpes.task import Task, report_progress

if TYPE_CHECKING:
    from hpes.api import load, objective, search
    from hpes.engine import LearnedWeights, Simulator
    from hpes.rule import HPES
    from hpes.tasks import function_task

__all__ = [
    "HPES",
    "LearnedWeights",
    "Simulator",
    "Task",
    "UserError",
    "function_task",
    "load",
    "objective",
    "report_progress",
    "search",
]

_MODULES = {
    "HPES": "hpes.rule",
    "LearnedWeights": "hpes.engine",
    "Simulator": "hpes.engine",
    "function_task": "hpes.tasks",
    "load": "hpes.api",
    "objective": "hpes.api",
    "search": "hpes.api",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'hpes' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
