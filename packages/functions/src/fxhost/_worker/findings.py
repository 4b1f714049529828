"""Likely bugs that show only from inside a loaded app."""

import re
import sys
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from azure.functions.decorators.function_app import DecoratorApi

from fxhost._app.folder import is_app, walk
from fxhost._isolation.modules import is_test_name, loaded_modules
from fxhost._worker.channel import Finding
from fxhost._worker.diagnosis import place_of
from fxhost._worker.runtime import unregistered_functions

# Flask's blueprints always take a name.
_BLUEPRINT = re.compile(
    rb"^\w+(?::[^=\n]+)? *= *[\w.]*Blueprint\(\s*(?:\)|http_auth)", re.MULTILINE
)
_REGISTER = (
    "Azure will not serve its functions. Import it in the app and call app.register_functions."
)


def unregistered_blueprints(app: Any, folder: Path) -> Iterator[Finding]:
    modules = loaded_modules(folder).values()
    blueprints = {
        id(value): (name, value)
        for module in modules
        for name, value in list(vars(module).items())
        if issubclass(type(value), DecoratorApi) and value is not app
    }
    for name, blueprint in blueprints.values():
        if functions := unregistered_functions(app, blueprint):
            message = f"The blueprint {name!r} is never registered, so {_REGISTER}"
            yield Finding(message, *place_of(functions[0]))
    imported = {getattr(module, "__file__", None) for module in modules}
    for file, line in _blueprint_files(folder):
        if file not in imported:
            yield Finding(f"This blueprint is never imported, so {_REGISTER}", file, line)


def misnamed_modules(folder: Path) -> Iterator[Finding]:
    """Find the app's files that were imported from a folder above it, as `src.shop`."""
    for depth in range(1, len(folder.parts)):
        package = ".".join(folder.parts[-depth:])
        if str(folder) not in getattr(sys.modules.get(package), "__path__", ()):
            continue
        for name, module in list(sys.modules.items()):
            short = name.removeprefix(f"{package}.")
            file = short != name and not is_test_name(short) and getattr(module, "__file__", None)
            if file:
                yield Finding(
                    f"This file was imported as {name!r}. Azure knows it only as {short!r}, and "
                    "a mock under one name misses the other. Import it by the short name, which "
                    "an [app] table in testconfig.toml makes possible.",
                    file,
                    1,
                )
                return


@lru_cache(maxsize=64)
def _blueprint_files(folder: Path) -> list[tuple[str, int]]:
    found = []
    for parent, folders, files in walk(folder):
        folders[:] = [f for f in folders if not is_test_name(f) and not is_app(parent / f)]
        for file in (parent / name for name in files if name.endswith(".py")):
            source = b"" if is_test_name(file.stem) or not file.is_file() else file.read_bytes()
            if match := _BLUEPRINT.search(source):
                found.append((str(file), source.count(b"\n", 0, match.start()) + 1))
    return found
