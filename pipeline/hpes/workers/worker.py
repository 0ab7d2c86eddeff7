"""A worker claims jobs, has its pool run them, keeps their leases and records their results.

`hpes search` runs one beside its driver, and `hpes worker` runs one alone.
"""

import contextlib
import logging
import time
from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from typing import Any

from hpes.errors import UserError
from hpes.goal import Goal
from hpes.provenance.journal import Journal
from hpes.record import Definition
from hpes.samplers import SAMPLERS
from hpes.stores.base import Store
from hpes.stores.documents import DEFAULT_LEASE, Header, Heartbeat, Job, Key
from hpes.stores.locks import hand_back, heartbeat_seconds, new_identity, this_process
from hpes.workers.evaluating import Reply, Request
from hpes.workers.leases import Every, retry_or_fail
from hpes.workers.loading import Model
from hpes.workers.pool import Pool

logger = logging.getLogger(__name__)

BATCH_SECONDS = 0.1
LINGER_SECONDS = 0.003


class Unfit(UserError):
    """This machine's code or data is not what a study's other runs have used."""

    def __init__(self, header: Header, changes: list[str]) -> None:
        self.header, self.changes = header, "; ".join(changes)
        super().__init__(
            f"{self.changes} while {header.name!r} was running. Its finished trials are kept. "
            "Undo that, or run the search again with --accept-changes"
        )


@dataclass(frozen=True, eq=False)
class _Held:
    header: Header
    job: Job
    model: Model


class Backoff:
    """How long to wait between polls: briefly just after something happened, then ever longer."""

    def __init__(self, longest: float) -> None:
        self._longest = longest
        self.reset()

    def reset(self) -> None:
        self._since = time.monotonic()

    @property
    def quiet_for(self) -> float:
        return time.monotonic() - self._since

    @property
    def seconds(self) -> float:
        return min(max(self.quiet_for / 4, 0.002), self._longest)


