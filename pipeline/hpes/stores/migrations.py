"""Reading what earlier releases stored. A header is upgraded in memory, and saved in one write."""

from typing import Any

Fields = dict[str, Any]


def upgrade(header: Fields) -> Fields:
    """A header's fields, as the current format has them."""
    if header.pop("format") == 1:
        _from_format_1(header)
    return header


def _from_format_1(header: Fields) -> None:
    def group(score: Fields) -> list[Any]:
        stage, trial, _, label = score["keys"][0].split("/", 3)
        return [stage, int(trial), len(score["keys"]), label]

    definition = header.pop("definition")
    header["revisions"] = [{"definition": definition}]
    if definition["sampler"] != "grid":
        definition["start"] = definition.pop("points")
    if conclusion := header["conclusion"]:
        conclusion["loss"] = conclusion["winner"]["loss"]
        conclusion["winner"] = group(conclusion["winner"])
        for scores in ("rerank", "comparisons"):
            conclusion[scores] = list(map(group, conclusion[scores]))
