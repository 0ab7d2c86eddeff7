"""A runner: a copy of the user's program, from which a process is forked for each run.

A run thus sees all that a direct call would, large arrays included, and leaves nothing behind.
"""

import builtins
import contextlib
import fcntl
import gc
import logging
import multiprocessing
import os
import sys
import time
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NoReturn

lazy import psutil
lazy from threadpoolctl import threadpool_limits

from hpes.machine import THREADS_VARIABLE
from hpes.provenance.inputs import Inputs
from hpes.provenance.libraries import package_versions
from hpes.provenance.observing import listen
from hpes.provenance.purity import is_pure
from hpes.record import Run
from hpes.stores import STORE_VARIABLE
from hpes.task import Task
from hpes.workers import process
from hpes.workers.evaluating import Reply, Request
from hpes.workers.forking import Child, describe_exit
from hpes.workers.loading import Model
from hpes.workers.warming import RepeatedWork, WarmUp, expected_work

POLL_SECONDS = 0.25

_THREAD_VARIABLES = (
    *("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"),
    *("VECLIB_MAXIMUM_THREADS", THREADS_VARIABLE),
)
_FUTEX_PRIVATE = 128
_DEADLOCK = (
    "it waits for a thread that a trial's process does not have. Start threads and pools inside "
    "the objective, or put it in a file and give its name"
)


def serve(connection: Connection, model: Model, output: int) -> NoReturn:
    _detach(output)
    model.install()
    runner = _Runner(model)
    while True:
        runner.get_ready()
        connection.send(runner.run(connection.recv()))


def _detach(output: int) -> None:
    """From the terminal or notebook, and from other cores."""
    gc.freeze()  # the program's garbage, such as connections, is not ours to close
    sys.stdin = Path(os.devnull).open()  # noqa: SIM115
    os.dup2(sys.stdin.fileno(), 0)
    builtins.input = _no_input  # a notebook's would ask the kernel
    os.dup2(output, 1)
    os.dup2(output, 2)
    _replaced.extend([sys.stdout, sys.stderr])
    sys.stdout = sys.stderr = open(  # noqa: SIM115
        output, "w", buffering=1, encoding="utf-8", errors="backslashreplace", closefd=False
    )
    sys.stdout.reconfigure(write_through=True)
    loggers = [logging.root, *logging.root.manager.loggerDict.values()]
    for handler in (each for logger in loggers for each in getattr(logger, "handlers", ())):
        if getattr(handler, "stream", None) in _replaced:
            handler.stream = sys.stderr
    os.environ["MPLBACKEND"] = "agg"
    if "matplotlib" in sys.modules:
        sys.modules["matplotlib"].use("agg")
    process.allow_dumps()
    os.environ.pop(STORE_VARIABLE, None)  # it may hold a password
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))
    os.environ.setdefault("NUMBA_THREADING_LAYER", "workqueue")  # its OpenMP cannot be forked
    # Any other way would run the user's script again, or ask a server that is not ours.
    multiprocessing.set_start_method("fork", force=True)
    if "numba" not in sys.modules:  # which refuses a later change
        os.environ["NUMBA_NUM_THREADS"] = "1"
    if "numpy" in sys.modules:
        threadpool_limits(1)


def _no_input(prompt: object = "", /) -> str:
    raise EOFError("a trial has nobody to ask for input")


_replaced: list[object] = []
"""Streams that would write the program's unwritten output again if they were freed."""


