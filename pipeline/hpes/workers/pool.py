"""Runner processes: started on demand, reused, watched, and never left behind."""

import contextlib
import os
import resource
import selectors
import time
from collections.abc import Callable, Generator, Sequence
from dataclasses import replace

from hpes.errors import UserError
from hpes.machine import usable_cores
from hpes.workers.evaluating import Reply, Request
from hpes.workers.forking import Child, describe_exit
from hpes.workers.loading import Model
from hpes.workers.runner import serve

MAX_JOBS = 1024
POLL_SECONDS = 0.1

LOG_BYTES = 32_000
"""A log keeps this much of its start, and as much of its end."""

DESCRIPTORS_PER_RUNNER = 3
SPARE_DESCRIPTORS = 32


class _Log:
    def __init__(self) -> None:
        self._kept = bytearray()
        self._dropped = 0

    def write(self, data: bytes) -> None:
        self._kept += data
        if (excess := len(self._kept) - 2 * LOG_BYTES) > 0:
            del self._kept[LOG_BYTES : LOG_BYTES + excess]
            self._dropped += excess

    def __str__(self) -> str:
        gap = f"\n[{self._dropped:,} bytes left out]\n".encode() if self._dropped else b""
        return (self._kept[:LOG_BYTES] + gap + self._kept[LOG_BYTES:]).decode(errors="replace")


class _Runner:
    """The worker's end of one runner process."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.output, output = os.pipe()
        os.set_blocking(self.output, False)
        self.process = Child(lambda connection: serve(connection, model, output))
        self.connection = self.process.connection
        os.close(output)
        self._log = _Log()

    def suits(self, model: Model) -> bool:
        return model is self.model or (model.source.built_in and self.model.source.built_in)

    def send(self, request: Request) -> None:
        self._log = _Log()
        with contextlib.suppress(OSError):  # `poll` will find that it died
            self.connection.send(request)

    def poll(self) -> Reply | None:
        try:
            reply = self.connection.recv() if self.connection.poll() else None
        except EOFError, OSError:
            reply = Reply(None, crash=describe_exit(self.process.kill())[0])
        with contextlib.suppress(BlockingIOError):
            self._log.write(os.read(self.output, 1 << 20))
        if reply and reply.crash and "fork" in (last := str(self._log).strip().split("\n")[-1]):
            reply = replace(reply, crash=f"{reply.crash}: {last[:200]}", own_doing=True)
        return reply and replace(reply, log=str(self._log))

    def close(self) -> None:
        self.process.close()
        os.close(self.output)


class Pool[Ticket]:
    """Runs up to `size` requests at once. A ticket of the caller's choosing names each."""

    def __init__(self, size: int | None = None) -> None:
        self.size = usable_cores() if size is None else size
        if not 0 <= self.size <= MAX_JOBS:
            raise UserError(f"jobs = {size} must be from 0 to {MAX_JOBS}")
        _allow_descriptors(self.size)
        self._idle: list[_Runner] = []
        self._busy: dict[Ticket, _Runner] = {}
        self._selector = selectors.DefaultSelector()

    @property
    def free(self) -> int:
        return self.size - len(self._busy)

    def warm_up(self, model: Model) -> None:
        """Starts runners ahead of need, so that they get ready while this process does."""
        self._idle += [_Runner(model) for _ in range(self.free - len(self._idle))]

    def submit(self, ticket: Ticket, model: Model, request: Request) -> None:
        runner = self._busy[ticket] = self._runner_for(model)
        self._selector.register(runner.connection, selectors.EVENT_READ, ticket)
        self._selector.register(runner.output, selectors.EVENT_READ, ticket)
        runner.send(request)

    def _runner_for(self, model: Model) -> _Runner:
        for runner in self._idle:
            if runner.suits(model) and runner.process.exit_code() is None:
                self._idle.remove(runner)
                return runner
        if len(self._idle) >= self.free:
            self._idle.pop(0).close()
        return _Runner(model)

    def collect(self, wait: float) -> list[tuple[Ticket, Reply]]:
        """The replies that are in, after waiting up to `wait` seconds for the first."""
        deadline = time.monotonic() + wait
        while True:
            events = self._selector.select(max(deadline - time.monotonic(), 0))
            over = time.monotonic() >= deadline
            tickets = list(self._busy if over else dict.fromkeys(key.data for key, _ in events))
            replies = [(t, reply) for t in tickets if (reply := self._busy[t].poll())]
            for ticket, _ in replies:
                self._idle.append(self._release(ticket))
            if replies or over:
                return replies

    def cancel(self, ticket: Ticket) -> None:
        self._release(ticket).close()

    def cancel_all(self) -> None:
        for ticket in list(self._busy):
            self.cancel(ticket)

    def _release(self, ticket: Ticket) -> _Runner:
        runner = self._busy.pop(ticket)
        with contextlib.suppress(KeyError):  # Ctrl-C may have come between the steps of `submit`
            self._selector.unregister(runner.connection)
            self._selector.unregister(runner.output)
        return runner

    def close(self) -> None:
        for runner in [*self._idle, *self._busy.values()]:
            runner.close()
        self._idle, self._busy = [], {}
        self._selector.close()


def run_all(
    pool: Pool[object],
    model: Model,
    requests: Sequence[Request],
    meanwhile: Callable[[], object] = lambda: None,
) -> Generator[Reply]:
    """The replies, in the order of the requests. The pool must have nothing else to do."""
    replies: dict[object, Reply] = {}
    sent = 0
    try:
        for index in range(len(requests)):
            while index not in replies:
                while sent < len(requests) and pool.free:
                    pool.submit(sent, model, requests[sent])
                    sent += 1
                replies.update(pool.collect(POLL_SECONDS))
                meanwhile()
            yield replies.pop(index)
    finally:
        pool.cancel_all()


def _allow_descriptors(jobs: int) -> None:
    in_use = len(os.listdir("/dev/fd"))  # noqa: PTH208
    needed = in_use + SPARE_DESCRIPTORS + DESCRIPTORS_PER_RUNNER * jobs
    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    if needed > allowed != resource.RLIM_INFINITY:
        if needed > most != resource.RLIM_INFINITY:
            raise UserError(
                f"jobs = {jobs} needs {needed} open files, and this system allows {most}. "
                "Lower jobs, or raise `ulimit -n`"
            )
        resource.setrlimit(resource.RLIMIT_NOFILE, (needed, most))
