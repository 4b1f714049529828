"""Which of an app's functions a host serves, under its settings."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from fxhost._app.app import App
from fxhost._app.declarations import Dropped, check_retry, parse_retry
from fxhost._app.functions import Function, Retry
from fxhost._errors import AppLoadError, InvalidFunction
from fxhost_core.errors import suggest


class FunctionFilter:
    """The functions that the `functions` option, or else `host.json`, asks for."""

    def __init__(self, app: App, asked: Iterable[str] | None) -> None:
        self._asked = [asked] if isinstance(asked, str) else list(asked or ())
        listed = self._asked or app.settings.options("functions").values()
        self._names = {name.lower() for name in listed}
        self._folder = app.folder

    def __contains__(self, name: str) -> bool:
        # The durable SDK adds functions of its own, which the app's rely on.
        return not self._names or name.lower() in self._names or name.startswith("BuiltIn__")

    def function_files(self) -> list[Path]:
        """Return the `function.json` files to read."""
        files = {
            name: self._folder.joinpath(name, "function.json") for name in os.listdir(self._folder)
        }
        names = sorted(name for name, file in files.items() if os.path.isfile(file))
        self.check_names(names)
        return [files[name] for name in names if name in self]

    def check_names(self, names: Iterable[str]) -> None:
        known = {name.lower(): name for name in names}
        for name in self._asked:
            if name.lower() not in known:
                hint = suggest(name, known.values())
                raise AppLoadError(f"{self._folder} has no function {name!r} to load. {hint}")


class Catalog(NamedTuple):
    functions: dict[str, Function]
    """In Azure's order: by name, with case ignored."""
    dropped: list[Dropped]


def build_catalog(
    app: App,
    declared: Iterable[Function | Dropped],
    checks: Iterable[Callable[[Function], None]],
) -> Catalog:
    """Give each function its route, state and retry policy, and put it through `checks`."""
    catalog = Catalog({}, [])
    prefix, default_retry = app.route_prefix, _default_retry(app)
    for entry in sorted(declared, key=lambda function: function.name.upper()):
        if isinstance(entry, Dropped):
            catalog.dropped.append(entry)
            continue
        disabled = any(app.settings.is_on(f"AzureWebJobs{s}{entry.name}{s}Disabled") for s in "._")
        try:
            function = _configured(entry, _route(entry, prefix), disabled, default_retry)
            for check in checks:
                check(function)
        except InvalidFunction as error:
            catalog.dropped.append(Dropped(entry.name, entry.place, error))
        else:
            catalog.functions[function.name] = function
    return catalog


@lru_cache(maxsize=4096)
def _configured(
    function: Function, route: str | None, disabled: bool, retry: Retry | None
) -> Function:
    return replace(function, route=route, disabled=disabled, retry=function.retry or retry)


def _route(function: Function, prefix: str) -> str | None:
    if function.trigger.kind != "httptrigger":
        return None
    route = str(function.trigger.get("route", "")).strip() or function.name
    return f"/{prefix.removeprefix('/')}/{route}" if prefix else f"/{route.removeprefix('/')}"


def _default_retry(app: App) -> Retry | None:
    try:
        retry = parse_retry(app.settings.options("retry"))
        check_retry(retry)
    except InvalidFunction as error:
        raise AppLoadError(f"{app.folder / 'host.json'}: {error}") from None
    return retry
