"""Gathers the connections that leave each ensemble, and solves for all their decoders at once."""

import sys
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

import nengo
import numpy as np
from nengo.exceptions import BuildError

from hpes.engine.building import least_squares, solvers
from hpes.engine.building.tuning import Tuning

WORTH_A_THREAD = 2**26
"""Of points × neurons², about a millisecond. Handing over less costs more than it saves."""
SWITCH_INTERVAL = 2**-15
"""Seconds that a thread waits for the interpreter between kernels. By default it waits 5 ms."""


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
class System:
    """The requests that share rates and regularisation, and so a factorisation."""

    tuning: Tuning
    points: np.ndarray
    solver: Any
    requests: list[Request] = field(default_factory=list)

    def solve(self, threads: int = 1) -> None:
        started, requests, first = perf_counter(), self.requests, 0
        targets = np.concatenate([request.targets for request in requests], axis=1)
        try:
            decoders, info = solvers.solve(self.solver, self.tuning, self.points, targets, threads)
        except least_squares.Silent:
            raise silence(requests[0].connection) from None
        seconds = (perf_counter() - started) / len(requests)
        for request in requests:
            own = slice(first, first := first + request.targets.shape[1])
            request.info |= {name: values[own] for name, values in info.items()}
            request.info["time"] = seconds
            request.deliver(decoders[:, own].T)


class Queue:
    """Solves an ensemble's systems once its last connection is built, in threads where that pays.

    The threads last for one build, so a forked process inherits none.
    """

    def __init__(self, objects: Any, threads: int) -> None:
        self.threads, self.seconds = threads, 0.0
        self._unbuilt = Counter(map(_decoded_from, objects))
        self._waiting: dict[nengo.Ensemble, dict[Any, System]] = {}
        self._large: list[System] = []
        self._started: list[tuple[System, Future[None]]] = []
        self._pool: ThreadPoolExecutor | None = None
        self._usual_interval = sys.getswitchinterval()

    def add(self, request: Request, points: np.ndarray, tuning: Callable[[], Tuning]) -> None:
        connection, solver = request.connection, request.connection.solver
        systems = self._waiting.setdefault(connection.pre_obj, {})
        key = type(solver), solver.reg, None if connection.eval_points is None else points.tobytes()
        if key not in systems:
            systems[key] = System(tuning(), points, solver)
        systems[key].requests.append(request)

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
        while self._started:  # this thread works from the last, and the others from the first
            system, future = self._started.pop()
            system.solve() if future.cancel() else future.result()
        while self._large:  # one at a time, to bound the memory
            self._large.pop().solve(self.threads)
        self.seconds += perf_counter() - started

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)
            if self._usual_interval > SWITCH_INTERVAL:  # or else another build has set it
                sys.setswitchinterval(self._usual_interval)

    def _start(self, ensemble: nengo.Ensemble) -> None:
        for system in self._waiting.pop(ensemble).values():
            n = system.tuning.n
            if self.threads == 1 or len(system.points) * n**2 < WORTH_A_THREAD:
                system.solve()
            elif n >= least_squares.LARGE:
                self._large.append(system)
            else:
                self._submit(system)

    def _submit(self, system: System) -> None:
        if self._pool is None:
            self._pool = ThreadPoolExecutor(self.threads - 1, "hpes-build")
            sys.setswitchinterval(min(self._usual_interval, SWITCH_INTERVAL))
        self._started.append((system, self._pool.submit(system.solve)))


def _decoded_from(obj: Any) -> Any:
    if isinstance(obj, nengo.Connection):
        return obj.pre_obj
    return obj.obj if isinstance(obj, nengo.Probe) and obj.attr == "decoded_output" else None
