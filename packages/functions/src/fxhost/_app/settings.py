"""App settings and `host.json`, merged and looked up as the host does it."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TypeVar

from fxhost._errors import AppLoadError

T = TypeVar("T")

_HOST = "AzureFunctionsJobHost"
_SHORTEST_SECRET = 8
_HIDDEN = "[hidden setting]"
# pydantic-settings quotes the start and the end of all the values that it was given.
_PYDANTIC_INPUT = re.compile(r"(?<=input_value=).{0,200}(?=, input_type=)")


class Settings:
    """A snapshot of the configuration. Case is ignored, and `__` equals `:`."""

    def __init__(
        self,
        environment: Mapping[str, str],
        host_json: Iterable[Mapping[str, object]],
        host_file: Path,
        private: Iterable[str] = (),
    ) -> None:
        """Lay `environment` over the `host_json` layers. `private` values are never shown."""
        entries = [entry for layer in host_json for entry in _flatten(_HOST, layer)]
        entries += [(name.replace("__", ":"), value) for name, value in environment.items()]
        self._entries = {name.lower(): (name, value) for name, value in entries}
        self._host_file = host_file
        self._private = set(private)

    def get(self, name: str) -> str | None:
        """Return an app setting."""
        entry = self._entries.get(name.replace("__", ":").lower())
        return entry and entry[1]

    def is_on(self, name: str) -> bool:
        return (self.get(name) or "").lower() in ("1", "true")

    def section(self, name: str) -> dict[str, str]:
        """Return what lies below a name: for `Store`, the `X` of each `Store__X`."""
        prefix = name.replace("__", ":").lower() + ":"
        return {
            spelling[len(prefix) :]: value
            for key, (spelling, value) in self._entries.items()
            if key.startswith(prefix)
        }

    def connection(self, name: str) -> str | dict[str, str] | None:
        """Return what a binding's `connection` names: a connection string, or a section."""
        for candidate in (f"AzureWebJobs{name}", name):
            for key in (f"ConnectionStrings:{candidate}", candidate):
                if found := self.get(key) or self.section(key):
                    return found
        return None

    def option(self, path: str, parse: Callable[[str], T], default: T) -> T:
        """Return an option of `host.json`, such as `extensions.queues.maxDequeueCount`."""
        text = self.get(_host_key(path))
        if text is None:
            return default
        try:
            return parse(text)
        except ValueError as error:
            reason = "write a whole number" if parse is int else str(error)
            variable = _host_key(path).replace(":", "__")
            raise AppLoadError(
                f"{self._host_file}: {path} (or the setting {variable}) is not valid: {reason}."
            ) from None

    def options(self, path: str) -> dict[str, str]:
        """Return an object or a list of `host.json`, by key or by index."""
        return self.section(_host_key(path))

    def redact(self, text: str) -> str:
        """Return text from the app, such as an exception's message, without setting values."""
        parts = {part for value in self._private for part in (value, *_secrets_in(value))}
        for part in sorted(parts, key=len, reverse=True):
            if len(part) >= _SHORTEST_SECRET:
                text = text.replace(part, _HIDDEN)
        return _PYDANTIC_INPUT.sub(_HIDDEN, text)

    def __repr__(self) -> str:
        return f"<Settings of {self._host_file.parent}>"


def as_text(value: object) -> str:
    """Return a JSON scalar as .NET configuration holds it."""
    return "" if value is None else str(value)


def variable_name(name: str) -> str:
    """Return a name as `os.environ` holds it: on Windows, in upper case."""
    encode = getattr(os.environ, "encodekey", str)  # A test may have replaced it by a dict.
    return name.upper() if encode("a") == "A" else name


def _secrets_in(value: str) -> list[str]:
    return re.findall(r"(?i)(?:key|password|pwd|secret|sig|signature|token)=([^;&]+)", value)


def _host_key(path: str) -> str:
    return f"{_HOST}:{path.replace('.', ':')}"


def _flatten(name: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, list | tuple):
        value = dict(enumerate(value))
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _flatten(f"{name}:{key}", item)
    else:
        yield name, as_text(value)
