"""The process in which an objective runs. It lasts for a single run, if that could leave a trace.

It knows no store. Whatever an objective does here, be it a hang, a crash or hours in compiled
code, the worker goes on sending heartbeats.
"""

import contextlib
import faulthandler
import os
import random
import signal
import sys
from collections.abc import Mapping
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NoReturn

lazy import numpy as np

from hpes import tasks
from hpes.provenance.inputs import DataFile
from hpes.provenance.observing import observing
from hpes.workers.evaluating import Reply, Request, evaluate
from hpes.workers.loading import Model, load_model
from hpes.workers.warming import WarmUp

STARTED, ENDED = "started", "ended"
"""Sent around the objective, so that a timeout counts that alone."""

DUMP_AND_DIE = signal.SIGUSR2

_START = "import sys; from hpes.workers.process import load_and_run; load_and_run(int(sys.argv[1]))"


def allow_dumps() -> None:
    faulthandler.enable(all_threads=False)
    faulthandler.register(DUMP_AND_DIE, all_threads=False, chain=True)


def run_requests(
    connection: Connection, model: Model, known: Mapping[str, DataFile], warm_up: WarmUp
) -> NoReturn:
    """`known` has the data files whose digests need not be computed again."""
    process = os.getpid()
    while True:
        request: Request = connection.recv()
        built_in = tasks.find(request.task) if model.source.built_in else None
        # An objective that forgets its seed and draws from these is then repeatable too.
        random.seed(request.seed)
        np.random.seed(request.seed)  # noqa: NPY002
        connection.send(STARTED)
        watching = contextlib.nullcontext() if built_in else observing(model.folders)
        with watching as observer:
            outcome = evaluate(built_in or model.task, request)
        if os.getpid() != process:  # the objective forked, and this is its child
            os._exit(0)
        connection.send(ENDED)
        if observer is None:
            connection.send((Reply(*outcome), None))
        else:
            inputs = observer.inputs(known, also_read=model.declared)
            connection.send((Reply(*outcome, inputs), warm_up.repeated_work()))


def start_afresh(connection: Connection) -> NoReturn:
    """Replaces this process with a new interpreter, which will load the model for itself."""
    os.set_inheritable(connection.fileno(), True)
    os.environ["PYTHONPATH"] = os.pathsep.join(str(Path(entry)) for entry in sys.path)
    os.execv(sys.executable, [sys.executable, "-P", "-u", "-c", _START, str(connection.fileno())])


def load_and_run(channel: int) -> None:
    os.set_inheritable(channel, False)
    allow_dumps()
    connection = Connection(channel)
    model = load_model(connection.recv())
    model.install()
    connection.send(model.inputs)
    run_requests(connection, model, model.inputs.data, WarmUp(model.task))
