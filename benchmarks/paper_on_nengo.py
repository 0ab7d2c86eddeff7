"""Extrapolates how long a finished `reproduce-paper` would have taken on `nengo.Simulator`.

Each kind of run in the store is repeated once to count its steps, and its network is built and
stepped for a moment on Nengo. Times are of one core.
"""

import argparse
import contextlib
from collections.abc import Iterator
from time import process_time
from typing import Any

import nengo
from threadpoolctl import threadpool_limits

import hpes
from hpes import tasks
from hpes.record import Run, Study
from hpes.stores import open_store
from hpes.stores.reading import read_study
from hpes.task import Params

TIMED_STEPS = 2000


def seconds_on_nengo(task: str, params: Params) -> float:
    estimates = []

    @contextlib.contextmanager
    def simulator(network: nengo.Network, **options: Any) -> Iterator[hpes.Simulator]:
        started = process_time()
        with nengo.Simulator(network, model=nengo.builder.Model(), progress_bar=False) as stock:
            built = process_time()
            stock.run_steps(TIMED_STEPS)
            step = (process_time() - built) / TIMED_STEPS
        with hpes.Simulator(network, **options) as sim:
            yield sim
            estimates.append(built - started + sim.n_steps * step)

    objective: Any = getattr(tasks.find(task), "objective", None)
    objective(params, 0, simulator=simulator)
    return estimates[0]


def points(study: Study) -> Iterator[tuple[Params, list[Run]]]:
    yield from ((study.definition.fixed | trial.params, trial.runs) for trial in study.trials)
    if winner := study.winner:
        scores = (winner.score, *winner.rerank, *winner.comparisons)
        yield from ((score.params, score.runs) for score in scores)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--store", help="the store that reproduce-paper filled")
    with contextlib.closing(open_store(parser.parse_args().store)) as store:
        names = [n for n in store.names() if n.startswith("paper-") and "-quick-" not in n]
        studies = [read_study(store, name) for name in names]
    if not studies:
        parser.error("the store holds no full run of reproduce-paper")

    print(f"{'CPU seconds':40}{'hpes':>8}{'Nengo':>8}")
    total_ours = total_theirs = 0.0
    for study in studies:
        if (task := study.definition.task).startswith("stdp"):
            continue  # no network
        ours = theirs = 0.0
        by_kind: dict[bool, float] = {}
        for params, runs in points(study):
            if (control := params.get("control", False)) not in by_kind:
                by_kind[control] = seconds_on_nengo(task, params)
            theirs += len(runs) * by_kind[control]
            ours += sum(run.cpu_seconds or 0 for run in runs)
        print(f"{study.name:40}{ours:8.0f}{theirs:8.0f}", flush=True)
        total_ours, total_theirs = total_ours + ours, total_theirs + theirs
    print(f"{'All':40}{total_ours:8.0f}{total_theirs:8.0f}  {total_theirs / total_ours:.0f}×")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
