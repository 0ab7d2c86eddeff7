"""Renders a page that needs no other file, no script and no network. All text is escaped."""

import re
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from hpes_analysis.export import replace_file

_BREAKABLE = re.compile(r"\d(?:\.\d{1,9})?e-\d+|\[[-\d.,e ]+\]")


def _keep_numbers_whole(text: str) -> Markup:
    """Keeps a browser from breaking a line inside `5e-5` or an interval."""
    return Markup(_BREAKABLE.sub(r'<span class="number">\g<0></span>', str(escape(text))))


_TEMPLATES = Environment(
    loader=PackageLoader("hpes_analysis"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["keep_numbers_whole"] = _keep_numbers_whole


def write_page(template: str, path: Path, **context: Any) -> Path:
    """Renders a template from `templates/`, which extends `base.html`, to `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    replace_file(path, _TEMPLATES.get_template(template).render(context).encode(errors="replace"))
    return path
