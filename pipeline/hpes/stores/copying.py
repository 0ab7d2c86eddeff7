"""Copying and deleting studies. Both take the driver's lock, so no search is changed under way."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

from hpes.errors import UserError
from hpes.record import FINISHED
from hpes.stores.base import Store
from hpes.stores.documents import Header, Job, Key, check_study_name
from hpes.stores.locks import DriverLock, new_identity
from hpes.stores.reading import find_header

BATCH = 200
"""Jobs at a time, so that memory does not grow with the logs of a whole study."""


def copy_study(source: Store, name: str, target: Store, new_name: str) -> int:
    """Copies every finished run with its log and attachment, and returns how many there are.

    Unfinished jobs stay behind: a driver at the target decides them again.
    """
    check_study_name(new_name)
    header = find_header(source, name)
    if (source.name, name) == (target.name, new_name):
        raise UserError(f"{name!r} is in {target.name} already; give another store, or --as NAME")
    finished = {job.key: job for job in source.jobs(header, finished=True)}
    # It gets its conclusion last, so that a copy that is cut short does not pass for whole.
    target.create(Header(new_name, header.definition, header.planned, reference=header.reference))
    copy = find_header(target, new_name)
    with _locked(target, copy) as lock:
        present = {job.key: job for job in target.jobs(copy)}
        _require_same_history(header, finished, copy, present, target.name)
        for claim in target.claims(copy):
            target.requeue(copy, claim.job, claim.job.attempts)
        target.withdraw(copy, list(present.keys() & finished.keys()))
        keys = list(finished)
        for start in range(0, len(keys), BATCH):
            batch = keys[start : start + BATCH]
            for key in batch:
                if key.stage == "replay" and (data := source.attachment(header, key)):
                    target.attach(copy, key, data)
            target.add(copy, source.jobs(header, batch, logs=True))
            lock.renew()
        if (header.planned, header.complete) >= (copy.planned, copy.complete):
            lock.save(replace(header, name=new_name, id=copy.id))
    return len(finished)


def _require_same_history(
    header: Header, finished: dict[Key, Job], copy: Header, present: dict[Key, Job], where: str
) -> None:
    def differ(ours: Job, theirs: Job) -> bool:
        both_finished = theirs.run.state in FINISHED
        outcomes = {(job.run.state, job.run.loss) for job in (ours, theirs)}
        return ours.params != theirs.params or (both_finished and len(outcomes) > 1)

    shared = finished.keys() & present.keys()
    if copy.definition != header.definition or any(differ(finished[k], present[k]) for k in shared):
        raise UserError(
            f"{where} has another study called {copy.name!r}; "
            "copy under a new name with --as, or delete that one first"
        )


def delete_study(store: Store, header: Header) -> None:
    with _locked(store, header):
        store.delete(header)


@contextlib.contextmanager
def _locked(store: Store, header: Header) -> Iterator[DriverLock]:
    lock = DriverLock(store, header, new_identity())
    lock.acquire()
    try:
        yield lock
    finally:
        lock.release()
