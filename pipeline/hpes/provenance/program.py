"""The source of an objective from a script or a notebook, as files that could be run again."""

import ast
import contextlib
import dis
import functools
import inspect
import re
import sys
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import resolve_name
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

lazy import psutil

from hpes.errors import UserError
from hpes.provenance.inputs import read_source, without_secrets
from hpes.provenance.libraries import file_of, is_module, is_own, own_modules
from hpes.provenance.memory import Reach, instructions
from hpes.provenance.observing import module_paths
from hpes.provenance.sources import imported_names, is_main_block, literals, split_import

FILE = "hpes_objective.py"
"""For the statements of the script or the notebook itself."""

_literals_at_import: dict[str, tuple[object, dict[str, Any]]] = {}
"""By file: the spec of the module, which a reload replaces, and the literals that it then had."""


def program_files(objective: Any, reach: Reach) -> tuple[dict[str, str], str]:
    """Source by the file's name, and the objective as `file.py:name` if any name is bound to it."""
    main, paths = vars(sys.modules["__main__"]), module_paths()
    homes = [main, *map(vars, own_modules().values())]
    bound = [(home, name) for home in homes for name, value in home.items() if value is objective]
    home, name = next((each for each in bound if not each[1].startswith("_")), (main, ""))
    statements = _needed(_statements(main), {name} if name else reach.names, main)
    if home is not main:
        statements.append(f"from {home['__name__']} import {name}")
    elif not name:
        with contextlib.suppress(OSError, TypeError):
            statements.append(textwrap.indent(inspect.getsource(objective), "# "))
    if re.search(r"\b(parse_(known_)?args|argv)\b", "\n".join(statements)):
        statements.insert(0, f"import sys\nsys.argv = {[FILE, *sys.argv[1:]]}")
    files = {FILE: without_secrets("\n".join(statements) + "\n")}

    waiting = [*reach.modules.values(), *_imported_modules(files[FILE], None)]
    waiting += [sys.modules.get(function.__module__) for function in reach.functions]  # type: ignore[misc]
    while waiting:
        module = waiting.pop()
        if is_own(module) and vars(module) is not main:
            file = file_of(module) or ""
            if paths.get(file, FILE) not in files and Path(file).is_file():
                text = files[paths[file]] = read_source(file)
                _require_current(module, text, reach)
                waiting += _imported_modules(text, module.__package__)
    return files, f"{FILE}:{name}" if name else ""


def _imported_modules(text: str, package: str | None) -> Iterator[ModuleType]:
    with contextlib.suppress(SyntaxError, ImportError):
        for name in imported_names(ast.parse(text)):
            parts = resolve_name(name, package).split(".")
            prefixes = (".".join(parts[: depth + 1]) for depth in range(len(parts)))
            yield from (sys.modules[prefix] for prefix in prefixes if prefix in sys.modules)


def edited_since_start(file: str) -> bool:
    return Path(file).stat().st_mtime > psutil.Process().create_time()


def _require_current(module: ModuleType, text: str, reach: Reach) -> None:
    """Trials run what is in memory, so a file must not say otherwise."""
    file, now = str(module.__file__), literals(text)
    spec, before = _literals_at_import.get(file, (None, now))
    if spec is not module.__spec__:
        _literals_at_import[file], before = (module.__spec__, now), now
    stale = [name for name in reach.names & now.keys() if before.get(name, now[name]) != now[name]]
    if edited_since_start(file):
        try:
            compiled = compile(Path(file).read_bytes(), file, "exec")
            on_disk = [list(instructions(code)) for code in _nested(compiled)]
        except SyntaxError, ValueError:
            on_disk = []
        codes = (function.__code__ for function in reach.functions)
        own = (code for code in codes if code.co_filename == file)
        stale += [code.co_name for code in own if list(instructions(code)) not in on_disk]
    if stale:
        raise UserError(
            f"{stale[0]} in {Path(file).name} was edited after this program imported it, so trials "
            f"would run the old code. Restart, or call importlib.reload({module.__name__}) and "
            "import its names again"
        )


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


