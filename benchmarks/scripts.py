"""Runs Nengo scripts and notebooks, unchanged, on `nengo.Simulator` and on `hpes.Simulator`.

Each file has a process for each simulator, with one thread and an empty decoder cache. Times are
CPU times, the best of the turns. Ratios are Nengo's time over ours, one for each simulation.
"""

import argparse
import hashlib
import math
import multiprocessing
import pickle
import signal
import statistics
import sys
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from scripts_runner import Run, Simulation, execute

SAME = 1e-6
"""Probes that differ by less than this share of their largest value count as the same."""


class Row(NamedTuple):
    name: str
    nengo: Simulation
    ours: Simulation
    ratios: dict[str, float]
    weights: float  # the largest difference in float64, as a share of the largest value
    probes: float


def files(path: Path) -> Iterator[Path]:
    found = sorted([*path.rglob("*.py"), *path.rglob("*.ipynb")]) if path.is_dir() else [path]
    for file in found:
        if ".ipynb_checkpoints" not in file.parts and b"nengo" in file.read_bytes():
            yield file.resolve()


def measure(path: Path, back_end: str, turns: list[dict], limit: int) -> list[Run]:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["scripts_runner"])
    # The limit is by the clock, since one on CPU time makes Linux count that in 4 ms ticks.
    with ProcessPoolExecutor(1, context, signal.alarm, (limit,)) as process:
        return [process.submit(execute, path, back_end, **turn).result() for turn in turns]


def reference(path: Path, turns: int, limit: int, keep: Path | None) -> list[Run]:
    """Nengo's runs, which take nearly all the time, and so can be kept for the next."""
    if keep is None:
        return measure(path, "nengo", [{}] * turns, limit)
    kept = keep / f"{path.stem}-{hashlib.sha256(path.read_bytes()).hexdigest()[:12]}.pickle"
    if not kept.exists():
        keep.mkdir(parents=True, exist_ok=True)
        kept.write_bytes(pickle.dumps(reference(path, turns, limit, None)))
    return pickle.loads(kept.read_bytes())


def best(turns: list[Simulation]) -> Simulation:
    return min(turns, key=lambda simulation: simulation.whole)


def difference(expected: list[np.ndarray], found: list[np.ndarray]) -> float:
    if [array.shape for array in expected] != [array.shape for array in found]:
        return math.inf
    pairs = [(a, b) for a, b in zip(expected, found, strict=True) if a.size]
    shares = [np.abs(a - b).max() / (np.abs(a).max() or 1) for a, b in pairs]
    return float(np.nan_to_num(shares, nan=math.inf).max(initial=0))


def compare(path: Path, turns: int, limit: int, keep: Path | None) -> Iterator[Row]:
    theirs = []
    try:
        theirs = reference(path, turns, limit, keep)
        if ours := theirs[0].simulations and measure(path, "hpes", [{}] * turns, limit):
            others = [*[{"time_own": True}] * turns, {"dtype": "float64"}]
            ours += measure(path, "hpes", others, limit)  # afresh, since later turns run faster
    except BrokenExecutor:
        label = "hpes" if theirs else "Nengo"
        print(f"{path.name} is left out: on {label} it crashed or passed --limit", file=sys.stderr)
        return
    for label, runs in ("Nengo", theirs), ("hpes", ours):
        for error in dict.fromkeys(error for run in runs for error in run.errors):
            print(f"{path.name}, on {label}: {error}", file=sys.stderr)
    counts = {len(run.simulations) for run in theirs + ours}
    if len(counts) > 1:
        print(f"{path.name} is left out: its runs differ in their simulations", file=sys.stderr)
        return
    for index in range(counts.pop()):
        slow, quick = ([run.simulations[index] for run in runs] for runs in (theirs, ours))
        nengo, hpes, timed, exact = (
            best(slow),
            best(quick[:turns]),
            best(quick[turns:-1]),
            quick[-1],
        )
        own = timed.whole * timed.own / timed.elapsed
        ratios = {
            "Build": nengo.build / hpes.build,
            "Step": nengo.run / hpes.run if hpes.steps else math.nan,
            "Whole run": nengo.whole / hpes.whole,
            "Without the author's functions": (nengo.whole - own) / (timed.whole - own),
            "First run in a process": slow[0].whole / quick[0].whole,
        }
        differences = (
            difference(nengo.weights, exact.weights),
            difference(nengo.probes, exact.probes),
        )
        yield Row(f"{path.stem} {index + 1}", nengo, hpes, ratios, *differences)


def line(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells: str) -> None:
    print()
    line(*cells)
    line("---", *["---:"] * (len(cells) - 1))


def times(ratio: float) -> str:
    return "" if math.isnan(ratio) else f"{ratio:.{0 if ratio >= 20 else 1}f}×"


def show(row: Row) -> None:
    seconds = [
        f"{getattr(row.nengo, part) * 1e3:,.0f} / {getattr(row.ours, part) * 1e3:,.1f}"
        for part in ("build", "run")
    ]
    sizes = f"{row.ours.neurons:,}", f"{row.ours.steps:,}"
    differences = f"{row.weights:.0e}", f"{row.probes:.0e}"
    line(row.name, *sizes, *seconds, *map(times, row.ratios.values()), *differences)


def summarise(title: str, rows: list[Row]) -> None:
    header(f"{title}: {len(rows)} simulations", "Median", "Worst", "Which")
    for name in rows[0].ratios:
        ratios = {row.name: row.ratios[name] for row in rows if not math.isnan(row.ratios[name])}
        if ratios:
            worst = min(ratios, key=ratios.__getitem__)
            line(name, times(statistics.median(ratios.values())), times(ratios[worst]), worst)
    print(
        f"\nIn float64, weights differ by at most {max(row.weights for row in rows):.0e}. Every "
        f"probe is within {SAME:.0e} in {sum(row.probes < SAME for row in rows)} simulations."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+", type=Path, help="files, or folders of them")
    parser.add_argument("--turns", type=int, default=2, help="runs on each simulator")
    parser.add_argument("--keep", type=Path, help="a folder in which Nengo's runs are kept")
    parser.add_argument(
        "--limit", type=int, default=1800, help="seconds for a file on one simulator"
    )
    arguments = parser.parse_args()
    for path in arguments.paths:
        if not path.exists():
            parser.error(f"{path} does not exist")
    everything: list[Row] = []
    by_path: dict[str, list[Row]] = {}
    for path in arguments.paths:
        for file in files(path):
            for row in compare(file, arguments.turns, arguments.limit, arguments.keep):
                if not everything:
                    costs = "Neurons", "Steps", "Build, ms", "Run, ms"
                    header("Simulation", *costs, *row.ratios, "Weights differ", "Probes differ")
                everything.append(row)
                by_path.setdefault(str(path), []).append(row)
                show(row)
    if not everything:
        sys.exit("No simulation was found.")
    for title, rows in by_path.items():
        summarise(title, rows)
    if len(by_path) > 1:
        summarise("All", everything)


if __name__ == "__main__":
    main()
