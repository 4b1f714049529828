"""Imports inside functions that a test engine's `sys.path` satisfies, and Azure's would not."""

import ast
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from importlib.machinery import PathFinder
from pathlib import Path

from fxhost._app.app import App
from fxhost._errors import AppLoadError
from fxhost._isolation.modules import loaded_modules

__tracebackhide__ = True

_INDENTED_IMPORT = re.compile(rb"^[ \t]+(?:from|import) ", re.MULTILINE)
_IS_INSTALLED = "import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))"


def check_late_imports(app: App) -> None:
    """Raise `AppLoadError` if a function imports something from a folder above the app's."""
    above = [entry for entry in sys.path if Path(entry).resolve() in app.folder.parents]
    if not above:
        return
    within = [entry for entry in sys.path if Path(entry).resolve().is_relative_to(app.folder)]
    for name, place in _late_imports(app.folder).items():
        if not PathFinder.find_spec(name, above) or PathFinder.find_spec(name, within):
            continue
        if subprocess.call([sys.executable, "-P", "-c", _IS_INSTALLED, name], env=app.environment):
            raise AppLoadError(
                f"{place}: Azure could not import {name!r}, which lies outside the app's folder. "
                "Move it into that folder, or install it as a package."
            )


def _late_imports(folder: Path) -> dict[str, str]:
    """Return each name that the app's functions import, with the first place that does."""
    places: dict[str, str] = {}
    for module in loaded_modules(folder).values():
        file = getattr(module, "__file__", None) or ""
        is_source = file.endswith(".py") and os.path.isfile(file)
        if is_source and _INDENTED_IMPORT.search(source := Path(file).read_bytes()):
            for name, line in _certain_imports(ast.parse(source)):
                places.setdefault(name, f"{file}:{line}")
    return places


def _certain_imports(node: ast.AST, *, in_function: bool = False) -> Iterator[tuple[str, int]]:
    """Yield the top-level names that functions import, except under an `if` or a `try`."""
    for child in ast.iter_child_nodes(node):
        if in_function and isinstance(child, ast.Import):
            yield from ((alias.name.partition(".")[0], child.lineno) for alias in child.names)
        elif in_function and isinstance(child, ast.ImportFrom) and not child.level:
            yield str(child.module).partition(".")[0], child.lineno
        elif isinstance(child, ast.stmt) and not isinstance(child, ast.If | ast.Try):
            is_function = isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef)
            yield from _certain_imports(child, in_function=in_function or is_function)
