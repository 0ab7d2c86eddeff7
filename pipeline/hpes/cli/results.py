"""The commands that read results: `best`, `trials` and `report`."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from hpes.cli import text
from hpes.cli.options import JsonOption, StoreOption, StudyArgument, writing
from hpes.errors import UserError
from hpes.record import Score, Study
from hpes.stores import open_store
from hpes.stores.base import Store
from hpes.stores.documents import Key
from hpes.stores.reading import find_header, read_study
lazy from hpes.searching.export import winner_config, winner_weights
lazy from hpes.stores import tables
lazy from hpes_analysis import export
lazy from hpes_analysis.report import write_report

REPORTS = Path("reports")


def best(
    study: StudyArgument,
    store: StoreOption = None,
    as_json: JsonOption = False,
    config: Annotated[
        Path | None,
        typer.Option(metavar="FILE.toml", help="Write a config with which `hpes run` reruns it."),
    ] = None,
    weights: Annotated[
        Path | None,
        typer.Option(metavar="FILE.npy", help="Save its learned weights (post × pre)."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace files that exist.")] = False,
) -> None:
    """Show a study's winner."""
    with open_store(store) as opened:
        header, record = find_header(opened, study), read_study(opened, study)
    score = _best_score(record)
    files: dict[Path, bytes] = {}
    if config or weights:
        if config:
            files[config] = winner_config(header, score, config.parent).encode()
        if weights:
            files[weights] = winner_weights(record)
    for path in files:
        if path.exists() and not force:
            raise UserError(f"{path} exists; name another file, or add --force to replace it")
    print(_best_json(record, score) if as_json else text.outcome(record))
    for path, content in files.items():
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        typer.echo(f"Wrote {path}", err=True)


def _best_score(study: Study) -> Score:
    if study.winner:
        return study.winner.score
    if (trial := study.best_trial) is None:
        raise UserError(f"no trial of {study.name!r} has finished with a loss")
    params = study.definition.fixed | trial.params
    return Score("best trial", trial.number, params, trial.runs, trial.derived)


def _best_json(study: Study, score: Score) -> str:
    def summary(of: Score) -> dict[str, Any]:
        return {"loss": of.loss, "loss_ci": of.loss_ci, "measures": of.measures}

    winner = study.winner
    document = {
        "study": study.name,
        "trial": score.trial,
        "params": {name: score.params.get(name) for name in study.definition.varied},
        "derived": score.derived,
        "fixed": study.definition.fixed,
        **summary(score),
        "rescored": winner is not None,
        "seeds": [run.seed for run in score.runs],
        "comparisons": {
            rival.label: summary(rival)
            | {"difference": rival.difference, "difference_ci": rival.difference_ci}
            for rival in (winner.comparisons if winner else [])
        },
        "edges": winner.edges if winner else {},
    }
    return text.as_json(document)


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
        record = read_study(opened, study)
    table = tables.runs_table(record) if runs else tables.trials_table(record)
    if out:
        with writing(out):
            export.write_table(table, out)
    elif as_csv or as_json:
        print(export.csv_text(table) if as_csv else export.json_text(table), end="")
    else:
        is_curve = table.map(lambda value: isinstance(value, list)).any()
        hidden = {*table.columns[is_curve | table.isna().all()], *([] if runs else ["seed"])}
        columns = [c for c in table if c not in hidden or c in record.definition.varied]
        shown = table[columns].astype(object)
        print(text.table([columns, *shown.where(shown.notna(), None).to_numpy().tolist()]))


def _trial_in_full(store: Store, study: str, number: int) -> str:
    header = find_header(store, study)
    keys = [Key("search", number, repeat) for repeat in range(header.definition.seeds)]
    if not (jobs := store.jobs(header, keys, logs=True)):
        started = -(-sum(store.counts(header, "search").values()) // len(keys))
        raise UserError(f"{study!r} has no trial {number}: it has {started}, numbered from 0")
    point = {name: jobs[0].params.get(name) for name in header.definition.varied}
    parts = [f"Trial {number} of {study}\n" + text.table((point | jobs[0].derived).items(), "  ")]
    for job in jobs:
        run = job.run
        facts = {"reason": run.reason, "seconds": run.seconds, "worker": run.worker}
        measures = [(k, v) for k, v in run.measures.items() if not isinstance(v, list)]
        rows = measures + [(k, v) for k, v in facts.items() if v is not None]
        parts.append(f"Seed {run.seed}: {run.state}\n" + text.table(rows, "  "))
        if job.log:
            parts.append("Log:\n" + text.printable(job.log))
    return "\n\n".join(part.rstrip() for part in parts)


def report(
    studies: Annotated[
        list[str], typer.Argument(metavar="STUDY...", help="One study, or several to compare.")
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder. Default: reports/STUDY.")
    ] = None,
    store: StoreOption = None,
) -> None:
    """Write figures, their tables and index.html. A study may still be running."""
    with open_store(store) as opened:
        records = [read_study(opened, name) for name in dict.fromkeys(studies)]
    print(draw_report(records, out))


def draw_report(studies: Sequence[Study], out: Path | None) -> Path:
    folder = out or REPORTS / _folder_name("-vs-".join(study.name for study in studies))
    with writing(folder):
        return write_report(studies, folder)


def _folder_name(name: str) -> str:
    """Stays inside `reports/` whatever the name holds, and differs for different names."""
    safe = re.sub(r"[^\w.-]+", "-", name)[:60].strip(".-")
    if safe == name:
        return name
    return f"{safe or 'study'}-{hashlib.sha256(name.encode()).hexdigest()[:6]}"
