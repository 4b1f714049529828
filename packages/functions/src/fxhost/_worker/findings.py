"""Likely bugs that show only from inside a loaded app."""

import re
from collections.abc import Container, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from azure.functions.decorators.function_app import DecoratorApi

from fxhost._app.folder import is_app, is_apps_own, walk
from fxhost._guard import is_refusal, refusals
from fxhost._isolation.modules import is_test_name, loaded_modules
from fxhost._isolation.stage import running_invocation
from fxhost._worker.channel import Finding
from fxhost._worker.diagnosis import place_of
from fxhost._worker.runtime import declared_functions

# Flask's blueprints always take a name.
_BLUEPRINT = re.compile(
    rb"^\w+(?::[^=\n]+)? *= *[\w.]*Blueprint\(\s*(?:\)|http_auth)", re.MULTILINE
)
LOGS_CUT_OFF = (
    "The app's import removes the root logger's handlers, as basicConfig(force=True) does. That "
    "takes the worker's away too, so Azure gets none of the app's logs. Only add handlers."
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
        if DecoratorApi in type(value).__mro__ and value is not app
    }
    registered = set(map(id, declared_functions(app)))
    for name, blueprint in blueprints.values():
        functions = declared_functions(blueprint)
        if functions and registered.isdisjoint(map(id, functions)):
            message = f"The blueprint {name!r} is never registered, so {_REGISTER}"
            yield Finding(message, *place_of(functions[0]))
    imported = {getattr(module, "__file__", None) for module in modules}
    for file, line in _blueprint_files(folder):
        if file not in imported:
            yield Finding(f"This blueprint is never imported, so {_REGISTER}", file, line)


def caught_refusals(
    error: BaseException | None, folder: Path, still_running: Container[str | None]
) -> Iterator[Finding]:
    """Take the guard's refusals of an app's work, which has ended with `error` or without one."""
    for refusal in list(refusals):
        invocation_id = refusal.context.get(running_invocation)
        if invocation_id in still_running:
            continue
        try:
            refusals.remove(refusal)
        except ValueError:  # Another thread has taken it.
            continue
        place = next((place for place in refusal.stack if is_apps_own(place[0], folder)), None)
        is_apps = place or (invocation_id and invocation_id == running_invocation.get())
        if is_apps and (error is None or not is_refusal(error)):
            yield Finding(
                f"fxhost refused a connection to {refusal.host}. The app caught the error, and so "
                "went on as it would not in Azure. Replace the client with a fake, or add "
                f'"{refusal.host}" to allow_hosts.',
                *(place or (str(folder), 1)),
            )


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
