"""The functions with which users run studies and reopen them."""

import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

lazy import pandas as pd

from hpes.errors import UserError, refuse_uri
from hpes.record import Study
from hpes.stores import Location, open_store
from hpes.stores.documents import DEFAULT_LEASE
from hpes.stores.reading import read_study
from hpes.task import Objective, Params, Task, plain
lazy from hpes import tasks
lazy from hpes.config.files import bundled_names, load_config, make_config
lazy from hpes.config.schema import Config
lazy from hpes.searching.session import Session
lazy from hpes.searching.verdict import faults
lazy from hpes.stores.tables import runs_table, trials_table
lazy from hpes.workers.evaluating import Request, evaluate
lazy from hpes.workers.loading import Source, as_task, load_task

logger = logging.getLogger(__name__)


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
    accept_changes: bool = False,
    **settings: Any,
) -> Study:
    """Runs, resumes or extends a study, and returns it. Unlike the command, it writes no report.

    Args:
        config: A config's path or bundled name, or the table that a config would hold. It may also
            be the task itself: its name, a `Task`, or a function `objective(params, seed)`.
        space: The range or the choices of each parameter to vary. It replaces the config's.
        study: The study's name. By default it is that of the config or of the function.
        store: A folder or a MongoDB URI. By default `$HPES_STORE`, or else `trials/`.
        jobs: How many runs go on at once. By default one for each core; 0 leaves all to workers.
        pins: Parameters to fix, which are taken out of the space.
        lease: The seconds of silence after which a worker counts as dead.
        progress: Whether to show a progress bar.
        retry_failed: Runs again the runs that have failed.
        accept_changes: Goes on although the code, data or fixed values have changed.
        settings: Any other key of a config, such as `trials`, `fixed` or `objectives`.

    Example:
        >>> space = {"rate": {"low": 1e-5, "high": 1e-2, "log": True}}
        >>> study = hpes.search(objective, space, trials=40)
        >>> study.winner.score.params
    """
    if space is not None:
        settings["space"] = space
    checked = _config(config, plain(settings), study, plain(pins))
    flags = {"progress": progress, "retry_failed": retry_failed, "accept_changes": accept_changes}
    with Session(store, jobs, lease=lease, **flags) as session:
        result = session.run(checked)
    for fault in faults(result):
        logger.warning("%s", fault)
    return result


def _config(given: Any, settings: Params, study: str | None, pins: Params | None) -> Config:
    if isinstance(given, str):
        refuse_uri(given)
    names_a_task = isinstance(given, str) and (
        ":" in given or (given in tasks.NAMES and given not in bundled_names())
    )
    if isinstance(given, str | Path) and not names_a_task:
        return load_config(given, study=study, overrides=settings, pins=pins)
    table = (plain(given) if isinstance(given, Mapping) else {"task": given}) | settings
    given = None
    if "task" in table and not isinstance(table["task"], str):
        given, table["task"] = table["task"], as_task(table["task"]).name
    name = table.get("task", "study").rpartition(":")[2] if study is None else study
    return make_config(table, study=name, pins=pins, objective=given)


def load_study(name: str, store: Location = None, *, revision: int | None = None) -> Study:
    """Reopens a stored study, finished or not. Nothing is simulated, and no code of it is run.

    Args:
        name: The study's name.
        store: A folder or a MongoDB URI. By default `$HPES_STORE`, or else `trials/`.
        revision: Gives the study as it was at the end of this revision, counted from 0.

    Example:
        >>> study = hpes.load_study("binding")
        >>> study.winner.score.params
        >>> [point.measures["error"] for point in study.front]
    """
    refuse_uri(name)
    with open_store(store) as opened:
        return read_study(opened, name, revision)


def as_study(study: str | Study, store: Location = None) -> Study:
    return study if isinstance(study, Study) else load_study(study, store)


def load(study: str | Study, store: Location = None, *, runs: bool = False) -> pd.DataFrame:
    """A study's trials as a table, with a row for each.

    Args:
        study: A study, or its name.
        store: Where to find a study that is given by name.
        runs: Gives a row for each seed of each trial instead.

    Example:
        >>> hpes.load("binding").sort_values("loss").head()
    """
    return (runs_table if runs else trials_table)(as_study(study, store))


def objective(
    task: str | Objective | Task, seed: int = 0, **fixed: Any
) -> Callable[[Params], dict[str, Any]]:
    """Adapts a task to plain `hyperopt.fmin`, whose space must be a dict of the task's parameters.

    A run that raises or diverges has hyperopt's status `fail`. Parameters that the task refuses
    raise `UserError`.

    Args:
        task: A task's name, a `Task`, or a function `objective(params, seed)`.
        seed: The seed on which every point runs.
        fixed: The parameters that the space leaves out.

    Example:
        >>> space = {"learning_rate": hp.loguniform("learning_rate", -12, -2)}
        >>> fmin(hpes.objective("binding", dimensions=3), space, tpe.suggest, 50)
    """
    loaded = load_task(Source(task)) if isinstance(task, str) else as_task(task)
    required = {"loss": "loss"}

    def adapted(point: Params) -> dict[str, Any]:
        if not isinstance(point, Mapping):
            raise UserError(f"the space must be a dict of parameters by name, but gave {point!r}")
        params = loaded.resolve(plain(fixed | dict(point)))
        run, _ = evaluate(loaded, Request(loaded.name, params, seed, required))
        if run.state != "done":
            return {"status": "fail", "reason": run.reason}
        return run.measures | {"status": "ok"}

    return adapted
