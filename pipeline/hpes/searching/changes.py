"""Whether a study's code or data has changed since its trials ran."""

from collections.abc import Sequence

from hpes.config.schema import Config
from hpes.stores.base import Store
from hpes.stores.documents import Header, Job
from hpes.task import Task


def changed_inputs(
    store: Store, stored: Header, jobs: Sequence[Job], config: Config, task: Task
) -> list[str]:
    """A phrase for each change that bears on results. `jobs` are the finished, current ones."""
    if stored.definition.task_version == task.version:
        return []
    return [f"the code of {task.name} has changed"]
