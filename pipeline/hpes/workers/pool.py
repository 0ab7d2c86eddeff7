"""Runner processes: started on demand, reused, watched, and never left behind."""

import contextlib
import os
import selectors
import signal
import subprocess
import sys
import time
from dataclasses import replace
from multiprocessing import Pipe

from hpes.errors import UserError
from hpes.machine import usable_cores
from hpes.record import Run
from hpes.stores import STORE_VARIABLE
from hpes.workers.loading import Source
from hpes.workers.process import DUMP_AND_DIE, STARTED, Reply, Request

MAX_JOBS = 1024
LOG_BYTES = 32_000
"""A log keeps this much of its start, and as much of its end."""

_ONE_THREAD = dict.fromkeys(
    [
        *("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"),
        *("VECLIB_MAXIMUM_THREADS", "NUMBA_NUM_THREADS"),
    ],
    "1",
)
_FAULTS = (signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT, signal.SIGFPE, signal.SIGILL)
_START = "import sys; from hpes.workers.process import main; main(*map(int, sys.argv[1:]))"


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

    def __init__(self, source: Source) -> None:
        self.source = source
        self.connection, channel = Pipe()
        lifeline, self._lifeline = os.pipe()
        self.output, output = os.pipe()
        os.set_blocking(self.output, False)
        environment = os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(sys.path)}
        environment.pop(STORE_VARIABLE, None)  # it may hold a password
        # Not multiprocessing's: that would run a user's script again in each process.
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-u", "-c", _START, str(channel.fileno()), str(lifeline)],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=[channel.fileno(), lifeline],
            env=environment,
            start_new_session=True,
        )
        channel.close()
        os.close(lifeline)
        os.close(output)
        self._log = _Log()
        self._seed = 0
        self._timeout: float | None = None
        self._started: float | None = None

    def suits(self, source: Source) -> bool:
        """Two users' models may each have a `helpers.py`, so they never share a process."""
        return source == self.source or (source.built_in and self.source.built_in)

    def send(self, request: Request, timeout: float | None) -> None:
        self._log, self._seed, self._timeout, self._started = _Log(), request.seed, timeout, None
        with contextlib.suppress(OSError):  # `poll` will find that it died
            self.connection.send(request)

    def poll(self) -> Reply | None:
        reply = self._receive()
        self._read_output()
        return reply and replace(reply, log=str(self._log))

    def _receive(self) -> Reply | None:
        try:
            while self.connection.poll():
                if (message := self.connection.recv()) != STARTED:
                    return message
                self._started = time.monotonic()
        except EOFError, OSError:
            return self._await_death()
        if self.process.poll() is not None:  # a child of its own holds the connection open
            return self._await_death()
        if self._timeout and self._started and time.monotonic() - self._started > self._timeout:
            self.process.send_signal(DUMP_AND_DIE)  # its log will show where it hung
            self._await_death()
            reason = f"it timed out: it passed trial_timeout = {self._timeout:g} s"
            return Reply(Run(self._seed, "failed", {}, reason, self._timeout, finished=time.time()))
        return None

    def _read_output(self) -> None:
        with contextlib.suppress(BlockingIOError):
            self._log.write(os.read(self.output, 1 << 20))

    def _await_death(self) -> Reply:
        self._read_output()
        try:
            code = self.process.wait(timeout=1)
        except subprocess.TimeoutExpired:
            self.process.kill()
            code = self.process.wait()
        if code >= 0:
            return Reply(None, crash=f"its process exited with code {code}", own_doing=True)
        name = next((known.name for known in signal.Signals if known == -code), f"signal {-code}")
        meaning = "out of memory?" if name == "SIGKILL" else signal.strsignal(-code)
        crash = f"its process was killed by {name} ({meaning})"
        return Reply(None, crash=crash, own_doing=-code in _FAULTS)

    def close(self) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self.connection.close()
        os.close(self.output)
        os.close(self._lifeline)


class Pool[Ticket]:
    """Runs up to `size` requests at once. A ticket of the caller's choosing names each."""

    def __init__(self, size: int | None = None) -> None:
        self.size = usable_cores() if size is None else size
        if not 0 <= self.size <= MAX_JOBS:
            raise UserError(f"jobs = {size} must be from 0 to {MAX_JOBS}")
        self._idle: list[_Runner] = []
        self._busy: dict[Ticket, _Runner] = {}
        self._selector = selectors.DefaultSelector()

    @property
    def free(self) -> int:
        return self.size - len(self._busy)

    def warm_up(self, source: Source) -> None:
        """Starts runners ahead of need, so that they start up while this process does."""
        self._idle += [_Runner(source) for _ in range(self.free - len(self._idle))]

    def submit(self, ticket: Ticket, request: Request, timeout: float | None = None) -> None:
        runner = self._busy[ticket] = self._runner_for(request.source)
        self._selector.register(runner.connection, selectors.EVENT_READ, ticket)
        self._selector.register(runner.output, selectors.EVENT_READ, ticket)
        runner.send(request, timeout)

    def _runner_for(self, source: Source) -> _Runner:
        for runner in self._idle:
            if runner.suits(source) and runner.process.poll() is None:
                self._idle.remove(runner)
                return runner
        if len(self._idle) >= self.free:
            self._idle.pop(0).close()
        return _Runner(source)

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
