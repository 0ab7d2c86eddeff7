"""What won, how good it is, and how it stands beside the task's comparisons."""

from functools import partial

import pandas as pd

from hpes import wording
from hpes.estimates import Estimate
from hpes.goal import Direction
from hpes.record import Choices, Dimension, Score, Winner
from hpes.searching.verdict import faults
from hpes_analysis.report.scores import by_seed, scores_figure, scores_table, shown
from hpes_analysis.report.section import Plot, Section
from hpes_analysis.report.view import MAX_OBJECTIVES, StudyView

_MAX_RERANKED = 50


def winner(view: StudyView) -> Section | None:
    if (score := view.chosen) is None:
        return _nothing_won(view)
    several = len(view.goal.objectives) > 1
    question = "Which point of the front is chosen?" if several else "Which parameters are best?"
    section = Section("Result", question, "")
    if view.study.winner:
        _add_rescoring(section, view, view.study.winner)
    else:
        _add_search_result(section, view, score)
    if several:
        section.answer += f" {_choice(view)}"
    if not (parameters := _parameters(view, score)).empty:
        section.tables.append(parameters)
    if view.goal.constraints:
        section.tables.append(_constraints(view, score))
    return section


def _nothing_won(view: StudyView) -> Section | None:
    if view.has_results:
        yet = "None of the completed trials can win" + ("." if view.study.finished else " so far.")
        answer = " ".join(faults(view.study)).replace("`", "") or yet
    elif view.completed.empty:
        reasons = view.rows.loc[view.rows["state"] == "failed", "reason"].dropna()
        since = ", other than outdated ones" * (len(view.trials) < len(view.study.trials))
        answer = f"No trial has completed{since}."
        if len(reasons):
            answer += f" The first to fail gave: {wording.shorten(reasons.iloc[0], 300)}"
    else:
        return None
    return Section("Result", "Is there a result?", answer)


def _results(view: StudyView, score: Score) -> str:
    names = dict.fromkeys([*view.goal.objectives, *(view.criterion or ())[:1]])
    return wording.listing(f"{view.name(n)} is {shown(score.estimate(n))}" for n in names)


def _choice(view: StudyView) -> str:
    if len(view.study.front) == 1:
        return "It is the only point of the front."
    if view.criterion:
        return "It was chosen for its loss."
    return "It was chosen as a compromise between the objectives."


def _add_search_result(section: Section, view: StudyView, score: Score) -> None:
    first, so_far = view.outcomes[0], "" if view.study.finished else " so far"
    value, count = wording.cell(score.measures[first.variable.key]), len(view.contenders)
    among = "completed" if count == len(view.completed) else "can win"
    caution = "It has not been scored on new seeds."
    if count == 1 or len(view.goal.objectives) > 1:
        only = f", the only one that {among}{so_far}" * (count == 1)
        section.answer = f"Trial {score.trial}{only}. Its {_results(view, score)}."
    else:
        rivals = f" of the {count:,} that can win" * (among == "can win")
        section.answer = (
            f"Trial {score.trial} has the {first.best} {first.name}{rivals}{so_far}, {value}."
        )
    if count > 1:
        caution += " If results vary with the seed, the best of many is partly luck."
    section.notes.append(caution)


def _add_rescoring(section: Section, view: StudyView, outcome: Winner) -> None:
    score = outcome.score
    judged = dict([view.criterion]) if view.criterion else view.goal.objectives
    if not (seeds := len(by_seed(score, next(iter(judged))))):
        section.answer = f"Trial {score.trial} won, but gave no result on any new seed."
    else:
        section.answer = (
            f"Trial {score.trial}. On {wording.count(seeds, 'new seed')}, its "
            f"{_results(view, score)}."
        )
        if len(view.contenders) == 1:
            section.answer += " It was the only trial that could win."
        if (meaning := view.study.description.loss) and "loss" in judged:
            section.answer += f" The loss is {meaning}."
        section.answer += "".join(f" {_verdict(view, r, judged)}" for r in outcome.comparisons)
        section.plots.append(_plot(view, outcome, list(judged)[:MAX_OBJECTIVES]))

    if score.measures and (misses := view.goal.misses(score.measures)):
        section.notes.append(f"The winner misses a constraint on new seeds: {misses}.")
    for each in (score, *outcome.comparisons):
        if lost := each.failures:
            section.notes.append(
                f"{_subject(each)} failed on {len(lost)} of {wording.count(len(each.runs), 'seed')}"
                f", which its means leave out: {wording.shorten(lost[0].reason or '', 300)}"
            )
    section.notes += [
        f"The winner's {view.name(name)} is at the {end} end of its range, and results still "
        "improve towards that end. If it can go further, widen the range."
        for name, end in view.edges.items()
    ]
    if seeds:
        section.details["Every measure on the new seeds"] = _measures([score, *outcome.comparisons])
    if len(outcome.rerank) > 1:
        section.details["How the winner was chosen"] = _rerank(view, outcome.rerank)


