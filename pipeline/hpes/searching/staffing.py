"""Which workers a study has, and what to tell the user when they are too few or too many."""

import logging
import shlex
import time

from hpes.searching.progress import Progress
from hpes.stores.base import Store
from hpes.stores.documents import Header, Heartbeat
from hpes.stores.locks import is_alive
lazy from hpes.samplers import SAMPLERS

logger = logging.getLogger(__name__)

SHORTEST_QUEUE = 64
QUEUED_PER_SLOT = 4
UNSTAFFED_SECONDS = 2.0
FORGET_AFTER_SECONDS = 3600.0


def serves(worker: Heartbeat, study: str) -> bool:
    only = worker.details["only"]
    willing = (only is None or study in only) and study not in worker.details["refusals"]
    return willing and is_alive(worker)


def worker_command(header: Header) -> str:
    task = header.definition.task
    allow = ["--objective", task] if ":" in task else []
    return shlex.join(["hpes", "worker", "--study", header.name, *allow])


class Staffing:
    """`alone` is false if other studies are driven beside this one, and use what it leaves idle."""

    def __init__(self, store: Store, header: Header, alone: bool) -> None:
        self._alone = alone
        self._store, self._header = store, header
        self._slots = 0
        self._last_staffed = time.monotonic()
        self._said: set[str] = set()

    @property
    def queue_length(self) -> int:
        """Enough to keep every worker busy. Queueing no more keeps the cost of polling flat."""
        return max(SHORTEST_QUEUE, QUEUED_PER_SLOT * self._slots)

    def review(self, progress: Progress) -> None:
        name, definition = self._header.name, self._header.definition
        workers = self._store.workers()
        self._slots = sum(worker.details["jobs"] for worker in workers if serves(worker, name))
        for worker in workers:
            if worker.silent_for > max(FORGET_AFTER_SECONDS, worker.lease):
                self._store.remove_worker(worker.id)
            elif worker.alive and (refusal := worker.details["refusals"].get(name)):
                self._say_once(f"A worker takes no trials of {name!r}: {refusal}.")

        command = worker_command(self._header)
        unstaffed = f"No workers: {name!r} is waiting for `{command}` on {self._store.name}."
        if self._slots:
            self._last_staffed = time.monotonic()
            self._said.discard(unstaffed)
        elif time.monotonic() - self._last_staffed > UNSTAFFED_SECONDS:
            self._say_once(unstaffed)

        limited = SAMPLERS[definition.sampler].adaptive and progress.stage == "search"
        spare = self._slots > definition.parallel * definition.seeds
        if limited and spare and self._alone:
            self._say_once(
                f"parallel = {definition.parallel} leaves workers idle. A larger `parallel` "
                "would use them all."
            )

    def _say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            logger.warning("%s", message)
