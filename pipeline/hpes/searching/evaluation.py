"""One point on several seeds, with no store."""

import contextlib
import sys

from hpes.config.schema import Config
from hpes.errors import UserError
from hpes.provenance.inputs import Inputs
from hpes.record import Run
from hpes.searching.seeds import final_seeds
from hpes.task import Params
from hpes.workers.evaluating import Request
from hpes.workers.loading import Source, load_model
from hpes.workers.pool import Pool, run_all


def source_of(config: Config) -> Source:
    return Source(config.task, config.folder, config.objective, config.inputs)


def evaluate_point(config: Config, jobs: int | None = None) -> tuple[Params, list[Run], Inputs]:
    """The config's point as the user would name it, its runs, and what they used.

    Logs go to standard error.
    """
    if jobs == 0:
        raise UserError("jobs = 0 would leave the runs to workers, which only a search can do")
    model = load_model(source_of(config))
    task, given = model.task, config.fixed | config.point
    params = task.resolve(dict.fromkeys(config.recorded.none if config.recorded else ()) | given)
    for name in config.space:
        if name not in params:
            raise UserError(f"{name} has no value: add --set {name}=VALUE, or put it in [point]")

    seeds = final_seeds(config.seed, config.seeds)
    requests = [Request(task.name, params, seed, timeout=config.trial_timeout) for seed in seeds]
    runs, used = [], Inputs()
    used.update(model.inputs)
    with contextlib.closing(Pool[object](jobs)) as pool:
        for seed, reply in zip(seeds, run_all(pool, model, requests), strict=True):
            sys.stderr.write(reply.log)
            runs.append(reply.run or Run(seed, "failed", reason=reply.crash))
            used.update(reply.inputs)
    shown = {name: params.get(name) for name in [*given, *config.space]}
    return shown | task.derived(params), runs, used
