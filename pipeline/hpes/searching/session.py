"""Running studies from this process: a driver for each, and one pool of local workers for all."""

import contextlib
import functools
import logging
import math
from collections.abc import Generator, Sequence
from dataclasses import replace
from typing import Self

from hpes.config.definition import define, planned_trials, typical_params, warnings
from hpes.config.schema import Config
from hpes.errors import UserError
from hpes.provenance.journal import Journal
from hpes.provenance.libraries import shared_code
from hpes.record import Revision, Study
from hpes.samplers import SAMPLERS
from hpes.searching.changes import changed_inputs
from hpes.searching.driver import Driver
from hpes.searching.evaluation import source_of
from hpes.searching.progress import Display, combined
from hpes.searching.revising import revise
from hpes.stores import Location, open_store
from hpes.stores.documents import DEFAULT_LEASE, Header, Job
from hpes.stores.locks import DriverLock, heartbeat_seconds
from hpes.stores.reading import find_header, read_study
from hpes.workers.evaluating import Reply, Request
from hpes.workers.leases import MIN_LEASE, Every
from hpes.workers.loading import Model, load_model
from hpes.workers.pool import Pool, run_all
from hpes.workers.worker import Backoff, Unfit, Worker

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

    def _plan(self, config: Config) -> tuple[Model, Header]:
        model = load_model(source_of(config))
        self._worker.pool.warm_up(model)  # a process is quicker to fork before samplers have loaded
        task = model.task
        definition = replace(define(config, task), task_version=model.version)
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
            reference=model.source.absolute_reference,
        )
        return model, header

    def _only_failed(self, header: Header) -> bool:
        counts = self.store.counts(header)
        return "failed" in counts and not counts.keys() & {"done", "stopped"}

    def _start(
        self,
        config: Config,
        model: Model,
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
            return self._start(config, model, header, locks, alone)
        if stored.id != header.id:
            changes = functools.partial(self._changed_inputs, stored, config, model, lock)
            header = revise(store, stored, header, config, changes, self._accept_changes)
        if self._retry_failed:
            jobs = store.jobs(header, finished=True, curves=False)
            current = (job for job in jobs if job.key.trial >= header.outdated)
            store.retry(header, [job.key for job in current if job.run.state == "failed"])
        self._worker.studies[name] = header, model
        driver = Driver(store, header, lock, config, model.task, alone)
        if conflicts := self._worker.journal(header).add(model.inputs):
            raise Unfit(header, conflicts)
        return driver

    def _changed_inputs(
        self, stored: Header, config: Config, model: Model, lock: DriverLock, jobs: Sequence[Job]
    ) -> list[str]:
        heartbeat, pool = Every(), self._worker.pool

        def keep_lock() -> None:
            if heartbeat.due(heartbeat_seconds(self._lease)):
                lock.renew()

        def rerun(sample: Sequence[Job]) -> Generator[Reply]:
            name, timeout = model.task.name, stored.trial_timeout
            requests = [Request(name, job.params, job.run.seed, timeout=timeout) for job in sample]
            return run_all(pool if pool.size else spare, model, requests, keep_lock)

        with contextlib.closing(Pool[object](1)) as spare:
            recorded = Journal(self.store, stored).inputs
            return changed_inputs(stored, config.goal, recorded, jobs, model, rerun, pool.size > 0)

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
