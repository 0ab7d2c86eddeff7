"""Running the sets of studies from which figures are drawn."""

from collections.abc import Mapping
from pathlib import Path

from hpes.cli.options import writing
from hpes.errors import UserError
from hpes.record import Study
lazy from hpes.config.schema import Config
lazy from hpes.searching.session import Session
lazy from hpes_analysis.paper.exhibit import runs_of


def make_folder(out: Path) -> None:
    """Comes before simulating, so that a folder that cannot be written wastes no time."""
    with writing(out):
        out.mkdir(parents=True, exist_ok=True)


def run_studies(
    configs: Mapping[str, Config], store: str | None, jobs: int | None
) -> dict[str, Study]:
    """Runs or resumes them all. A failed run is refused: leaving it out would bias a figure."""
    with Session(store=store, jobs=jobs, retry_failed=True) as session:
        studies = session.run_all(list(configs.values()))
    for study in studies:
        if failed := [run for run in runs_of(study) if run.state != "done"]:
            raise UserError(
                f"{len(failed)} runs of {study.name} did not succeed, so nothing was drawn. The "
                f"first: {failed[0].reason}. Run this again to retry them"
            )
    return dict(zip(configs, studies, strict=True))
