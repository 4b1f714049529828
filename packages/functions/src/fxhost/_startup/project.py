"""The project whose tests are running, and what its `[app]` table does before they are imported.

Every pytest run loads this module, so it imports the rest of fxhost only on use.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fxhost._isolation.imports import note_collection
from fxhost_core.config_file import FILE_NAME, nearest_config_file

if TYPE_CHECKING:
    from fxhost._app.app import App
    from fxhost_core.config import Config

_undo = ExitStack()
_root: Path | None = None
_config: Config | None = None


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
    note_collection()


def prepare_for(paths: Iterable[str], here: Path) -> None:
    """Adopt the project of the first of an engine's test paths, else that of its folder."""
    start = next(((here / path).resolve() for path in paths if os.path.exists(here / path)), here)
    if file := nearest_config_file(start) or nearest_config_file(here):
        from fxhost_core.config import read_config

        config = read_config(file)
        prepare(config.root, config)
    else:
        prepare(here)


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
    _refuse_stranger(test_file.resolve(), config._replace(root=config.root.resolve()))
    if _configured_folder(config):
        return None
    return next((app for app in apps_in(config.root) if app in test_file.parents), None)


def _refuse_stranger(test_file: Path, config: Config) -> None:
    """A test from another project must not be given this one's app."""
    from fxhost._app.folder import is_app
    from fxhost._errors import AppLoadError

    ours = config.root, _configured_folder(config) or config.root
    for folder in () if config.root in test_file.parents else test_file.parents:
        if any(it.is_relative_to(folder) for it in ours):
            return
        if is_app(folder) or (folder / FILE_NAME).is_file():
            raise AppLoadError(
                f"This test belongs to the project in {folder}, but this run's is {config.root}. "
                "Run each project's tests apart, or name the app with @pytest.mark.fxhost(app=...)."
            )


def _configured_folder(config: Config) -> Path | None:
    path = config.app and config.app.path
    return None if path is None else (config.root / path).resolve()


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
