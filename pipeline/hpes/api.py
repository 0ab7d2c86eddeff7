"""`hpes.search`, `hpes.load` and `hpes.objective`."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

lazy import pandas as pd

from hpes.errors import UserError
from hpes.record import Study
from hpes.stores import Location, open_store
from hpes.stores.documents import DEFAULT_LEASE
from hpes.stores.reading import read_study
from hpes.task import Objective, Params, Task, plain
lazy from hpes import tasks
lazy from hpes.config.files import bundled_names, load_config, make_config
lazy from hpes.config.schema import Config
lazy from hpes.searching.session import Session
lazy from hpes.stores.tables import runs_table, trials_table
lazy from hpes.workers.loading import Source, load_task, pickle_task, task_from_object
lazy from hpes.workers.process import Request, evaluate


def search(
    config: str | Path | Mapping[str, Any] | Objective | Task,
    space: Mapping[str, Mapping[str, Any]] | None = None,
    *,
    study: str | None = None,
    store: Location = None,
    jobs: int | None = None,
    pins: Params | None = None,
    lease: float = DEFAULT_LEASE,
    progress: bool = True,
    retry_failed: bool = False,
    **settings: Any,
) -> Study:
    """Runs, resumes or extends a study, on all cores unless `jobs` says otherwise.

    `config` is a config's path or bundled name, the table that a config would hold, or the task
    itself: its name, or a function `objective(params, seed)` from a script or a notebook.
    `space` and `settings` are a config's keys, and replace them. `pins` acts as `--set` does.

        space = {"rate": {"low": 1e-5, "high": 1e-2, "log": True}}
        study = hpes.search(objective, space, trials=40)
        study.winner.score.params
    """
    if space is not None:
        settings["space"] = space
    checked = _config(config, plain(settings), study, plain(pins))
    with Session(store, jobs, lease=lease, progress=progress, retry_failed=retry_failed) as session:
        return session.run(checked)


def _config(given: Any, settings: Params, study: str | None, pins: Params | None) -> Config:
    names_a_task = isinstance(given, str) and (
        ":" in given or (given in tasks.NAMES and given not in bundled_names())
    )
    if isinstance(given, str | Path) and not names_a_task:
        return load_config(given, study=study, overrides=settings, pins=pins)
    table = (plain(given) if isinstance(given, Mapping) else {"task": given}) | settings
    pickled = None
    if "task" in table and not isinstance(table["task"], str):
        task = task_from_object(table["task"])
        table["task"], pickled = task.name, pickle_task(task)
    name = table.get("task", "study").rpartition(":")[2] if study is None else study
    return make_config(table, study=name, pins=pins, pickled=pickled)


def load(study: str | Study, store: Location = None, *, runs: bool = False) -> pd.DataFrame:
    """A study's trials, one a row; with `runs`, a row for each seed of each trial."""
    if not isinstance(study, Study):
        with open_store(store) as opened:
            study = read_study(opened, study)
    return runs_table(study) if runs else trials_table(study)


def objective(
    task: str | Objective | Task, seed: int = 0, **fixed: Any
) -> Callable[[Params], dict[str, Any]]:
    """Adapts a task to plain `hyperopt.fmin`, whose space must be a dict of the task's parameters.

    Every point runs on `seed`, with `fixed` for the parameters that the space leaves out. A run
    that raises or diverges has hyperopt's status `fail`; parameters that the task refuses raise.
    """
    loaded = load_task(Source(task)) if isinstance(task, str) else task_from_object(task)

    def adapted(point: Params) -> dict[str, Any]:
        if not isinstance(point, Mapping):
            raise UserError(f"the space must be a dict of parameters by name, but gave {point!r}")
        params = loaded.resolve(plain(fixed | dict(point)))
        run, _ = evaluate(loaded, Request(Source(loaded.name), loaded.version, params, seed, True))
        if run.state != "done":
            return {"status": "fail", "reason": run.reason}
        return run.measures | {"status": "ok"}

    return adapted
