"""Writes the paper's exhibits to a folder, and the page that holds them all."""

from pathlib import Path

import pandas as pd

from hpes.record import Study
from hpes_analysis.export import write_csv
from hpes_analysis.page import write_page
from hpes_analysis.paper import agreement, digits, learning, searches, sparsity, spike_timing
from hpes_analysis.paper.claims import FAILS, HOLDS, cell, claims_table
from hpes_analysis.paper.exhibit import QUICK, Studies, marked, runs_of, write_exhibit

EXHIBITS = {
    exhibit.name: exhibit
    for exhibit in (
        spike_timing.FIG1,
        spike_timing.FIG2,
        sparsity.FIG3,
        learning.FIG4,
        searches.FIG5,
        searches.TABLE1,
        searches.TABLE2,
        digits.TABLE3,
        agreement.AGREEMENT,
        spike_timing.TALK_BCM,
        sparsity.TALK_SPARSITY,
        learning.TALK_PES,
    )
}


def write_paper(studies: Studies, out: Path, quick: bool, commit: str | None) -> pd.DataFrame:
    """Writes every exhibit, `claims.csv` and `index.html`, and returns the claims."""
    sections = (spike_timing, sparsity, learning, searches, digits)
    claims = claims_table(claim for section in sections for claim in section.claims(studies))
    written = [write_exhibit(exhibit, studies, out, quick) for exhibit in EXHIBITS.values()]
    write_csv(marked(claims, quick), out / "claims.csv")
    write_page(
        "paper.html",
        out / "index.html",
        quick=QUICK if quick else None,
        mnist=digits.data_set(studies) == digits.MNIST,
        claims=display_claims(claims).to_dict("records"),
        counts=claims.verdict.value_counts().to_dict(),
        tones={HOLDS: "good", FAILS: "bad"},
        exhibits=written,
        studies=pd.DataFrame(map(_provenance, studies.values())),
        versions=_versions(studies),
        commit=commit,
    )
    return claims


def display_claims(claims: pd.DataFrame) -> pd.DataFrame:
    """The claims with their numbers as text."""
    ours = list(map(cell, claims.ours, claims.low, claims.high, strict=True))
    shown = claims.assign(published=claims.published.map(cell), ours=ours)
    return shown.drop(columns=["low", "high"])


def _provenance(study: Study) -> dict[str, object]:
    definition = study.definition
    return {
        "Study": study.name,
        "Task": f"{definition.task}, version {definition.task_version}",
        "Root seed": definition.seed,
        "Trials": len(study.trials),
        "Seeds a trial": definition.seeds,
        "CPU time (s)": f"{sum(run.cpu_seconds or 0 for run in runs_of(study)):.0f}",
    }


def _versions(studies: Studies) -> list[str]:
    runs = [run for study in studies.values() for run in runs_of(study)]
    return sorted({f"{name} {version}" for run in runs for name, version in run.versions.items()})
