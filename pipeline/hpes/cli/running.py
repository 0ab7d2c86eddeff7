"""How every command starts and ends: mistakes, signals and exit codes."""

import signal
import sys
from typing import Any

import typer

from hpes.errors import UserError, is_uri, refuse_uri

_URI_OPTIONS = ("--store", "--to")


def run_app(app: typer.Typer) -> None:
    """A user's mistake exits with 2 and one message. A signal unwinds the stack, as Ctrl-C does."""
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) != signal.SIG_IGN:  # nohup ignores SIGHUP
            signal.signal(ending, lambda number, frame: sys.exit(128 + number))
    app.rich_markup_mode = None  # it would take a config's [tables] for markup
    app.pretty_exceptions_enable = False
    try:
        _refuse_misplaced_uri(app, sys.argv[1:])
        app()
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)


def _refuse_misplaced_uri(app: typer.Typer, arguments: list[str]) -> None:
    """Anywhere else, its password would be echoed in an error or stored as a name."""
    for earlier, before, argument in zip(["", "", *arguments], ["", *arguments], arguments):  # noqa: B905
        option, _, value = argument.partition("=")
        if option in _URI_OPTIONS and value:
            placed = is_uri(value) and not _takes_value(app, before)
        else:
            placed = is_uri(argument) and before in _URI_OPTIONS and not _takes_value(app, earlier)
        if not placed:
            refuse_uri(argument)


def _takes_value(app: typer.Typer, argument: str) -> bool:
    """Such an option, given none, takes the next argument even if that is `--store`."""
    root: Any = typer.main.get_command(app)
    commands = [root, *getattr(root, "commands", {}).values()]
    options = (option for command in commands for option in command.params)
    return any(argument in each.opts and not getattr(each, "is_flag", True) for each in options)
