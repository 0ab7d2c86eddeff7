"""Times `hpes.Simulator` beside `nengo.Simulator`, and beside nengo-ocl if that is installed.

Each measurement has a process of its own and one BLAS thread. Simulators take turns, and each time
is the best of its turns, so that a busy moment counts against none of them.
"""

import argparse
import multiprocessing
import os
import re
import resource
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from time import perf_counter
from typing import Any, NamedTuple

import nengo
import numpy as np
from threadpoolctl import threadpool_limits

import hpes.tasks
from models import CASES, PAPER_BINDING, full_weights

BACK_ENDS = ["nengo", "hpes", *["nengo_ocl"] * bool(find_spec("nengo_ocl"))]
TURNS = 3
SECONDS_A_TURN = 0.25
LARGEST = 5000, 2500


class Cost(NamedTuple):
    build: float  # s
    step: float  # µs
    memory: float  # MB, above that of a process that has run a few tiny networks


def peak_memory() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def timed(work: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    started = perf_counter()
    return work(*arguments, **options), perf_counter() - started


class Bench:
    """One back end, in the process that measures it."""

    simulator: Any
    sim: Any
    steps: int
    start_up: tuple[float, float]

    @classmethod
    def start(cls, back_end: str) -> None:
        nengo.rc["decoder_cache"]["enabled"] = "False"
        os.environ.setdefault("PYOPENCL_CTX", "0")
        before, started = peak_memory(), perf_counter()
        cls.simulator = import_module(back_end).Simulator
        threadpool_limits(1)
        for rule in ["PES", "BCM", *["hPES"] * (back_end != "nengo_ocl")]:
            with cls.simulator(full_weights(rule, 20, 20), progress_bar=False) as sim:
                sim.step()
        cls.start_up = perf_counter() - started, peak_memory() - before

    @classmethod
    def started(cls) -> tuple[float, float]:
        return cls.start_up

    @classmethod
    def build(cls, name: str) -> tuple[float, float]:
        before = peak_memory()
        cls.sim, seconds = timed(cls.simulator, CASES[name].make(), progress_bar=False)
        cls.steps = 4
        cls.sim.run_steps(cls.steps, progress_bar=False)
        memory = peak_memory() - before
        if seconds < SECONDS_A_TURN:
            for _ in range(TURNS):
                cls.sim.close()
                cls.sim, again = timed(cls.simulator, CASES[name].make(), progress_bar=False)
                seconds = min(seconds, again)
        return seconds, memory

    @classmethod
    def step(cls) -> float:
        run = partial(cls.sim.run_steps, progress_bar=False)
        while (seconds := timed(run, cls.steps)[1]) < SECONDS_A_TURN:
            cls.sim.clear_probes()
            cls.steps = int(cls.steps * min(1.2 * SECONDS_A_TURN / seconds, 30)) + 1
        cls.sim.clear_probes()
        return seconds / cls.steps * 1e6

    @classmethod
    def close(cls) -> None:
        cls.sim.close()

    @classmethod
    def trial(cls, params: dict[str, Any]) -> float:
        objective = hpes.tasks.find("binding").objective
        return timed(objective, params, 0, simulator=cls.simulator)[1]


def process(back_end: str) -> ProcessPoolExecutor:
    context = multiprocessing.get_context("spawn")
    return ProcessPoolExecutor(1, context, initializer=Bench.start, initargs=(back_end,))


def compare(name: str) -> dict[str, Cost]:
    processes, built = {}, {}
    for back_end in BACK_ENDS:
        pool = process(back_end)
        try:
            built[back_end] = pool.submit(Bench.build, name).result()
            processes[back_end] = pool
        except Exception as error:
            pool.shutdown()
            if back_end != "nengo_ocl":
                raise
            print(f"nengo-ocl cannot run {name}: {error!r}", file=sys.stderr)
    turns = [{b: p.submit(Bench.step).result() for b, p in processes.items()} for _ in range(TURNS)]
    for pool in processes.values():
        pool.submit(Bench.close)
        pool.shutdown()
    return {b: Cost(built[b][0], min(turn[b] for turn in turns), built[b][1]) for b in processes}


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    row("---", *["---:"] * (len(cells) - 1))


def ratio(value: float, target: int | None) -> str:
    missed = " (missed)" if target and value < target else ""
    return f"{value:.{0 if value >= 10 else 1}f}×{missed}"


def models(pattern: str) -> dict[str, dict[str, Cost]]:
    results = {}
    for name, case in CASES.items():
        if not re.search(pattern, name, re.IGNORECASE):
            continue
        if not results:
            header("Model", "Speed-up", "Target", "Step, µs", "Build, s", "Memory, MB")
        costs = results[name] = compare(name)
        columns = [
            " / ".join(
                format(getattr(costs[b], f), digits) if b in costs else "–" for b in BACK_ENDS
            )
            for f, digits in (("step", ",.2f"), ("build", ".2f"), ("memory", ",.0f"))
        ]
        speed_up = ratio(costs["nengo"].step / costs["hpes"].step, case.target)
        row(name, speed_up, f"{case.target}×" if case.target else "", *columns)
    return results


def trials() -> None:
    header("Whole trial", "Speed-up", "Target", "Seconds")
    for name, params in ("Binding, paper protocol", PAPER_BINDING), ("Binding, held out", {}):
        with process("nengo") as reference, process("hpes") as engine:
            slow = reference.submit(Bench.trial, params).result()
            quick = min(engine.submit(Bench.trial, params).result() for _ in range(TURNS))
        row(name, ratio(slow / quick, 40), "40×", f"{slow:.2f} / {quick:.3f}")


def start_up() -> None:
    with process("hpes") as engine:
        seconds, memory = engine.submit(Bench.started).result()
    print(f"\nStarting the engine, once a process: {seconds:.2f} s and {memory:.0f} MB.")


def memory_floor(step: float) -> None:
    """What it takes merely to read, once, the rows of the neurons that spike."""
    network = full_weights("hPES", *LARGEST)
    with network:
        spikes = nengo.Probe(network.ensembles[0].neurons)
    with hpes.Simulator(network, progress_bar=False) as sim:
        sim.run(1)
    megabytes = np.count_nonzero(sim.data[spikes]) / sim.n_steps * LARGEST[1] * 4 / 1e6
    matrix = np.ones(np.prod(LARGEST), np.float32)
    with threadpool_limits(1):
        speed = matrix.nbytes / min(timed(np.dot, matrix, matrix)[1] for _ in range(20))
    print(
        f"Largest learning network: spikes select {megabytes:.1f} MB of weights a step, and one "
        f"core streams a matrix of that size at {speed / 1e9:.0f} GB/s. "
        f"That makes a floor of {megabytes / speed * 1e12:.0f} µs; a step takes {step:.0f} µs."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="?", default="", help="a regular expression over their names")
    pattern = parser.parse_args().rows
    print(f"Cells give {' / '.join(BACK_ENDS)}.")
    results = models(pattern)
    if re.search(pattern, "Whole trial of binding", re.IGNORECASE):
        trials()
    start_up()
    if largest := results.get("hPES, {} × {} weights".format(*LARGEST)):
        memory_floor(largest["hpes"].step)


if __name__ == "__main__":
    main()
