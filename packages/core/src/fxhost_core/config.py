"""`testconfig.toml`: finding it, checking it, and what it says."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from fxhost_core.config_file import nearest_config_file
from fxhost_core.errors import ConfigError, suggest

MAX_CHARACTERS = 1_000_000
MAX_DAYS = 20
"""The longest duration. Operating systems cannot wait much longer in one call."""

_SECONDS = {
    **dict.fromkeys(["ms", "mil", "mils", "millisecond", "milliseconds"], 0.001),
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1),
    **dict.fromkeys(["m", "min", "mins", "minute", "minutes"], 60),
    **dict.fromkeys(["h", "hour", "hours"], 3600),
    **dict.fromkeys(["d", "day", "days"], 86400),
}


class HostConfig(NamedTuple):
    """The `[test_host]` table. Times are in seconds."""

    python: str | None = None
    """Absolute if it is a path, else a name to find on `PATH`. Links are not followed."""
    force_launch: bool = False
    launch_timeout: float = 60.0
    per_test_timeout: float = 60.0
    idle_timeout: float = 900.0
    fork: bool = True
    """False starts each generation as a new process, as on Windows and macOS."""


class AppConfig(NamedTuple):
    """The `[app]` table."""

    path: str | None = None
    settings: Mapping[str, str] = {}
    allow_hosts: tuple[str, ...] | None = None


class Config(NamedTuple):
    """A project's configuration. Paths in it are relative to `root`."""

    root: Path
    file: Path | None = None
    testing_framework: str = "pytest"
    test_paths: tuple[str, ...] = ()
    engine_args: tuple[str, ...] = ()
    options: Mapping[str, object] = {}
    """Defaults for the command line, which checks them."""
    test_host: HostConfig = HostConfig()
    app: AppConfig | None = None
    typed_args: tuple[str, ...] = ()
    """Those of `engine_args` that came from the command line, and not from the file."""


def find_config(start: Path) -> Config:
    """Read the nearest `testconfig.toml` at or above `start`. With none, `start` is the root."""
    file = nearest_config_file(start)
    return read_config(file) if file else Config(root=start)


def read_config(file: Path) -> Config:
    """Read one file, or raise `ConfigError` with what is wrong in it."""
    import tomllib

    file = Path(os.path.abspath(file))
    try:
        text = read_text(file, MAX_CHARACTERS)
        # A setting such as `VERSION = 1.10` is to reach the app as it was written.
        fields = _table("", tomllib.loads(text, parse_float=str), _TOP)
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{file} is not valid TOML: {error}{_found(text, error)}.") from error
    except RecursionError:
        raise ConfigError(f"{file}: its values are nested too deeply.") from None
    except ValueError as error:
        raise ConfigError(f"{file}: {error}") from error
    config = Config(root=file.parent, file=file, **fields)
    python = config.test_host.python
    if python and os.path.dirname(python):
        python = os.path.abspath(config.root / os.path.expanduser(python))
        return config._replace(test_host=config.test_host._replace(python=python))
    return config


def _found(text: str, error: ValueError) -> str:
    """Name the character that tomllib points to, which may be invisible or a curly quote."""
    if not (at := re.search(r"line (\d+), column (\d+)\)$", str(error))):
        return ""
    character = text.split("\n")[int(at[1]) - 1][int(at[2]) - 1 :][:1]
    return f", at {character!r}" if character else ""


def read_text(file: Path, most: int) -> str:
    """Read up to `most` characters that a user saved, or raise `ValueError` with the cause."""
    try:
        with file.open(encoding="utf-8-sig") as stream:
            text = stream.read(most + 1)
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise ValueError(f"it cannot be read: {error.strerror}.") from error
    if len(text) > most:
        raise ValueError(f"it is longer than the limit of {most:,} characters.")
    if "\0" in text:
        raise ValueError("it holds NUL characters, as UTF-16 text does. Save it as UTF-8.")
    return text


def parse_duration(text: str) -> float:
    """Return the seconds in text such as `90s` or `1.5h`, or raise `ValueError`."""
    match = re.fullmatch(r"(\d+(?:\.\d*)?|\.\d+) ?([a-z]+)", text.strip().lower())
    if not match or match[2] not in _SECONDS or not float(match[1]):
        raise ValueError(
            f"{text!r} is not a duration: write a number above 0 and a unit, as in 90s"
        )
    seconds = float(match[1]) * _SECONDS[match[2]]
    if seconds > MAX_DAYS * _SECONDS["d"]:
        raise ValueError(f"{text!r} is longer than the limit of {MAX_DAYS} days")
    return seconds


_Reader = Callable[[str, Any], Any]


def _table(key: str, value: object, readers: Mapping[str, _Reader]) -> dict[str, Any]:
    fields = {}
    for name, item in _mapping(key, value).items():
        if name not in readers:
            where = f" in [{key}]" if key else ""
            raise ValueError(f"unknown key {name!r}{where}. {suggest(name, readers)}")
        fields[name] = readers[name](f"{key}.{name}".lstrip("."), item)
    return fields


def _of_type(kind: type, description: str) -> _Reader:
    def read(key: str, value: object) -> object:
        if not isinstance(value, kind):
            raise ValueError(f"{key} must be {description}")
        return value

    return read


_text = _of_type(str, "text in quotes")
_flag = _of_type(bool, "true or false")
_list = _of_type(list, 'a list, such as ["a", "b"]')
_mapping = _of_type(dict, "a table")


def _path(key: str, value: object) -> object:
    if re.search(r"[\x00-\x1f]", _text(key, value)):
        raise ValueError(
            f"{key} holds a control character: between double quotes, a backslash starts an "
            "escape. Write paths with forward slashes."
        )
    return value


def _each(read: _Reader) -> _Reader:
    return lambda key, value: tuple(read(f"each item of {key}", it) for it in _list(key, value))


_texts = _each(_text)


def _duration(key: str, value: object) -> float:
    try:
        return parse_duration(str(value))
    except ValueError as error:
        raise ValueError(f"{key}: {error}") from None


def _settings(key: str, value: object) -> dict[str, str]:
    settings = {}
    for name, item in _mapping(key, value).items():
        if not name or "=" in name or "\0" in name or (isinstance(item, str) and "\0" in item):
            raise ValueError(f"{name!r} in [{key}] cannot be put in the environment.")
        if isinstance(item, dict):  # TOML reads `AzureWebJobs.tick.Disabled = true` as tables.
            nested = _settings(f"{key}.{name}", item)
            settings.update({f"{name}.{rest}": text for rest, text in nested.items()})
        elif isinstance(item, int):
            settings[name] = str(item).lower()
        else:
            settings[name] = _text(f"{key}.{name}", item)
    return settings


_HOST: dict[str, _Reader] = {
    "python": _path,
    "force_launch": _flag,
    "launch_timeout": _duration,
    "per_test_timeout": _duration,
    "idle_timeout": _duration,
    "fork": _flag,
}
_APP: dict[str, _Reader] = {
    "path": _path,
    "settings": _settings,
    "allow_hosts": lambda key, value: ("*",) if value == "*" else _texts(key, value),
}
_TOP: dict[str, _Reader] = {
    "testing_framework": _text,
    "test_paths": _each(_path),
    "engine_args": _texts,
    "options": _mapping,
    "test_host": lambda key, value: HostConfig(**_table(key, value, _HOST)),
    "app": lambda key, value: AppConfig(**_table(key, value, _APP)),
}
