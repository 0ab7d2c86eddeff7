"""One page that answers a researcher's questions about one or more studies."""

import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from markupsafe import Markup
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from hpes.api import as_study
from hpes.errors import UserError, suggest
from hpes.record import Study
from hpes.stores import Location
from hpes_analysis.export import replace_file, write_csv
from hpes_analysis.page import write_page
from hpes_analysis.plotting.saving import SavedFigure, save_figure, save_image
from hpes_analysis.plotting.style import publication_style
from hpes_analysis.report.section import Plot, Section
from hpes_analysis.report.sections import (
    attachments,
    comparison,
    curves,
    failures,
    front,
    history,
    influence,
    interaction,
    measures,
    provenance,
    replay,
    winner,
)
from hpes_analysis.report.view import StudyView

type Studies = Study | str | Sequence[Study | str]

_RELOAD = Markup('<meta http-equiv="refresh" content="10">\n')

# In the page's order, each with the first words of its figures' names.
_QUESTIONS: dict[Callable[[StudyView], Section | None], tuple[str, ...]] = {
    front.front: ("front",),
    winner.winner: ("winner",),
    provenance.revisions: (),
    measures.without_a_loss: ("measures",),
    curves.curves: ("curves",),
    influence.best_values: ("parameters",),
    influence.importance: ("importance",),
    interaction.interaction: ("interaction",),
    front.size: ("neurons",),
    measures.against_the_objective: ("measures",),
    history.history: ("history",),
    failures.failures: (),
    replay.replay: ("output", "spikes", "weights"),
    attachments.attachments: ("matrix", "attachment"),
    provenance.provenance: (),
}


@dataclass(frozen=True)
class _Article:
    """A study's part of the page."""

    title: str
    prefix: str
    """Starts its files' names and its anchors."""
    status: str
    sections: list[tuple[Section, list[tuple[SavedFigure, str]]]]
    has_trials: bool = True


def write_report(
    studies: Studies, out: str | Path, store: Location = None, *, reload: bool = False
) -> Path:
    """Writes a report: `index.html`, and each figure with its table. Returns the page's path.

    Args:
        studies: A study or its name; or a list of them, to compare.
        out: The folder. It is made if need be.
        store: Where to find a study that is given by name.
        reload: Has a browser load the page again every ten seconds.

    Example:
        >>> hpes_analysis.write_report("binding", "reports/binding")
    """
    views, out = _views(studies, store), Path(out)
    out.mkdir(parents=True, exist_ok=True)
    with _drawing():
        articles = list(_articles(views, out))
    head = _RELOAD if reload else ""
    return write_page("report.html", out / "index.html", articles=articles, reload=head)


def stop_reloading(page: Path) -> None:
    replace_file(page, page.read_bytes().replace(_RELOAD.encode(), b""))


def plot(study: Studies, name: str, store: Location = None) -> Figure:
    """One figure of a study's report, to restyle or save. A notebook shows it.

    Args:
        study: A study or its name; or, for the figure `comparison`, a list of them.
        name: The name that follows the figure's caption in the report, such as `winner`, `front`,
            `curves`, `parameters`, `importance`, `interaction`, `measures` or `history`.
        store: Where to find a study that is given by name.

    Example:
        >>> figure = hpes_analysis.plot("binding", "history")
        >>> figure.axes[0].set_title("Binding in three dimensions")
        >>> figure.savefig("history.svg")
    """
    views, word = _views(study, store), str(name).partition("-")[0]
    # The likely section comes first, which spares the others' models.
    questions = sorted(_QUESTIONS, key=lambda ask: word not in _QUESTIONS[ask])
    asked = [ask for ask in questions if word in _QUESTIONS[ask]]
    names, reason = [], ""
    with _drawing():
        sections = (ask(views[0]) for ask in questions)
        for place, section in enumerate(comparison.comparisons(views) if views[1:] else sections):
            for each in section.plots if section else ():
                if each.name == name:
                    return each.draw()
                names.append(each.name)
            if section and not section.plots and (views[1:] or place < len(asked)):
                reason = f". {section.answer.removesuffix('.')}"
    subject = ", ".join(repr(view.study.name) for view in views)
    hint = suggest(str(name), names) if names else "it has no figures yet"
    raise UserError(f"the report of {subject} has no figure {name!r}; {hint}{reason}")


def _views(studies: Studies, store: Location) -> list[StudyView]:
    listed = [studies] if isinstance(studies, Study | str) else studies
    is_list = isinstance(listed, Sequence) and len(listed) > 0
    if not (is_list and all(isinstance(study, Study | str) for study in listed)):
        raise UserError(f"give a study, its name or a list of them, and not {studies!r:.60}")
    return [StudyView(as_study(study, store)) for study in listed]


@contextmanager
def _drawing() -> Iterator[None]:
    with (
        publication_style(),
        threadpool_limits(1),  # more would only fight a running search for its cores
        np.errstate(over="ignore", invalid="ignore"),  # a run that diverged can give huge values
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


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
    def saved(each: Plot) -> SavedFigure:
        if each.png:
            return save_image(each.png, out, prefix + each.name)
        return save_figure(each.draw(), each.table, out, prefix + each.name)

    return section, [(saved(each), each.caption) for each in section.plots]
