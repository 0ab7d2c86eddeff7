"""How far a study has got, how it has changed, and what it takes to repeat it."""

from collections import Counter, defaultdict

import pandas as pd

from hpes import wording
from hpes.record import FINISHED
from hpes_analysis.report.section import Section
from hpes_analysis.report.view import StudyView


def status(view: StudyView) -> str:
    study, definition = view.study, view.study.definition
    kind = f"Task {definition.task} · sampler {definition.sampler}"
    finished = int(view.table["state"].isin(FINISHED).sum())
    if not study.finished:
        kind += f" · unfinished: {finished:,} of {wording.count(study.planned, 'trial')} are over"
    return f"{kind} · {study.tally}"


def revisions(view: StudyView) -> Section | None:
    """A revision's changes are phrases that name a key or a file, and never hold source."""
    study = view.study
    if len(study.revisions) < 2:
        return None
    answer = f"It has had {wording.count(len(study.revisions) - 1, 'change')} of definition."
    if outdated := study.counts.get("outdated"):
        answer += (
            f" {_trials_are(outdated)} outdated: the code, data or fixed values have changed "
            "since. This page leaves out the results of outdated trials."
        )
    if outside := study.counts.get("outside the space"):
        answer += (
            f" {_trials_are(outside)} outside the space as it is now. Such trials are drawn and "
            "modelled, but cannot win."
        )
    if not (outdated or outside):
        answer += " Every earlier trial still counts."
    rows = []
    for index, revision in enumerate(study.revisions):
        own = [trial for trial in study.trials if trial.revision == index]
        numbers = dict.fromkeys(str(trial.number) for trial in own[:1] + own[-1:])
        excluded = Counter(trial.excluded for trial in own if trial.excluded)
        changes = wording.shorten("; ".join(revision.changes), 600) or "the first definition"
        standing = ", ".join(f"{count:,} {why}" for why, count in excluded.items())
        rows.append((str(index), " to ".join(numbers) or "none", changes, standing or "none"))
    table = pd.DataFrame(rows, columns=["Revision", "Trials", "Changes", "Excluded"])
    return Section("Revisions", "How has the study changed?", answer, tables=[table])


def _trials_are(count: int) -> str:
    return "1 trial is" if count == 1 else f"{count:,} trials are"


def provenance(view: StudyView) -> Section:
    definition = view.study.definition
    versions: dict[str, set[str]] = defaultdict(set)
    for run in (run for trial in view.trials for run in trial.runs):
        for package, version in run.versions.items():
            versions[package].add(version)

    section = Section(
        "Method",
        "How was it run?",
        f"Each trial runs on {wording.count(definition.seeds, 'seed')}, drawn from the study's "
        f"seed {definition.seed}. "
        f"The trials took {wording.number(view.table['seconds'].sum())} s, summed over workers.",
    )
    if mixed := [package for package, seen in versions.items() if len(seen) > 1]:
        section.notes.append(f"Trials ran on different versions of {wording.listing(mixed)}.")
    if definition.fixed:
        fixed = [
            (name, "not set" if value is None else wording.cell(value))
            for name, value in definition.fixed.items()
        ]
        section.details["Fixed parameters"] = pd.DataFrame(fixed, columns=["Parameter", "Value"])
    settings = [
        ("task", f"{definition.task}, version {definition.task_version}"),
        ("objectives", ", ".join(f"{n} ({way})" for n, way in view.goal.objectives.items())),
        *(("constraint", f"{name} {bounds}") for name, bounds in view.goal.constraints.items()),
        ("sampler", definition.sampler),
        ("parallel", str(definition.parallel)),
        *((name, wording.cell(value)) for name, value in definition.settings.items()),
        ("early stopping", wording.cell(definition.stopping or "off")),
        *((package, ", ".join(sorted(seen))) for package, seen in versions.items()),
    ]
    section.details["Settings and versions"] = pd.DataFrame(settings, columns=["Name", "Value"])
    return section
