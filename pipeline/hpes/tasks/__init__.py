"""The built-in tasks: parameters and a seed in, measures out.

Each task's module loads on demand, and Nengo only when something is simulated.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hpes.task import Task

if TYPE_CHECKING:
    from hpes.tasks.functions import function_task

__all__ = ["NAMES", "find", "function_task"]

_HOMES = {
    "transmission": ("functions", "TRANSMISSION"),
    "binding": ("functions", "BINDING"),
    "digits": ("digits", "DIGITS"),
    "unsupervised": ("unsupervised", "UNSUPERVISED"),
    "stdp": ("spike_timing", "STDP"),
    "stdp-frequency": ("spike_timing", "STDP_FREQUENCY"),
}

NAMES = tuple(_HOMES)


def find(name: str) -> Task | None:
    """The built-in task of that name, if there is one."""
    if name not in _HOMES:
        return None
    module, attribute = _HOMES[name]
    return getattr(import_module(f"hpes.tasks.{module}"), attribute)


def __getattr__(name: str) -> Any:
    if name != "function_task":
        raise AttributeError(f"module 'hpes.tasks' has no attribute {name!r}")
    return import_module("hpes.tasks.functions").function_task
