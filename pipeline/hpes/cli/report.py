"""`hpes report`."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from hpes.cli.options import StoreOption, writing
from hpes.record import Study
from hpes.stores import open_store
from hpes.stores.reading import read_study
lazy from hpes_analysis.report import write_report

REPORTS = Path("reports")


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
