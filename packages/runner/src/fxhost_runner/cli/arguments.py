"""Reading the command line, by the rules of Microsoft.Testing.Platform.

argparse knows neither `--name:value` nor a value that is optional ahead of a path, and it would
add a tenth to the time of a warm rerun.
"""

import os
import re
from collections import deque
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from fxhost_core.errors import UsageError, nearest
from fxhost_runner.cli import values
from fxhost_runner.cli.options import OPTIONS, Option, Options, check_together, flag, in_force
from fxhost_runner.cli.response_files import expand

if TYPE_CHECKING:
    from fxhost_core.hookspec import Command

_OPTION = re.compile(r"(-[-?a-zA-Z][^=:]*)(?:[=:](.*))?", re.DOTALL)
_ALIASES = {"-h": "--help", "-?": "--help"}


class Arguments(NamedTuple):
    """What the command line says, before `testconfig.toml` has its say."""

    options: Options
    paths: tuple[str, ...]
    engine_args: tuple[str, ...]
    command: "tuple[Command, str | None] | None"
    """A plugin's command, with its value."""


def parse(argv: Sequence[str]) -> Arguments:
    """Read a command line, or raise `UsageError`."""
    words = deque(expand(argv))
    found: dict[str, list[Any]] = {}
    paths = []
    command = None
    while words and (word := words.popleft()) != "--":
        if not (match := _OPTION.fullmatch(word)):
            paths.append(word)
            continue
        spelled, attached = match.groups()
        name = _ALIASES.get(spelled, spelled).lower().removeprefix("--")
        plugin = None if name in OPTIONS else _find_command(spelled)
        option = option_for(plugin) if plugin else OPTIONS[name]
        try:
            taken = _take(option, attached, words)
        except ValueError as error:
            raise UsageError(f"--{name}: {error}.") from None
        found.setdefault(name, []).extend(taken)
        if plugin:
            command = plugin, (plugin.choices and taken[0]) or None
    given = {
        name: tuple(taken) if name in OPTIONS and OPTIONS[name].takes_many else taken[-1]
        for name, taken in found.items()
    }
    try:
        check_together(in_force(given))
    except ValueError as error:
        raise UsageError(f"{error}.") from None
    return Arguments(Options(given), tuple(paths), tuple(words), command)


def plugin_commands() -> "list[Command]":
    """The installed plugins' commands. Finding them is slow, so a plain run never asks."""
    from fxhost_core.plugins import Plugins

    return Plugins().commands()


def option_for(command: "Command") -> Option[Any]:
    option: Option[Any] = flag(command.help)
    option.name = command.option.removeprefix("--")
    if command.choices:
        option.metavar = "|".join(command.choices)
        option.read, option.implied = values.one_of(*command.choices), ""
    return option


def _find_command(spelled: str) -> "Command":
    commands = {command.option: command for command in plugin_commands()}
    if spelled.lower() in commands:
        return commands[spelled.lower()]
    hint = nearest(spelled, [*(f"--{name}" for name in OPTIONS), *commands])
    raise UsageError(
        f"Unknown option '{spelled}'. {hint}"
        f"See --help. The engine's own options go after '--', as in: -- {spelled}"
    )


def _take(option: Option[Any], attached: str | None, words: deque[str]) -> list[Any]:
    """Remove an option's values from the front of `words`, and return them, read."""

    def offered() -> bool:
        return bool(option.metavar and words) and not _OPTION.fullmatch(words[0])

    texts = [] if attached is None else [attached]
    while offered() and (option.takes_many or not texts):
        if option.implied is not None and _is_path(option, words[0]):
            break
        texts.append(words.popleft())
    if texts:
        return [option.read(text) for text in texts]
    if option.implied is None:
        raise ValueError(f"a value must follow, as in --{option.name} {option.metavar}")
    return [option.implied and option.read(option.implied)]


def _is_path(option: Option[Any], word: str) -> bool:
    """Whether the word after an option whose value is optional is a test path instead."""
    try:
        option.read(word)
    except ValueError:
        return os.path.exists(word)
    return False
