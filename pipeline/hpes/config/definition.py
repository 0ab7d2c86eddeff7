"""From a config and its task to the definition that is stored, and how two definitions differ."""

import itertools
import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from typing import Any

from hpes.config.schema import DEFAULT_TRIALS, MAX_TRIALS, Config
from hpes.config.space import MISPLACED
from hpes.errors import UserError
from hpes.record import Choices, Definition, Dimension, Range
from hpes.samplers import SAMPLERS, Sampler
from hpes.samplers.positions import contains, extremes
from hpes.task import Params, Task
from hpes.validation import show

MAX_CORNERS = 256


def define(config: Config, task: Task) -> Definition:
    """Has the task check every corner of the space, so that no trial is doomed from the start."""
    space = {name: entry.dimension for name, entry in config.space.items()}
    corners = list(_corners(space))
    base = config.fixed | (config.points[0] if config.points else {})
    checked = [task.resolve(base | corner) for corner in corners]
    space = {name: _typed(name, dimension, checked[0]) for name, dimension in space.items()}
    if config.point:
        task.resolve(base | corners[0] | config.point)

    # Listed points all get the same keys, so that what one of them sets cannot leak into another.
    listed = dict.fromkeys(name for point in config.points for name in point)
    points = []
    for point in config.points:
        task.resolve(config.fixed | point | corners[-1])
        whole = task.resolve(config.fixed | point | corners[0])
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
    return definition.fixed | listed | next(_corners(definition.space))


def as_stored(value: Any) -> Any:
    """The value as it will come back from a store, where a tuple is a list."""
    return json.loads(json.dumps(value))


def planned_trials(config: Config, sampler: Sampler) -> int:
    if sampler.size is None:
        return config.trials or (MAX_TRIALS if config.time_budget else DEFAULT_TRIALS)
    planned = min(sampler.size, config.trials or math.inf)
    if planned > MAX_TRIALS:
        raise UserError(f"the grid has {planned:,} points, and the limit is {MAX_TRIALS:,}")
    return int(planned)


def differences(stored: Definition, new: Definition, config: Config) -> list[str]:
    """What would make the new definition's trials unlike the stored one's."""
    # A parameter that a task gained without changing its version changes no result by default.
    gained = new.fixed.keys() - stored.fixed.keys() - config.fixed.keys()
    before, after = _flat(stored), _flat(new)
    found = []
    for key in before | after:
        was, now = before.get(key, "not set"), after.get(key, "not set")
        if was == now or key.removeprefix("fixed.") in gained:
            continue
        if key == "task_version":
            found.append(f"the code of {new.task} has changed (version {was}, now {now})")
        else:
            found.append(f"{key} was {was} and is now {now}")
    return found


def _flat(definition: Definition) -> dict[str, str]:
    flat = {
        name: getattr(definition, name)
        for name in ("task", "task_version", "sampler", "seed", "seeds", "parallel", "stopping")
    }
    flat |= {f"fixed.{name}": value for name, value in definition.fixed.items()}
    flat |= {f"{definition.sampler}.{name}": value for name, value in definition.settings.items()}
    for name, dimension in definition.space.items():
        entries = asdict(dimension).items()
        flat[f"space.{name}"] = {k: v for k, v in entries if v is not None and v is not False}
    if SAMPLERS[definition.sampler].exhaustive:
        flat["the order of space"] = list(definition.space)
    flat |= {"start": definition.start, "points": definition.points}
    return {key: json.dumps(value, sort_keys=True) for key, value in flat.items()}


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
    if type(resolved.get(name)) is not type(dimension.low):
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
        if not contains(space[name], value):
            raise UserError(f"start sets {name} = {show(value)}, which is outside space.{name}")
