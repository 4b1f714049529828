"""Making the names that test modules have imported follow a fresh copy of the app."""

import ast
import importlib
import importlib.util
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from fxhost._isolation.modules import Modules, is_test_name
from fxhost_core.installed import is_installed

_MISSING = object()


class _Import(NamedTuple):
    name: str
    module: str
    attribute: str | None = None


@contextmanager
def following(earlier: Modules) -> Iterator[None]:
    """Rebind what tests imported from the `earlier` modules to the ones now in `sys.modules`."""
    was = {name: dict(vars(module)) for name, module in earlier.items()}
    rebound = []
    # A module enters this order after those it imports, so a helper's re-exports follow too.
    for module in _test_modules() if earlier else ():
        namespace = vars(module)
        before = namespace.copy()
        for name, source, attribute in _imports_of(module, was):
            old = was[source].get(attribute, _MISSING) if attribute else earlier.get(source)
            if namespace.get(name, _MISSING) is old is not _MISSING:
                with suppress(Exception):  # The app may never import that module, or be unable to.
                    namespace[name] = _live(source, attribute)
                    rebound.append((namespace, name, old))
                    was.setdefault(module.__name__, before)
    try:
        yield
    finally:
        for namespace, name, old in rebound:
            namespace[name] = old


def imports_as(module: ModuleType, attribute: str, name: str) -> bool:
    """Whether a module has `from ... import attribute as name` at its top level."""
    imports = _read_imports(str(vars(module).get("__file__")), module.__package__ or "")
    return any(it.name == name and it.attribute == attribute for it in imports)


def _live(module_name: str, attribute: str | None) -> object:
    module = sys.modules.get(module_name) or importlib.import_module(module_name)
    if attribute and not hasattr(module, attribute):
        return importlib.import_module(f"{module_name}.{attribute}")
    return getattr(module, attribute) if attribute else module


def _test_modules() -> list[ModuleType]:
    return [
        module
        for name, module in sys.modules.copy().items()
        if ("test" in name or name == "__main__" or "." not in name)
        and type(module) is ModuleType
        and _is_test_file(name, vars(module).get("__file__"))
    ]


@lru_cache(maxsize=16384)
def _is_test_file(name: str, file: str | None) -> bool:
    if not file or not file.endswith(".py") or is_installed(file):
        return False
    return is_test_name(name) or is_test_name(Path(file).parent.name)


def _imports_of(module: ModuleType, sources: dict[str, dict[str, object]]) -> Iterator[_Import]:
    for imported in _read_imports(str(module.__file__), module.__package__ or ""):
        if imported.module not in sources:
            continue
        if imported.attribute == "*":
            public = [name for name in sources[imported.module] if not name.startswith("_")]
            yield from (_Import(name, imported.module, name) for name in public)
        else:
            yield imported


@lru_cache(maxsize=4096)
def _read_imports(file: str, package: str) -> list[_Import]:
    # Only the source can tell `from shop import REGION` from a test's own equal constant.
    imports = []
    with suppress(OSError, SyntaxError, ImportError):
        for node in _top_level(ast.parse(Path(file).read_bytes())):
            if isinstance(node, ast.Import):
                for alias in node.names:
                    top = alias.name.partition(".")[0]
                    imports.append(
                        _Import(alias.asname or top, alias.name if alias.asname else top)
                    )
            elif isinstance(node, ast.ImportFrom):
                source = importlib.util.resolve_name(
                    "." * node.level + (node.module or ""), package
                )
                imports += [_Import(a.asname or a.name, source, a.name) for a in node.names]
    return imports


def _top_level(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        yield child
        if isinstance(child, ast.If | ast.Try | ast.ExceptHandler | ast.With):
            yield from _top_level(child)
