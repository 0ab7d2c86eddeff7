"""How good an answer each search method gives for its CPU time. See docs/efficiency.md.

Results are kept as they come, so an interrupted benchmark goes on where it was. After a change to
the search, give it another `--out`.
"""

import argparse
import json
import sys
from dataclasses import asdict
from pathlib import Path

import optuna
from threadpoolctl import threadpool_limits

from efficiency_methods import METHODS, PRUNERS, RANDOM, STOPPING, Problem
from efficiency_tasks import DEVELOPMENT, HELD_OUT, TASKS
from hpes.config.files import make_config
from hpes.samplers import SAMPLERS
from hpes.space import active

REPEATS = dict.fromkeys(DEVELOPMENT, 12) | dict.fromkeys(HELD_OUT, 32)
FIRST_SEED = 9000


def problem_of(task: str, seed: int) -> Problem:
    return Problem(make_config(TASKS[task] | {"seed": seed}, study=f"{task}-{seed}"))


def warm_up(task: str) -> list[str]:
    """Has the task's kernels compiled before any method is timed. Gives the methods that apply."""
    problem = problem_of(task, 0)
    definition = problem.definition
    draws = map(SAMPLERS["random"](definition).random_point, range(12))
    runs = [problem.run(active(definition.space, point), 0) for point in draws]
    can_stop = any(run.progress for run in runs) and len(definition.goal.objectives) == 1
    return [name for name in METHODS if can_stop or name not in (STOPPING, *PRUNERS)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, help="by default 12, and 32 on the held-out tasks")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--out", type=Path, default=Path("reports/efficiency"))
    args = parser.parse_args()
    if args.repeats is not None and args.repeats < 2:
        parser.error(f"--repeats {args.repeats}: an interval needs at least 2")
    args.out.mkdir(parents=True, exist_ok=True)
    (results := args.out / "results.jsonl").touch()
    rows = list(map(json.loads, results.read_text().splitlines()))
    made = {(row["task"], row["seed"], row["method"]) for row in rows}
    optuna.logging.set_verbosity(optuna.logging.ERROR)

    methods = {task: [m for m in warm_up(task) if m in args.methods] for task in args.tasks}
    threadpool_limits(1)
    for repeat in range(args.repeats or max(REPEATS.values())):
        seed = FIRST_SEED + repeat
        for task in (task for task in methods if args.repeats or repeat < REPEATS[task]):
            problem = problem_of(task, seed)
            for method in (each for each in methods[task] if (task, seed, each) not in made):
                if method == RANDOM and repeat % 2:  # it is far enough behind for half as many
                    continue
                labels = {"task": task, "seed": seed, "method": method}
                found = [labels | asdict(outcome) for outcome in METHODS[method](problem)]
                with results.open("a") as file:
                    file.write("".join(json.dumps(row) + "\n" for row in found))
                rows += found
        print(f"finished repeat {repeat + 1}", file=sys.stderr)

    if args.methods == list(METHODS):
        import efficiency_summary

        efficiency_summary.summarise(rows, args.out / "efficiency.png")


if __name__ == "__main__":
    main()
