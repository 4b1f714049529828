"""Reading the command line, by the rules of Microsoft.Testing.Platform.

argparse knows neither `--name:value` nor a value that is optional ahead of a path, and it would
add a tenth to the time of a warm rerun.
"""

import os
import re
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from fxhost_core.config import read_text
from fxhost_core.errors import UsageError, nearest
from fxhost_runner.cli import values
from fxhost_runner.cli.options import OPTIONS, Option, Options, check_together, flag, in_force

if TYPE_CHECKING:
    from fxhost_core.hookspec import Command

MAX_RESPONSE_FILES = 100
MAX_RESPONSE_CHARACTERS = 32_000_000

_WORD = re.compile(r'(?:"[^"]*"|[^\s"]+)+')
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
    words = deque(_expand(argv))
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


def _expand(arguments: Sequence[str]) -> list[str]:
    """Put each response file's words in its place. What follows `--` is the engine's."""
    expanded: list[str] = []
    pending = list(reversed(arguments))
    files, characters = 0, 0
    while pending and pending[-1] != "--":
        argument = pending.pop()
        if not argument.startswith("@"):
            expanded.append(argument)
            continue
        files += 1
        try:
            if files > MAX_RESPONSE_FILES:
                raise ValueError(f"over {MAX_RESPONSE_FILES} were named. Does one name itself?")
            text = read_text(Path(argument[1:]), MAX_RESPONSE_CHARACTERS - characters)
            pending.extend(reversed(list(_words(text))))
        except ValueError as error:
            raise UsageError(f"Response file {argument[1:]}: {error}") from error
        characters += len(text)
    return expanded + pending[::-1]


def _words(text: str) -> Iterator[str]:
    for number, line in enumerate(text.split("\n"), start=1):
        if line.lstrip().startswith("#"):
            continue
        if line.count('"') % 2:
            raise ValueError(f"line {number} has a quote that is not closed.")
        for word in _WORD.findall(line):
            yield word.replace('"', "")
