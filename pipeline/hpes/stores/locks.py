"""A driver's lock on its study, and telling whether a driver or a worker still lives."""

import logging
import os
import socket
import time
from pathlib import Path
from typing import Any
from uuid import uuid4

lazy import psutil

from hpes.errors import UserError
from hpes.stores.base import Store
from hpes.stores.documents import Header, Heartbeat

logger = logging.getLogger(__name__)


def heartbeat_seconds(lease: float) -> float:
    return min(lease / 5, 1.0)


def new_identity() -> str:
    return f"{socket.gethostname()}:{os.getpid()}:{uuid4().hex[:6]}"


def hand_back(store: Store, header: Header, worker: str) -> None:
    """Queues a worker's jobs again, through no fault of theirs."""
    for claim in store.claims(header):
        if claim.job.run.worker == worker:
            store.requeue(header, claim.job, claim.job.attempts)


class DriverLock:
    """Only one process changes a study at a time: its driver, or a copy or a deletion."""

    def __init__(self, store: Store, header: Header, identity: str) -> None:
        self._store, self._header, self._identity = store, header, identity
        self._process = this_process()

    def acquire(self) -> None:
        """Takes a free lock or a dead driver's. A driver that shows a sign of life keeps it."""
        store, header = self._store, self._header
        watched: Heartbeat | None = None
        told = False
        while True:
            holder = store.driver(header)
            if holder is None or not is_alive(holder):
                if store.lock(header, self._heartbeat({}), holder.id if holder else None):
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
        if not self._store.lock(self._header, self._heartbeat(details), self._identity):
            raise self._lost()

    def save(self, header: Header) -> None:
        if not self._store.save(header, self._identity):
            raise self._lost()

    def _lost(self) -> UserError:
        return UserError(f"another driver has taken over or deleted {self._header.name!r}")

    def release(self) -> None:
        self._store.unlock(self._header, self._identity)

    def _heartbeat(self, details: dict[str, Any]) -> Heartbeat:
        beat = {"beat": uuid4().hex}
        return Heartbeat(self._identity, self._process | details | beat, self._header.lease)


def this_process() -> dict[str, Any]:
    """The details by which others on this machine can tell that this process is gone."""
    # Containers can share a host name while each numbers its processes for itself.
    namespace = Path("/proc/self/ns/pid")
    machine = f"{socket.gethostname()} {namespace.readlink() if namespace.exists() else ''}"
    return {"machine": machine, "pid": os.getpid()}


def is_alive(heartbeat: Heartbeat) -> bool:
    """False once a lease has run out; and at once for a process of this machine that has exited."""
    if not heartbeat.alive or heartbeat.details.get("machine") != this_process()["machine"]:
        return heartbeat.alive
    try:
        return psutil.Process(heartbeat.details["pid"]).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
