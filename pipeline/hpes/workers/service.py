"""A worker on its own: it finds studies in a store, and serves those that its code is fit for."""

import contextlib
import logging
import math
from collections.abc import Sequence
from dataclasses import replace

from hpes import tasks
from hpes.errors import UserError
from hpes.provenance.inputs import Inputs
from hpes.provenance.libraries import shared_code
from hpes.stores.base import Store
from hpes.stores.documents import Header
from hpes.workers.leases import Every
from hpes.workers.loading import Model, Source, load_model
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
        worker.pool.warm_up(offer.first)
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
                offer.withdraw(unfit.header, unfit.changes)
                _survey(store, worker, offer)
        logger.warning(
            "Nothing to do for %g s; leaving after %d runs.", idle_timeout, worker.finished
        )


class _Offer:
    """The tasks that this worker may run: the built-in ones, and those on its command line."""

    def __init__(self, objectives: Sequence[str]) -> None:
        models = [load_model(Source(name)) for name in objectives or tasks.NAMES[:1]]
        self.first = models[0]
        self._models = {model.task.name: model for model in models}
        self._refusals: dict[tuple[str, int], str | None] = {}
        """For each revision of a study that has been looked at: why its files are not ours."""

    def withdraw(self, header: Header, changes: str) -> None:
        self._refusals[header.id, header.revision] = (
            f"its code or data differs: {changes}; mend that, and restart the worker"
        )

    def model_for(self, header: Header, recorded: Inputs) -> Model:
        name = header.definition.task
        if name not in self._models:
            if name not in tasks.NAMES:
                raise UserError(f"its task is not built in; allow it with --objective {name}")
            self._models[name] = load_model(Source(name))
        if (key := (header.id, header.revision)) not in self._refusals:
            try:
                self._models[name] = _up_to_date(self._models[name], header, recorded)
                self._refusals[key] = None
            except UserError as error:
                self._refusals[key] = f"{error}; mend that, and restart the worker"
            if changes := "; ".join(recorded.changes(self._models[name].inputs)):
                self.withdraw(header, changes)
        if refusal := self._refusals[key]:
            raise UserError(refusal)
        model = self._models[name]
        version = model.declared_version(header.definition.task_version)
        theirs = {f"the version of {name}": version, **header.code}
        ours = {f"the version of {name}": model.task.version, **shared_code()}
        for what in theirs:
            if ours.get(what) != theirs[what]:
                raise UserError(
                    f"its code differs: {what} is {theirs[what]} in the study "
                    f"and {ours.get(what)} here"
                )
        return model


def _up_to_date(model: Model, header: Header, recorded: Inputs) -> Model:
    """Loads it again wherever its code or data may have changed since the worker loaded it."""
    outdated = any(revision.outdates for revision in header.revisions)
    other_data = recorded.data.keys() - model.inputs.data.keys()
    if not (outdated or other_data or recorded.patterns or any(recorded.changes(model.inputs))):
        return model
    patterns = [str(model.folders.path(pattern)) for pattern in recorded.patterns]
    return load_model(replace(model.source, patterns=patterns))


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
                if not (journal := worker.journal(header)).is_begun():
                    continue
                studies[name] = header, offer.model_for(header, journal.inputs)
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
