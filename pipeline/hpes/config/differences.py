"""How a study's new definition differs from its stored one, in a config's own words."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

from hpes.config.schema import Config
from hpes.record import Definition
from hpes.samplers import SAMPLERS
from hpes.validation import show


@dataclass
class Differences:
    """Phrases that each name a key."""

    harmless: list[str] = field(default_factory=list)
    """Those that cannot alter a trial's result."""
    outdating: list[str] = field(default_factory=list)


def differences(stored: Definition, new: Definition, config: Config) -> Differences:
    found = Differences()
    if stored.task != new.task:
        found.outdating.append(_phrase("task", stored.task, new.task))
    for name in stored.fixed | new.fixed:
        was, now = stored.fixed.get(name, _UNSET), new.fixed.get(name, _UNSET)
        if name in stored.varied or name in new.varied:
            if name not in new.varied:
                found.harmless.append(f"{name} is now fixed at {show(now)}")
        # A parameter that a task gained without changing its version changes no result by default.
        elif _text(was) != _text(now) and (was is not _UNSET or name in config.fixed):
            found.outdating.append(_phrase(f"fixed.{name}", was, now))

    before, after = _search_keys(stored), _search_keys(new)
    for key in before | after:
        was, now = before.get(key, _UNSET), after.get(key, _UNSET)
        # So does a setting that a release adds or drops.
        is_setting = not key.startswith("space.") and _UNSET in (was, now)
        if _text(was) != _text(now) and not is_setting:
            if was is _UNSET and key.removeprefix("space.") in stored.fixed:
                was = stored.fixed[key.removeprefix("space.")]
            if isinstance(was, dict) and isinstance(now, dict) and was.keys() == now.keys():
                parts = [part for part in was if _text(was[part]) != _text(now[part])]
                found.harmless += [_phrase(f"{key}.{p}", was[p], now[p]) for p in parts]
            else:
                found.harmless.append(_phrase(key, was, now))
    return found


_UNSET: Any = object()


def _text(value: Any) -> str:
    """In which 1, 1.0 and true all differ, as they can for an objective."""
    return "" if value is _UNSET else json.dumps(value, sort_keys=True)


def _phrase(key: str, was: Any, now: Any) -> str:
    before, after = ("not set" if value is _UNSET else show(value) for value in (was, now))
    return f"{key} has changed" if before == after else f"{key} was {before} and is now {after}"


def _search_keys(definition: Definition) -> dict[str, Any]:
    goal = definition.goal
    keys = {name: getattr(definition, name) for name in ("sampler", "seeds", "start", "points")}
    keys["objectives"] = goal.objectives
    keys["constraints"] = {name: _given(bounds) for name, bounds in goal.constraints.items()}
    if SAMPLERS[definition.sampler].adaptive:
        keys |= {"parallel": definition.parallel, "stopping": definition.stopping is not None}
    if SAMPLERS[definition.sampler].exhaustive:
        keys["the order of the space"] = list(definition.space)
    keys |= {f"{definition.sampler}.{name}": value for name, value in definition.settings.items()}
    keys |= {f"stopping.{name}": value for name, value in (definition.stopping or {}).items()}
    return keys | {f"space.{name}": _given(entry) for name, entry in definition.space.items()}


def _given(entry: Any) -> dict[str, Any]:
    """As a config would have it, without the defaults."""
    values = asdict(entry)
    values.pop("integer", None)  # the bounds show it
    return {k: v for k, v in values.items() if v is not None and v is not False and v != {}}
