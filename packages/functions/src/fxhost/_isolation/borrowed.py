"""What an app imports that is neither in its folder nor an installed package.

That may be a library under development, or something that only the test run has on `sys.path`.
"""

import ast
import os
import re
import sys
from collections.abc import Iterator, Mapping
from importlib.machinery import PathFinder
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from fxhost._app.settings import variable_name
from fxhost._isolation.modules import imported_from, loaded_modules
from fxhost_core.installed import is_installed

_IMPORT = re.compile(r"(?:^|[:;])[ \t]*(?:from +([\w.]+) +import\b|import +([\w., ]+))", re.M)
_SETTING = re.compile(r"""(?:environ\[|environ\.get\(|getenv\()['"](\w+)""")


def imported_names(module: ModuleType) -> set[str]:
    """Return the dotted names in a module's import statements, without the cost of parsing it."""
    lists = (source or names for source, names in _IMPORT.findall(_source(module)))
    return {name.strip().partition(" ")[0] for names in lists for name in names.split(",")}


def needed_imports(module: ModuleType, *, by_functions: bool = False) -> Iterator[tuple[str, int]]:
    """Yield the names that a module imports outside `if`, `try` and `suppress`, with lines."""
    return _unconditional(ast.parse(_source(module)), counts=not by_functions)


def borrowed_names(folder: Path) -> dict[str, str | None]:
    """Return such top-level names, each with a place where a function cannot do without it."""
    borrowed: dict[str, str | None] = {}
    places: dict[str, str | None] = {}
    for module in loaded_modules(folder).values():
        names = {name.partition(".")[0] for name in imported_names(module)} - {""}
        places |= {name: _place(name) for name in names - places.keys()}
        if names := {name for name in names if places[name] not in (None, str(folder))}:
            found = needed_imports(module, by_functions=True)
            needed = {name.partition(".")[0]: line for name, line in found}
            for name in names:
                place = f"{module.__file__}:{needed[name]}" if name in needed else None
                borrowed[name] = borrowed.get(name) or place
    return borrowed


class LibraryRead(NamedTuple):
    """A setting that a borrowed library read at import. No host imports a library again."""

    name: str
    value: str | None
    file: str
    line: int


def library_reads(module: ModuleType, variables: Mapping[str, str]) -> list[LibraryRead]:
    """Return what a module, which was imported under `variables`, plainly reads of them."""
    source = _source(module)
    return [
        LibraryRead(name, variables.get(name), str(module.__file__), statement.lineno)
        for statement in _outside_functions(ast.parse(source if _SETTING.search(source) else ""))
        for name in map(variable_name, _SETTING.findall(ast.unparse(statement)))
    ]


def _place(name: str) -> str | None:
    """Return the entry of `sys.path` that has a top-level module, unless it is installed."""
    place = imported_from(name, sys.modules.get(name))
    if name not in sys.modules and (spec := PathFinder.find_spec(name)):
        location = next(iter(spec.submodule_search_locations or [str(spec.origin)]))
        place = os.path.realpath(os.path.dirname(location))
    return None if not place or is_installed(place) else place


def _source(module: ModuleType) -> str:
    file = getattr(module, "__file__", None) or ""
    is_source = file.endswith(".py") and os.path.isfile(file)
    return decode_source(Path(file).read_bytes()) if is_source else ""


def _unconditional(node: ast.AST, *, counts: bool) -> Iterator[tuple[str, int]]:
    for child in ast.iter_child_nodes(node):
        if counts and isinstance(child, ast.Import):
            yield from ((alias.name, child.lineno) for alias in child.names)
        elif counts and isinstance(child, ast.ImportFrom) and not child.level:
            yield str(child.module), child.lineno
        elif isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef):
            if "sys.path" not in ast.unparse(child):
                yield from _unconditional(child, counts=True)
        elif isinstance(child, ast.stmt) and not _is_conditional(child):
            yield from _unconditional(child, counts=counts)


def _is_conditional(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.With):
        return any("suppress(" in ast.unparse(item) for item in statement.items)
    return isinstance(statement, ast.If | ast.Try)


def _outside_functions(node: ast.AST) -> Iterator[ast.Assign | ast.AnnAssign]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Assign | ast.AnnAssign):
            yield child
        elif not isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef):
            yield from _outside_functions(child)
