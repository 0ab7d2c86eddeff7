"""`python -m hpes.cli.beyond TOPIC`: the studies that go beyond the paper, and their figures."""

from collections.abc import Callable, Mapping
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from hpes.cli import text
from hpes.cli.options import JobsOption, StoreOption
from hpes.cli.running import run_app
from hpes.cli.studies import make_folder, run_studies
from hpes.contract import Params
from hpes.errors import UserError
from hpes.record import Study
from hpes.searching.config import Config, load_config, make_config
from hpes_analysis.beyond import binding, digits, rules, scaling
from hpes_analysis.paper.exhibit import Studies, write_exhibit

BINDING_SEEDS = {8: 5, 16: 3, 32: 2}
DIGIT_SEEDS = 5

Runner = Callable[[Mapping[str, Config]], dict[str, Study]]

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
    make_folder(out)
    studies = gather(topic, partial(run_studies, store=store, jobs=jobs), mnist)
    for exhibit in EXHIBITS[topic]:
        written = write_exhibit(exhibit, studies, out, quick=False)
        print(f"{exhibit.title}. {exhibit.caption}")
        if (cells := written.cells) is not None:
            print(text.table([tuple(cells.columns), *cells.itertuples(index=False)]))
        print(f"{out / exhibit.name}.{'png' if written.figure else 'csv'}\n")


def gather(topic: Topic, run: Runner, mnist: Path | None) -> Studies:
    """The topic's studies, by the names that its exhibits know."""
    if topic == Topic.BINDING:
        return run({f"binding-{d}d": _binding(d, seeds) for d, seeds in BINDING_SEEDS.items()})
    if topic == Topic.SCALING:
        return run({name: _load(name, name) for name in scaling.NEEDS})
    if topic == Topic.RULES:
        return run({name: c for case in rules.CASES for name, c in _rules(case).items()})
    if mnist is None:
        raise UserError("digits needs --mnist DIR. `make mnist` downloads the files into mnist/")

    # The test digits meet one point only, and only once the search is over.
    config = _load("digits", "digits-mnist", {"mnist": str(mnist.resolve())})
    searched = run({"digits": config})
    best = searched["digits"].best_trial
    assert best is not None, "every run succeeded"
    point = config.fixed | best.params | {"test": True}
    return searched | run({"digits-test": _with_control("digits-test", config, point, DIGIT_SEEDS)})


def _load(config: str, name: str, pins: Params | None = None) -> Config:
    return load_config(f"beyond/{config}", study=f"beyond-{name}", pins=pins)


def _with_control(name: str, config: Config, point: Params, seeds: int) -> Config:
    grid = {"sampler": "grid", "space": {"control": {"choices": [False, True]}}, "rescore": False}
    table = {"task": config.task, "fixed": point, "seeds": seeds, **grid}
    return make_config(table, study=f"beyond-{name}")


def _binding(dimensions: int, seeds: int) -> Config:
    config = load_config(name := f"binding-{dimensions}d")
    return _with_control(name, config, config.fixed | config.point, seeds)


def _rules(case: str) -> dict[str, Config]:
    hybrid, pes, grid = rules.study_names(case)
    search = _load(f"rules-{case}", hybrid)
    return {
        hybrid: search,
        pes: _load(f"rules-{case}", pes, {"supervision_ratio": 1.0}),
        grid: _load("rules-map", grid, search.fixed),
    }


if __name__ == "__main__":
    run_app(app)
