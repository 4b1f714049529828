"""Setting ward up as its own command would: its configuration and its plugins."""

from importlib import import_module
from typing import Any

import click
import pluggy
from ward.config import Config

from fxhost_core.building import existing_paths
from fxhost_core.errors import EngineError, UsageError
from fxhost_core.failures import users_traceback
from fxhost_core.provider import Suite


def _import_without_plugins(name: str) -> Any:
    """ward loads its plugins on import, which in a resident host would keep them past an edit."""
    load = pluggy.PluginManager.load_setuptools_entrypoints
    pluggy.PluginManager.load_setuptools_entrypoints = lambda *_: 0  # type: ignore[method-assign]
    try:
        return import_module(name)
    finally:
        pluggy.PluginManager.load_setuptools_entrypoints = load  # type: ignore[method-assign]


_command_line = _import_without_plugins("ward._run")
plugins: pluggy.PluginManager = _command_line.plugins


def configure(suite: Suite, *, with_plugins: bool) -> Config:
    """Read `pyproject.toml` and the engine's arguments, and register the hooks they name."""
    args = [f"--path={path}" for path in existing_paths(suite.root, suite.paths)]
    args += [arg for arg in suite.args if arg != "--pdb"]
    try:
        if with_plugins:
            plugins.load_setuptools_entrypoints("ward")
        params = _command_line.test.make_context("ward", args).params
    except click.UsageError as error:
        raise UsageError(f"ward: {error.format_message()}") from None
    except click.ClickException as error:
        raise EngineError(f"ward: {error.format_message()}") from None
    except click.exceptions.Exit:
        raise EngineError("ward ended without collecting tests.") from None
    except Exception as error:
        raise EngineError(f"ward could not start:\n{explain(error)}") from None
    settings = params.pop("config")
    return Config(**params, plugin_config=settings.get("plugins", {}))


def call_hook(name: str, **arguments: object) -> list[object]:
    """Call the project's ward hooks, and return what they want shown."""
    try:
        shown: list[object] = getattr(plugins.hook, name)(**arguments)
    except Exception as error:
        raise EngineError(f"The ward hook {name} failed:\n{explain(error)}") from None
    return shown


def why_indivisible() -> str | None:
    for hook in plugins.hook.after_session.get_hookimpls():
        module = hook.function.__module__
        return f"{module} may check the whole suite, in after_session. Remove it to use several."
    return None


def explain(error: BaseException) -> str:
    return users_traceback(error, "ward", "click", "pluggy", "asyncio")
