"""Times `hpes.Simulator` beside `nengo.Simulator`, and beside nengo-ocl if that is installed.

Each measurement has a process of its own and one thread. Simulators take turns, and each time
is the best of its turns, so that a busy moment counts against none of them.
"""

import argparse
import multiprocessing
import os
import re
import resource
import sys
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import nengo
import numpy as np
from threadpoolctl import threadpool_limits

import hpes.tasks
from models import CASES, FIXED, LEARNING, PAPER_BINDING, full_weights

BACK_ENDS = ["nengo", "hpes", *["nengo_ocl"] * bool(find_spec("nengo_ocl"))]
TURNS = 3
SECONDS_A_TURN = 0.15
LARGEST = 5000, 2500
DOCS = Path(__file__).parents[1] / "docs" / "benchmarks.md"

type Row = tuple[str, ...]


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
        os.environ["HPES_THREADS"] = "1"
        warnings.simplefilter("ignore", UserWarning)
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
        cls.sim, seconds = timed(cls.simulator, CASES[name](), progress_bar=False)
        cls.steps = 4
        cls.sim.run_steps(cls.steps, progress_bar=False)
        memory = peak_memory() - before
        if seconds < SECONDS_A_TURN:
            for _ in range(TURNS):
                cls.sim.close()
                cls.sim, again = timed(cls.simulator, CASES[name](), progress_bar=False)
                seconds = min(seconds, again)
        return seconds, memory

    @classmethod
    def step(cls, call: str) -> float:
        sim, dt = cls.sim, cls.sim.dt
        run = {
            "run_steps": partial(sim.run_steps, progress_bar=False),
            "step()": lambda steps: [sim.step() for _ in range(steps)],
            "run(dt)": lambda steps: [sim.run(dt) for _ in range(steps)],
        }[call]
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


def compare(name: str, call: str = "run_steps") -> dict[str, Cost]:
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
    turns = [
        {b: p.submit(Bench.step, call).result() for b, p in processes.items()} for _ in range(TURNS)
    ]
    for pool in processes.values():
        pool.submit(Bench.close)
        pool.shutdown()
    return {b: Cost(built[b][0], min(turn[b] for turn in turns), built[b][1]) for b in processes}


def ratio(value: float) -> str:
    return f"{value:.{0 if value >= 10 else 1}f}×"


def cell(costs: dict[str, Cost], field: str, digits: str) -> str:
    values = [format(getattr(costs[b], field), digits) if b in costs else "–" for b in BACK_ENDS]
    return " / ".join(values)


def network_row(name: str) -> Row:
    costs = compare(name)
    columns = ("step", ",.2f"), ("build", ".3f"), ("memory", ",.0f")
    return ratio(costs["nengo"].step / costs["hpes"].step), *(cell(costs, *c) for c in columns)


def call_row(name: str, call: str) -> Row:
    costs = compare(name, call)
    return ratio(costs["nengo"].step / costs["hpes"].step), cell(costs, "step", ",.2f")


def trial_row(params: dict[str, Any]) -> Row:
    with process("nengo") as reference, process("hpes") as engine:
        slow = reference.submit(Bench.trial, params).result()
        quick = min(engine.submit(Bench.trial, params).result() for _ in range(TURNS))
    return ratio(slow / quick), f"{slow:.2f} / {quick:.3f}"


def start_up() -> Row:
    with process("hpes") as engine:
        return ("{:.2f} s, {:.0f} MB".format(*engine.submit(Bench.started).result()),)


def selected_weights() -> Row:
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
    return (f"{megabytes:.1f} MB at {speed / 1e9:.0f} GB/s: {megabytes / speed * 1e12:.0f} µs",)


def load_average() -> Row:
    return (f"{os.getloadavg()[1]:.1f}",)


COSTS = "Speed-up", "Step, µs", "Build, s", "Memory, MB"
TABLES: dict[Row, dict[str, Callable[[], Row]]] = {
    ("Network that learns", *COSTS): {name: partial(network_row, name) for name in LEARNING},
    ("Fixed network", *COSTS): {name: partial(network_row, name) for name in FIXED},
    ("One step at a time", "Speed-up", "Call, µs"): {
        f"{name}, `sim.{call}`": partial(call_row, name, call)
        for name in ("Integrator", "Loop through a Python node")
        for call in ("step()", "run(dt)")
    },
    ("Whole trial", "Speed-up", "Seconds"): {
        "Binding, paper protocol": partial(trial_row, PAPER_BINDING),
        "Binding, held out": partial(trial_row, {}),
    },
    ("Other costs", "Measured"): {
        "Importing the engine and running three tiny networks, once a process": start_up,
        "Reading the weights that one step's spikes select, of 5000 × 2500": selected_weights,
        "The machine's load average meanwhile, which is 1 if nothing else runs": load_average,
    },
}
"""By their headers. Each row is a name, and the function that measures its cells."""


def markdown(header: Row, rows: dict[str, Callable[[], Row]]) -> Iterator[str]:
    for cells in header, ("---", *["---:"] * len(header[1:])):
        yield f"| {' | '.join(cells)} |\n"
    for name, measure in rows.items():
        yield f"| {' | '.join((name, *measure()))} |\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("rows", nargs="?", default="", help="a regular expression over their names")
    choice.add_argument("--write", action="store_true", help=f"replace the tables in {DOCS.name}")
    arguments = parser.parse_args()
    print(f"Cells give {' / '.join(BACK_ENDS)}.")
    for header, rows in TABLES.items():
        chosen = {name: row for name, row in rows.items() if re.search(arguments.rows, name, re.I)}
        if not chosen:
            continue
        print()
        table = ""
        for line in markdown(header, chosen):
            print(line, end="", flush=True)
            table += line
        if arguments.write:
            old = rf"^\| {header[0]} \|.*\n(\|.*\n)*"
            DOCS.write_text(re.sub(old, table, DOCS.read_text("utf-8"), flags=re.M), "utf-8")


if __name__ == "__main__":
    main()
