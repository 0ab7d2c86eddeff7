"""Running studies from this process: a driver for each, and one pool of local workers for all."""

import contextlib
import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

from hpes.config.definition import define, planned_trials, typical_params, warnings
from hpes.config.schema import Config
from hpes.errors import UserError
from hpes.record import Revision, Study
from hpes.samplers import SAMPLERS
from hpes.searching.driver import Driver
from hpes.searching.progress import Display, combined
from hpes.searching.revising import revise
from hpes.stores import Location, open_store
from hpes.stores.documents import DEFAULT_LEASE, Header
from hpes.stores.locks import DriverLock
from hpes.stores.reading import find_header, read_study
from hpes.task import Task
from hpes.workers.leases import MIN_LEASE
from hpes.workers.loading import Source, load_task, shared_code
from hpes.workers.worker import Backoff, Worker

logger = logging.getLogger(__name__)

LONGEST_POLL_SECONDS = 0.1
POLLS_PER_RESULT = 3


class Session:
    """Runs, resumes or extends studies. Use it in a `with` block, which ends its processes.

    `jobs` is the number of runs at once: by default one a core, and with 0 none, which leaves the
    work to `hpes worker`. With `retry_failed`, runs that have failed are run again. With
    `accept_changes`, a study goes on although its code, data or fixed values have changed.
    """

    def __init__(
        self,
        store: Location = None,
        jobs: int | None = None,
        *,
        lease: float = DEFAULT_LEASE,
        progress: bool = True,
        retry_failed: bool = False,
        accept_changes: bool = False,
    ) -> None:
        if not MIN_LEASE <= lease < math.inf:
            raise UserError(f"lease = {lease} must be at least {MIN_LEASE} seconds")
        self.store = open_store(store)
        self._worker = Worker(self.store, jobs)
        self._lease, self._progress, self._retry_failed = lease, progress, retry_failed
        self._accept_changes = accept_changes

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._worker.close()
        self.store.close()

    def run(self, config: Config) -> Study:
        return self.run_all([config])[0]

    def run_all(self, configs: Sequence[Config]) -> list[Study]:
        """Drives the studies side by side, so that the end of one leaves no core idle."""
        names = [config.study for config in configs]
        if len(set(names)) < len(names):
            raise UserError(f"each study needs a name of its own, but they are {names}")
        self.store.names()  # a store that is wrong from the start is a mistake, not an outage
        plans = [self._plan(config) for config in configs]
        with contextlib.ExitStack() as stack:
            locks: list[DriverLock] = []
            stack.callback(self._leave, locks)
            stack.enter_context(self.store.waiting(math.inf))
            drivers = [
                self._start(config, *plan, locks, alone=len(plans) == 1)
                for config, plan in zip(configs, plans, strict=True)
            ]
            self._worker.only = names
            display = Display() if self._progress and drivers else None
            if display:
                stack.callback(display.close)
            self._drive(drivers, display)
            return [read_study(self.store, name) for name in names]

    def _plan(self, config: Config) -> tuple[Source, Task, Header]:
        source = Source(config.task, config.folder, config.pickled)
        task = load_task(source)
        definition = define(config, task)
        for warning in warnings(config, definition):
            logger.warning("%s", warning)
        header = Header(
            config.study,
            [Revision(definition)],
            planned_trials(config, SAMPLERS[definition.sampler](definition)),
            self._lease,
            config.trial_timeout,
            shared_code(),
            description=task.describe(task.resolve(typical_params(definition))),
            reference=source.absolute_reference,
        )
        return source, task, header

    def _only_failed(self, header: Header) -> bool:
        counts = self.store.counts(header)
        return "failed" in counts and not counts.keys() & {"done", "stopped"}

    def _start(
        self,
        config: Config,
        source: Source,
        task: Task,
        header: Header,
        locks: list[DriverLock],
        alone: bool,
    ) -> Driver:
        store, name = self.store, header.name
        store.create(header)
        lock = DriverLock(
            store, replace(find_header(store, name), lease=self._lease), self._worker.id
        )
        lock.acquire()
        locks.append(lock)
        stored = find_header(store, name)  # the last driver may have changed it meanwhile
        if self._only_failed(stored):
            # There is nothing to lose, and the user has most likely mended the cause.
            logger.warning("Every trial of %r had failed; starting it afresh.", name)
            store.delete(stored)
            return self._start(config, source, task, header, locks, alone)
        if stored.id != header.id:
            header = revise(store, stored, header, config, task, self._accept_changes)
        if self._retry_failed:
            jobs = store.jobs(header, finished=True, curves=False)
            current = (job for job in jobs if job.key.trial >= header.outdated)
            store.retry(header, [job.key for job in current if job.run.state == "failed"])
        self._worker.studies[name] = header, source
        return Driver(store, header, lock, config, task, alone)

    def _drive(self, drivers: Sequence[Driver], display: Display | None) -> None:
        backoff = Backoff(LONGEST_POLL_SECONDS)
        active = list(drivers)
        turns = self._worker.turns(lambda: max(backoff.seconds, _unhurried(active)))
        with contextlib.closing(turns):
            while active:
                next(turns)
                for driver in list(active):
                    if driver.step():
                        backoff.reset()
                    if driver.over:
                        active.remove(driver)
                        del self._worker.studies[driver.header.name]
                if display:
                    display.show(combined([driver.progress for driver in drivers]), last=not active)

    def _leave(self, locks: Sequence[DriverLock]) -> None:
        """Also after an error or Ctrl-C, when the store may be the cause."""
        with self.store.waiting(0), contextlib.suppress(UserError):
            self._worker.stand_down()
            for lock in locks:
                lock.release()


def _unhurried(drivers: Sequence[Driver]) -> float:
    """Seconds between polls that give a few for each result. More would take CPU from workers."""
    rate = sum(driver.progress.rate or math.inf for driver in drivers)
    return min(1 / (POLLS_PER_RESULT * rate), LONGEST_POLL_SECONDS)
