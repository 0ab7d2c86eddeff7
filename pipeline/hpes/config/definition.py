"""From a config and its task to the definition that is stored."""

import itertools
import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from hpes.config.schema import DEFAULT_TRIALS, MAX_TRIALS, Config
from hpes.config.space import MISPLACED, make_space
from hpes.errors import UserError
from hpes.record import Choices, Definition, Dimension, Range
from hpes.samplers import SAMPLERS, Sampler
from hpes.samplers.positions import extremes
from hpes.space import active
from hpes.task import Params, Task
from hpes.validation import show

MAX_CORNERS = 256


def define(config: Config, task: Task) -> Definition:
    """Has the task check every corner of the space, so that no trial is doomed from the start."""
    space = make_space(config.space, config.fixed, config.points)
    base = config.fixed | (config.points[0] if config.points else {})
    corners = list(_corners(space))

    def resolve(*parts: Params) -> Params:
        return task.resolve(active(space, {k: v for part in parts for k, v in part.items()}))

    checked = [resolve(base, corner) for corner in corners]
    typical = {name: value for params in checked for name, value in params.items()}
    space = {name: _typed(name, dimension, typical) for name, dimension in space.items()}
    if config.point:
        resolve(base, corners[0], config.point)

    # Listed points all get the same keys, so that what one of them sets cannot leak into another.
    listed = dict.fromkeys(name for point in config.points for name in point)
    points = []
    for point in config.points:
        resolve(config.fixed, point, corners[-1])
        whole = resolve(config.fixed, point, corners[0])
        points.append({name: whole[name] for name in listed if name in whole})
    for point in config.start:
        _check_start(point, space)

    fixed = {k: v for k, v in checked[0].items() if k not in space and k not in listed}
    sampler = SAMPLERS[config.sampler]
    settings = {name: SAMPLERS[name].check_settings(t) for name, t in config.settings.items()}
    definition = Definition(
        task=task.name,
        task_version=task.version,
        fixed=as_stored(fixed),
        space=space,
        sampler=config.sampler,
        seed=config.seed,
        seeds=config.seeds,
        parallel=config.parallel,
        start=as_stored(config.start),
        points=as_stored(points),
        settings=settings.get(config.sampler) or sampler.check_settings({}),
        stopping=config.stopping.model_dump() if config.stopping and sampler.adaptive else None,
        goal=config.goal,
    )
    sampler.check(definition)
    return definition


def warnings(config: Config, definition: Definition) -> Iterator[str]:
    """What is allowed, but seldom what the user meant."""
    if not definition.space and not SAMPLERS[definition.sampler].exhaustive:
        yield "[space] is empty, so every trial runs the same point, on a seed of its own."
    for name, dimension in definition.space.items():
        if dimension == Range(0, 1, integer=True):
            yield f"space.{name} takes only 0 and 1. For what lies between, write 0.0 and 1.0."
    for name in config.fixed:
        if name in Config.model_fields.keys() - config.model_fields_set:
            yield f"fixed.{name} is passed to the task; {MISPLACED}."


def typical_params(definition: Definition) -> Params:
    """The whole parameters of one point of the study."""
    listed = definition.points[0] if definition.points else {}
    return definition.fixed | active(definition.space, listed | next(_corners(definition.space)))


def as_stored(value: Any) -> Any:
    """The value as it will come back from a store, where a tuple is a list."""
    return json.loads(json.dumps(value))


def planned_trials(config: Config, sampler: Sampler, outdated: int = 0) -> int:
    """The number of the trial before which the search ends. `outdated` trials do not count."""
    if sampler.size is None:
        wanted = config.trials or (MAX_TRIALS if config.time_budget else DEFAULT_TRIALS)
        return min(outdated + wanted, MAX_TRIALS)
    planned = min(sampler.first + sampler.size, outdated + (config.trials or math.inf))
    if planned > MAX_TRIALS:
        raise UserError(f"the grid has {planned:,} points, and the limit is {MAX_TRIALS:,}")
    return int(planned)


def _corners(space: Mapping[str, Dimension]) -> Iterator[Params]:
    """All corners; or, of too many, the first, the last and the neighbours of each."""
    values = {name: extremes(dimension) for name, dimension in space.items()}
    if math.prod(map(len, values.values())) <= MAX_CORNERS:
        for corner in itertools.product(*values.values()):
            yield dict(zip(values, corner, strict=True))
        return
    for end in (0, -1):
        base = {name: options[end] for name, options in values.items()}
        for name, options in values.items():
            yield from (base | {name: option} for option in options)


def _typed(name: str, dimension: Dimension, resolved: Params) -> Dimension:
    """The task knows whether a parameter is whole, however its bounds were written."""
    if isinstance(dimension, Choices):
        return dimension
    integer = dimension.integer
    if resolved.get(name) is not None and type(resolved[name]) is not type(dimension.low):
        integer = isinstance(resolved.get(name), int)
    if integer and dimension.step and dimension.step % 1:
        raise UserError(f"space.{name}: step = {dimension.step}, but {name} is a whole number")
    kind = int if integer else float
    step = None if dimension.step is None else kind(dimension.step)
    return replace(
        dimension, low=kind(dimension.low), high=kind(dimension.high), step=step, integer=integer
    )


def _check_start(point: Params, space: Mapping[str, Range | Choices]) -> None:
    for name, value in point.items():
        if name not in space:
            raise UserError(f"start sets {name} = {show(value)}, but {name} is not in [space]")
        if value not in space[name]:
            raise UserError(f"start sets {name} = {show(value)}, which is outside space.{name}")
