"""Gathers the connections that leave each ensemble, and solves for all their decoders at once."""

from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

import nengo
import numpy as np
from nengo.exceptions import BuildError

from hpes.engine.building import least_squares
from hpes.engine.building.solvers import Batch, System
from hpes.engine.building.tuning import Tuning

PRODUCTS_A_JOB = 2**30
"""Of points × neurons², about 15 ms. A thread may wait 5 ms for the interpreter after each job."""
SYSTEMS_A_JOB = 256


def silence(connection: nengo.Connection) -> BuildError:
    return BuildError(
        f"Building {connection}: 'activities' matrix is all zero for {connection.pre_obj}. No "
        "neuron fires at any evaluation point: lower the intercepts, or spread the points wider."
    )


@dataclass(slots=True)
class Request:
    """Stands for a connection's decoders until they are known."""

    connection: nengo.Connection
    targets: np.ndarray
    deliver: Callable[[np.ndarray], None] = field(init=False)
    """Takes the decoders, a row for each dimension of the targets."""
    info: dict[str, Any] = field(default_factory=dict)


@dataclass(slots=True)
class Group:
    """The requests that share rates and regularisation, and so a factorisation."""

    solver: Any
    tuning: Tuning
    points: np.ndarray
    requests: list[Request] = field(default_factory=list)

    def system(self) -> System:
        targets = np.concatenate([request.targets for request in self.requests], axis=1)
        return System(self.solver, self.tuning, self.points, targets)


class Job:
    """Groups that are solved together. Only `solve` may run in another thread."""

    def __init__(self, groups: list[Group], threads: int = 1) -> None:
        self._groups, self._seconds = groups, 0.0
        self._batch = Batch([group.system() for group in groups], threads)

    def solve(self) -> None:
        started = perf_counter()
        self._batch.solve()
        self._seconds = perf_counter() - started

    def deliver(self) -> None:
        share = self._seconds / sum(len(group.requests) for group in self._groups)
        for group, solution in zip(self._groups, self._batch.solutions(), strict=True):
            if solution is None:
                raise silence(group.requests[0].connection)
            (decoders, info), first = solution, 0
            for request in group.requests:
                own = slice(first, first := first + request.targets.shape[1])
                request.info |= {name: values[own].copy() for name, values in info.items()}
                request.info["time"] = share
                request.deliver(decoders[own])


class Queue:
    """Solves for an ensemble once its last connection is built, in threads where that pays.

    The threads last for one build, so a forked process inherits none.
    """

    def __init__(self, objects: Any, threads: int) -> None:
        self.threads, self.seconds = threads, 0.0
        self._unbuilt = Counter(map(_decoded_from, objects))
        self._waiting: dict[nengo.Ensemble, dict[Any, Group]] = {}
        self._ready: list[Group] = []
        self._products = 0
        """The work in the groups that are ready."""
        self._large: list[Group] = []
        self._started: deque[tuple[Job, Future[None]]] = deque()
        self._pool: ThreadPoolExecutor | None = None

    def add(self, request: Request, points: np.ndarray, tuning: Callable[[], Tuning]) -> None:
        connection, solver = request.connection, request.connection.solver
        groups = self._waiting.setdefault(connection.pre_obj, {})
        key = type(solver), solver.reg, None if connection.eval_points is None else points.tobytes()
        if key not in groups:
            groups[key] = Group(solver, tuning(), points)
        groups[key].requests.append(request)

    def note_built(self, connection: nengo.Connection) -> None:
        pre = connection.pre_obj
        if isinstance(pre, nengo.Ensemble):
            self._unbuilt[pre] -= 1
            if self._unbuilt[pre] <= 0 and pre in self._waiting:
                started = perf_counter()
                self._start(pre)
                self.seconds += perf_counter() - started

    def finish(self) -> None:
        """Delivers the decoders of every request so far."""
        started = perf_counter()
        for ensemble in list(self._waiting):
            self._start(ensemble)
        if self._ready:
            _do(Job(self._take_ready()))
        while self._started:  # this thread works from the last, and the others from the first
            job, future = self._started.pop()
            job.solve() if future.cancel() else future.result()
            job.deliver()
        while self._large:  # one at a time, to bound the memory
            _do(Job([self._large.pop()], self.threads))
        self.seconds += perf_counter() - started

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)

    def _start(self, ensemble: nengo.Ensemble) -> None:
        for group in self._waiting.pop(ensemble).values():
            if self.threads > 1 and group.tuning.n >= least_squares.LARGE:
                self._large.append(group)
                continue
            self._ready.append(group)
            self._products += len(group.points) * group.tuning.n**2
            if self._products >= PRODUCTS_A_JOB or len(self._ready) >= SYSTEMS_A_JOB:
                job = Job(self._take_ready())
                _do(job) if self.threads == 1 else self._submit(job)

    def _take_ready(self) -> list[Group]:
        ready, self._ready, self._products = self._ready, [], 0
        return ready

    def _submit(self, job: Job) -> None:
        self._pool = self._pool or ThreadPoolExecutor(self.threads - 1, "hpes-build")
        self._started.append((job, self._pool.submit(job.solve)))
        while self._started and self._started[0][1].done():
            job, future = self._started.popleft()
            future.result()
            job.deliver()


def _do(job: Job) -> None:
    job.solve()
    job.deliver()


def _decoded_from(obj: Any) -> Any:
    if isinstance(obj, nengo.Connection):
        return obj.pre_obj
    return obj.obj if isinstance(obj, nengo.Probe) and obj.attr == "decoded_output" else None
