"""A worker's hold on a job, and what becomes of the job when that is lost."""

import time

from hpes.stores.base import Store
from hpes.stores.documents import Header, Job

MAX_ATTEMPTS = 5
"""A job fails when this many workers have died holding it. SIGTERM does not count."""

MAX_CRASHES = 2
"""The same, if the last died by its own doing, as in a segmentation fault."""

MIN_LEASE = 0.5


class Every:
    """Says when something that is done at intervals is due. It is due at first."""

    def __init__(self) -> None:
        self._last = -float("inf")

    def due(self, seconds: float) -> bool:
        now = time.monotonic()
        if now - self._last < seconds:
            return False
        self._last = now
        return True


def retry_or_fail(
    store: Store, header: Header, job: Job, cause: str, *, own_doing: bool = False
) -> None:
    """Deals with a claimed job whose process or worker died."""
    attempts = job.attempts + 1
    if attempts < (MAX_CRASHES if own_doing else MAX_ATTEMPTS):
        store.requeue(header, job, attempts)
    else:
        store.finish(header, job.failed(f"it killed {attempts} workers; the last time, {cause}"))
