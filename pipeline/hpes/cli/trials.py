"""`hpes trials`."""

from pathlib import Path
from typing import Annotated

import typer

from hpes.cli import text
from hpes.cli.options import JsonOption, StoreOption, StudyArgument, writing
from hpes.errors import UserError
from hpes.stores import open_store
from hpes.stores.base import Store
from hpes.stores.reading import find_header, read_study, trial_of
lazy from hpes.stores import tables
lazy from hpes_analysis import export


def trials(
    study: StudyArgument,
    store: StoreOption = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    as_json: JsonOption = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a .csv, .json or .parquet file.")
    ] = None,
    runs: Annotated[bool, typer.Option("--runs", help="A row for each seed of a trial.")] = False,
    show: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="Print trial N with its log and any traceback."),
    ] = None,
) -> None:
    """List or export a study's trials."""
    if sum([as_csv, as_json, out is not None, show is not None]) > 1:
        raise UserError("give only one of --csv, --json, --out and --show")
    with open_store(store) as opened:
        if show is not None:
            print(_trial_in_full(opened, study, show))
            return
        record = read_study(opened, study, brief=not (out or as_csv or as_json))
    table = tables.runs_table(record) if runs else tables.trials_table(record)
    if out:
        with writing(out):
            export.write_table(table, out)
    elif as_csv or as_json:
        print(export.csv_text(table) if as_csv else export.json_text(table), end="")
    else:
        hidden = {*table.columns[table.isna().all()], *([] if runs else ["seed"])}
        columns = [c for c in table if c not in hidden or c in record.definition.varied]
        shown = table[columns].astype(object)
        print(text.table([columns, *shown.where(shown.notna(), None).to_numpy().tolist()]))


def _trial_in_full(store: Store, study: str, number: int) -> str:
    header = find_header(store, study)
    if not (jobs := store.jobs(header, header.keys_of(number), logs=True, curves=False)):
        started = len(read_study(store, study, brief=True).trials)
        raise UserError(f"{study!r} has no trial {number}: it has {started}, numbered from 0")
    trial = trial_of(header, number, {job.key: job for job in jobs})
    title = f"Trial {number} of {study}" + f", revision {trial.revision}" * bool(header.revision)
    title += f" ({trial.excluded})" if trial.excluded else ""
    parts = [f"{title}\n" + text.table((trial.params | trial.derived).items(), "  ")]
    for job in jobs:
        run = job.run
        facts = {"reason": run.reason, "seconds": run.seconds, "worker": run.worker}
        rows = [*run.measures.items(), *((k, v) for k, v in facts.items() if v is not None)]
        parts.append(f"Seed {run.seed}: {run.state}\n" + text.table(rows, "  "))
        if job.log:
            parts.append("Log:\n" + text.printable(job.log))
    return "\n\n".join(part.rstrip() for part in parts)