@dataclass
class _Statement:
    node: ast.stmt
    text: str

    @functools.cached_property
    def _steps(self) -> list[list[dis.Instruction]]:
        """Those at its top level, and then those of each function or class within it."""
        try:
            codes = _nested(compile(self.text, FILE, "exec"))
        except SyntaxError:  # such as a notebook's `await`
            return [[]]
        return [list(dis.get_instructions(code)) for code in codes]

    @property
    def binds(self) -> set[str]:
        return {step.argval for step in self._steps[0] if step.opname == "STORE_NAME"}

    @property
    def uses(self) -> set[str]:
        steps = (step for each in self._steps for step in each)
        return {step.argval for step in steps if step.opname in ("LOAD_NAME", "LOAD_GLOBAL")}

    @property
    def searches(self) -> bool:
        return any(step.argval == "search" for step in self._steps[0])

    def alters(self, needed: set[str], namespace: dict[str, Any]) -> bool:
        """As `settings.rate = 1`, `table.append(1)`, `with network:` or `@register(Rule)` do."""
        values = {name for name in needed & self.uses if not is_module(namespace.get(name))}
        match self.node:
            case ast.Assign(targets=[ast.Attribute() | ast.Subscript() as target]):
                return _root(target) in values or is_module(namespace.get(_root(target)))
            case ast.Expr(value=ast.Call(func=ast.Attribute() as method)):
                is_setting = method.attr.endswith("seed") or self.text.startswith("nengo.rc.")
                return is_setting or _root(method) in values
            case ast.ImportFrom(names=[ast.alias(name="*")]):
                return True
            case ast.FunctionDef(decorator_list=[_, *_]) | ast.For() | ast.With() | ast.If():
                return bool(values & {step.argval for step in self._steps[0]})
        return False


def _root(node: ast.expr) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def _statements(main: dict[str, Any]) -> list[_Statement]:
    """Those of the script, or of every cell that the notebook has run."""
    texts = list(main["In"]) if "get_ipython" in main else []
    if is_own(sys.modules["__main__"]):
        with contextlib.suppress(OSError):
            texts.append(read_source(main["__file__"]))
    statements = []
    for text in texts:
        with contextlib.suppress(SyntaxError, ValueError):
            lines = text.splitlines()
            for whole in ast.parse(text).body:
                for node in whole.body if is_main_block(whole) else split_import(whole):
                    statements.append(_Statement(node, _as_written(node, lines)))
    return statements


def _as_written(node: ast.stmt, lines: list[str]) -> str:
    if not isinstance(node, ast.FunctionDef | ast.ClassDef) or node.col_offset:
        return ast.unparse(node)
    first = min(each.lineno for each in [node, *node.decorator_list])
    return "\n".join(["", *lines[first - 1 : node.end_lineno], ""])


def _needed(statements: list[_Statement], names: set[str], namespace: dict[str, Any]) -> list[str]:
    """The statements that these names rest on, in their order. None of them starts a search."""
    needed, kept = set(names), set[int]()
    while new := {
        index
        for index, each in enumerate(statements)
        if index not in kept
        and (each.binds & needed or each.alters(needed, namespace))
        and not each.searches
    }:
        kept |= new
        needed.update(name for index in new for name in statements[index].uses)

    # A cell that was run again replaces what it had defined, unless that was used meanwhile.
    texts: list[str] = []
    replaced: set[str] = set()
    for each in (statements[index] for index in sorted(kept, reverse=True)):
        if not (each.binds and each.binds <= replaced) or isinstance(each.node, ast.Import):
            texts.append(each.text)
            is_function = isinstance(each.node, ast.FunctionDef) and not each.node.decorator_list
            replaced = (replaced | each.binds) - (set() if is_function else each.uses)
    is_import = {text: text.startswith("import ") for text in texts}
    ordered = texts[::-1]
    return [t for i, t in enumerate(ordered) if not (is_import[t] and t in ordered[:i])]
