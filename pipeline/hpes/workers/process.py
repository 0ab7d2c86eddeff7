"""The process in which objectives run, one after another.

It knows no store. Whatever an objective does here, be it a hang, a crash or hours in compiled
code, the worker that started this process goes on sending heartbeats.
"""

import contextlib
import faulthandler
import fcntl
import os
import random
import signal
import threading
import time
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from multiprocessing.connection import Connection

lazy import numpy as np

from hpes.attachments import attach, collecting, pack
from hpes.errors import UserError
from hpes.record import Run
from hpes.samplers.pruning import Pruner, TrialPruned
from hpes.task import Params, Task, progress_listener
from hpes.workers.loading import Source, load_task, package_versions
from hpes.workers.measures import BadResult, clean_loss, clean_measures

MAX_REASON_LENGTH = 500
MAX_REPORTS = 100_000

STARTED = "started"
"""Sent once the task is loaded, so that a timeout counts the objective alone."""

DUMP_AND_DIE = signal.SIGUSR2


@dataclass(frozen=True)
class Request:
    source: Source
    version: str
    params: Params
    seed: int
    required: Mapping[str, str] = field(default_factory=dict)
    """The measures that the run must give, each with the config's key that names it."""
    replay: bool = False
    attaching: bool = False
    limits: Sequence[float | None] = ()


@dataclass(frozen=True)
class Reply:
    run: Run | None
    """None if the run never ended, or never began."""
    attachment: bytes | None = None
    crash: str | None = None
    """How the process died, if it did."""
    own_doing: bool = False
    """Whether it exited or crashed, as opposed to being killed from outside."""
    unfit: str | None = None
    """Why this machine cannot run the task, if it cannot."""
    log: str = ""


def evaluate(task: Task, request: Request) -> tuple[Run, bytes | None]:
    """The run, however it ended, and what it attached."""
    start, cpu_start = time.perf_counter(), time.process_time()
    run, attachment = Run(request.seed, "done"), None
    pruner = Pruner(request.limits)

    def report(loss: float) -> None:
        if len(pruner.progress) >= MAX_REPORTS:
            raise BadResult(f"the objective reported its progress over {MAX_REPORTS:,} times")
        pruner.report(clean_loss(loss))

    listening = progress_listener.set(report)
    try:
        params = task.resolve(request.params)
        task.check_machine(params)
        with collecting(request.attaching) as files:
            if request.replay and task.replay:
                for name, value in task.replay(params, request.seed).items():
                    attach(name, value)
            else:
                result = task.objective(params, request.seed)
                run = replace(run, measures=clean_measures(result, request.required))
        attachment = pack(files) if files else None
    except TrialPruned as verdict:
        run = replace(run, state="stopped", reason=str(verdict))
    except (Exception, SystemExit) as error:
        if not isinstance(error, BadResult):
            below_here = error.__traceback__ and error.__traceback__.tb_next
            traceback.print_exception(type(error), error, below_here)
        run = replace(run, state="failed", reason=_reason(error))
    finally:
        progress_listener.reset(listening)
    run = replace(
        run,
        seconds=time.perf_counter() - start,
        cpu_seconds=time.process_time() - cpu_start,
        finished=time.time(),
        versions=package_versions(),
        progress=pruner.progress,
    )
    return run, attachment


def _seed_global_generators(seed: int) -> None:
    """An objective that forgets its seed and draws from these is then repeatable too."""
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002


def _reason(error: BaseException) -> str:
    if isinstance(error, BadResult | UserError):
        text = str(error)
    elif isinstance(error, SystemExit):
        text = f"the objective called sys.exit({error.code!r})"
    else:
        text = f"{type(error).__name__}: {error}".removesuffix(": ")
    return " ".join(text.split())[:MAX_REASON_LENGTH].encode(errors="replace").decode()


def _die_with_parent(lifeline: int) -> None:
    """Ends this process and its children when the other end of a pipe closes, even by kill -9."""
    if hasattr(fcntl, "F_SETSIG"):
        # Linux sends the signal itself, so compiled code that holds the GIL cannot put it off.
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)

    def watch() -> None:
        os.read(lifeline, 1)
        os.killpg(os.getpid(), signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()


def main(channel: int, lifeline: int) -> None:
    _die_with_parent(lifeline)
    os.set_inheritable(channel, False)
    faulthandler.enable(all_threads=False)
    faulthandler.register(DUMP_AND_DIE, all_threads=False, chain=True)
    connection = Connection(channel)
    loaded: dict[Source, Task] = {}
    with contextlib.suppress(EOFError):
        while True:
            request: Request = connection.recv()
            try:
                if request.source not in loaded:
                    loaded[request.source] = load_task(request.source)
                task = loaded[request.source]
                if task.version != request.version:
                    raise UserError(f"the code of {task.name} was edited while it was in use")
            except UserError as error:
                connection.send(Reply(None, unfit=str(error)))
                continue
            _seed_global_generators(request.seed)
            connection.send(STARTED)
            connection.send(Reply(*evaluate(task, request)))
