"""Making text fit to show. Whatever a user or a test wrote passes through `plain` or `one_line`."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from fxhost_core.config import Config

# Controls, line separators, the marks that reverse the direction of text, and lone surrogates.
_ACTIVE = "\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff"


def plain(text: str) -> str:
    """Spell out every character that a terminal would obey, other than newline and tab."""
    return re.sub(f"[{_ACTIVE}]", _spell, text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return text if text.isprintable() else re.sub(f"[\t\n{_ACTIVE}]", _spell, text)


def _spell(match: re.Match[str]) -> str:
    return ascii(match[0])[1:-1]


def indent(text: str, spaces: int) -> str:
    """Return the lines of a user's text, made plain, each indented and ended."""
    margin = " " * spaces
    lines = plain(text).strip("\n").split("\n")
    return "".join(f"{margin}{line}\n" if line else "\n" for line in lines)


def duration(seconds: float) -> str:
    """Such as `204ms`, `2s 031ms` or `1h 00m 05s 000ms`."""
    whole, milliseconds = divmod(round(seconds * 1000), 1000)
    text = f"{whole // 3600}h {whole // 60 % 60:02}m {whole % 60:02}s {milliseconds:03}ms"
    return re.sub(r"^(0+[hms] )*0*(?=\d)", "", text)


def short_path(file: str | Path) -> str:
    """A path as the user would type it here, which is how terminals turn it into a link."""
    with suppress(OSError):  # A test may have removed the working directory.
        file = str(file).removeprefix(os.path.join(os.getcwd(), ""))
    return one_line(str(file))


def title(config: Config) -> str:
    """Such as `shop (pytest)`, with the Python version if it is sure to be this one."""
    python = "" if config.test_host.python else " on Python {}.{}".format(*sys.version_info)
    return one_line(f"{config.root.name} ({config.testing_framework}{python})")
