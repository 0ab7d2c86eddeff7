"""`reproduce-paper`: runs the studies in `configs/paper/`, and draws the paper from them."""

import hashlib
import json
import subprocess
from importlib.metadata import distribution
from pathlib import Path
from typing import Annotated, Any

import typer

from hpes.cli.options import JobsOption, StoreOption
from hpes.cli.research.studies import make_folder, run_studies
from hpes.cli.running import run_app
from hpes.errors import UserError
lazy from hpes.config.files import load_config
lazy from hpes.config.schema import Config
lazy from hpes_analysis.paper import document
lazy from hpes_analysis.paper.exhibit import write_exhibit

# What --quick changes, by the start of a config's name. Only digits get shorter runs.
QUICK: dict[str, dict[str, Any]] = {
    "fig3": {"seeds": 3},
    "fig4": {"seeds": 3},
    "fig5": {"trials": 6, "rescore": {"top": 1, "rerank_seeds": 1, "final_seeds": 2}},
    "draws": {"trials": 6},
}
QUICK_DIGITS = {"scored_digits": 300}
QUICK_MNIST_PASSES = 0.04
BUNDLED_PASSES = 10.0  # scikit-learn has too few digits for one pass to teach
QUICK_BUNDLED_PASSES = 1.0

app = typer.Typer(add_completion=False)


@app.command()
def reproduce(
    out: Annotated[
        Path, typer.Option(help="The folder for figures, tables and index.html.")
    ] = Path("paper"),
    quick: Annotated[
        bool, typer.Option("--quick", help="A few seeds and trials, to see that it works.")
    ] = False,
    mnist: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="The folder with MNIST's four IDX files, gzipped or not. "
            "Without it, Table 3 uses scikit-learn's digits.",
        ),
    ] = None,
    digit_seeds: Annotated[int, typer.Option(min=1, help="Seeds for Table 3.")] = 1,
    only: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="Make just this figure or table, such as fig4. Repeatable."
        ),
    ] = None,
    store: StoreOption = None,
    jobs: JobsOption = None,
) -> None:
    """Redo every figure and table of Bekolay, Kolbeck & Eliasmith (2013), and judge its claims.

    Runs are stored as they finish: run it again to resume, or to redraw without simulating.
    """
    if unknown := [name for name in only or [] if name not in document.EXHIBITS]:
        raise UserError(f"--only {unknown[0]}: choose from {', '.join(document.EXHIBITS)}")
    exhibits = [document.EXHIBITS[name] for name in only or document.EXHIBITS]
    needed = dict.fromkeys(name for exhibit in exhibits for name in exhibit.needs)
    names = sorted(needed, key=lambda name: name != "table3")  # the longest runs start first
    configs = {name: _config(name, quick, mnist, digit_seeds) for name in names}
    make_folder(out)
    ran = run_studies(configs, store, jobs)
    studies = {name: ran[name] for name in needed}

    if only:
        for exhibit in exhibits:
            write_exhibit(exhibit, studies, out, quick)
            print(out / f"{exhibit.name}.{'png' if exhibit.draw else 'csv'}")
        return
    claims = document.write_paper(studies, out, quick, _commit())
    for verdict, claim in zip(claims.verdict, claims.claim, strict=True):
        print(f"{verdict:<15}{claim}")
    if quick:
        print(f"\n{document.QUICK}.")
    if mnist is None:
        print("\nTable 3 used scikit-learn's digits. Give --mnist DIR to test the claims on MNIST.")
    print(f"\nThe paper: {out / 'index.html'}")


def _config(name: str, quick: bool, mnist: Path | None, digit_seeds: int) -> Config:
    study = f"paper-quick-{name}" if quick else f"paper-{name}"
    overrides = QUICK.get(name.split("-")[0], {}) if quick else {}
    pins: dict[str, Any] = {}
    if name == "table3":
        overrides = {"seeds": digit_seeds}
        if mnist is None:
            pins = {"passes": QUICK_BUNDLED_PASSES if quick else BUNDLED_PASSES}
        else:
            pins = {"mnist": str(mnist.resolve())}
            pins |= {"passes": QUICK_MNIST_PASSES, **QUICK_DIGITS} if quick else {}
        # Other digits or more seeds are another study, not a change to a stored one.
        choices = hashlib.sha256(json.dumps([overrides, pins]).encode()).hexdigest()
        study += f"-{'mnist' if mnist else 'sklearn'}-{choices[:6]}"
    return load_config(f"paper/{name}", study=study, overrides=overrides, pins=pins)


def _commit() -> str | None:
    """The commit that this file was checked out or installed from, if that is recorded."""
    origin = json.loads(distribution("hpes").read_text("direct_url.json") or "{}")
    if not origin.get("dir_info", {}).get("editable"):
        return origin.get("vcs_info", {}).get("commit_id")
    command = ["git", "describe", "--always", "--dirty"]
    try:
        found = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, text=True)
    except FileNotFoundError:
        return None
    return found.stdout.strip() or None


def main() -> None:
    run_app(app)
