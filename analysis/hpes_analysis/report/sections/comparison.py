"""Which of several studies found the better point."""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import pandas as pd
lazy from scipy import stats

from hpes import wording
from hpes.estimates import CONFIDENCE, Estimate
from hpes.goal import Direction
from hpes.record import Score, Study
from hpes_analysis.report.scores import by_seed, ends, scores_figure, scores_table, shown
from hpes_analysis.report.section import Plot, Section
from hpes_analysis.report.view import StudyView


def comparisons(views: list[StudyView]) -> Iterator[Section]:
    """A section for each task and objective that several studies share."""
    alike: dict[tuple[str, str, Direction], dict[str, StudyView]] = defaultdict(dict)
    for view in views:
        if not _obstacle(view) and view.criterion:
            alike[view.study.definition.task, *view.criterion][view.study.name] = view
    groups = {key: group for key, group in alike.items() if len(group) > 1}
    for place, (key, group) in enumerate(groups.items(), start=1):
        yield _compare(*key, group, f"-{place}" if len(groups) > 1 else "")

    compared = {name for group in groups.values() for name in group}
    alone = "no other study has a winner for this task and objective"
    if left_out := [view for view in views if view.study.name not in compared]:
        rows = [(v.study.name, v.study.definition.task, _obstacle(v) or alone) for v in left_out]
        yield Section(
            "Not compared",
            "Which studies cannot be compared?",
            "A comparison needs two studies of one task and one objective, each with a winner "
            "scored on new seeds.",
            tables=[pd.DataFrame(rows, columns=["Study", "Task", "Why not"])],
        )


def _obstacle(view: StudyView) -> str | None:
    if view.study.winner is None:
        return "it has no winner" if view.study.finished else "it is unfinished"
    if view.criterion is None:
        return "it has a front, and no one measure chooses its winner"
    scored = view.study.winner.score.estimate(view.criterion[0])
    return None if scored else "its winner failed on every new seed"


def difference(values: pd.Series, reference: pd.Series) -> tuple[Estimate, bool]:
    """The mean of `values` minus `reference`'s, and whether it is paired by their shared seeds.

    The interval is Student's, as is the winner's own; without shared seeds, it is Welch's.
    """
    gaps = (values - reference).dropna()
    paired = len(gaps) > 1
    mean = gaps.mean() if paired else values.mean() - reference.mean()
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # at no variance
        welch = stats.ttest_ind(values, reference, equal_var=False)
        test = stats.ttest_1samp(gaps, 0) if paired else welch
        low, high = map(float, test.confidence_interval(CONFIDENCE))
    return Estimate(mean, (low, high) if low <= high else None), paired


def _compare(
    task: str, measure: str, direction: Direction, group: dict[str, StudyView], suffix: str
) -> Section:
    sign = 1 if direction == "min" else -1
    winners = {name: view.chosen for name, view in group.items() if view.chosen}
    scores = dict(sorted(winners.items(), key=lambda item: sign * item[1].measures[measure]))
    best, *others = scores
    gaps, leads, unpaired = {}, {}, []
    for name in others:
        pair = [by_seed(scores[each], measure) for each in (name, best)]
        gaps[name], paired = difference(*pair)
        leads[name], _ = difference(*pair[::sign])
        unpaired += [] if paired else [f"“{name}”"]

    def listed(names: list[str], joint: str) -> str:
        return wording.listing(f"“{name}” {joint} {shown(leads[name])}" for name in names)

    beaten = [name for name in others if ends(leads[name])[1] > 0]
    close = [name for name in others if name not in beaten]
    view = group[best]
    answer = f"“{best}” found the {'better' if len(others) == 1 else 'best'} point."
    if close:
        answer = (
            f"The seeds do not settle it. No winner has a better mean {view.name(measure)} than "
            f"that of “{best}”, but it cannot be told from {listed(close, 'with a difference of')}."
        )
    if beaten:
        answer += f" Its winner beats that of {listed(beaten, 'by')}."

    notes = []
    if not unpaired:
        answer += " Differences pair the runs that share a seed."
    else:
        notes.append(
            f"{wording.listing(unpaired)} and “{best}” share fewer than two seeds, so their "
            "difference is not paired. Studies with the same seed share them all."
        )
    studies = [group[name].study for name in scores]
    if len({study.definition.task_version for study in studies}) > 1:
        notes.append("These studies ran different versions of the task.")
    if len({repr(study.definition.goal.constraints) for study in studies}) > 1:
        notes.append("These studies have different constraints.")
    if differing := _differing(studies):
        notes.append(
            f"These studies fix {wording.listing(differing)} at different values. "
            f"If that changes what the {view.name(measure)} means, they cannot be compared."
        )
    for name, score in scores.items():
        if lost := len(score.failures):
            seeds = wording.count(len(score.runs), "seed")
            notes.append(f"The winner of “{name}” failed on {lost} of {seeds}, which are left out.")
        if misses := group[name].goal.misses(score.measures):
            notes.append(f"The winner of “{name}” misses a constraint on new seeds: {misses}.")
    table = scores_table(scores, measure, gaps)
    caption = (
        "Each study's winner: means with 95% intervals, above a dot for each seed. The intervals "
        "cover the seeds, not the luck of each search, and do not allow for several comparisons."
    )
    draw = partial(scores_figure, table, {measure: view.title(measure)})
    return Section(
        f"Comparison{suffix}",
        f"Which study of {task} is better?",
        answer,
        notes,
        [_winners(studies, scores, measure)],
        [Plot(f"comparison{suffix}", draw, table, caption)],
    )


def _differing(studies: list[Study]) -> list[str]:
    fixed = [study.definition.fixed for study in studies]
    names = dict.fromkeys(name for params in fixed for name in params)
    return [n for n in names if len({repr(params[n]) for params in fixed if n in params}) > 1]


def _winners(studies: list[Study], scores: dict[str, Score], measure: str) -> pd.DataFrame:
    varied = (name for study in studies for name in study.definition.varied)
    names = dict.fromkeys([*varied, *_differing(studies)])
    rows = [
        ["Trials", *(f"{len(study.trials):,}" for study in studies)],
        *([n, *(wording.cell(s.params.get(n, "")) for s in scores.values())] for n in names),
        [measure, *(shown(s.estimate(measure)) for s in scores.values())],
    ]
    return pd.DataFrame(rows, columns=["Winner of", *scores])