class Worker:
    def __init__(self, store: Store, jobs: int | None) -> None:
        self.id = new_identity()
        self.studies: dict[str, tuple[Header, Model]] = {}
        """The studies to take jobs from, by name, in order of preference."""
        self.refusals: dict[str, str] = {}
        """Why it takes no jobs from other studies, for `hpes status` to show."""
        self.only: list[str] | None = None
        """The only studies that it will ever serve, if it is not open to all."""
        self.finished = 0
        self.starved = True
        """Whether it last found fewer jobs than it could run."""
        self._store = store
        self.pool: Pool[Any] = Pool(jobs)
        self._journals: dict[tuple[str, int], Journal] = {}
        self._held: list[_Held] = []
        self._replies: list[tuple[_Held, Reply]] = []
        self._heartbeat = Every()
        self._announced = False

    @property
    def busy(self) -> bool:
        return bool(self._held)

    def journal(self, header: Header) -> Journal:
        if (key := (header.id, header.revision)) not in self._journals:
            self._journals[key] = Journal(self._store, header)
        return self._journals[key]

    def step(self) -> bool:
        """Records the results that are in, and fills the pool. True if there were any."""
        replies, self._replies = self._replies, []
        self._record_all(replies)
        self.claim()
        if self.pool.size and self._heartbeat.due(heartbeat_seconds(self._lease)):
            self._beat(self._lease)
        return bool(replies)

    def wait(self, seconds: float) -> bool:
        """Waits up to this long for results, without using the store. True if any are in."""
        if not self._replies:
            self._replies = self.pool.collect(min(seconds, heartbeat_seconds(self._lease) / 2))
        return bool(self._replies)

    @property
    def _lease(self) -> float:
        return min((header.lease for header, _ in self.studies.values()), default=DEFAULT_LEASE)

    def turns(self, longest_wait: Callable[[], float]) -> Generator[bool]:
        """Works for ever. After each `step` it yields that step's result, within a store's batch.

        While results follow closely, one commit serves many. Runs go on during that commit.
        """
        while True:
            with self._store.batch():
                batch_ends = time.monotonic() + BATCH_SECONDS
                yield self.step()
                self.claim()
                while self._held and self.wait(LINGER_SECONDS) and time.monotonic() < batch_ends:
                    yield self.step()
                    self.claim()
            self.wait(longest_wait())

    def stand_down(self) -> None:
        """Records what has finished, hands back the rest, and serves no study any more."""
        studies, self.studies = self.studies, {}
        # A scheduler signals runners too, and that death is not the job's doing.
        replies, self._replies = [*self._replies, *self.pool.collect(0)], []
        finished = [(held, reply) for held, reply in replies if reply.run]
        self.pool.cancel_all()
        self._held.clear()
        for held, reply in finished:
            self._record(held, reply)
        for header, _ in studies.values():
            hand_back(self._store, header, self.id)
        if self._announced:
            self._announced = False
            self._store.remove_worker(self.id)

    def close(self) -> None:
        """Leaves at once: if the store is down, the leases will run out instead."""
        with contextlib.closing(self.pool), self._store.waiting(0), contextlib.suppress(UserError):
            self.stand_down()

    def claim(self) -> None:
        """Fills the pool."""
        for header, model in self.studies.values():
            while self.pool.free and (job := self._store.claim(header, self.id)):
                if job.run.state == "failed":  # its document is malformed
                    self._store.finish(header, job)
                    continue
                if job.revision > header.revision:  # its code may have to change too
                    self._store.requeue(header, job, job.attempts)
                    break
                request = Request(
                    model.task.name,
                    job.params,
                    job.run.seed,
                    required=_required(header.definition, job),
                    replay=job.key.stage == "replay",
                    attaching=job.key
                    in (Key("final", job.key.trial), Key("replay", job.key.trial)),
                    limits=job.limits,
                    timeout=header.trial_timeout,
                )
                self._held.append(_Held(header, job, model))
                self.pool.submit(self._held[-1], model, request)
        self.starved = self.pool.free > 0

    def _beat(self, lease: float) -> None:
        for held in list(self._held):
            if not self._store.renew(held.header, held.job):
                logger.warning("Lost the lease on %s; dropping it.", _describe(held))
                self._held.remove(held)
                self.pool.cancel(held)
        details = {
            **this_process(),
            "jobs": self.pool.size,
            "busy": len(self._held),
            "finished": self.finished,
            "only": self.only,
            "refusals": self.refusals,
        }
        self._announced = True
        self._store.announce_worker(Heartbeat(self.id, details, max(lease, 3)))

    def _record_all(self, replies: list[tuple[_Held, Reply]]) -> None:
        for held, _ in replies:
            self._held.remove(held)
        outcomes = [self._record(held, reply) for held, reply in replies]
        for unfit in filter(None, outcomes):
            raise unfit

    def _record(self, held: _Held, reply: Reply) -> Unfit | None:
        store, header, job = self._store, held.header, replace(held.job, log=reply.log)
        if reply.run is None:
            retry_or_fail(store, header, job, str(reply.crash), own_doing=reply.own_doing)
            return None
        journal = self.journal(header)
        if changes := journal.add(held.model.inputs) or journal.add(reply.inputs):
            store.requeue(header, job, job.attempts)
            return Unfit(header, changes)
        if reply.attachment:
            store.attach(header, str(job.key), reply.attachment)
        if store.finish(header, replace(job, run=replace(reply.run, worker=self.id))):
            self.finished += 1
        else:
            logger.warning("Lost the lease on %s; its result was refused.", _describe(held))
        return None


def _required(definition: Definition, job: Job) -> dict[str, str]:
    """A study that only measures, such as a grid, needs no loss."""
    goal = definition.goal
    if goal == Goal() and job.key.stage == "search" and not SAMPLERS[definition.sampler].adaptive:
        return {}
    return {name: goal.key_of(name) for name in goal.measures}


def _describe(held: _Held) -> str:
    return f"trial {held.job.key.trial} of {held.header.name!r}"
