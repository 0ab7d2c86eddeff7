"""`hpes`."""

from typing import Annotated
lazy from importlib.metadata import version

import typer

from hpes.cli import best, housekeeping, report, simulate, status, trials
from hpes.cli.running import run_app

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"hpes {version('hpes')}")
        raise typer.Exit


@app.callback()
def hpes(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Tune learning in a spiking network. Try `hpes search binding`, or `hpes init`."""


for command in (
    housekeeping.init,
    simulate.search,
    simulate.run,
    simulate.worker,
    status.status,
    best.best,
    trials.trials,
    report.report,
    housekeeping.copy,
    housekeeping.delete,
):
    app.command()(command)


def main() -> None:
    run_app(app)
