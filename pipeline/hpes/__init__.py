"""Tune learning in a spiking network.

Names are imported on first use: Nengo, Numba, hyperopt and pandas take seconds to load, and most
commands need only some of them.
"""

from hpes.errors import UserError
from hpes.task import Task, report_progress
lazy from hpes import record, stores, tasks
lazy from hpes.api import load, load_study, objective, search
lazy from hpes.attachments import attach
lazy from hpes.engine import LearnedWeights, Simulator
lazy from hpes.rule import HPES
lazy from hpes.tasks import function_task

__all__ = [
    "HPES",
    "LearnedWeights",
    "Simulator",
    "Task",
    "UserError",
    "attach",
    "function_task",
    "load",
    "load_study",
    "objective",
    "record",
    "report_progress",
    "search",
    "stores",
    "tasks",
]
