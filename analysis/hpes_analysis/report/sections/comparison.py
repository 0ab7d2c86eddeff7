"""Which of several studies found the better point."""

import warnings
from collections import defaultdict
from collections.abc import Iterator

import pandas as pd
lazy from scipy import stats

from hpes import wording
from hpes.record import Score, Study
from hpes_analysis.report.scores import losses_by_seed, scores_figure, scores_table
from hpes_analysis.report.section import Plot, Section
from hpes_analysis.report.view import StudyView
from hpes_analysis.statistics.intervals import CONFIDENCE, Interval


def comparisons(views: list[StudyView]) -> Iterator[Section]:
    """A section for each task that several studies share: other tasks' losses mean other things."""
    by_task: dict[str, dict[str, tuple[Study, Score]]] = defaultdict(dict)
    for study in (view.study for view in views):
        if study.winner and study.winner.score.loss is not None:
            by_task[study.definition.task][study.name] = study, study.winner.score
    groups = {task: group for task, group in by_task.items() if len(group) > 1}
    for place, (task, group) in enumerate(groups.items(), start=1):
        yield _compare(task, group, f"-{place}" if len(groups) > 1 else "")

    compared = {name for group in groups.values() for name in group}
    if left_out := [view.study for view in views if view.study.name not in compared]:
        rows = [(study.name, study.definition.task, _why_not(study, by_task)) for study in left_out]
        yield Section(
            "Not compared",
            "Which studies cannot be compared?",
            "A comparison needs two studies of one task, each with a winner scored on new seeds.",
            tables=[pd.DataFrame(rows, columns=["Study", "Task", "Why not"])],
        )


def _why_not(study: Study, by_task: dict[str, dict[str, tuple[Study, Score]]]) -> str:
    if study.name in by_task.get(study.definition.task, {}):
        return "no other study of this task has a winner"
    return "it has no winner" if study.finished else "it is unfinished"


def loss_difference(losses: pd.Series, reference: pd.Series) -> tuple[Interval, bool]:
    """The mean of `losses` minus `reference`'s, and whether it is paired by their shared seeds.

    The interval is Student's, as is the winner's own; without shared seeds, it is Welch's.
    """
    gaps = (losses - reference).dropna()
    paired = len(gaps) > 1
    estimate = gaps.mean() if paired else losses.mean() - reference.mean()
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # at no variance
        welch = stats.ttest_ind(losses, reference, equal_var=False)
        test = stats.ttest_1samp(gaps, 0) if paired else welch
        return Interval(estimate, *map(float, test.confidence_interval(CONFIDENCE))), paired


def _compare(task: str, group: dict[str, tuple[Study, Score]], suffix: str) -> Section:
    scores = {name: group[name][1] for name in sorted(group, key=lambda n: group[n][1].loss or 0)}
    best, *others = scores
    gaps, unpaired = {}, []
    for name in others:
        gaps[name], paired = loss_difference(*(losses_by_seed(scores[n]) for n in (name, best)))
        unpaired += [] if paired else [f"“{name}”"]

    def shown(names: list[str], joint: str) -> str:
        texts = (f"“{n}” {joint} {wording.interval(gaps[n].estimate, gaps[n][1:])}" for n in names)
        return wording.listing(texts)

    beaten = [name for name in others if gaps[name].low > 0]
    close = [name for name in others if name not in beaten]
    answer = f"“{best}” is {'better' if len(others) == 1 else 'best'}."
    if close:
        answer = (
            f"The seeds do not settle it. “{best}” has the lowest mean loss, but cannot be told "
            f"from {shown(close, 'with a difference of')}."
        )
    if beaten:
        answer += f" Its winner beats that of {shown(beaten, 'by')}."

    notes = []
    if not unpaired:
        answer += " Differences pair the runs that share a seed."
    else:
        notes.append(
            f"{wording.listing(unpaired)} and “{best}” share no seeds, so their difference is not "
            "paired. Studies with the same seed are."
        )
    studies = [group[name][0] for name in scores]
    if len({study.definition.task_version for study in studies}) > 1:
        notes.append("These studies ran different versions of the task.")
    if differing := _differing(studies):
        notes.append(
            f"These studies fix {wording.listing(differing)} at different values. "
            "If that changes what the loss means, their losses cannot be compared."
        )
    table = scores_table(scores, gaps)
    caption = (
        "Each study's winner: means with 95% intervals, above a dot for each seed. The intervals "
        "cover the seeds, not the luck of each search, and do not allow for several comparisons."
    )
    plot = Plot(f"comparison{suffix}", scores_figure(table), table, caption)
    question = f"Which study of {task} is better?"
    return Section(
        f"Comparison{suffix}", question, answer, notes, [_winners(studies, scores)], [plot]
    )


def _differing(studies: list[Study]) -> list[str]:
    fixed = [study.definition.fixed for study in studies]
    names = dict.fromkeys(name for params in fixed for name in params)
    return [n for n in names if len({repr(params[n]) for params in fixed if n in params}) > 1]


def _winners(studies: list[Study], scores: dict[str, Score]) -> pd.DataFrame:
    varied = (name for study in studies for name in study.definition.varied)
    names = dict.fromkeys([*varied, *_differing(studies)])
    rows = [
        ["Trials", *(f"{len(study.trials):,}" for study in studies)],
        *([name, *(wording.cell(s.params.get(name)) for s in scores.values())] for name in names),
        ["Loss", *(wording.interval(s.loss or 0, s.loss_ci) for s in scores.values())],
    ]
    return pd.DataFrame(rows, columns=["Winner of", *scores])
