"""From a store's jobs to the record of a study."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any

from hpes.errors import UserError
from hpes.record import Definition, Run, Score, Study, Trial, Winner
from hpes.stores.contract import Store
from hpes.stores.documents import Header, Job, Key


def find_header(store: Store, name: str) -> Header:
    if name.isprintable() and (header := store.header(name)):
        return header
    names = store.names()
    if close := get_close_matches(name, names, n=1):
        hint = f"did you mean {close[0]!r}?"
    else:
        hint = f"it has {', '.join(map(repr, names[-10:]))}" if names else "it has no studies"
    raise UserError(f"there is no study {name!r} in {store.name}; {hint}")


def read_study(store: Store, name: str) -> Study:
    header = find_header(store, name)
    jobs = {job.key: job for job in store.jobs(header)}
    by_trial = defaultdict(list)
    for key in sorted(key for key in jobs if key.stage == "search"):
        by_trial[key.trial].append(jobs[key])
    trials = [trial_of(header.definition, group) for group in by_trial.values()]
    return Study(name, header.definition, header.planned, trials, _winner(store, header, jobs))


def trial_of(definition: Definition, jobs: Iterable[Job]) -> Trial:
    """One trial's jobs as a trial. A run that has no job yet counts as queued."""
    jobs = list(jobs)
    runs = [job.run for job in jobs] + [Run(0, "queued")] * (definition.seeds - len(jobs))
    first = next((job for job in jobs if job.params), jobs[0])
    point = {name: first.params[name] for name in definition.varied if name in first.params}
    return Trial(first.key.trial, point, runs, first.derived)


def _winner(store: Store, header: Header, jobs: Mapping[Key, Job]) -> Winner | None:
    conclusion = header.conclusion
    if conclusion is None:
        return None

    def score(summary: Mapping[str, Any]) -> Score:
        fields: dict[str, Any] = {
            name: tuple(v) if name.endswith("_ci") and v else v for name, v in summary.items()
        }
        own = [jobs[key] for key in map(Key.parse, fields.pop("keys")) if key in jobs]
        return Score(runs=[job.run for job in own], **fields)

    winner = score(conclusion["winner"])
    return Winner(
        score=winner,
        rerank=[score(summary) for summary in conclusion["rerank"]],
        comparisons=[score(summary) for summary in conclusion["comparisons"]],
        edges=conclusion["edges"],
        replay=store.attachment(header, Key("replay", winner.trial)),
    )
