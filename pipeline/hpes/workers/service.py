"""A worker on its own: it finds studies in a store, and serves those that its code is fit for."""

import contextlib
import logging
import math
from collections.abc import Sequence

from hpes import tasks
from hpes.errors import UserError
from hpes.stores.base import Store
from hpes.stores.documents import Header
from hpes.task import Task
from hpes.workers.leases import Every
from hpes.workers.loading import Source, load_task, shared_code
from hpes.workers.worker import Backoff, Unfit, Worker

logger = logging.getLogger(__name__)

SURVEY_SECONDS = 0.5
BUSY_SURVEY_SECONDS = 5.0
LONGEST_POLL_SECONDS = 0.25


def serve(
    store: Store,
    *,
    study: str | None = None,
    objectives: Sequence[str] = (),
    jobs: int | None = None,
    idle_timeout: float | None = None,
) -> None:
    """Works until there has been nothing to do for `idle_timeout` seconds, or for ever."""
    offer = _Offer(objectives)
    store.prepare()  # a store that is wrong from the start is a mistake, not an outage
    worker = Worker(store, jobs)
    worker.only = None if study is None else [study]
    logger.warning("Worker %s is taking trials from %s.", worker.id, store.name)
    longest_idle = math.inf if idle_timeout is None else idle_timeout
    survey, backoff = Every(), Backoff(LONGEST_POLL_SECONDS)
    with contextlib.closing(worker), store.waiting(math.inf):
        worker.warm_up(Source(objectives[0] if objectives else tasks.NAMES[0]))
        while True:
            try:
                with contextlib.closing(worker.turns(lambda: backoff.seconds)) as turns:
                    for has_results in turns:
                        if survey.due(SURVEY_SECONDS if worker.starved else BUSY_SURVEY_SECONDS):
                            _survey(store, worker, offer)
                        if has_results:
                            backoff.reset()
                        elif not worker.busy and backoff.quiet_for >= longest_idle:
                            worker.claim()
                            if not worker.busy:
                                break
                break
            except Unfit as unfit:
                offer.withdraw(unfit.header, str(unfit))
                _survey(store, worker, offer)
        logger.warning(
            "Nothing to do for %g s; leaving after %d runs.", idle_timeout, worker.finished
        )


class _Offer:
    """The tasks that this worker may run: the built-in ones, and those on its command line."""

    def __init__(self, objectives: Sequence[str]) -> None:
        self._tasks: dict[str, tuple[Source, Task]] = {}
        self._withdrawn: dict[str, str] = {}
        for source in map(Source, objectives):
            task = load_task(source)
            self._tasks[task.name] = source, task

    def withdraw(self, header: Header, reason: str) -> None:
        self._withdrawn[header.definition.task] = f"{reason}; restart the worker"

    def source_for(self, header: Header) -> Source:
        name, version = header.definition.task, header.definition.task_version
        if name in self._withdrawn:
            raise UserError(self._withdrawn[name])
        if name not in self._tasks:
            if name not in tasks.NAMES:
                raise UserError(f"its task is not built in; allow it with --objective {name}")
            self._tasks[name] = Source(name), load_task(Source(name))
        source, task = self._tasks[name]
        theirs = {f"the version of {name}": version, **header.code}
        ours = {f"the version of {name}": task.version, **shared_code()}
        for what in theirs:
            if ours.get(what) != theirs[what]:
                raise UserError(
                    f"its code differs: {what} is {theirs[what]} in the study "
                    f"and {ours.get(what)} here"
                )
        return source


def _survey(store: Store, worker: Worker, offer: _Offer) -> None:
    """Brings up to date the studies that the worker serves, and its reasons to refuse others."""
    names = dict.fromkeys([*worker.studies, *store.names_with_queued_jobs()])
    studies = {}
    for name in names:
        if worker.only is not None and name not in worker.only:
            continue
        try:
            header = store.header(name)
            if header is not None and (worker.busy or _is_active(store, header)):
                studies[name] = header, offer.source_for(header)
                worker.refusals.pop(name, None)
        except UserError as refusal:
            if worker.refusals.get(name) != str(refusal):
                logger.warning("Taking no trials of %r: %s.", name, refusal)
            worker.refusals[name] = str(refusal)
    for name in studies.keys() - worker.studies.keys():
        logger.warning("Working on %r.", name)
    worker.studies = studies


def _is_active(store: Store, header: Header) -> bool:
    """A search's queue is often empty for a moment, while its driver waits for a result."""
    driver = store.driver(header)
    return (driver is not None and driver.alive) or header.name in store.names_with_queued_jobs()
