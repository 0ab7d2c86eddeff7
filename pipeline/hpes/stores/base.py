"""What every store does: keep studies, and be a queue from which workers claim jobs under a lease.

Every method may be repeated without harm, so a call that an outage cut short is simply made again.
Ages are measured on the store's clock, never on a worker's.
"""

import contextlib
import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import wraps
from typing import Concatenate, Self

from hpes.errors import UserError
from hpes.record import State
from hpes.stores.documents import Claim, Header, Heartbeat, Job, Key, Stage

logger = logging.getLogger(__name__)

RETRY_SECONDS = 0.2
QUIET_SECONDS = 1.0
REMINDER_SECONDS = 60.0


class Outage(UserError):
    """The store does not answer now, but may later."""


class Store(ABC):
    """A context manager, which closes its connection."""

    def __init__(self, name: str, patience: float) -> None:
        self.name = name
        """Where the store is, safe to print."""
        self._patience = patience

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    @contextlib.contextmanager
    def waiting(self, seconds: float) -> Iterator[None]:
        """Within the block, a call waits out an outage for this long."""
        before, self._patience = self._patience, seconds
        try:
            yield
        finally:
            self._patience = before

    def batch(self) -> contextlib.AbstractContextManager[None]:
        """The writes of the block may be committed together at its end. It must be short."""
        return contextlib.nullcontext()

    @abstractmethod
    def diagnose(self, error: Exception) -> UserError | None:
        """What a database's error means to the user, or None if it is a fault in hpes."""

    @abstractmethod
    def prepare(self) -> None:
        """Does the slow part of getting ready to write, before any lease is running."""

    @abstractmethod
    def close(self) -> None: ...

    # Studies

    @abstractmethod
    def names(self) -> list[str]:
        """Every study, oldest first."""

    @abstractmethod
    def names_with_queued_jobs(self) -> list[str]: ...

    @abstractmethod
    def header(self, name: str) -> Header | None: ...

    @abstractmethod
    def create(self, header: Header) -> None:
        """Adds the study, unless there is one of its name."""

    @abstractmethod
    def save(self, header: Header, driver: str) -> bool:
        """Changes the study, if this driver still has its lock."""

    @abstractmethod
    def delete(self, header: Header) -> None: ...

    # The queue

    @abstractmethod
    def add(self, header: Header, jobs: Sequence[Job]) -> None:
        """Adds the jobs whose keys are new, queued or finished as they are."""

    @abstractmethod
    def withdraw(self, header: Header, keys: Collection[Key]) -> None:
        """Removes those of the jobs that are still queued."""

    @abstractmethod
    def retry(self, header: Header, keys: Collection[Key]) -> None:
        """Queues again those of the jobs that have finished."""

    @abstractmethod
    def claim(self, header: Header, worker: str) -> Job | None:
        """Gives the oldest queued job to the worker, and starts its lease."""

    @abstractmethod
    def renew(self, header: Header, job: Job) -> bool:
        """Renews the lease on a claimed job.

        This, `finish` and `requeue` do nothing and return False if the claim has been lost. A claim
        is the job's worker together with its number of attempts.
        """

    @abstractmethod
    def finish(self, header: Header, job: Job) -> bool:
        """Records the run and the log of a claimed job."""

    @abstractmethod
    def requeue(self, header: Header, job: Job, attempts: int) -> bool: ...

    @abstractmethod
    def claims(self, header: Header) -> list[Claim]:
        """The running jobs."""

    @abstractmethod
    def jobs(
        self,
        header: Header,
        keys: Collection[Key] | None = None,
        *,
        finished: bool = False,
        logs: bool = False,
        curves: bool = True,
    ) -> list[Job]:
        """All jobs or those with the given keys, in the order in which they were added.

        Without `curves`, the measures that are lists are left out.
        """

    @abstractmethod
    def counts(self, header: Header, stage: Stage | None = None) -> dict[State, int]: ...

    @abstractmethod
    def attach(self, header: Header, name: str, data: bytes) -> None:
        """Keeps a file with the study, unless it has one of that name."""

    @abstractmethod
    def attachment(self, header: Header, name: str) -> bytes | None: ...

    @abstractmethod
    def attachment_names(self, header: Header) -> list[str]: ...

    # Who is at work

    @abstractmethod
    def driver(self, header: Header) -> Heartbeat | None: ...

    @abstractmethod
    def lock(self, header: Header, driver: Heartbeat, replacing: str | None = None) -> bool:
        """Takes the study's lock from `replacing`, or from nobody; or renews it."""

    @abstractmethod
    def unlock(self, header: Header, driver: str) -> None: ...

    @abstractmethod
    def workers(self) -> list[Heartbeat]:
        """Every worker that has not left, dead ones included."""

    @abstractmethod
    def announce_worker(self, worker: Heartbeat) -> None: ...

    @abstractmethod
    def remove_worker(self, worker: str) -> None: ...


def guarded[S: Store, **P, R](
    method: Callable[Concatenate[S, P], R],
) -> Callable[Concatenate[S, P], R]:
    """Repeats a store's method through an outage, for as long as the store has patience."""

    @wraps(method)
    def call(store: S, /, *args: P.args, **kwargs: P.kwargs) -> R:
        start = time.monotonic()
        reminded = None
        while True:
            try:
                result = method(store, *args, **kwargs)
            except Exception as error:
                problem = store.diagnose(error)
                if problem is None:
                    raise
                now = time.monotonic()
                if not isinstance(problem, Outage) or now - start >= store._patience:
                    raise problem from None
                due = start + QUIET_SECONDS if reminded is None else reminded + REMINDER_SECONDS
                if now >= due:
                    logger.warning("Waiting for the store: %s", problem)
                    reminded = now
                time.sleep(RETRY_SECONDS)
            else:
                if reminded is not None:
                    logger.warning("%s is back after %.0f s.", store.name, time.monotonic() - start)
                return result

    return call
