"""The pluggy hooks, in the order in which they are called.

A provider is a module in the entry point group `fxhost.providers`, under the name that
`testing_framework` selects; only the selected one is imported. Other plugins are in the group
`fxhost.plugins`.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import pluggy

from fxhost_core.config import Config
from fxhost_core.errors import ExitCode
from fxhost_core.provider import Provider

hookspec = pluggy.HookspecMarker("fxhost")
hookimpl = pluggy.HookimplMarker("fxhost")


class Command(NamedTuple):
    """An option that does something in place of running tests."""

    option: str
    """With its dashes: `--list-functions`."""
    help: str
    run: Callable[[Config, str | None], ExitCode]
    """Takes the option's value, if it was given one. It may raise `FxhostError`."""
    choices: tuple[str, ...] = ()
    """The values that may follow the option, if any."""


class Hooks(Protocol):
    """What a plugin may implement."""

    @hookspec
    def fxhost_commands(self) -> Sequence[Command]:
        """Return extra commands. Called in the runner, when an option is not one of its own."""

    @hookspec(firstresult=True)
    def fxhost_provider(self) -> Provider:
        """Return the engine. Called wherever tests are collected, on the selected provider."""

    @hookspec
    def fxhost_before_collection(self, config: Config) -> None:
        """Prepare the process that is about to import the project's tests.

        That process ends with the listing or the run, so nothing needs to be undone.
        """
