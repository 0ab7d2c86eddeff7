"""Finding and reading configs."""

import json
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from hpes.config.schema import Config, Point
from hpes.errors import UserError, hide_passwords, refuse_uri, suggest
from hpes.samplers import SAMPLERS
from hpes.stores.documents import check_study_name
from hpes.task import Params
from hpes.validation import explain, show

MAX_CONFIG_BYTES = 10_000_000

_HINTS = {"objective": "; did you mean task, or objectives?"}

_PACKAGE = Path(__file__).parents[1]
# A wheel ships the configs inside the package; a checkout has them at its root.
BUNDLED = next((p for p in [_PACKAGE / "configs"] if p.is_dir()), _PACKAGE.parents[1] / "configs")


def load_config(
    source: str | Path,
    *,
    study: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    pins: Params | None = None,
) -> Config:
    """Reads a path or a bundled name. The study is named after the file.

    `overrides` replace top-level keys. `pins` fix task parameters and take them out of the space.
    """
    refuse_uri(str(source))
    path = _locate(source)
    try:
        if path.stat().st_size > MAX_CONFIG_BYTES:
            raise UserError(f"{source} is over {MAX_CONFIG_BYTES:,} bytes; is it a config?")
        text = path.read_text(encoding="utf-8-sig")
        table = tomllib.loads(text)
    except OSError as error:
        raise UserError(f"cannot read {source}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UserError(f"{source} is not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        # Its repr shows what an editor hides, such as a no-break space.
        lines = [
            text.split("\n")[int(n) - 1]
            for n in re.findall(r"line (\d+), column \d+.$", str(error))
        ]
        quoted = f": {hide_passwords(lines[-1])[:100]!r}" if lines else ""
        raise UserError(f"{source} is not valid TOML: {error}{quoted}") from None
    return make_config(
        table | dict(overrides or {}),
        study=path.stem if study is None else study,
        folder=path.parent,
        pins=pins,
        origin=f"{source}: ",
    )


def make_config(
    table: Mapping[str, Any],
    *,
    study: str,
    folder: Path | None = None,
    pins: Params | None = None,
    objective: Any = None,
    origin: str = "",
) -> Config:
    """Checks a config that is given as the table that its TOML would hold."""
    check_study_name(study)
    keys = dict(table)
    context = {
        "settings": {name: keys.pop(name) for name in SAMPLERS if name in keys},
        "study": study,
        "folder": (folder or Path()).absolute(),
        "objective": objective,
    }
    for key in context.keys() & keys.keys():
        raise UserError(f"{origin}unknown key {key} = {show(table[key])}{_HINTS.get(key, '')}")
    if "task" not in keys:
        raise UserError(f'{origin}task is missing; start with a line such as task = "binding"')
    try:
        config = Config.model_validate(keys | context)
        return _pinned(config, pins) if pins else config
    except ValidationError as error:
        raise UserError(origin + explain(error)) from None


def bundled_names() -> list[str]:
    paths = sorted(BUNDLED.rglob("*.toml"), key=lambda path: (len(path.parts), path))
    return [path.relative_to(BUNDLED).with_suffix("").as_posix() for path in paths]


def _locate(source: str | Path) -> Path:
    path = Path(source).expanduser()
    for candidate in (path, Path(f"{path}.toml")):
        if candidate.is_file():
            return candidate
    names = bundled_names()
    if (name := str(source).removesuffix(".toml")) in names:
        return BUNDLED / f"{name}.toml"
    nearby = [str(other) for other in path.parent.glob("*.toml")]
    raise UserError(f"there is no config {source}; {suggest(str(source), nearby + names)}")


def _pinned(config: Config, pins: Params) -> Config:
    def unpinned(table: Mapping[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in table.items() if name not in pins}

    def distinct(points: list[Point]) -> list[Params]:
        unique = {json.dumps(point, sort_keys=True): point for point in map(unpinned, points)}
        return list(unique.values())

    given = {name: getattr(config, name) for name in config.model_fields_set}
    changes = {
        "fixed": config.fixed | pins,
        "space": unpinned(config.space),
        "point": unpinned(config.point),
        "points": distinct(config.points),
        "start": distinct(config.start),
    }
    return Config.model_validate(given | changes)
