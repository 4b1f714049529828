"""The project whose tests are running, and what its `[app]` table does before they are imported.

Every pytest run loads this module, so it imports the rest of fxhost only on use.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from fxhost._intercept import when_imported

if TYPE_CHECKING:
    from fxhost._app.app import App
    from fxhost_core.config import Config

_SCRIPT = "function_app"

_undo = ExitStack()
_root: Path | None = None
_config: Config | None = None
_collected_under = dict(os.environ)
_collected_modules: frozenset[str] | None = None
_script_imports: list[tuple[ModuleType, Mapping[str, str]]] = []


def is_prepared() -> bool:
    return _root is not None


def prepare(root: Path, config: Config | None = None) -> None:
    """Adopt a project. With `[app]`, make its app importable, with its settings in force."""
    global _root, _config
    release()
    _root, _config = root, config
    if config and config.app:
        from fxhost._app.settings import variable_name
        from fxhost._isolation.environment import yielding_to_tests
        from fxhost._isolation.modules import importable
        from fxhost._isolation.stage import set_backdrop
        from fxhost._sdk import idle_services
        from fxhost._startup.shims import linked_scene

        app = find_app()
        weak = app.environment.keys() - {*os.environ, *map(variable_name, config.app.settings)}
        props = partial(importable, app.folder), partial(yielding_to_tests, weak)
        set_backdrop(linked_scene(app, idle_services(app), *props))
        _undo.callback(set_backdrop, None)
    note_collection(None)


def release() -> None:
    """Undo `prepare`."""
    global _root, _config
    _undo.close()
    _root = _config = None


def find_app(path: str | os.PathLike[str] | None = None, **options: Any) -> App:
    """Read the app that `path` names, else the project's own. `options` go to `read_app`."""
    from fxhost._app.app import read_app
    from fxhost._app.folder import locate_app
    from fxhost._isolation.stage import inherited_environment
    from fxhost_core.config import AppConfig

    config = _current_config()
    folder, defaults = locate_app(config, path), config.app or AppConfig()
    return read_app(folder, inherited_environment(), defaults, **options)


def app_around(test_file: Path) -> Path | None:
    """Return the app whose folder holds a test, unless `[app] path` names one for all tests."""
    from fxhost._app.folder import apps_in

    config = _current_config()
    if config.app and config.app.path is not None:
        return None
    return next((app for app in apps_in(config.root) if app in test_file.parents), None)


def note_collection(modules: Iterable[str] | None) -> None:
    """Note the environment of test modules' imports and, once they are over, what they loaded."""
    global _collected_under, _collected_modules
    _collected_under = dict(os.environ)
    _collected_modules = None if modules is None else frozenset(modules)
    if modules is not None:  # A test may yet import or reload the app under settings of its own.
        _undo.callback(when_imported(_SCRIPT, _note_import))


def imported_under(modules: Mapping[str, ModuleType]) -> list[Mapping[str, str]]:
    """Return the environments in which tests are known to have imported some of these modules."""
    known = [under for script, under in _script_imports if script is modules.get(_SCRIPT)]
    came_later = _collected_modules is not None and _collected_modules.isdisjoint(modules)
    return known if came_later else [_collected_under, *known]


def _note_import(script: ModuleType) -> None:
    if threading.current_thread() is threading.main_thread():  # A host imports on another.
        _script_imports[:] = [(script, dict(os.environ))]


def explain_missing_module(name: str) -> str | None:
    """Return the fix, if a test module failed to import what is in the app's folder."""
    from fxhost._app.folder import has_module, locate_app
    from fxhost_core.errors import FxhostError

    with suppress(FxhostError):
        if has_module(folder := locate_app(_current_config()), name):
            return (
                f"{name!r} is part of the app in {folder}. To let tests import it, put the line "
                "[app] in a file named testconfig.toml, in the project's root."
            )
    return None


def _current_config() -> Config:
    """Return the configuration that the test engine began with, else the nearest one."""
    from fxhost._isolation.stage import tests_directory
    from fxhost_core.config import Config, find_config

    return _config or (Config(root=_root) if _root else find_config(Path(tests_directory())))
