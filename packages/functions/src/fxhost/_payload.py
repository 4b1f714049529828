"""A body that a test gives to a function, or gets back from one."""

import builtins
import json
import reprlib
from dataclasses import dataclass, fields
from typing import Any, NoReturn

_BRIEF = reprlib.Repr()
_BRIEF.maxstring = _BRIEF.maxother = 200


@dataclass(frozen=True, repr=False)
class Payload:
    """Text, bytes or JSON data, readable as any of the three."""

    body: Any = ""

    @property
    def bytes(self) -> builtins.bytes:
        body = as_body(self.body)
        return body.encode() if isinstance(body, str) else body

    @property
    def text(self) -> str:
        """The body as UTF-8. Raises `UnicodeDecodeError` if it is not."""
        body = as_body(self.body)
        return body if isinstance(body, str) else body.decode()

    def json(self) -> Any:
        return json.loads(as_body(self.body))

    def __repr__(self) -> str:
        extras = [
            f", {field.name}={value!r}"
            for field in fields(self)[1:]
            if field.repr and (value := getattr(self, field.name))
        ]
        return f"{type(self).__name__}({brief(self.body)}{''.join(extras)})"


def as_body(value: object) -> str | bytes:
    """Return text and bytes as they are, and any other data as JSON text."""
    if isinstance(value, Payload):
        return as_body(value.body)
    if isinstance(value, (str, bytes)):
        return value
    if isinstance(value, bytearray | memoryview):
        return bytes(value)
    return _dumps(value)


def brief(value: object) -> str:
    """Return a `repr` that fits in a message, however large the value."""
    return _BRIEF.repr(value[:1000] if isinstance(value, bytes) else value)


def _refuse(value: object) -> NoReturn:
    kind, advice = type(value), "Convert it as its sender would."
    if kind.__module__.startswith("azure.functions"):
        advice = "The runtime makes that object. Give just its body, or its fxhost.events namesake."
    elif hasattr(value, "model_dump_json"):
        advice = "Give its model_dump_json()."
    raise TypeError(
        "A body must be text, bytes, JSON data or a value from fxhost.events, and "
        f"{kind.__module__}.{kind.__qualname__} is none of them. {advice}"
    )


_dumps = json.JSONEncoder(ensure_ascii=False, default=_refuse).encode
