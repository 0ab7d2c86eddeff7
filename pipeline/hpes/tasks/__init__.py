"""The built-in tasks: parameters and a seed in, measures out.

`functions` and `digits` teach the one `circuit`, and `experiments` study spiking BCM alone. A task
loads when it is asked for, and Nengo only when something is simulated.
"""

from hpes.task import Task
lazy from hpes.tasks.digits import DIGITS
lazy from hpes.tasks.experiments.spike_timing import STDP, STDP_FREQUENCY
lazy from hpes.tasks.experiments.unsupervised import UNSUPERVISED
lazy from hpes.tasks.functions import BINDING, TRANSMISSION, function_task

__all__ = ["NAMES", "find", "function_task"]

_TASKS = {
    "transmission": lambda: TRANSMISSION,
    "binding": lambda: BINDING,
    "digits": lambda: DIGITS,
    "unsupervised": lambda: UNSUPERVISED,
    "stdp": lambda: STDP,
    "stdp-frequency": lambda: STDP_FREQUENCY,
}

NAMES = tuple(_TASKS)


def find(name: str) -> Task | None:
    """The built-in task of that name, if there is one.

    Args:
        name: One of `NAMES`.

    Example:
        >>> find("binding").objective({"learning_time": 5}, 0)["error"] < 1
        True
    """
    return _TASKS[name]() if name in _TASKS else None
