"""What a study found, as `search` and `best` print it."""

import sys
from collections.abc import Iterator, Sequence
from typing import Any

import typer

from hpes.cli.text import as_json, one_line, table
from hpes.estimates import Estimate
from hpes.record import Score, Study
from hpes.searching.verdict import faults
from hpes.wording import count, interval

UNRELIABLE = 3
"""The exit code of a search that ended, but with a result that cannot be relied on."""


def exit_if_unreliable(study: Study, score: Score | None) -> None:
    if found := list(faults(study, score)):
        print(*map(one_line, found), sep="\n", file=sys.stderr)
        raise typer.Exit(UNRELIABLE)


def outcome_text(study: Study, score: Score | None) -> str:
    """The winner or another point of the front, the front itself, and how the trials went."""
    if score is None:
        parts = [f"{study.name} has no trial that can win{'' if study.finished else ' yet'}."]
    else:
        parts = [f"{_title(study, score)}\n{table(_point(study, score).items(), '  ')}"]
        parts.append(_scores(study, score))
    if front := study.front:
        parts.append(_front(study, front))
    return "\n\n".join([*parts, "\n".join(map(one_line, _notes(study, score)))])


def _is_winner(study: Study, score: Score) -> bool:
    return study.winner is not None and study.winner.score is score


def _title(study: Study, score: Score) -> str:
    if _is_winner(study, score):
        role = "Winner of"
    else:
        role = "From the front of" if study.front else "Best of"
    so_far = "" if study.finished else " so far"
    return f"{role} {study.name}{so_far}: trial {score.trial}"


def _point(study: Study, score: Score) -> dict[str, Any]:
    return _varied(study, score) | score.derived


def _varied(study: Study, score: Score) -> dict[str, Any]:
    return {name: score.params[name] for name in study.definition.varied if name in score.params}


def _comparisons(study: Study, score: Score) -> list[Score]:
    return study.winner.comparisons if study.winner and _is_winner(study, score) else []


def _shown_measures(study: Study, score: Score) -> list[str]:
    """The one that ranks points comes first."""
    named, usual = study.definition.goal.measures, score.measures
    first = ["loss"] if study.front and "loss" in usual else []
    return list(dict.fromkeys([*first, *named, *({"error"} & usual.keys())]))


def _scores(study: Study, score: Score) -> str:
    names, rivals = _shown_measures(study, score), _comparisons(study, score)
    rows = [
        (each.label, *(_estimate(each.estimate(name)) for name in names), _failed(each))
        for each in [score, *rivals]
    ]
    rows.insert(0, (None, *names, None))
    if rivals:
        differences = [_estimate(rival.versus_winner(names[0])) for rival in rivals]
        column = [f"{names[0]} minus the winner's", None, *differences]
        rows = [(*row[:-1], cell, row[-1]) for row, cell in zip(rows, column, strict=True)]
    if study.winner:
        return f"On {count(len(score.runs), 'new seed')}, with 95% intervals:\n{table(rows, '  ')}"
    caveat = "It has not been scored on new seeds, and the best of many results is partly luck:"
    return f"{caveat}\n{table(rows, '  ')}"


def _front(study: Study, front: Sequence[Score]) -> str:
    measures = study.definition.goal.measures
    varied = [name for name in study.definition.varied if name not in measures]
    rows = [
        (
            f"{point.trial}{' (winner)' * _is_winner(study, point)}",
            *(_estimate(point.estimate(name)) for name in measures),
            *map(point.params.get, varied),
            _failed(point),
        )
        for point in front
    ]
    heading = ("trial", *measures, *varied, None)
    return "The front, where no objective can improve unless another gets worse:\n" + table(
        [heading, *rows], "  "
    )


def _estimate(estimate: Estimate | None) -> str | float | None:
    if estimate is None:
        return None
    varies = estimate.ci is not None and estimate.ci[0] < estimate.ci[1]
    return interval(*estimate) if varies else estimate.mean


def _failed(score: Score) -> str | None:
    failed = len(score.failures)
    return f"failed on {failed} of {count(len(score.runs), 'seed')}" if failed else None


def _notes(study: Study, score: Score | None) -> Iterator[str]:
    yield f"{study.tally}."
    current = (trial for trial in study.trials if not trial.excluded)
    if failed := next((trial for trial in current if trial.state == "failed"), None):
        yield f"The first to fail was trial {failed.number}: {failed.reason}"
    for rival in _comparisons(study, score) if score else ():
        for run in rival.failures[:1]:
            yield f"{rival.label} failed: {run.reason}"
    if len(study.revisions) > 1 and study.revisions[-1].first_trial >= study.planned:
        yield "No trial has run since the study changed. To search on, raise `trials`."
    elif study.winner and score and _is_winner(study, score):
        yield from study.winner.advice


def outcome_json(study: Study, score: Score) -> str:
    def result(of: Score) -> dict[str, Any]:
        estimates = {name: of.estimate(name) for name in of.measures}
        return {
            "loss": of.loss,
            "loss_ci": of.loss_ci,
            "measures": of.measures,
            "intervals": {name: found.ci for name, found in estimates.items() if found},
            "failed_seeds": [{"seed": run.seed, "reason": run.reason} for run in of.failures],
        }

    def point(of: Score) -> dict[str, Any]:
        return {"trial": of.trial, "params": _varied(study, of), "derived": of.derived} | result(of)

    document = {
        "study": study.name,
        "revision": len(study.revisions) - 1,
        **point(score),
        "fixed": study.definition.fixed,
        "rescored": study.winner is not None,
        "seeds": [run.seed for run in score.runs],
        "comparisons": {
            rival.label: result(rival)
            | {"difference": rival.difference, "difference_ci": rival.difference_ci}
            for rival in _comparisons(study, score)
        },
        "edges": study.winner.edges if study.winner and _is_winner(study, score) else {},
        "front": list(map(point, study.front)),
        "trials": study.counts,
    }
    return as_json(document)
