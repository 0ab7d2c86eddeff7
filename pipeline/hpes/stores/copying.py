"""Copying and deleting studies. Both take the driver's lock, so no search is changed under way."""

import contextlib
import itertools
from collections.abc import Iterator
from dataclasses import replace
from uuid import uuid4

from hpes.errors import UserError
from hpes.record import FINISHED, Revision
from hpes.stores.base import Store
from hpes.stores.documents import Header, Job, Key, check_study_name
from hpes.stores.locks import DriverLock, new_identity
from hpes.stores.reading import find_header

BATCH = 50
"""Jobs at a time, so that memory does not grow with the logs of a whole study."""


def copy_study(source: Store, name: str, target: Store, new_name: str) -> int:
    """Copies every revision, attachment and finished run with its log. Returns how many runs.

    Unfinished jobs stay behind: a driver at the target decides them again.
    """
    check_study_name(new_name)
    header = find_header(source, name)
    if (source.name, name) == (target.name, new_name):
        raise UserError(f"{name!r} is in {target.name} already; give another store, or --as NAME")
    finished = {job.key: job for job in source.jobs(header, finished=True, curves=False)}
    # It gets its conclusion last, so that a copy that is cut short does not pass for whole.
    unfinished = replace(header, name=new_name, conclusion=None, complete=False, id=uuid4().hex)
    target.create(unfinished)
    with _locked(target, find_header(target, new_name)) as lock:
        copy = find_header(target, new_name)
        present = {job.key: job for job in target.jobs(copy, curves=False)}
        if not _same_history(header, finished, copy, present):
            raise UserError(
                f"{target.name} has another study called {new_name!r}; "
                "copy under a new name with --as, or delete that one first"
            )
        for claim in target.claims(copy):
            target.requeue(copy, claim.job, claim.job.attempts)
        revised = header.revision > copy.revision
        target.withdraw(copy, [key for key in present if key in finished or revised])
        if revised:
            lock.save(copy := replace(unfinished, id=copy.id))
        for file in set(source.attachment_names(header)) - set(target.attachment_names(copy)):
            target.attach(copy, file, source.attachment(header, file) or b"")
            lock.renew()
        for keys in itertools.batched(finished, BATCH, strict=False):
            target.add(copy, source.jobs(header, keys, logs=True))
            lock.renew()
        if _progress(header) >= _progress(copy):
            lock.save(replace(header, name=new_name, id=copy.id))
    return len(finished)


def _progress(header: Header) -> tuple[int, int, bool]:
    return header.revision, header.planned, header.complete


def _same_history(
    header: Header, finished: dict[Key, Job], copy: Header, present: dict[Key, Job]
) -> bool:
    """Whether one of the two is an earlier stage of the other."""

    def differ(ours: Job, theirs: Job) -> bool:
        outcomes = {(job.run.state, job.run.loss) for job in (ours, theirs)}
        return ours.params != theirs.params or (theirs.run.state in FINISHED and len(outcomes) > 1)

    def outline(revision: Revision) -> Revision:
        """Without the settings, to which a resume adds those of a later release."""
        return replace(
            revision, definition=replace(revision.definition, settings={}, stopping=None)
        )

    common = zip(header.revisions, copy.revisions, strict=False)
    earlier, later = sorted([header, copy], key=lambda each: each.revision)
    jobs = finished if earlier is header else present
    last = max((key.trial for key, job in jobs.items() if job.run.state in FINISHED), default=-1)
    return (
        all(outline(ours) == outline(theirs) for ours, theirs in common)
        and later.revision_of(last) <= earlier.revision
        and not any(differ(finished[key], present[key]) for key in finished.keys() & present.keys())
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
