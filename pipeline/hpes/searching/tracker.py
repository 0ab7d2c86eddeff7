"""A driver's view of its study's jobs, kept in step with the store."""

import logging
import math
import time
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import replace

from hpes.record import FINISHED, Run
from hpes.stores.base import Store
from hpes.stores.documents import Claim, Header, Job, Key
from hpes.workers.leases import retry_or_fail

logger = logging.getLogger(__name__)

RATE_WINDOW = 100
"""The rate is that of this many of the latest runs."""

# A run is remarked on once it has taken this long, and this many times the longest so far.
SLOW_SECONDS = 60
SLOW_FACTOR = 10


class JobTracker:
    def __init__(self, store: Store, header: Header) -> None:
        self._store, self._header = store, header
        self.jobs: dict[Key, Job] = {}
        self.pending: set[Key] = set()
        self._finish_times = deque([time.monotonic()], maxlen=RATE_WINDOW + 1)
        self._longest = 0.0
        self._remarked = False
        self._last_audit = time.time()
        self._trusted_from = -math.inf

    @property
    def rate(self) -> float | None:
        """Runs a second. It starts to fall only once the next run is overdue."""
        if not (runs := len(self._finish_times) - 1):
            return None
        first, last = self._finish_times[0], self._finish_times[-1]
        return min(runs / (last - first), (runs + 1) / (time.monotonic() - first))

    def load(self) -> None:
        self.jobs = {job.key: job for job in self._store.jobs(self._header, curves=False)}
        self.pending = {key for key, job in self.jobs.items() if job.run.state not in FINISHED}

    def withdraw_from(self, trial: int) -> None:
        """Takes all queued jobs out of the queue, except the search's before this trial."""
        unwanted = [key for key in self.pending if key.stage != "search" or key.trial >= trial]
        if unwanted:
            self._store.withdraw(self._header, unwanted)
            self.load()

    def abandon(self, jobs: Sequence[Job], reason: str) -> None:
        """Stores jobs that are missing or unfinished as stopped, so that nobody runs them."""
        keys = {job.key for job in jobs}
        for claim in self._store.claims(self._header):
            if claim.job.key in keys:
                self._store.requeue(self._header, claim.job, claim.job.attempts)
        self._store.withdraw(self._header, keys)
        stopped = [replace(job, run=Run(job.run.seed, "stopped", reason=reason)) for job in jobs]
        self._store.add(self._header, stopped)
        self.load()

    def submit(self, jobs: Iterable[Job]) -> None:
        """Queues those of the jobs that the study does not have yet."""
        if new := [job for job in jobs if job.key not in self.jobs]:
            self._store.add(self._header, new)
            self.jobs.update((job.key, job) for job in new)
            self.pending.update(job.key for job in new)

    def poll(self) -> list[Job]:
        """The jobs that have finished since the last call."""
        if not self.pending:
            return []
        finished = self._store.jobs(self._header, self.pending, finished=True, curves=False)
        for job in finished:
            self.jobs[job.key] = job
            self.pending.discard(job.key)
            self._finish_times.append(time.monotonic())
            self._longest = max(self._longest, job.run.seconds or 0)
        return finished

    def audit(self) -> None:
        """Takes back the jobs of dead workers, and restores any that the store has lost."""
        store, header = self._store, self._header
        claims = store.claims(header)
        # After an outage, or a laptop's sleep, workers get a whole lease to be heard again.
        now = time.time()
        if now - self._last_audit > header.lease / 2:
            self._trusted_from = time.monotonic() + header.lease
        self._last_audit = now
        for claim in claims:
            job = claim.job
            if job.run.state == "failed":  # its document is malformed
                store.finish(header, job)
            elif claim.silent_for > header.lease and time.monotonic() >= self._trusted_from:
                logger.warning("%s went silent during trial %d.", job.run.worker, job.key.trial)
                retry_or_fail(store, header, job, f"the lease of {job.run.worker} ran out")
            elif claim.held_for > max(SLOW_SECONDS, SLOW_FACTOR * self._longest):
                self._remark(claim)
        if self.pending:
            lost = self.pending - {job.key for job in store.jobs(header, self.pending)}
            if lost:
                store.add(header, [self.jobs[key].queued() for key in sorted(lost)])

    def _remark(self, claim: Claim) -> None:
        if self._header.trial_timeout is None and not self._remarked:
            self._remarked = True
            logger.warning(
                "Trial %d has been running for %.0f s. If it hangs, set trial_timeout in the "
                "config and run the search again.",
                *(claim.job.key.trial, claim.held_for),
            )
