"""The commands that make, move and remove things: `init`, `copy` and `delete`."""

import shlex
import sys
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from hpes.cli.options import StoreOption, StudyArgument, writing
from hpes.errors import UserError
from hpes.stores import open_store
from hpes.stores.reading import find_header
from hpes.wording import count
lazy from hpes.stores.copying import copy_study, delete_study

STARTERS = ("my_model.py", "my_model.toml")


def init(
    folder: Annotated[Path, typer.Argument(help="Where to write them.")] = Path(),
) -> None:
    """Write a model and a config of your own to start from."""
    model, config = paths = [folder / name for name in STARTERS]
    for path in paths:
        if path.exists():
            raise UserError(f"{path} exists; name another folder, as in `hpes init new-model`")
    for path in paths:
        with writing(path):
            folder.mkdir(parents=True, exist_ok=True)
            path.write_bytes(files("hpes.cli").joinpath("starter", path.name).read_bytes())
    print(f"Wrote {model} and {config}. Put your function in the first, then:\n")
    print(f"  hpes search {shlex.quote(str(config))}")


def copy(
    study: StudyArgument,
    to: Annotated[str, typer.Option(metavar="FOLDER|URI", help="The store to copy it into.")],
    store: StoreOption = None,
    name: Annotated[
        str | None, typer.Option("--as", metavar="NAME", help="Its name there. Default: the same.")
    ] = None,
) -> None:
    """Copy a study, whole, into another store.

    Copying it again adds what the first copy lacks.
    """
    if not to.strip():
        raise UserError("--to is empty; give a folder or a MongoDB URI")
    with (
        open_store(store) as source,
        open_store(to) as target,
    ):
        runs = copy_study(source, study, target, name or study)
    print(f"Copied {study} to {target.name}: {count(runs, 'run')}.")


def delete(
    study: StudyArgument,
    store: StoreOption = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
) -> None:
    """Delete a study and all its trials. Asks first."""
    with open_store(store) as opened:
        header = find_header(opened, study)
        runs = count(sum(opened.counts(header).values()), "run")
        if not (yes or _agrees(f"Delete {study!r} and its {runs} from {opened.name}?")):
            print("Nothing was deleted.", file=sys.stderr)
            raise typer.Exit(1)
        delete_study(opened, header)
    print(f"Deleted {study}.")


def _agrees(question: str) -> bool:
    try:
        return typer.confirm(question, err=True)
    except typer.Abort:
        raise UserError("no answer, so nothing was deleted; --yes deletes without asking") from None
