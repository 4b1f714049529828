"""Values on their way to and from the worker, in the forms that the .NET host gives them."""

import json
import re
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from fxhost import _rpc as rpc
from fxhost._app.dotnet import parse_json
from fxhost._errors import BindingError
from fxhost._invoke.converters import FROM_MAPPING
from fxhost._invoke.dates import JsonDate, read_dates
from fxhost._payload import Payload, brief


class Json(NamedTuple):
    """A value to send as `json`, though its type would choose another kind."""

    value: object


class Longs(tuple[int, ...]):
    """64-bit integers, which have a collection kind that other numbers lack."""


_ALWAYS_JSON = (datetime, int, dict, Json)
_ESCAPE = re.compile(r"(?i)\\(?:ud[89ab]\w\w\\ud[c-f]\w\w|(?P<half>ud[89a-f]\w\w)|.)")
_TIME_OF_DAY = re.compile(r"T\d\d:\d\d:")


def fill(target: rpc.TypedData, value: object) -> None:
    """Write a value in the kind that the host chooses for its type. `None` has no kind."""
    if isinstance(value, str):
        target.string = value
    elif isinstance(value, rpc.TypedData):
        target.CopyFrom(value)
    elif isinstance(value, _ALWAYS_JSON):
        target.json = _json(value)
    elif isinstance(value, bytes):
        target.bytes = value
    elif value is None:
        target.SetInParent()
    elif isinstance(value, Longs):
        target.collection_sint64.sint64.extend(value)
    elif isinstance(value, list) and value and all(isinstance(v, bytes) for v in value):
        target.collection_bytes.bytes.extend(value)
    elif isinstance(value, list) and value and all(isinstance(v, str | None) for v in value):
        target.collection_string.SetInParent()
        target.collection_string.string.extend(filter(None, value))
    else:
        target.json = _json(value)


def _json(value: object) -> str:
    """Return compact JSON. The commonest metadata is spared the set-up of an encoder."""
    if isinstance(value, datetime):
        return f'"{value.isoformat()}"'
    if type(value) is int or (type(value) is dict and not value):
        return str(value)
    return compact(value.value if isinstance(value, Json) else value)


def _jsonable(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat()
    if hasattr(value, "items"):
        return dict(value.items())
    return str(value)


compact = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, default=_jsonable).encode


def printed(value: object) -> str:
    """Return a JSON value as .NET prints it."""
    if isinstance(value, dict | list):
        return json.dumps(value, indent=2, ensure_ascii=False)
    if isinstance(value, JsonDate):
        return value.printed
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    return "" if value is None else str(value)


def _parse(text: str) -> Any:
    """Read JSON in a body or an output as the host does, or raise `ValueError`."""
    if "\\ud" in text.lower():  # Half of a surrogate pair is valid JSON, but cannot be sent.
        text = _ESCAPE.sub(lambda found: "\ufffd" if found["half"] else found[0], text)
    value = parse_json(text)
    return read_dates(value) if _TIME_OF_DAY.search(text) else value


def json_overlay(text: str) -> dict[str, object]:
    """Return what a body adds to the binding data: its properties, if it is a JSON object."""
    if not text.lstrip().startswith("{"):
        return {}
    try:
        document = _parse(text)
    except ValueError:
        return {}
    return {
        name: value if isinstance(value, dict) else printed(value)
        for name, value in document.items()
        if value is not None and not isinstance(value, list)
    }


@dataclass(frozen=True, repr=False)
class Output(Payload):
    """What the worker sent for one output binding."""

    is_json: bool = field(default=False, repr=False)
    from_mapping: bool = field(default=False, repr=False)

    @staticmethod
    def of(data: rpc.TypedData) -> "Output | None":
        match kind := data.WhichOneof("data"):
            case "string" | "bytes":
                return Output(getattr(data, kind))
            case "json":
                text = data.json
                return Output(text.removesuffix(FROM_MAPPING), True, text.endswith(FROM_MAPPING))
            case "int" | "double":
                return Output(json.dumps(getattr(data, kind)), True)
            case "http":
                return Output.of(data.http.body) or Output(b"")
        return None

    @property
    def value(self) -> Any:
        return self.json() if self.is_json else self.body

    def items(self) -> list[Any]:
        """Split it as every output but a blob does: a list is one item for each element."""
        value = self.value
        if isinstance(value, str) and not self.is_json:
            text = value.strip()
            if text[:1] + text[-1:] in ("[]", "{}"):
                try:
                    value = _parse(text)
                except ValueError as error:
                    raise BindingError(
                        f"Azure parses text in brackets or braces as JSON, and {brief(text)} "
                        f"is not ({error}). Send valid JSON, or bytes."
                    ) from None
        return value if isinstance(value, list) else [value]

    def bodies(self) -> list[Any]:
        """Return the items as messages: bytes as they are, and all else printed."""
        return [item if isinstance(item, bytes) else printed(item) for item in self.items()]

    def objects(self) -> list[dict[str, Any]]:
        """Return the items, each of which must be a JSON object, or the text of one."""
        return [_as_object(item) for item in self.items()]


def _as_object(item: object) -> dict[str, Any]:
    try:
        text = item.decode() if isinstance(item, bytes) else item
        value = _parse(text) if isinstance(text, str) else text
    except ValueError:
        value = None
    if not isinstance(value, dict):
        raise BindingError(f"Each item must be a JSON object, and {brief(item)} is not.")
    return value
