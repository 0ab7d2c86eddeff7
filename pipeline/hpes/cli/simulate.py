"""The commands that run objectives: `search`, `run` and `worker`."""

import shlex
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from hpes.cli import text
from hpes.cli.options import (
    ConfigArgument,
    JobsOption,
    JsonOption,
    SetOption,
    StoreOption,
    parse_pins,
)
from hpes.cli.outcome import UNRELIABLE, exit_if_unreliable, outcome_text
from hpes.cli.report import draw_report
from hpes.errors import UserError
from hpes.record import Run, mean_measures
from hpes.stores import open_store
from hpes.stores.documents import DEFAULT_LEASE
lazy from hpes.config.files import load_config
lazy from hpes.estimates import estimate
lazy from hpes.searching.evaluation import evaluate_point
lazy from hpes.searching.export import compare_with_record
lazy from hpes.searching.session import Session
lazy from hpes.task import Params
lazy from hpes.wording import interval
lazy from hpes.workers.service import serve


def search(
    config: ConfigArgument,
    trials: Annotated[
        int | None, typer.Option(metavar="N", help="Trials in all. A larger number extends.")
    ] = None,
    time_budget: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Start no trial after this long: 90s, 10m or 2h."),
    ] = None,
    jobs: JobsOption = None,
    pins: SetOption = None,
    study: Annotated[
        str | None, typer.Option(metavar="NAME", help="Default: the config's name.")
    ] = None,
    store: StoreOption = None,
    lease: Annotated[
        float, typer.Option(metavar="SECONDS", help="A worker this long silent counts as dead.")
    ] = DEFAULT_LEASE,
    retry_failed: Annotated[
        bool, typer.Option("--retry-failed", help="Run again the runs that have failed.")
    ] = False,
    accept_changes: Annotated[
        bool,
        typer.Option("--accept-changes", help="Go on although code, data or fixed values changed."),
    ] = False,
    report: Annotated[bool, typer.Option(help="Write the report at the end.")] = True,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For the report. Default: reports/STUDY.")
    ] = None,
) -> None:
    """Run, resume or extend a study.

    With --jobs 0, all trials are left to `hpes worker`.
    """
    given = {"trials": trials, "time_budget": time_budget}
    overrides = {key: value for key, value in given.items() if value is not None}
    loaded = load_config(config, study=study, overrides=overrides, pins=parse_pins(pins))
    try:
        with Session(
            store, jobs, lease=lease, retry_failed=retry_failed, accept_changes=accept_changes
        ) as session:
            result = session.run(loaded)
    except KeyboardInterrupt:
        print("\nStopped. Finished trials are stored: run it again to resume.", file=sys.stderr)
        raise
    print(outcome_text(result, result.best), flush=True)
    if result.best_trial is None:
        print(f"To see them: hpes trials {shlex.quote(result.name)}")
    if report:
        print(f"\nReport: {draw_report([result], out)}")
    exit_if_unreliable(result, result.best)


def run(
    config: ConfigArgument,
    pins: SetOption = None,
    seeds: Annotated[
        int | None, typer.Option(metavar="N", help="How many seeds. Default: the config's.")
    ] = None,
    jobs: JobsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Evaluate one point, and store nothing.

    Each parameter comes from --set, else [point] or [fixed], else the task's defaults. The seeds
    are those on which the study's winner is scored.
    """
    overrides = {} if seeds is None else {"seeds": seeds}
    loaded = load_config(config, overrides=overrides, pins=parse_pins(pins))
    point, runs, used = evaluate_point(loaded, jobs)
    failed = [run for run in runs if run.state != "done"]
    if as_json:
        print(text.as_json([_row(run) for run in runs]))
    elif len(failed) < len(runs):
        print(_summary(point, [run for run in runs if run.state == "done"], loaded.objectives))
    remark, holds = "", True
    if loaded.recorded and len(failed) < len(runs):
        remark, holds = compare_with_record(loaded.recorded, runs, used, not (pins or seeds))
    if remark:
        print(f"\n{text.one_line(remark)}", file=sys.stderr)
    if failed:
        raise UserError(
            f"{len(failed)} of {len(runs)} runs failed. Seed {failed[0].seed}: {failed[0].reason}"
        )
    if not holds:
        raise typer.Exit(UNRELIABLE)


def _row(run: Run) -> Params:
    own = {"seed": run.seed} | ({"reason": run.reason} if run.reason else {})
    return own | {f"measures.{k}" if k in own else k: v for k, v in run.measures.items()}


def _summary(point: Params, runs: list[Run], objectives: Iterable[str]) -> str:
    means = mean_measures(runs)
    rows = [("seed", *means), *((str(run.seed), *map(run.measures.get, means)) for run in runs)]
    if len(runs) > 1:
        rows.append(("mean", *means.values()))
    parts = [text.table(point.items()), text.table(rows)]
    for name in dict.fromkeys(["loss", *objectives]):
        values = [run.measures.get(name) for run in runs]
        found = estimate([value for value in values if isinstance(value, int | float)])
        if found and found.ci:
            parts.append(f"Mean {name}, with its 95% interval: {interval(*found)}")
    return "\n\n".join(filter(None, parts))


def worker(
    store: StoreOption = None,
    study: Annotated[
        str | None, typer.Option(metavar="NAME", help="Serve only this study. Default: all.")
    ] = None,
    objective: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FILE.py:NAME", help="Also run this objective of your own. Repeatable."
        ),
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Runs at once. Default: one a core.")
    ] = None,
    idle_timeout: Annotated[
        float | None,
        typer.Option(min=0, metavar="SECONDS", help="Leave after this long without work."),
    ] = None,
) -> None:
    """Take trials from a store, until stopped.

    It may start before the search. Ctrl-C and SIGTERM hand its trials back at once.
    """
    with open_store(store) as opened:
        serve(opened, study=study, objectives=objective or [], jobs=jobs, idle_timeout=idle_timeout)
