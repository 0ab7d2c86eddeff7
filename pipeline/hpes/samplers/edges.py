"""Whether a search would gain from a wider range."""

from collections.abc import Sequence
from dataclasses import replace

lazy import numpy as np

from hpes.record import Definition, Range, Trial
from hpes.samplers.positions import position_of, size_of
from hpes.task import Params
lazy from hpes.samplers.tpe.history import Evidence, History
lazy from hpes.samplers.tpe.places import Places
lazy from hpes.samplers.tpe.refinement import Neighbourhood

EDGE = 0.2
"""A value this near an end, as a share of its range, is judged."""


def edges(definition: Definition, trials: Sequence[Trial], point: Params) -> dict[str, str]:
    """The parameters of a point that sit near an end of their range with the loss still falling.

    A parameter that makes no difference can end up anywhere, so being at the edge is not enough:
    a model of the nearest trials must show a slope beyond their noise. With several objectives
    the ends of a range belong to the trade-off, so only a `loss` beside them is judged.

    Args:
        definition: The study's, for its space and its goal.
        trials: The study's trials. Those that are unfinished or outdated are ignored.
        point: The winner's parameters.

    Returns:
        For each such parameter, `low` or `high`.
    """
    goal, space = definition.goal, definition.space
    ends = {
        name: end
        for name, dimension in space.items()
        if isinstance(dimension, Range) and name in point and (end := _end(dimension, point[name]))
    }
    if not ends or (len(goal.objectives) > 1 and "loss" in goal.objectives):
        return {}
    if len(goal.objectives) > 1:
        goal = replace(goal, objectives={"loss": "min"})
    places = Places(space)
    history = History(goal, places)
    current = [trial for trial in trials if trial.excluded != "outdated"]
    # It was picked for being low, so the point's own best result could make a slope by itself.
    own = goal.best([trial for trial in current if trial.params.items() <= point.items()])
    history.extend(trial for trial in current if trial is not own)
    if not history.has_success:
        return {}
    place = np.array(places.of(point))
    low, high = Neighbourhood(Evidence(history.results), places, place).falling(place)
    falling = {"low": low, "high": high}
    columns = list(places.space)
    return {name: end for name, end in ends.items() if falling[end][columns.index(name)]}


def _end(dimension: Range, value: float) -> str | None:
    if size_of(dimension) == 2:
        return None
    position = position_of(dimension, value)
    if position <= EDGE or value == dimension.low:
        return "low"
    return "high" if position >= 1 - EDGE or value == dimension.high else None
