"""`testconfig.toml`: finding it, checking it, and what it says."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from fxhost_core.errors import ConfigError, suggest

FILE_NAME = "testconfig.toml"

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


def find_config(start: Path) -> Config:
    """Read the nearest `testconfig.toml` at or above `start`. With none, `start` is the root."""
    for folder in (start, *start.parents):
        if (file := folder / FILE_NAME).is_file():
            return read_config(file)
    return Config(root=start)


def read_config(file: Path) -> Config:
    """Read one file, or raise `ConfigError` with what is wrong in it."""
    import tomllib

    file = file.absolute()
    try:
        fields = _table("", tomllib.loads(file.read_text(encoding="utf-8-sig")), _TOP)
    except UnicodeDecodeError as error:
        raise ConfigError(f"{file} is not UTF-8 text. Save it as UTF-8.") from error
    except (OSError, ValueError) as error:
        raise ConfigError(f"{file}: {error}") from error
    config = Config(root=file.parent, file=file, **fields)
    python = config.test_host.python
    if python and os.path.dirname(python):
        python = os.path.abspath(config.root / os.path.expanduser(python))
        return config._replace(test_host=config.test_host._replace(python=python))
    return config


def parse_duration(text: str) -> float:
    """Return the seconds in text such as `90s` or `1.5h`, or raise `ValueError`."""
    match = re.fullmatch(r"(\d+(?:\.\d*)?|\.\d+) ?([a-z]+)", text.strip().lower())
    if not match or match[2] not in _SECONDS or not float(match[1]):
        raise ValueError(
            f"{text!r} is not a duration: write a number above 0 and a unit, as in 90s"
        )
    return float(match[1]) * _SECONDS[match[2]]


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


def _texts(key: str, value: object) -> tuple[str, ...]:
    return tuple(_text(f"each item of {key}", item) for item in _list(key, value))


def _duration(key: str, value: object) -> float:
    try:
        return parse_duration(str(value))
    except ValueError as error:
        raise ValueError(f"{key}: {error}") from None


def _settings(key: str, value: object) -> dict[str, str]:
    settings = {}
    for name, item in _mapping(key, value).items():
        if isinstance(item, dict):  # TOML reads `AzureWebJobs.tick.Disabled = true` as tables.
            nested = _settings(f"{key}.{name}", item)
            settings.update({f"{name}.{rest}": text for rest, text in nested.items()})
        elif isinstance(item, int | float):
            settings[name] = str(item).lower()
        else:
            settings[name] = _text(f"{key}.{name}", item)
    return settings


_HOST: dict[str, _Reader] = {
    "python": _text,
    "force_launch": _flag,
    "launch_timeout": _duration,
    "per_test_timeout": _duration,
    "idle_timeout": _duration,
}
_APP: dict[str, _Reader] = {
    "path": _text,
    "settings": _settings,
    "allow_hosts": lambda key, value: ("*",) if value == "*" else _texts(key, value),
}
_TOP: dict[str, _Reader] = {
    "testing_framework": _text,
    "test_paths": _texts,
    "engine_args": _texts,
    "options": _mapping,
    "test_host": lambda key, value: HostConfig(**_table(key, value, _HOST)),
    "app": lambda key, value: AppConfig(**_table(key, value, _APP)),
}
