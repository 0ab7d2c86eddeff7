"""Which edits to Python source can bear on a result.

A file counts statement by statement, without its comments, docstrings and layout. A statement that
only defines a name counts only if code that counts mentions that name.
"""

import ast
import contextlib
import functools
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_PLAIN_DECORATORS = {"cache", "dataclass", "jit", "lru_cache", "njit"}  # which register nothing
_REFLECTION = {
    *("getattr", "globals", "locals", "vars", "eval", "exec", "__dict__"),
    *("getmembers", "attrgetter", "methodcaller", "__subclasses__", "__init_subclass__"),
}
"""Code that mentions one of these can use a name without mentioning it."""


@dataclass(frozen=True)
class _Statement:
    code: str
    defines: frozenset[str]
    """Empty if it does more than define names."""
    mentions: frozenset[str]
    label: str


def changed_statements(
    before: Mapping[str, str], after: Mapping[str, str], used: Collection[str]
) -> dict[str, list[str]]:
    """For each file that differs in what counts: the names of the definitions that do.

    Both versions give source by the file's name. `used` has the names that are used from outside.
    """
    if all(text == after[name] for name, text in before.items()):
        return {}
    old, new = _parsed(before, after), _parsed(after, after)
    names = _mentioned(old, used) | _mentioned(new, used)
    if names & _REFLECTION:
        names.update(name for each in old.values() for one in each for name in one.defines)
    pairs = {name: (_counted(old[name], names), _counted(new[name], names)) for name in before}
    return {
        name: sorted({statement.label for statement in set(was) ^ set(now)} - {""})
        for name, (was, now) in pairs.items()
        if was != now
    }


def counted_code(files: Mapping[str, str], used: Collection[str]) -> list[str]:
    """All that counts in these files, in a form that edits to the rest leave as it is."""
    parsed = _parsed(files, files)
    names = _mentioned(parsed, used)
    return [each.code for name in sorted(files) for each in _counted(parsed[name], names)]


def _parsed(files: Mapping[str, str], own_files: Collection[str]) -> dict[str, list[_Statement]]:
    own = frozenset(PurePosixPath(name).parts[0].removesuffix(".py") for name in own_files)
    return {name: _statements(text, own) for name, text in files.items()}


def _counted(statements: list[_Statement], names: set[str]) -> list[_Statement]:
    return [each for each in statements if not each.defines or each.defines & names]


def _mentioned(files: Mapping[str, list[_Statement]], used: Collection[str]) -> set[str]:
    """The names that lead on from those that are used, and from statements that always count."""
    waiting = list(used)
    leads_to: dict[str, list[str]] = defaultdict(list)
    for statement in (each for statements in files.values() for each in statements):
        for names in [leads_to[name] for name in statement.defines] or [waiting]:
            names += statement.mentions
    found = set(waiting)
    while waiting:
        new = set(leads_to.pop(waiting.pop(), ())) - found
        found |= new
        waiting += new
    return found


@functools.lru_cache(maxsize=256)
def _statements(text: str, own_packages: frozenset[str]) -> list[_Statement]:
    try:
        tree = _without_docstrings(text)
    except SyntaxError, ValueError:
        return [_Statement(text, frozenset(), frozenset(), "")]
    nodes = [
        node for whole in tree.body if not is_main_block(whole) for node in split_import(whole)
    ]
    imports = (node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom))
    libraries = {n for node in imports if _only_defines(node, own_packages) for n in _bound(node)}
    # The order of functions is layout. A sort that is stable keeps that of the other statements.
    nodes.sort(key=lambda node: node.name if isinstance(node, ast.FunctionDef) else "")
    return [
        _Statement(
            ast.dump(node),
            frozenset(_bound(node) if _only_defines(node, own_packages) else ()),
            frozenset(_mentions(node, {"self", *libraries})),
            ", ".join(_bound(node)),
        )
        for node in nodes
    ]


def _without_docstrings(text: str) -> ast.Module:
    tree = ast.parse(text)
    for node in ast.walk(tree):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [each for each in body if not _is_constant(each)]
    return tree


def _is_constant(statement: ast.AST) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def is_main_block(node: ast.stmt) -> bool:
    is_plain_if = isinstance(node, ast.If) and not node.orelse
    return is_plain_if and ast.unparse(node.test) == "__name__ == '__main__'"  # type: ignore[attr-defined]


def split_import(node: ast.stmt) -> list[ast.stmt]:
    """An import of several names as one statement for each; any other statement as it is."""
    if not isinstance(node, ast.Import | ast.ImportFrom):
        return [node]
    return [node.__replace__(names=[alias]) for alias in node.names]


def _bound(node: ast.stmt) -> list[str]:
    if isinstance(node, _DEFINITIONS):
        return [node.name]
    if isinstance(node, ast.Import | ast.ImportFrom):
        return [alias.asname or alias.name.partition(".")[0] for alias in node.names]
    targets = node.targets if isinstance(node, ast.Assign) else [getattr(node, "target", None)]
    names = [target.id for target in targets if isinstance(target, ast.Name)]
    return names if len(names) == len(targets) else []


def _only_defines(node: ast.stmt, own_packages: frozenset[str]) -> bool:
    if isinstance(node, _DEFINITIONS):
        return all(_PLAIN_DECORATORS.intersection(_mentions(each)) for each in node.decorator_list)
    if isinstance(node, ast.Import | ast.ImportFrom):
        # Importing one of the user's modules runs it, and `*` may bring any name.
        packages = {name.partition(".")[0] for name in imported_names(node)}
        return not packages & {"", *own_packages} and _bound(node) != ["*"]
    calls = any(isinstance(each, ast.Call) for each in ast.walk(node))
    return isinstance(node, ast.Assign | ast.AnnAssign) and not calls


def _mentions(statement: ast.AST, elsewhere: Collection[str] = ()) -> Iterator[str]:
    """A `getattr` on something `elsewhere`, such as a library, cannot reach the file's names."""
    harmless = set()
    for node in ast.walk(statement):
        match node:
            case ast.Call(func=ast.Name(id="getattr" | "vars"), args=[owner, *rest]):
                is_literal = any(isinstance(each, ast.Constant) for each in rest[:1])
                if is_literal or ast.unparse(owner).partition(".")[0] in elsewhere:
                    harmless.add(node.func)
            case ast.Name() if node in harmless:
                pass
            case ast.Name(id=name) | ast.Attribute(attr=name) | ast.alias(name=name):
                yield name
            case ast.Constant(value=str(name)) if name.isidentifier():
                yield name


def imported_names(tree: ast.AST) -> Iterator[str]:
    """The dotted names that code imports. A relative one starts with its dots."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = "." * node.level + (f"{node.module}." if node.module else "")
            yield from (start + alias.name for alias in node.names)


def literals(text: str) -> dict[str, Any]:
    """The names that a file's top level sets to a literal value, and to nothing else."""
    values: dict[str, Any] = {}
    with contextlib.suppress(SyntaxError, ValueError):
        tree = ast.parse(text)
        stores = [
            node.id
            for node in ast.walk(tree)
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
        ]
        for node in tree.body:
            if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
                for name in _bound(node):
                    with contextlib.suppress(ValueError, TypeError):
                        if stores.count(name) == 1:
                            values[name] = ast.literal_eval(node.value)
    return values
