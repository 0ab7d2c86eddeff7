"""One point on several seeds, with no store."""

import contextlib
import sys

from hpes.config.schema import Config
from hpes.errors import UserError
from hpes.record import Run
from hpes.searching.seeds import final_seeds
from hpes.task import Params
from hpes.workers.loading import Source, load_task
from hpes.workers.pool import Pool
from hpes.workers.process import Request

POLL_SECONDS = 0.1


def evaluate_point(config: Config, jobs: int | None = None) -> tuple[Params, list[Run]]:
    """The config's point as the user would name it, and its runs. Logs go to standard error."""
    if jobs == 0:
        raise UserError("jobs = 0 would leave the runs to workers, which only a search can do")
    source = Source(config.task, config.folder, config.pickled)
    task = load_task(source)
    given = config.fixed | config.point
    params = task.resolve(given)
    for name in config.space:
        if name not in params:
            raise UserError(f"{name} has no value: add --set {name}=VALUE, or put it in [point]")

    seeds = final_seeds(config.seed, config.seeds)
    waiting = seeds[::-1]
    runs: dict[int, Run] = {}
    with contextlib.closing(Pool[int](jobs)) as pool:
        while len(runs) < len(seeds):
            while waiting and pool.free:
                seed = waiting.pop()
                pool.submit(seed, Request(source, task.version, params, seed), config.trial_timeout)
            for seed, reply in pool.collect(POLL_SECONDS):
                sys.stderr.write(reply.log)
                runs[seed] = reply.run or Run(seed, "failed", reason=reply.crash or reply.unfit)
    shown = {name: params.get(name) for name in [*given, *config.space]}
    return shown | task.derived(params), [runs[seed] for seed in seeds]
