"""Setting ward up as its own command would: its configuration, its plugins, its rewriting."""

import ast
import re
import textwrap
from importlib import import_module
from types import SimpleNamespace
from typing import Any

import click
import pluggy
from ward import _rewrite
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

# ward's rewriter uses `ast.Str` and a private name of `textwrap`, and Python 3.14 has neither.
vars(_rewrite).update(
    get_assertion_msg=lambda assertion: assertion.msg or ast.Constant(""),
    textwrap=SimpleNamespace(dedent=textwrap.dedent, _leading_whitespace_re=re.compile("^ *")),
)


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


def explain(error: BaseException) -> str:
    return users_traceback(error, "ward", "click", "pluggy", "asyncio")
