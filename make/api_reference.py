"""Prints the API reference, as Markdown, from the docstrings of the public names."""

import annotationlib
import ast
import inspect
import itertools
import pkgutil
import re
import textwrap
from collections.abc import Iterator
from typing import Any

SECTIONS = {
    "Searching": "search load_study load objective UserError",
    "In an objective": "attach report_progress function_task Task tasks.find",
    "Results": "record.Study record.Winner record.Score record.Trial record.Run record.Revision",
    "Figures": "hpes_analysis.plot hpes_analysis.write_report",
    "Simulating": "Simulator HPES LearnedWeights",
}

INTRODUCTION = """\
# API reference

`make docs` writes this page from the docstrings. For a guided start, read the
[tutorial](tutorial.md).
"""


def prose(docstring: str) -> Iterator[str]:
    """Paragraphs, with `Args:` as a list and `Example:` as code."""
    for part in re.split(r"\n\n(?=\S)", docstring):
        heading, _, body = part.partition(":\n")
        body = textwrap.dedent(body)
        if heading in ("Args", "Attributes"):
            yield re.sub(r"(?m)^(\S+): ", r"- `\1`: ", body).replace("\n    ", "\n  ")
        elif heading == "Example":
            yield f"```pycon\n{body}\n```"
        else:
            yield part.replace("::\n", ":\n")


def signature(function: Any) -> str:
    found = inspect.signature(function, annotation_format=annotationlib.Format.STRING)
    shown = [
        each.replace(annotation=each.empty)
        for each in found.parameters.values()
        if each.name != "self"
    ]
    text = str(found.replace(parameters=shown, return_annotation=found.empty))
    return re.sub(r"=<.*?>(?=[,)])", "=…", text)


def attributes(kind: type) -> Iterator[tuple[str, str]]:
    """Each field and property, with the string that follows or documents it."""
    body = ast.parse(inspect.getsource(kind)).body[0].body
    for node, following in itertools.zip_longest(body, body[1:]):
        if isinstance(node, ast.AnnAssign) and isinstance(following, ast.Expr):
            yield node.target.id, following.value.value
        elif isinstance(node, ast.AnnAssign) and "Attributes:" not in kind.__doc__:
            yield node.target.id, ""
    for name, member in vars(kind).items():
        if isinstance(member, property) and not name.startswith("_"):
            yield name, member.__doc__ or ""


def entry(name: str, value: Any, level: int) -> Iterator[str]:
    yield f"{'#' * level} {name}"
    is_made_by_users = not (".record." in name or name.endswith(("Error", "Weights", "Task")))
    if is_made_by_users:
        call = textwrap.fill(
            name.rpartition(".")[2] + signature(value), 96, subsequent_indent="    "
        )
        yield f"```py\n{call}\n```"
    yield from prose(inspect.getdoc(value))
    if inspect.isclass(value):
        found = dict(attributes(value))
        if rows := [
            f"| `{key}` | {' '.join(text.split())} |" for key, text in found.items() if text
        ]:
            if plain := [f"`{key}`" for key, text in found.items() if not text]:
                rows.append(f"| {', '.join(plain)} | |")
            yield "\n".join(["| Attribute | |", "|---|---|", *rows])
        for key, member in vars(value).items():
            if inspect.isroutine(member) and member.__doc__ and not key.startswith("_"):
                yield from entry(f"{value.__name__}.{key}", getattr(value, key), level + 1)


def page() -> str:
    parts = [INTRODUCTION.strip()]
    for title, names in SECTIONS.items():
        parts.append(f"## {title}")
        for name in names.split():
            whole = name if name.startswith("hpes_") else f"hpes.{name}"
            parts += entry(whole, pkgutil.resolve_name(whole), 3)
    return "\n\n".join(parts)


if __name__ == "__main__":
    print(page())
