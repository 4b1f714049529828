"""The project whose tests are running, and what its `[app]` table does before they are imported."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fxhost_core.config import Config

_config: Config | Path | None = None
"""The configuration or, for a project that has none, its root."""

_collected_under = dict(os.environ)
_collected_modules: frozenset[str] | None = None


def current_config() -> Config:
    """Return the configuration that the test engine began with, else the nearest one."""
    from fxhost._isolation.stage import tests_directory
    from fxhost_core.config import Config, find_config

    if isinstance(_config, Path):
        return Config(root=_config)
    return _config or find_config(Path(tests_directory()))


def is_prepared() -> bool:
    return _config is not None


def prepare(config: Config | Path | None) -> None:
    """Adopt a configuration. With `[app]`, make the app importable, with its settings in force.

    `None` undoes it.
    """
    global _config
    if config and not isinstance(config, Path) and config.app:
        _export(config)
    elif getattr(_config, "app", None):
        from fxhost._isolation.stage import set_backdrop

        set_backdrop(None)
    _config = config
    note_collection(None)


def note_collection(modules: Iterable[str] | None) -> None:
    """Note the environment of test modules' imports and, once they are over, what they loaded."""
    global _collected_under, _collected_modules
    _collected_under = dict(os.environ)
    _collected_modules = None if modules is None else frozenset(modules)


def collected_under(modules: Iterable[str]) -> Mapping[str, str] | None:
    """Return that environment, unless all of these modules are known to have come later."""
    came_later = _collected_modules is not None and _collected_modules.isdisjoint(modules)
    return None if came_later else _collected_under


def explain_missing_module(name: str) -> str | None:
    """Return the fix, if a test module failed to import what is in the app's folder."""
    from fxhost._app.folder import has_module, locate_app
    from fxhost_core.errors import FxhostError

    with suppress(FxhostError):
        if has_module(folder := locate_app(current_config()), name):
            return (
                f"{name!r} is part of the app in {folder}. To let tests import it, put the line "
                "[app] in a file named testconfig.toml, in the project's root."
            )
    return None


def _export(config: Config) -> None:
    from fxhost._app.app import read_app
    from fxhost._app.folder import locate_app
    from fxhost._isolation.modules import importable
    from fxhost._isolation.stage import Scene, inherited_environment, set_backdrop
    from fxhost._sdk import idle_services

    assert config.app
    app = read_app(locate_app(config), inherited_environment(), config.app)
    set_backdrop(Scene(app, idle_services(app), lambda: importable(app.folder)))
