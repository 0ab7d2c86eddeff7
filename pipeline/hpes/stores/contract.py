"""What every store does: keep studies, and be a queue from which workers claim jobs under a lease.

Every method may be repeated without harm, so a call that an outage cut short is simply made again.
Ages are measured on the store's clock, never on a worker's.
"""

from collections.abc import Collection, Sequence
from typing import Protocol

from hpes.record import State
from hpes.stores.documents import Claim, Header, Job, Key, Presence, Stage


class Store(Protocol):
    name: str
    """Where the store is, safe to print."""

    patience: float
    """Seconds for which a call waits out an outage."""

    def prepare(self) -> None:
        """Does the slow part of getting ready to write, before any lease is running."""

    def close(self) -> None: ...

    # Studies

    def names(self) -> list[str]:
        """Every study, oldest first."""

    def names_with_queued_jobs(self) -> list[str]: ...

    def header(self, name: str) -> Header | None: ...

    def create(self, header: Header) -> None:
        """Adds the study, unless there is one of its name."""

    def save(self, header: Header, driver: str) -> bool:
        """Changes the study, if this driver still has its seat."""

    def delete(self, header: Header) -> None: ...

    # The queue

    def add(self, header: Header, jobs: Sequence[Job]) -> None:
        """Adds the jobs whose keys are new, queued or finished as they are."""

    def withdraw(self, header: Header, keys: Collection[Key]) -> None:
        """Removes those of the jobs that are still queued."""

    def forget(self, header: Header, keys: Collection[Key]) -> None:
        """Removes those of the jobs that have finished."""

    def claim(self, header: Header, worker: str) -> Job | None:
        """Gives the oldest queued job to the worker, and starts its lease."""

    def renew(self, header: Header, job: Job) -> bool:
        """Renews the lease on a claimed job.

        This, `finish` and `requeue` do nothing and return False if the claim has been lost. A claim
        is the job's worker together with its number of attempts.
        """

    def finish(self, header: Header, job: Job) -> bool:
        """Records the run and the log of a claimed job."""

    def requeue(self, header: Header, job: Job, attempts: int) -> bool: ...

    def claims(self, header: Header) -> list[Claim]:
        """The running jobs."""

    def jobs(
        self,
        header: Header,
        keys: Collection[Key] | None = None,
        *,
        finished: bool = False,
        logs: bool = False,
    ) -> list[Job]:
        """All jobs or those with the given keys, in the order in which they were added."""

    def counts(self, header: Header, stage: Stage | None = None) -> dict[State, int]: ...

    def attach(self, header: Header, key: Key, data: bytes) -> None: ...

    def attachment(self, header: Header, key: Key) -> bytes | None: ...

    # Who is at work

    def driver(self, header: Header) -> Presence | None: ...

    def seat_driver(self, header: Header, driver: Presence, replacing: str | None = None) -> bool:
        """Takes the study's one seat from `replacing`, or from nobody; or renews it."""

    def unseat_driver(self, header: Header, driver: str) -> None: ...

    def workers(self) -> list[Presence]:
        """Every worker that has not left, dead ones included."""

    def announce_worker(self, worker: Presence) -> None: ...

    def remove_worker(self, worker: str) -> None: ...
