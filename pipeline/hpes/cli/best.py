"""`hpes best`."""

import math
import re
from pathlib import Path
from typing import Annotated

import typer

from hpes.cli.options import JsonOption, StoreOption, StudyArgument, writing
from hpes.cli.outcome import exit_if_unreliable, outcome_json, outcome_text
from hpes.errors import UserError, suggest
from hpes.record import Score, Study
from hpes.stores import open_store
from hpes.stores.reading import find_header, read_attachments, read_study
lazy from hpes.provenance.journal import Journal
lazy from hpes.searching import export as exporting

_BOUND = re.compile(r"\s*(?P<name>.+?)\s*(?P<sign><=|>=|[<>≤≥])\s*(?P<limit>\S+)\s*")


def best(
    study: StudyArgument,
    store: StoreOption = None,
    as_json: JsonOption = False,
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="BOUND", help="Pick from the front, as in 'error<0.15'. Repeatable."),
    ] = None,
    trial: Annotated[
        int | None, typer.Option(metavar="N", help="Pick this trial from the front.")
    ] = None,
    revision: Annotated[
        int | None, typer.Option(metavar="N", help="The study as it was at the end of revision N.")
    ] = None,
    export: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write its config, source, attachments and versions."),
    ] = None,
    config: Annotated[
        Path | None,
        typer.Option(metavar="FILE.toml", help="Write a config with which `hpes run` reruns it."),
    ] = None,
    weights: Annotated[
        Path | None,
        typer.Option(metavar="FILE.npz", help="Save its LearnedWeights; or, as .npy, the matrix."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace files that exist.")] = False,
) -> None:
    """Show a study's winner, or another point of its front."""
    files: dict[Path, bytes] = {}
    with open_store(store) as opened:
        record = read_study(opened, study, revision, brief=True)
        header = find_header(opened, study).as_of(len(record.revisions) - 1)
        score = _chosen(record, where or [], trial)
        if config or weights or export:
            inputs = Journal(opened, header).inputs
            attachments = read_attachments(opened, header, score.trial)
    if config:
        files[config] = exporting.winner_config(header, inputs, score, config.parent).encode()
    if weights:
        files[weights] = exporting.winner_weights(header, attachments, weights.suffix.lower())
    if export:
        exported = exporting.export_files(header, inputs, score, attachments)
        files |= {export / name: content for name, content in exported.items()}
    for path in files:
        if path.exists() and not force:
            raise UserError(f"{path} exists; name another file, or add --force to replace it")
    print(outcome_json(record, score) if as_json else outcome_text(record, score))
    for path, content in files.items():
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        typer.echo(f"Wrote {path}", err=True)
    for remark in exporting.left_out_of_export(inputs) if export else ():
        typer.echo(remark, err=True)
    exit_if_unreliable(record, score)


def _chosen(study: Study, where: list[str], trial: int | None) -> Score:
    if (best := study.best) is None:
        exit_if_unreliable(study, None)
        raise UserError(f"no trial of {study.name!r} has finished with a result that can win")
    if trial is None:
        return study.pick(_bounds(where)) if where else best
    if where:
        raise UserError("give only one of --where and --trial")
    points = {str(point.trial): point for point in study.front or [best]}
    if str(trial) not in points:
        raise UserError(f"trial {trial} is not on the front; {suggest('', points)}")
    return points[str(trial)]


def _bounds(conditions: list[str]) -> dict[str, dict[str, float]]:
    bounds: dict[str, dict[str, float]] = {}
    for condition in conditions:
        match = _BOUND.fullmatch(condition)
        try:
            limit = float(match["limit"]) if match else math.nan
        except ValueError:
            limit = math.nan
        if match is None or math.isnan(limit):
            raise UserError(f"--where {condition}: write a bound in quotes, as in 'error<0.15'")
        end, tighter = ("max", min) if match["sign"][0] in "<≤" else ("min", max)
        if match["sign"] in "<>":
            limit = math.nextafter(limit, tighter(-math.inf, math.inf))
        ends = bounds.setdefault(match["name"], {})
        ends[end] = tighter(limit, ends.get(end, limit))
    return bounds
