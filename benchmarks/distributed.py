"""Times the driver, the workers and the stores, with a real mongod and real processes.

Rates run from the first trial's end to the last one's, so no side is charged for its imports.
"""

import argparse
import contextlib
import itertools
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any
from uuid import uuid4

import tomli_w

from hpes.record import Run
from hpes.stores import open_store
from hpes.stores.reading import read_study

HERE = Path(__file__).resolve().parent
HPES = Path(sys.executable).with_name("hpes")

MODELS = """
import random, time

def nothing(params, seed):
    return params["x"]

def forked(params, seed):  # it could change the generator, so each run gets a process
    return params["x"] + 0 * random.random()

def sleep(params, seed):
    time.sleep(random.uniform(1, 3))
    return params["x"]
"""
SPACE = {name: {"low": 0.0, "high": 1.0} for name in "xyz"}
BINDING_SPACE = {
    "neurons_per_dimension": {"low": 10, "high": 100},
    "learning_rate": {"low": 1e-5, "high": 1e-1, "log": True},
    "supervision_ratio": {"low": 0.0, "high": 1.0},
}


class Bench:
    def __init__(self, folder: Path, port: int, peer: str | None) -> None:
        self.folder, self.port, self.peer = folder, port, peer

    def new_store(self) -> str:
        return f"mongodb://127.0.0.1:{self.port}/{uuid4().hex}"

    def search(self, workers: int, store: str | None = None, **config: Any) -> list[Run]:
        """With a driver, and each worker in a process of its own that is started first."""
        store = store or self.new_store()
        (self.folder / "study.toml").write_text(tomli_w.dumps(config | {"rescore": False}))
        allowed = ["--objective", config["task"]] if ":" in config["task"] else []
        with contextlib.ExitStack() as stack:
            for _ in range(workers):
                command = [HPES, "worker", "--store", store, "--jobs", "1", *allowed]
                worker = subprocess.Popen(command, cwd=self.folder, stderr=subprocess.DEVNULL)
                stack.enter_context(worker)
                stack.callback(worker.terminate)
            opened = stack.enter_context(open_store(store))
            while len(opened.workers()) < workers:
                time.sleep(0.2)
            command = [HPES, "search", "study.toml", "--store", store, "--jobs", "0", "--no-report"]
            subprocess.run(command, cwd=self.folder, check=True, capture_output=True)
            return [trial.runs[0] for trial in read_study(opened, "study").trials]

    def peer_rate(self, trials: int, workers: int, queue: int, poll: float) -> float:
        uri = self.new_store().replace("mongodb:", "mongo:") + "/jobs"
        command = [self.peer, HERE / "distributed_peer.py", uri, trials, workers, queue, poll]
        printed = subprocess.check_output(list(map(str, command)), text=True)
        return rate([float(time) for time in printed.split()])


def rate(ends: Sequence[float]) -> float:
    return (len(ends) - 1) / (max(ends) - min(ends))


def ends_of(runs: Sequence[Run]) -> list[float]:
    return [run.finished for run in runs]


def throughput(bench: Bench) -> None:
    print("300 TPE trials of an objective that does nothing, in trials a second")
    config = {"task": "models.py:nothing", "space": SPACE, "trials": 300}
    ours = {workers: rate(ends_of(bench.search(workers, **config))) for workers in (1, 2)}
    for workers, speed in ours.items():
        print(f"  hpes, {workers} worker(s): {speed:.0f}")
    forked = rate(ends_of(bench.search(2, **config | {"task": "models.py:forked"})))
    print(f"  hpes, 2 workers, with a new process for each run: {forked:.0f}")
    if bench.peer is None:
        print("  hyperopt: give --peer, a Python that has hyperopt and pymongo 3")
        return
    theirs = []
    for workers, queue, poll in itertools.product((1, 2), (8, 64), (0.001, 0.01)):
        theirs.append(bench.peer_rate(300, workers, queue, poll))
        print(f"  hyperopt, {workers} worker(s), queue {queue}, poll {poll} s: {theirs[-1]:.0f}")
    print(f"  best against best: {max(ours.values()) / max(theirs):.1f}× (target 2×)")


def scaling(bench: Bench) -> None:
    config = {"task": "binding", "space": BINDING_SPACE, "trials": 120}
    one, two = (rate(ends_of(bench.search(workers, **config))) for workers in (1, 2))
    print(f"120 TPE trials of binding: {one:.2f}/s on one worker and {two:.2f}/s on two")
    print(f"  {two / one:.2f}× (target 1.8×)")


def utilisation(bench: Bench) -> None:
    workers = 32
    runs = bench.search(workers, task="models.py:sleep", space=SPACE, trials=1000, parallel=64)
    starts = [run.finished - run.seconds for run in runs]
    first, last = min(starts), max(starts)
    busy = sum(min(run.finished, last) - start for run, start in zip(runs, starts, strict=True))
    print("1,000 TPE trials that sleep for 1-3 s, on 32 workers, until the last is handed out")
    print(f"  {busy / workers / (last - first):.1%} busy (target 90%)")


def flatness(bench: Bench) -> None:
    print("10,000 random trials on one worker: ms a trial, for each 2,000")
    config = {"task": "models.py:nothing", "space": SPACE, "trials": 10_000, "sampler": "random"}
    for name, store in [("MongoDB", bench.new_store()), ("SQLite", str(bench.folder / "store"))]:
        ends = ends_of(bench.search(1, store, **config))
        costs = [1000 / rate(ends[start : start + 2000]) for start in range(0, len(ends), 2000)]
        print(f"  {name}: {'  '.join(f'{cost:.2f}' for cost in costs)}")


PARTS: dict[str, Callable[[Bench], None]] = {
    part.__name__: part for part in (throughput, scaling, utilisation, flatness)
}


@contextlib.contextmanager
def mongod(data: Path) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    script = [sys.executable, HERE.parent / "make" / "mongo.py"]
    subprocess.run([*script, "start", data, str(port)], check=True, capture_output=True)
    try:
        yield port
    finally:
        subprocess.run([*script, "stop", data], check=True, capture_output=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=PARTS, help="repeatable")
    parser.add_argument("--peer", metavar="PYTHON", help="has hyperopt and pymongo 3")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, mongod(Path(name, "mongo")) as port:
        Path(name, "models.py").write_text(MODELS)
        for part in arguments.only or PARTS:
            PARTS[part](Bench(Path(name), port, arguments.peer))


if __name__ == "__main__":
    main()