def _plot(view: StudyView, outcome: Winner, measures: list[str]) -> Plot:
    scores = {score.label: score for score in (outcome.score, *outcome.comparisons)}
    table = pd.concat(
        scores_table(scores, name, {r.label: r.versus_winner(name) for r in outcome.comparisons})
        for name in measures
    )
    caption = "The result on the one new seed."
    if table["low"].notna().any():
        caption = "Means with Student's 95% intervals, above a dot for each seed."
    if (table["quantity"] == "difference").any():
        caption += " Differences pair the runs that share a seed."
    titles = {name: view.title(name) for name in measures}
    return Plot("winner", partial(scores_figure, table, titles), table, caption)


def _subject(score: Score) -> str:
    return f"The {score.label}" if score.label in ("winner", "control") else f"“{score.label}”"


def _verdict(view: StudyView, rival: Score, objectives: dict[str, Direction]) -> str:
    clauses = []
    for name, direction in objectives.items():
        if (gap := rival.versus_winner(name)) is None:
            return f"{_subject(rival)} could not be compared with the winner."
        what = f" in {view.name(name)}" * (len(view.goal.objectives) > 1)
        low, high = gap.ci or (0, 0)
        if gap.ci == (0, 0):
            clauses.append(f"is the same{what}")
        elif low <= 0 <= high:
            clauses.append(f"cannot be told from the winner{what} (they differ by {shown(gap)})")
        else:
            size = Estimate(-gap.mean, (-high, -low)) if gap.mean < 0 else gap
            is_worse = (gap.mean > 0) == (direction == "min")
            clauses.append(f"is {'worse' if is_worse else 'better'}{what} by {shown(size)}")
    return f"{_subject(rival)} {wording.listing(clauses)}."


def _parameters(view: StudyView, score: Score) -> pd.DataFrame:
    definition = view.study.definition
    rows = [
        (
            name,
            wording.cell(score.params[name]) if name in score.params else "not used",
            _range(definition.space.get(name)),
        )
        for name in definition.varied
    ]
    rows += [(n, wording.cell(v), "follows from the others") for n, v in score.derived.items()]
    return pd.DataFrame(rows, columns=["Parameter", "Value", "Searched over"])


def _range(dimension: Dimension | None) -> str:
    if dimension is None:
        return "listed points"
    if isinstance(dimension, Choices):
        text = wording.shorten(", ".join(map(wording.cell, dimension.choices)), 200)
    else:
        text = f"{wording.cell(dimension.low)} to {wording.cell(dimension.high)}"
        text += ", log scale" * dimension.log
    conditions = [
        f"{name} is {' or '.join(map(wording.cell, values))}"
        for name, values in dimension.when.items()
    ]
    return f"{text}, when {wording.listing(conditions)}" if conditions else text


def _constraints(view: StudyView, score: Score) -> pd.DataFrame:
    rows = []
    for name, bounds in view.goal.constraints.items():
        values = by_seed(score, name)
        met = f"{sum(not bounds.miss(value) for value in values)} of {len(score.runs)}"
        rows.append((name, str(bounds), shown(score.estimate(name)), met))
    return pd.DataFrame(rows, columns=["Constraint", "Bound", "Mean", "Seeds within the bound"])


def _measures(scores: list[Score]) -> pd.DataFrame:
    means = [score.measures for score in scores]
    rows = [
        (name, *(_cell(score, mean, name) for score, mean in zip(scores, means, strict=True)))
        for name in dict.fromkeys(name for mean in means for name in mean)
    ]
    return pd.DataFrame(rows, columns=["Mean", *(score.label for score in scores)])


def _cell(score: Score, means: dict, name: str) -> str:
    return means[name] if isinstance(means.get(name), str) else shown(score.estimate(name))


def _rerank(view: StudyView, rerank: list[Score]) -> pd.DataFrame:
    searched, varied = view.rows.set_index("number"), view.study.definition.varied
    name = (view.criterion or view.goal.measures)[0]
    rows = [
        (
            str(score.trial),
            *(wording.cell(score.params[n]) if n in score.params else "" for n in varied),
            wording.cell(searched[view.column_of(name)].get(score.trial)),
            shown(score.estimate(name)),
            f"{len(score.runs)}" + f" ({len(score.failures)} failed)" * bool(score.failures),
        )
        for score in rerank[:_MAX_RERANKED]
    ]
    results = [f"{view.title(name)} in the search", "On other seeds", "Seeds"]
    return pd.DataFrame(rows, columns=["Trial", *varied, *results])
