"""The arguments that commands share, and how their text becomes values."""

import contextlib
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from hpes.errors import UserError
from hpes.task import Params

ConfigArgument = Annotated[
    str, typer.Argument(metavar="CONFIG", help="A TOML file, or a bundled name such as binding.")
]
StudyArgument = Annotated[str, typer.Argument(metavar="STUDY", help="The study's name.")]
StoreOption = Annotated[
    str | None,
    typer.Option(
        metavar="FOLDER|URI", help="A folder or a MongoDB URI. Default: $HPES_STORE, else trials/."
    ),
]
JobsOption = Annotated[
    int | None, typer.Option(min=0, metavar="N", help="Runs at once. Default: one for each core.")
]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Pin a parameter of the task. Repeatable."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def parse_pins(assignments: list[str] | None) -> Params:
    pins: Params = {}
    for assignment in assignments or []:
        name, _, text = (part.strip() for part in assignment.partition("="))
        if not name or not text:
            raise UserError(f"--set {assignment}: write KEY=VALUE, as in --set dimensions=8")
        pins[name] = _value(text)
    return pins


def _value(text: str) -> Any:
    """As TOML reads it, but as people type it too: `.5`, `True`, and words without quotes."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if re.fullmatch(r"[+-]?\d+", text):
        return int(text)
    if re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", text, re.IGNORECASE):
        return float(text)
    with contextlib.suppress(tomllib.TOMLDecodeError, RecursionError):
        value = tomllib.loads(f"value = {text}")["value"]
        if isinstance(value, str | int | float | list | dict):  # a date stays text
            return value
    return text


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    """Names the file that could not be written, and why."""
    try:
        yield
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror or error}") from None
