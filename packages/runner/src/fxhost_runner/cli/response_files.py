"""`@file`: arguments read from a file."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from fxhost_core.config import read_text
from fxhost_core.errors import UsageError

MAX_FILES = 100
MAX_CHARACTERS = 32_000_000

_WORD = re.compile(r'(?:"[^"]*"|[^\s"]+)+')


def expand(arguments: Sequence[str]) -> list[str]:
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
            if files > MAX_FILES:
                raise ValueError(f"over {MAX_FILES} files were named. Does one name itself?")
            text = read_text(Path(argument[1:]), MAX_CHARACTERS - characters)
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
