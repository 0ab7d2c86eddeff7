"""What won, how good it is, and how it compares with the control."""

import pandas as pd

from hpes import wording
from hpes.record import Choices, Dimension, Score, Trial, Winner
from hpes_analysis.report.scores import as_interval, losses_by_seed, scores_figure, scores_table
from hpes_analysis.report.section import Plot, Section
from hpes_analysis.report.view import StudyView


def winner(view: StudyView) -> Section | None:
    if view.chosen is None:
        return None if len(view.done) else _nothing_yet(view)
    section = Section("Result", "Which parameters are best?", "")
    if view.chosen.params:
        section.tables.append(_parameters(view, view.chosen))
    if view.study.winner:
        _add_rescoring(section, view, view.study.winner)
        return section
    section.answer = (
        f"Trial {view.chosen.number} has the lowest loss"
        f"{'' if view.study.finished else ' so far'}, {wording.cell(view.chosen.loss)}."
    )
    section.notes.append(
        "It has not been scored on new seeds. The lowest of many noisy losses is partly luck, "
        "so expect a higher one."
    )
    return section


def _nothing_yet(view: StudyView) -> Section:
    reasons = view.table.loc[view.table["state"] == "failed", "reason"].dropna()
    answer = "No trial has completed."
    if len(reasons):
        answer += f" The first to fail gave: {wording.shorten(reasons.iloc[0], 300)}"
    return Section("Result", "Is there a result?", answer)


def _add_rescoring(section: Section, view: StudyView, outcome: Winner) -> None:
    score = outcome.score
    if score.loss is None:
        section.answer = f"Trial {score.trial} won, but gave no loss on any new seed."
    else:
        section.answer = (
            f"Those of trial {score.trial}, whose loss is "
            f"{wording.interval(score.loss, score.loss_ci)} on "
            f"{wording.count(len(losses_by_seed(score)), 'seed')} that had no part in choosing it."
        )
        if meaning := view.study.description.loss:
            section.answer += f" The loss is {meaning}."
        section.answer += "".join(f" {_verdict(rival)}" for rival in outcome.comparisons)
        scores = {s.label: s for s in (score, *outcome.comparisons) if s.loss is not None}
        differences = {
            rival.label: as_interval(rival.difference, rival.difference_ci)
            for rival in outcome.comparisons
        }
        table = scores_table(scores, differences)
        caption = "Means with Student's 95% intervals, above a dot for each seed."
        if differences:
            caption += " Differences pair the runs that share a seed."
        section.plots.append(Plot("winner", scores_figure(table), table, caption))

    section.notes += [
        f"The winner's {view.name(name)} is at the {end} end of its range. "
        "If it can go further, widen the range."
        for name, end in outcome.edges.items()
    ]
    for each in (score, *outcome.comparisons):
        if lost := [run for run in each.runs if run.state != "done"]:
            section.notes.append(
                f"“{each.label}” failed on {len(lost)} of {len(each.runs)} seeds, which its mean "
                f"leaves out: {wording.shorten(lost[0].reason or lost[0].state, 300)}"
            )
    section.details["Every measure on the new seeds"] = _measures([score, *outcome.comparisons])
    if outcome.rerank:
        section.details["How the winner was chosen"] = _rerank(view, outcome.rerank)


def _verdict(rival: Score) -> str:
    subject = wording.capital(wording.label(rival.label))
    gap = as_interval(rival.difference, rival.difference_ci)
    if rival.difference is None:
        return f"{subject} could not be scored."
    if not gap.excludes(0):
        shown = wording.interval(gap.estimate, rival.difference_ci)
        return f"{subject} cannot be told from it: the difference is {shown}."
    size = wording.interval(abs(gap.estimate), sorted([abs(gap.low), abs(gap.high)]))
    return f"{subject} is {'worse' if gap.estimate > 0 else 'better'} by {size}."


def _parameters(view: StudyView, trial: Trial) -> pd.DataFrame:
    space = view.study.definition.space
    rows = [(n, wording.cell(v), _range(space.get(n))) for n, v in trial.params.items()]
    rows += [(n, wording.cell(v), "follows from the others") for n, v in trial.derived.items()]
    return pd.DataFrame(rows, columns=["Parameter", "Value", "Searched over"])


def _range(dimension: Dimension | None) -> str:
    if dimension is None:
        return "listed points"
    if isinstance(dimension, Choices):
        return wording.shorten(", ".join(map(wording.cell, dimension.choices)), 200)
    ends = f"{wording.cell(dimension.low)} to {wording.cell(dimension.high)}"
    return ends + (", log scale" if dimension.log else "")


def _measures(scores: list[Score]) -> pd.DataFrame:
    means = [score.measures for score in scores]
    names = dict.fromkeys(name for mean in means for name in mean)
    rows = [(name, *(wording.cell(mean.get(name)) for mean in means)) for name in names]
    return pd.DataFrame(rows, columns=["Mean", *(score.label for score in scores)])


def _rerank(view: StudyView, rerank: list[Score]) -> pd.DataFrame:
    searched = view.table.set_index("number")["loss"]
    varied = view.study.definition.varied
    rows = [
        (
            str(score.trial),
            *(wording.cell(score.params.get(name)) for name in varied),
            wording.cell(searched[score.trial]),
            "failed" if score.loss is None else wording.interval(score.loss, score.loss_ci),
        )
        for score in rerank
    ]
    return pd.DataFrame(rows, columns=["Trial", *varied, "Loss in the search", "On other seeds"])
