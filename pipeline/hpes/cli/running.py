"""How every command starts and ends: mistakes, signals and exit codes."""

import itertools
import re
import signal
import sys

import typer

from hpes.errors import UserError

_URI_OPTIONS = ("--store", "--to")
_MONGO_URI = re.compile(r"mongo[\w+]*://", re.IGNORECASE)


def run_app(app: typer.Typer) -> None:
    """A user's mistake exits with 2 and one message. A signal unwinds the stack, as Ctrl-C does."""
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) != signal.SIG_IGN:  # nohup ignores SIGHUP
            signal.signal(ending, lambda number, frame: sys.exit(128 + number))
    app.rich_markup_mode = None  # it would take a config's [tables] for markup
    app.pretty_exceptions_enable = False
    try:
        _refuse_misplaced_uri(sys.argv)
        app()
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)


def _refuse_misplaced_uri(arguments: list[str]) -> None:
    """Anywhere else, its password would be echoed in an error or stored as a name."""
    for before, argument in itertools.pairwise(arguments):
        placed = before in _URI_OPTIONS or argument.partition("=")[0] in _URI_OPTIONS
        if _MONGO_URI.search(argument) and not placed:
            raise UserError("a MongoDB URI must follow --store, or be set as HPES_STORE")
