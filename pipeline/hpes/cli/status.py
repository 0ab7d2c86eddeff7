"""`hpes status`. It reads counts and heartbeats alone, so a study's size does not slow it."""

import json
from dataclasses import asdict, dataclass
from datetime import timedelta
from typing import Annotated

import typer

from hpes.cli import text
from hpes.cli.options import JsonOption, StoreOption
from hpes.record import FINISHED, STATES
from hpes.searching.progress import Progress
from hpes.searching.staffing import serves, worker_command
from hpes.stores import open_store
from hpes.stores.base import Store
from hpes.stores.documents import Header, Heartbeat
from hpes.stores.locks import is_alive
from hpes.stores.reading import find_header
from hpes.wording import cell, count


@dataclass(frozen=True)
class _Status:
    study: str
    task: str
    state: str
    revision: int
    finished: int
    """Trials, those of earlier revisions included."""
    planned: int | None
    """None while a time budget alone ends the search."""
    seeds: int
    runs: dict[str, int]
    """The search's, by state."""
    queued: int
    running: int
    objective: str
    """The first, if there are several."""
    loss: float | None
    """The winner's value of that objective, or the best that a running search has seen."""
    runs_per_second: float | None
    seconds_left: float | None
    driver: str | None
    workers: list[str]


def status(
    study: Annotated[str | None, typer.Argument(metavar="[STUDY]", help="Default: all.")] = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show progress, the queue and the workers."""
    with open_store(store) as opened:
        headers = [find_header(opened, name) for name in ([study] if study else opened.names())]
        workers = [worker for worker in opened.workers() if is_alive(worker)]
        studies = [_status(opened, header, workers) for header in headers]
    if as_json:
        listed = [{"id": worker.id, **worker.details} for worker in workers]
        print(json.dumps({"studies": list(map(asdict, studies)), "workers": listed}, indent=2))
        return
    if study:
        print(_in_full(studies[0]))
    else:
        print(_overview(studies) if studies else f"There are no studies in {opened.name}.")
    if workers:
        print(f"\n{_workers(workers)}")
    for header, each in zip(headers, studies, strict=True):
        if each.driver and not each.workers:
            print(f"\nNo workers: {each.study!r} is waiting for `{worker_command(header)}`.")


def _status(store: Store, header: Header, workers: list[Heartbeat]) -> _Status:
    runs, everything = store.counts(header, "search"), store.counts(header)
    driver = store.driver(header)
    driver = driver if driver and is_alive(driver) else None
    progress = Progress(**((driver and driver.details.get("progress")) or {"study": header.name}))
    if driver:
        state = progress.activity
    elif header.complete:
        state = "finished"
    else:
        state = "interrupted" if runs.keys() & FINISHED != {"failed"} else "failed"
    finished = sum(runs.get(state, 0) for state in FINISHED)
    return _Status(
        study=header.name,
        task=header.definition.task,
        state=state,
        revision=header.revision,
        finished=header.trials_in(finished),
        planned=None if header.open_ended else header.planned,
        seeds=header.definition.seeds,
        runs={state: runs.get(state, 0) for state in STATES},
        queued=everything.get("queued", 0),
        running=everything.get("running", 0),
        objective=next(iter(header.definition.goal.objectives)),
        loss=header.conclusion.loss if header.conclusion else progress.best,
        runs_per_second=progress.rate,
        seconds_left=progress.seconds_left,
        driver=driver.id if driver else None,
        workers=[worker.id for worker in workers if serves(worker, header.name)],
    )


def _finished(status: _Status) -> str:
    return f"{status.finished}/{status.planned}" if status.planned else str(status.finished)


def _best(status: _Status) -> str | None:
    return None if status.loss is None else f"{status.objective} {cell(status.loss)}"


def _rate(status: _Status) -> str | None:
    rate = status.runs_per_second
    return f"{rate * 60:,.1f} runs/min" if rate else None


def _time_left(status: _Status) -> str | None:
    left = status.seconds_left
    return None if left is None else str(timedelta(seconds=round(left)))


def _overview(studies: list[_Status]) -> str:
    heading = ("study", "state", "trials", "failed", "queued", "running", "best", "rate", "left")
    rows = [
        (
            *(each.study, each.state, _finished(each), each.runs["failed"]),
            *(each.queued, each.running, _best(each), _rate(each), _time_left(each)),
        )
        for each in studies
    ]
    return text.table([heading, *rows])


def _in_full(status: _Status) -> str:
    outcomes = ", ".join(f"{status.runs[state]} {state}" for state in FINISHED)
    rows = {
        "task": status.task,
        "revision": status.revision or None,
        "trials": _finished(status),
        "runs": outcomes,
        "queue": f"{status.queued} queued, {status.running} running",
        "best": _best(status),
        "rate": _rate(status),
        "time left": _time_left(status),
        "driver": status.driver,
        "workers": len(status.workers) if status.driver else None,
    }
    hint = "; run the search again to resume it" if status.state == "interrupted" else ""
    known = [row for row in rows.items() if row[1] is not None]
    return f"{status.study}: {status.state}{hint}\n{text.table(known, '  ')}"


def _workers(workers: list[Heartbeat]) -> str:
    lines = [f"{count(len(workers), 'live worker')}:"]
    for worker in workers:
        details = worker.details
        busy, finished = f"{details['busy']}/{details['jobs']}", details["finished"]
        lines.append(f"  {worker.id}  {busy} busy, {count(finished, 'run')} finished")
        for name, reason in details["refusals"].items():
            lines.append(f"    takes no trials of {name!r}: {reason}")
    return text.printable("\n".join(lines))
