"""`python -m hpes.cli.research.beyond TOPIC`: the studies beyond the paper, and their figures."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from hpes.cli import text
from hpes.cli.options import JobsOption, StoreOption
from hpes.cli.research.studies import make_folder, run_studies
from hpes.cli.running import run_app
from hpes.config.files import load_config, make_config
from hpes.config.schema import Config
from hpes.errors import UserError
from hpes.task import Params
from hpes_analysis.beyond import binding, digits, rules, scaling
from hpes_analysis.paper.exhibit import write_exhibit

BINDING_SEEDS = {"binding-8d": 10, "binding-16d": 5, "binding-32d": 3}
DIGIT_SEEDS = 5

app = typer.Typer(add_completion=False)


class Topic(StrEnum):
    BINDING = "binding"
    SCALING = "scaling"
    RULES = "rules"
    DIGITS = "digits"


EXHIBITS = {
    Topic.BINDING: binding.EXHIBITS,
    Topic.SCALING: scaling.EXHIBITS,
    Topic.RULES: rules.EXHIBITS,
    Topic.DIGITS: digits.EXHIBITS,
}


@app.command()
def explore(
    topic: Topic,
    out: Annotated[Path, typer.Option(help="The folder for figures and tables.")] = Path("beyond"),
    mnist: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For digits: MNIST's four IDX files.")
    ] = None,
    store: StoreOption = None,
    jobs: JobsOption = None,
) -> None:
    """Run or resume one topic's studies, print what they found, and draw it."""
    configs = plan(topic, mnist)
    make_folder(out)
    studies = run_studies(configs, store, jobs)
    for exhibit in EXHIBITS[topic]:
        written = write_exhibit(exhibit, studies, out, quick=False)
        print(f"{exhibit.title}. {exhibit.caption}")
        if (cells := written.cells) is not None:
            print(text.table([tuple(cells.columns), *cells.itertuples(index=False)]))
        print(f"{out / exhibit.name}.{'png' if written.figure else 'csv'}\n")


def plan(topic: Topic, mnist: Path | None) -> dict[str, Config]:
    """The topic's studies, by the names that its exhibits know."""
    if topic == Topic.BINDING:
        return {name: _best_point(name, seeds) for name, seeds in BINDING_SEEDS.items()}
    if topic == Topic.SCALING:
        return {name: _load(name, name) for name in scaling.NEEDS}
    if topic == Topic.RULES:
        return {name: config for case in rules.CASES for name, config in _rules(case).items()}
    if mnist is None:
        raise UserError("digits needs --mnist DIR. `make mnist` downloads the files into mnist/")
    pins = {"mnist": str(mnist.resolve()), "test": True}
    return {"digits": _best_point("beyond/digits", DIGIT_SEEDS, pins)}


def _load(config: str, name: str, pins: Params | None = None, **overrides: str) -> Config:
    return load_config(f"beyond/{config}", study=f"beyond-{name}", overrides=overrides, pins=pins)


def _best_point(name: str, seeds: int, pins: Params | None = None) -> Config:
    """A config's [point] and its control, on seeds that no search of it uses."""
    config = load_config(name, pins=pins)
    grid = {"sampler": "grid", "space": {"control": {"choices": [False, True]}}, "rescore": False}
    table = {"task": config.task, "fixed": config.fixed | config.point, "seeds": seeds, **grid}
    return make_config(table, study=f"beyond-{config.study}")


def _rules(case: str) -> dict[str, Config]:
    hybrid, pes, grid = rules.study_names(case)
    search = _load(f"rules-{case}", hybrid)
    return {
        hybrid: search,
        pes: _load(f"rules-{case}", pes, {"supervision_ratio": 1.0}),
        grid: _load("rules-map", grid, search.fixed, task=search.task),
    }


if __name__ == "__main__":
    run_app(app)
