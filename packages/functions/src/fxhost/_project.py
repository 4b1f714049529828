"""The project whose tests are running, and what its `[app]` table does before they are imported."""

import os
from pathlib import Path

from fxhost_core.config import Config, find_config

_config: Config | None = None

collected_under = dict(os.environ)
"""The environment as test modules were imported, before any test's set-up could change it."""


def current_config() -> Config:
    """Return the configuration that the test engine began with, else the nearest one."""
    from fxhost._isolation.stage import tests_directory

    return _config or find_config(Path(tests_directory()))


def is_prepared() -> bool:
    return _config is not None


def prepare(config: Config | None) -> None:
    """Adopt a configuration. With `[app]`, make the app importable, with its settings in force.

    `None` undoes it.
    """
    global _config
    if config and config.app:
        _export(config)
    elif _config and _config.app:
        from fxhost._isolation.stage import set_backdrop

        set_backdrop(None)
    _config = config
    note_environment()


def note_environment() -> None:
    global collected_under
    collected_under = dict(os.environ)


def _export(config: Config) -> None:
    from fxhost._app.app import read_app
    from fxhost._app.folder import locate_app
    from fxhost._isolation.modules import importable
    from fxhost._isolation.stage import Scene, inherited_environment, set_backdrop
    from fxhost._sdk import idle_services

    assert config.app
    app = read_app(locate_app(config), inherited_environment(), config.app)
    set_backdrop(Scene(app, idle_services(app), lambda: importable(app.folder)))
