"""Results as text for a terminal."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

lazy from pydantic_core import to_json

from hpes.record import Score, Study, Winner
from hpes.wording import cell, count, interval


def table(rows: Iterable[Sequence[Any]], indent: str = "") -> str:
    """Left-aligned columns. None is left blank."""
    cells = [["" if value is None else one_line(cell(value)) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths, strict=True)) for row in cells)
    return "\n".join(indent + line.rstrip() for line in lines)


def as_json(value: Any) -> str:
    """Strict JSON, in which what is not finite is null."""
    return to_json(value, indent=2, inf_nan_mode="null").decode()


def one_line(text: str) -> str:
    return " ".join(printable(text).splitlines())


def printable(text: str) -> str:
    """What a store holds must not steer the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", " ", text)


def outcome(study: Study) -> str:
    """The winner; or, without one, the best trial so far; or else what was measured."""
    if study.winner:
        return _winner(study, study.winner)
    if trial := study.best_trial:
        return "\n".join(
            [
                f"Best of {study.name}{'' if study.finished else ' so far'}: trial {trial.number}",
                table([*trial.params.items(), *trial.derived.items(), ("loss", trial.loss)], "  "),
                "It has not been scored on new seeds: the lowest of many losses is partly luck.",
            ]
        )
    done = sum(trial.state == "done" for trial in study.trials)
    return f"{study.name}: {count(done, 'trial')} done, with no loss to rank them by."


def _winner(study: Study, winner: Winner) -> str:
    score, scores = winner.score, [winner.score, *winner.comparisons]
    point = {name: score.params.get(name) for name in study.definition.varied} | score.derived
    measures = [name for name in ("error",) if name in score.measures]
    rows = [
        (each.label, _loss(each), *map(each.measures.get, measures), _difference(each))
        for each in scores
    ]
    versus = "loss minus the winner's" if winner.comparisons else None
    lines = [
        f"Winner of {study.name}: trial {score.trial} of {len(study.trials)}",
        table(point.items(), "  "),
        f"\nOn {count(len(score.runs), 'new seed')}, with 95% intervals:",
        table([(None, "loss", *measures, versus), *rows], "  "),
    ]
    notes = [
        f"{name} is at the {end} edge of its range. If it can go further, widen the range."
        for name, end in winner.edges.items()
    ]
    for each in scores:
        if lost := [run for run in each.runs if run.state != "done"]:
            reason = one_line(lost[0].reason or lost[0].state)
            notes.append(f"{each.label} failed on {count(len(lost), 'seed')}: {reason}")
    if failed := [trial for trial in study.trials if trial.state == "failed"]:
        reason = one_line(failed[0].reason or "")
        notes.append(f"{count(len(failed), 'trial')} failed. Trial {failed[0].number}: {reason}")
    return "\n".join([*lines, "", *notes] if notes else lines)


def _loss(score: Score) -> str:
    return "failed" if score.loss is None else interval(score.loss, score.loss_ci)


def _difference(score: Score) -> str | None:
    return None if score.difference is None else interval(score.difference, score.difference_ci)
