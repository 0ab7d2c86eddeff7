"""From a store's jobs to the record of a study."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

from hpes.errors import UserError, suggest
from hpes.record import Definition, Run, Score, Study, Trial, Winner
from hpes.stores.base import Store
from hpes.stores.documents import Group, Header, Job, Key


def find_header(store: Store, name: str) -> Header:
    if name.isprintable() and (header := store.header(name)):
        return header
    hint = suggest(name, names) if (names := store.names()) else "it has no studies"
    raise UserError(f"there is no study {name!r} in {store.name}; {hint}")


def read_study(store: Store, name: str) -> Study:
    header = find_header(store, name)
    jobs = {job.key: job for job in store.jobs(header)}
    by_trial = defaultdict(list)
    for key in sorted(key for key in jobs if key.stage == "search"):
        by_trial[key.trial].append(jobs[key])
    trials = [trial_of(header.definition, group) for group in by_trial.values()]
    winner = _winner(store, header, jobs)
    return Study(name, header.definition, header.planned, trials, winner, header.description)


def trial_of(definition: Definition, jobs: Iterable[Job]) -> Trial:
    """One trial's jobs as a trial. A run that has no job yet counts as queued."""
    jobs = list(jobs)
    runs = [job.run for job in jobs] + [Run(0, "queued")] * (definition.seeds - len(jobs))
    first = next((job for job in jobs if job.params), jobs[0])
    point = {name: first.params[name] for name in definition.varied if name in first.params}
    return Trial(first.key.trial, point, runs, first.derived)


def score_of(group: Group, jobs: Mapping[Key, Job], label: str = "") -> Score:
    own = [jobs[key] for key in group.keys if key in jobs]
    label = label or group.label or f"trial {group.trial}"
    return Score(label, group.trial, own[0].params, [job.run for job in own], own[0].derived)


def _winner(store: Store, header: Header, jobs: Mapping[Key, Job]) -> Winner | None:
    if (conclusion := header.conclusion) is None:
        return None
    winner = score_of(conclusion.winner, jobs, "winner")
    return Winner(
        score=winner,
        rerank=[score_of(group, jobs) for group in conclusion.rerank],
        comparisons=[
            replace(score_of(g, jobs), baseline=winner.runs) for g in conclusion.comparisons
        ],
        edges=conclusion.edges,
        replay=store.attachment(header, Key("replay", winner.trial)),
    )
