"""One page that answers a researcher's questions about one or more studies."""

import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from hpes.record import Study
from hpes_analysis.export import write_csv
from hpes_analysis.page import write_page
from hpes_analysis.plotting.saving import SavedFigure, save_figure
from hpes_analysis.plotting.style import publication_style
from hpes_analysis.report.section import Section
from hpes_analysis.report.sections import (
    comparison,
    curves,
    failures,
    history,
    influence,
    interaction,
    measures,
    provenance,
    replay,
    size,
    winner,
)
from hpes_analysis.report.view import StudyView

_QUESTIONS = (
    winner.winner,
    measures.measures,
    curves.winner_curves,
    curves.trial_curves,
    influence.best_values,
    influence.importance,
    interaction.interaction,
    size.size,
    history.history,
    failures.failures,
    replay.replay,
    provenance.provenance,
)


@dataclass(frozen=True)
class _Article:
    """A study's part of the page."""

    title: str
    prefix: str
    """Starts its files' names and its anchors."""
    status: str
    sections: list[tuple[Section, list[tuple[SavedFigure, str]]]]
    has_trials: bool = True


def write_report(studies: Sequence[Study], out: Path) -> Path:
    """Writes `index.html` in the folder `out`, with each figure and table, and returns its path."""
    out.mkdir(parents=True, exist_ok=True)
    with (
        publication_style(),
        threadpool_limits(1),  # more would only fight a running search for its cores
        np.errstate(over="ignore"),  # the loss of a run that diverged can be huge
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        articles = list(_articles([StudyView(study) for study in studies], out))
    return write_page("report.html", out / "index.html", articles=articles)


def _articles(views: list[StudyView], out: Path) -> Iterator[_Article]:
    several = len(views) > 1
    if several:
        sections = [_save(section, out, "") for section in comparison.comparisons(views)]
        names = ", ".join(view.study.name for view in views)
        yield _Article(f"{len(views)} studies compared", "", names, sections, has_trials=False)
    for place, view in enumerate(views, start=1):
        safe_name = re.sub("[^a-z0-9]+", "-", view.study.name.lower())[:40].strip("-")
        prefix = f"{place}-{safe_name}-" if several else ""
        write_csv(view.table, out / f"{prefix}trials.csv")
        sections = [_save(section, out, prefix) for ask in _QUESTIONS if (section := ask(view))]
        yield _Article(view.study.name, prefix, provenance.status(view), sections)


def _save(
    section: Section, out: Path, prefix: str
) -> tuple[Section, list[tuple[SavedFigure, str]]]:
    figures = []
    while section.plots:  # emptied, so that memory does not grow with the number of studies
        plot = section.plots.pop(0)
        figures.append(
            (save_figure(plot.figure, plot.table, out, prefix + plot.name), plot.caption)
        )
    return section, figures
