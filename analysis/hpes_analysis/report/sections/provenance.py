"""How far a study has got, and what it takes to repeat it."""

from collections import defaultdict

import pandas as pd

from hpes import wording
from hpes.record import FINISHED
from hpes_analysis.report.section import Section
from hpes_analysis.report.view import StudyView


def status(view: StudyView) -> str:
    study, definition = view.study, view.study.definition
    kind = f"Task {definition.task} · sampler {definition.sampler}"
    finished = int(view.table["state"].isin(FINISHED).sum())
    if study.finished:
        return f"{kind} · {wording.count(finished, 'trial')}"
    running = int((view.table["state"] == "running").sum())
    return f"{kind} · unfinished: {finished:,} of {wording.count(study.planned, 'trial')}" + (
        f", and {running:,} running" if running else ""
    )


def provenance(view: StudyView) -> Section:
    definition = view.study.definition
    versions: dict[str, set[str]] = defaultdict(set)
    for run in (run for trial in view.study.trials for run in trial.runs):
        for package, version in run.versions.items():
            versions[package].add(version)

    section = Section(
        "Method",
        "How was it run?",
        f"With {wording.count(definition.seeds, 'run')} a trial, from root seed {definition.seed}. "
        f"The trials took {wording.number(view.table['seconds'].sum())} s, summed over workers.",
    )
    if mixed := [package for package, seen in versions.items() if len(seen) > 1]:
        section.notes.append(f"Trials ran on different versions of {wording.listing(mixed)}.")
    if definition.fixed:
        fixed = [
            (name, "the task's default" if value is None else wording.cell(value))
            for name, value in definition.fixed.items()
        ]
        section.details["Fixed parameters"] = pd.DataFrame(fixed, columns=["Parameter", "Value"])
    settings = [
        ("task", f"{definition.task}, version {definition.task_version}"),
        ("sampler", definition.sampler),
        ("parallel", str(definition.parallel)),
        *((name, wording.cell(value)) for name, value in definition.settings.items()),
        ("early stopping", wording.cell(definition.stopping)),
        *((package, ", ".join(sorted(seen))) for package, seen in versions.items()),
    ]
    section.details["Settings and versions"] = pd.DataFrame(settings, columns=["Name", "Value"])
    return section
