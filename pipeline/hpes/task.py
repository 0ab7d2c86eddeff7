"""What a task offers to a search. Built-in tasks and users' objectives meet the same contract.

Tasks know nothing of searches, and searches nothing of neurons: both know only this module.
"""

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from os import PathLike, fspath
from typing import Any

Params = dict[str, Any]
"""Parameter values by name, as plain data that JSON can hold."""

Objective = Callable[[Params, int], float | Mapping[str, Any]]
"""`objective(params, seed)` returns a loss, or measures by name.

A measure is a number, a string, a list of numbers (a curve) or a matrix. By default the search
minimises `loss`. The same parameters and seed must give the same measures.
"""

progress_listener: ContextVar[Callable[[float], None]] = ContextVar("progress_listener")


def report_progress(loss: float) -> None:
    """Tells the search what the loss would be if learning ended now. Calling it is optional.

    With `stopping = true`, the call does not return if the run is far behind the best trials at the
    same stage. The run is then stored as `stopped`. Outside a search the call does nothing.

    Args:
        loss: The loss so far. Report it at the same stages of every run.

    Example:
        >>> for _ in range(8):
        ...     sim.run(5)
        ...     hpes.report_progress(recent_error(sim))
    """
    if listener := progress_listener.get(None):
        listener(loss)


def plain(value: Any) -> Any:
    """Tuples, ranges, paths, and NumPy's, pandas's or PyTorch's arrays, as JSON holds them."""
    if isinstance(value, Mapping):
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if isinstance(value, PathLike):
        return fspath(value)
    return value.tolist() if hasattr(value, "tolist") else value


@dataclass(frozen=True)
class Description:
    """What a report may say of a task's parameters and measures. It is stored with a study."""

    labels: dict[str, str] = field(default_factory=dict)
    """Words for a parameter or a measure in a sentence, such as `learning rate κ`."""

    products: dict[str, list[str]] = field(default_factory=dict)
    """The two parameters whose product a derived quantity is."""

    aliases: dict[str, str] = field(default_factory=dict)
    """The derived quantity that a parameter sets directly."""

    loss: str = ""
    """A phrase that says what the loss is."""


def _nothing(params: Params) -> dict[str, Any]:
    return {}


@dataclass(frozen=True)
class Task:
    """An objective, and what a search can know about it. Only the first three fields are needed.

    Example:
        >>> defaults = lambda params: {"neurons": 100} | params
        >>> task = hpes.Task("memory", "1", recall_error, resolve=defaults)
        >>> hpes.search(task, space)
    """

    name: str
    """It names the study by default."""

    version: str
    """Changes whenever the same parameters and seed would give other measures."""

    objective: Objective
    """A function of the parameters and a seed, which returns a loss or measures by name."""

    resolve: Callable[[Params], Params] = dict
    """Checks parameters and returns them with every default filled in, without simulating.

    Raises `UserError`, naming the key and the value. A default that depends on other parameters
    is returned as None, so that a resolved set stays right when a searched value replaces one.
    """

    comparisons: Callable[[Params], dict[str, Params]] = _nothing
    """The points to score beside a winner, on the winner's seeds: label → whole parameters."""

    derived: Callable[[Params], dict[str, float]] = _nothing
    """Quantities that follow from the parameters and are shown with them, such as κS."""

    replay: Callable[[Params, int], Mapping[str, Any]] | None = None
    """Runs the objective again and returns NumPy arrays by name, which are stored with a winner.

    The report draws `time`, `output` and `target` (time × dimensions), `spike_times` and
    `spike_neurons`, and `weights_before` and `weights_after` (post × pre). Each is optional.
    """

    describe: Callable[[Params], Description] = lambda params: Description()
    """Words for the report."""

    check_machine: Callable[[Params], object] = _nothing
    """Raises `UserError` if this machine is too small. It is called only where the run happens."""
