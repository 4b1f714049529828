"""Loading the plugins and the selected provider, and handing it a listing or a run."""

import os
import sys
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

import pluggy

from fxhost_core.config import Config
from fxhost_core.errors import ConfigError, suggest
from fxhost_core.hookspec import Command, Hooks
from fxhost_core.provider import Provider, Suite
from fxhost_core.runs import Selection


class Plugins:
    """The installed plugins."""

    def __init__(self) -> None:
        self._installed = entry_points()
        self._manager = pluggy.PluginManager("fxhost")
        self._manager.add_hookspecs(Hooks)
        for entry in self._installed.select(group="fxhost.plugins"):
            self._register("plugin", entry)

    def commands(self) -> list[Command]:
        return [command for found in self._manager.hook.fxhost_commands() for command in found]

    def load_provider(self, config: Config) -> Provider:
        """Import the provider that `testing_framework` names. Call it once."""
        name = config.testing_framework
        providers = self._installed.select(group="fxhost.providers")
        if name.lower() not in providers.names:
            where = f"{config.file}: " if config.file else ""
            hint = suggest(name, providers.names)
            raise ConfigError(f"{where}unknown testing_framework {name!r}. {hint}")
        self._register("provider", providers[name.lower()])
        provider: Provider | None = self._manager.hook.fxhost_provider()
        if provider is None:
            raise ConfigError(f"The provider {name!r} does not implement fxhost_provider.")
        return provider

    def prepare(self, config: Config, selection: Selection) -> Suite:
        """Ready this process to import the project, and return what the engine is to collect."""
        os.chdir(config.root)
        root = Path.cwd()  # With its links resolved, as the engine will see it.
        # As under `python -m <engine>`, however this process was started.
        sys.path.insert(0, str(root))
        sys.argv = [config.testing_framework, *config.engine_args]
        self._manager.hook.fxhost_before_collection(config=config)
        paths = selection.paths or config.test_paths
        return Suite(root, paths, config.engine_args, selection.uids, config.typed_args)

    def _register(self, kind: str, entry: EntryPoint) -> None:
        try:
            self._manager.register(entry.load(), f"{kind}:{entry.name}")
            self._manager.check_pending()
        except (ImportError, pluggy.PluginValidationError) as error:
            raise ConfigError(f"The {kind} {entry.name!r} cannot be loaded: {error}") from error
