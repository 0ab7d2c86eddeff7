"""How good a winner each search method finds for its simulated time. See docs/efficiency.md.

Each finished repeat is kept, so an interrupted benchmark goes on where it was.
"""

import argparse
import json
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

import optuna
import pandas as pd
from threadpoolctl import threadpool_limits

from efficiency_methods import Problem, compare
from efficiency_tasks import TASKS
from hpes.config.files import make_config
from hpes.config.schema import Config
from hpes.samplers.base import derive_seed
from hpes.searching.session import Session

TRIALS = 60
FIRST_SEED = 9000  # the search's defaults were tuned on other seeds


def repeat_of(config: Config, session: Session, folder: Path) -> pd.DataFrame:
    # Named after all that decides it, so that results from before a change are not mixed in.
    definition = asdict(Problem(config).definition) | {"task": config.study}
    digest = derive_seed(json.dumps(definition), repr(config.rescore))
    path = folder / f"{config.study}-{digest:08x}.csv"
    if not path.exists():
        unfinished = path.with_suffix(".part")
        pd.DataFrame(map(asdict, compare(config, session))).to_csv(unfinished, index=False)
        unfinished.replace(path)
        print(f"finished {config.study}", file=sys.stderr)
    return pd.read_csv(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--out", type=Path, default=Path("reports/efficiency"))
    args = parser.parse_args()
    if args.repeats < 2:
        parser.error(f"--repeats {args.repeats}: an interval needs at least 2")
    args.out.mkdir(parents=True, exist_ok=True)
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    threadpool_limits(1)

    tables = []
    with tempfile.TemporaryDirectory() as store, Session(store, 1, progress=False) as session:
        for seed in range(args.first_seed, args.first_seed + args.repeats):
            for task in dict.fromkeys(args.tasks):
                table = TASKS[task] | {"seed": seed, "trials": TRIALS}
                config = make_config(table, study=f"{task}-{seed}")
                tables.append(repeat_of(config, session, args.out).assign(task=task, seed=seed))
    results = pd.concat(tables, ignore_index=True)
    results.to_csv(args.out / "results.csv", index=False)

    import efficiency_summary

    print(efficiency_summary.tables(results))
    efficiency_summary.curves(results).savefig(args.out / "efficiency.png", dpi=100)


if __name__ == "__main__":
    main()
