"""Readers of option values. Each takes text, and raises `ValueError` with what it wants."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from fxhost_core.errors import UsageError
from fxhost_core.runs import Shard

MAX_WORKERS = 256

_SWITCH = {
    **dict.fromkeys(["on", "true", "enable", "1"], True),
    **dict.fromkeys(["off", "false", "disable", "0"], False),
}


def switch(text: str) -> bool:
    if text.lower() not in _SWITCH:
        raise ValueError(f"{text!r} is neither on nor off")
    return _SWITCH[text.lower()]


def switch_or_auto(text: str) -> bool | None:
    return None if text.lower() == "auto" else switch(text)


def one_of(*choices: str) -> Callable[[str], str]:
    """Return a reader that takes these words in any letter case."""
    spellings = {choice.lower(): choice for choice in choices}

    def read(text: str) -> str:
        if text.lower() not in spellings:
            raise ValueError(f"{text!r} is not one of: {', '.join(choices)}")
        return spellings[text.lower()]

    return read


def number(least: int, most: int = 2**31 - 1) -> Callable[[str], int]:
    def read(text: str) -> int:
        if not re.fullmatch(r"[0-9]{1,10}", text) or not least <= int(text) <= most:
            limits = f"from {least} to {most}" if most < 2**31 - 1 else f"of {least} or more"
            raise ValueError(f"{text!r} is not a whole number {limits}")
        return int(text)

    return read


count = number(1)


def workers(text: str) -> int:
    return (os.cpu_count() or 1) if text.lower() == "auto" else number(1, MAX_WORKERS)(text)


def shard(text: str) -> Shard:
    match = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise ValueError(f"{text!r} is not a shard: write I/N with I from 1 to N, as in 2/3")
    return Shard(int(match[1]), int(match[2]))


def exit_codes(text: str) -> frozenset[int]:
    return frozenset(map(number(0, 255), re.findall(r"[^;,\s]+", text)))


def name(text: str) -> str:
    if not text.strip() or "\0" in text:
        raise ValueError(f"{text!r} is not a name")
    return text


def path(text: str) -> Path:
    return Path(os.path.expanduser(name(text)))


def regex(text: str) -> str:
    try:
        re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"'{text}' is not a regular expression: {error}") from None
    return text


def tree_filter(text: str) -> str:
    from fxhost_core.treefilter import TreeFilter

    try:
        TreeFilter(text)
    except UsageError as error:
        raise ValueError(str(error).removesuffix(".")) from None
    return text
