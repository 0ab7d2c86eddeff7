"""From a store's jobs to the record of a study."""

from collections.abc import Mapping
from dataclasses import replace

from hpes.errors import UserError, refuse_uri, suggest
from hpes.record import Exclusion, Run, Score, Study, Trial, Winner
from hpes.space import Choices, is_active
from hpes.stores.base import Store
from hpes.stores.documents import Group, Header, Job, Key
from hpes.task import Params
lazy from hpes.attachments import Attachments


def find_header(store: Store, name: str) -> Header:
    if name.isprintable() and (header := store.header(name)):
        return header
    refuse_uri(name)
    hint = suggest(name, names) if (names := store.names()) else "it has no studies"
    raise UserError(f"there is no study {name!r} in {store.name}; {hint}")


def read_study(
    store: Store, name: str, revision: int | None = None, *, brief: bool = False
) -> Study:
    """The study, or what it was at the end of a revision.

    `brief` leaves out what can be large: curves, matrices and attachments.
    """
    latest = find_header(store, name)
    header = latest if revision is None else latest.as_of(revision)
    jobs = {job.key: job for job in store.jobs(latest, curves=not brief)}
    numbers = sorted({key.trial for key in jobs if key.stage == "search"})
    trials = [trial_of(header, n, jobs) for n in numbers if header is latest or n < header.planned]
    winner = _winner(header, jobs, None if brief else store)
    return Study(
        name,
        header.definition,
        header.planned,
        trials,
        winner,
        header.revisions,
        header.description,
    )


def trial_of(header: Header, number: int, jobs: Mapping[Key, Job]) -> Trial:
    """At least one of the trial's runs must have a job. The others count as queued."""
    own = [jobs.get(key) for key in header.keys_of(number)]
    runs = [job.run if job else Run(0, "queued") for job in own]
    first = max(filter(None, own), key=lambda job: bool(job.params))  # a malformed job has none
    point = {name: first.params[name] for name in header.varied if name in first.params}
    revision = header.revision_of(number)
    excluded: Exclusion | None = None
    if number < header.outdated:
        excluded = "outdated"
    elif revision < header.revision and not _is_inside(header, point):
        excluded = "outside the space"
    return Trial(number, point, runs, first.derived, revision, excluded)


def _is_inside(header: Header, point: Params) -> bool:
    """Whether the latest definition could have proposed the point."""
    space, fixed = header.definition.space, header.definition.fixed

    def matches(listed: Params) -> bool:
        allowed = {name: Choices([value]) for name, value in (fixed | listed).items()} | {
            name: dimension for name, dimension in space.items() if is_active(name, space, point)
        }
        return all(
            name in point and point[name] in allowed[name] if name in allowed else name not in point
            for name in header.varied
        )

    return any(map(matches, header.definition.points or [{}]))


def score_of(group: Group, jobs: Mapping[Key, Job], label: str = "") -> Score:
    own = [jobs[key] for key in group.keys if key in jobs]
    label = label or group.label or f"trial {group.trial}"
    return Score(label, group.trial, own[0].params, [job.run for job in own], own[0].derived)


def read_attachments(store: Store, header: Header, trial: int) -> Attachments:
    """Those of a rescored trial's first final seed, and of its replay."""
    keys = (Key("final", trial), Key("replay", trial))
    return Attachments(*(store.attachment(header, str(key)) for key in keys))


def _winner(header: Header, jobs: Mapping[Key, Job], store: Store | None) -> Winner | None:
    if (conclusion := header.conclusion) is None:
        return None

    def final(group: Group) -> Score:
        score = score_of(group, jobs, "winner" if group == conclusion.winner else "")
        if store is None:
            return score
        return replace(score, attachments=read_attachments(store, header, group.trial))

    finals = {group: final(group) for group in {conclusion.winner, *conclusion.front}}
    winner = finals[conclusion.winner]
    comparisons = (score_of(group, jobs) for group in conclusion.comparisons)
    return Winner(
        score=winner,
        rerank=[score_of(group, jobs) for group in conclusion.rerank],
        comparisons=[replace(score, baseline=winner.runs) for score in comparisons],
        edges=conclusion.edges,
        front=[finals[group] for group in conclusion.front],
    )