class _Runner:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._seen = Inputs(data=dict(model.inputs.data))
        self._open_files = _files_open_for_reading()
        self._child: Child | None = None
        self._is_spent = False
        task = model.task
        is_bare = task == Task(task.name, task.version, task.objective)
        # The built-in tasks keep nothing between runs but caches.
        self._can_reuse = model.source.built_in or (is_bare and is_pure(task.objective))
        self._can_load_afresh = model.source.objective is None and not model.source.built_in
        # Numba ends a forked process if its parent has used OpenMP.
        self._afresh = self._can_load_afresh and "numba.np.ufunc.omppool" in sys.modules
        self._warm_up = WarmUp(model.task)
        self._work: RepeatedWork | None = None
        if not model.source.built_in:
            self._work = expected_work(model.inputs)
            listen()
        package_versions()

    def get_ready(self) -> Child:
        """Forks the next run's process ahead of need."""
        if self._child and (self._is_spent or self._child.exit_code() is not None):
            self._child.close()
            self._child = None
        if self._child is None:
            if self._work and not self._afresh:
                self._warm_up.do(self._work)
                self._work = None
                gc.freeze()  # or each trial's collector would copy every page
            self._child, self._is_spent = Child(self._start_child), False
        return self._child

    def _start_child(self, connection: Connection) -> NoReturn:
        if self._afresh:
            process.start_afresh(connection)
        for descriptor, (path, position) in self._open_files.items():
            with contextlib.suppress(OSError):  # forks would share one position in the file
                os.dup2(own := os.open(path, os.O_RDONLY), descriptor)
                os.close(own)
                os.lseek(descriptor, position, os.SEEK_SET)
        process.run_requests(connection, self._model, self._seen.data, self._warm_up)

    def run(self, request: Request) -> Reply:
        reply = self._attempt(request)
        if self._can_load_afresh and not self._afresh and _fails_by_forking(reply):
            # Loading the model started threads or a GPU, as JAX and PyTorch can.
            self._afresh = True
            reply = self._attempt(request)
            self._afresh = not _fails_by_forking(reply)
        return reply

    def _attempt(self, request: Request) -> Reply:
        child = self.get_ready()
        self._is_spent = True
        used, deadline = Inputs(), None
        with contextlib.suppress(EOFError, OSError):
            if self._afresh:
                child.connection.send(self._model.source)
            child.connection.send(request)
            while True:
                if child.connection.poll(POLL_SECONDS):
                    match child.connection.recv():
                        case process.STARTED:
                            deadline = request.timeout and time.monotonic() + request.timeout
                        case process.ENDED:
                            deadline = None
                        case Inputs() as used:
                            pass
                        case reply, work:
                            return self._accept(reply, used, work)
                elif child.exit_code() is not None:  # a child of its own holds the connection
                    break
                elif deadline and time.monotonic() > deadline:
                    reason = f"it timed out: it passed trial_timeout = {request.timeout:g} s"
                    return _stop(child, request, reason)
                elif _is_deadlocked(child.pid):
                    return _stop(child, request, _DEADLOCK)
        crash, own_doing = describe_exit(_await_exit(child))
        return Reply(None, crash=crash, own_doing=own_doing)

    def _accept(self, reply: Reply, used: Inputs, work: RepeatedWork | None) -> Reply:
        self._is_spent = not self._can_reuse
        self._work = work
        self._seen.update(Inputs(data=reply.inputs.data, libraries=work.libraries if work else {}))
        used.update(replace(reply.inputs, libraries=self._seen.libraries))
        return replace(reply, inputs=used)


def _fails_by_forking(reply: Reply) -> bool:
    if reply.run is None:
        return "SIGABRT" in str(reply.crash)  # as some of macOS's libraries answer a fork
    return reply.run.reason == _DEADLOCK or "forked" in (reply.run.reason or "")


def _stop(child: Child, request: Request, reason: str) -> Reply:
    os.kill(child.pid, process.DUMP_AND_DIE)  # its log will show where it hung
    _await_exit(child)
    seconds = None if reason == _DEADLOCK else request.timeout
    return Reply(Run(request.seed, "failed", {}, reason, seconds, finished=time.time()))


def _await_exit(child: Child) -> int:
    deadline = time.monotonic() + 1
    while child.exit_code() is None and time.monotonic() < deadline:
        time.sleep(0.005)
    return child.kill()


def _is_deadlocked(pid: int) -> bool:
    """Whether its only thread waits, with no time limit, for another. Only Linux tells."""
    status = Path("/proc", str(pid))
    with contextlib.suppress(OSError, ValueError):
        if (
            len(list((status / "task").iterdir())) == 1
            and "futex" in (status / "wchan").read_text()
        ):
            _, _, operation, _, limit, *_ = (status / "syscall").read_text().split()
            return bool(int(operation, 16) & _FUTEX_PRIVATE) and not int(limit, 16)
    return False


def _files_open_for_reading() -> dict[int, tuple[str, int]]:
    """Each one's path and position, by its descriptor."""
    return {
        file.fd: (file.path, os.lseek(file.fd, 0, os.SEEK_CUR))
        for file in psutil.Process().open_files()
        if fcntl.fcntl(file.fd, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY
    }
