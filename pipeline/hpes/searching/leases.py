"""Who holds what: a worker's hold on a job, and a driver's on its study."""

import logging
import os
import socket
import time
from pathlib import Path
from typing import Any
from uuid import uuid4

import psutil

from hpes.errors import UserError
from hpes.stores.contract import Store
from hpes.stores.documents import Header, Job, Presence

logger = logging.getLogger(__name__)

MAX_ATTEMPTS = 5
"""A job fails when this many workers have died holding it. SIGTERM does not count."""

MAX_CRASHES = 2
"""The same, if the last died by its own doing, as in a segmentation fault."""

MIN_LEASE = 0.5


def heartbeat_seconds(lease: float) -> float:
    return min(lease / 5, 1.0)


def new_identity() -> str:
    return f"{socket.gethostname()}:{os.getpid()}:{uuid4().hex[:6]}"


class Every:
    """Says when something that is done at intervals is due. It is due at first."""

    def __init__(self) -> None:
        self._last = -float("inf")

    def due(self, seconds: float) -> bool:
        now = time.monotonic()
        if now - self._last < seconds:
            return False
        self._last = now
        return True


def retry_or_fail(
    store: Store, header: Header, job: Job, cause: str, *, own_doing: bool = False
) -> None:
    """Deals with a claimed job whose process or worker died."""
    attempts = job.attempts + 1
    if attempts < (MAX_CRASHES if own_doing else MAX_ATTEMPTS):
        store.requeue(header, job, attempts)
    else:
        store.finish(header, job.failed(f"it killed {attempts} workers; the last time, {cause}"))


def hand_back(store: Store, header: Header, worker: str) -> None:
    """Queues a worker's jobs again, through no fault of theirs."""
    for claim in store.claims(header):
        if claim.job.run.worker == worker:
            store.requeue(header, claim.job, claim.job.attempts)


class Seat:
    """A study's one place for a driver. Copying into a study and deleting it take the seat too."""

    def __init__(self, store: Store, header: Header, identity: str) -> None:
        self._store, self._header, self._identity = store, header, identity
        self._process = this_process()

    def take(self) -> None:
        """Takes a free seat or a dead driver's. A driver that shows a sign of life keeps it."""
        store, header = self._store, self._header
        watched: Presence | None = None
        told = False
        while True:
            holder = store.driver(header)
            if holder is None or not is_present(holder):
                if store.seat_driver(header, self._presence({}), holder.id if holder else None):
                    if holder:
                        hand_back(store, header, holder.id)
                    return
                if holder is None and store.driver(header) is None:
                    raise UserError(f"the study {header.name!r} was deleted just now")
            elif watched and holder.details["beat"] != watched.details["beat"]:
                raise UserError(
                    f"the study {header.name!r} already has a running driver ({holder.id}); "
                    "stop that search first, or add to it with `hpes worker`"
                )
            elif not told and holder.silent_for > 3 * heartbeat_seconds(holder.lease):
                left = holder.lease - holder.silent_for
                logger.warning("The driver %s is silent; taking over in %.0f s.", holder.id, left)
                told = True
            watched = holder
            time.sleep(0.05)

    def renew(self, **details: Any) -> None:
        if not self._store.seat_driver(self._header, self._presence(details), self._identity):
            raise self._lost()

    def save(self, header: Header) -> None:
        if not self._store.save(header, self._identity):
            raise self._lost()

    def _lost(self) -> UserError:
        return UserError(f"another driver has taken over or deleted {self._header.name!r}")

    def leave(self) -> None:
        self._store.unseat_driver(self._header, self._identity)

    def _presence(self, details: dict[str, Any]) -> Presence:
        beat = {"beat": uuid4().hex}
        return Presence(self._identity, self._process | details | beat, self._header.lease)


def this_process() -> dict[str, Any]:
    """The details by which others on this machine can tell that this process is gone."""
    # Containers can share a host name while each numbers its processes for itself.
    namespace = Path("/proc/self/ns/pid")
    machine = f"{socket.gethostname()} {namespace.readlink() if namespace.exists() else ''}"
    return {"machine": machine, "pid": os.getpid()}


def is_present(presence: Presence) -> bool:
    """False once a lease has run out; and at once for a process of this machine that has exited."""
    if not presence.alive or presence.details.get("machine") != this_process()["machine"]:
        return presence.alive
    try:
        return psutil.Process(presence.details["pid"]).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
