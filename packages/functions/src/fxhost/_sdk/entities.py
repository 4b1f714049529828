"""Table entities as JSON, in which a property's type travels beside its value."""

import base64
import math
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any
from uuid import UUID

from fxhost._clock import as_utc
from fxhost._stores.rules import StoreError

_TYPE = "@odata.type"


class Int64(int):
    """A whole number that was stored as `Edm.Int64`, however small it is."""


_READERS: dict[str, Callable[[Any], object]] = {
    "Edm.Binary": base64.b64decode,
    "Edm.Boolean": lambda value: str(value).lower() == "true",
    "Edm.DateTime": lambda text: as_utc(datetime.fromisoformat(text)),
    "Edm.Double": float,
    "Edm.Guid": UUID,
    "Edm.Int32": int,
    "Edm.Int64": Int64,
    "Edm.String": str,
}


def decode(document: Mapping[str, Any]) -> dict[str, Any]:
    """Return an entity's own properties: not its ETag or `Timestamp`."""
    entity = {}
    for name, value in document.items():
        if "odata." in name or name == "Timestamp" or value is None:
            continue
        try:
            reader = _READERS.get(document.get(name + _TYPE, ""))
            entity[name] = reader(value) if reader else value
        except (TypeError, ValueError):
            raise StoreError(f"The value of {name!r} is not of its declared type.") from None
    return entity


def encode(entity: Mapping[str, Any]) -> dict[str, object]:
    document: dict[str, object] = {}
    for name, value in entity.items():
        kind, document[name] = _typed(name, value)
        if kind:
            document[name + _TYPE] = f"Edm.{kind}"
    return document


def _typed(name: str, value: object) -> tuple[str | None, object]:
    match value:
        case int() if isinstance(value, Int64) or not -(2**31) <= value < 2**31:
            return "Int64", str(value)
        case float() if math.isnan(value):
            return "Double", "NaN"
        case float():
            return "Double", {math.inf: "Infinity", -math.inf: "-Infinity"}.get(value, value)
        case bytes():
            return "Binary", base64.b64encode(value).decode()
        case datetime():
            return "DateTime", as_utc(value).isoformat().replace("+00:00", "Z")
        case UUID():
            return "Guid", str(value)
        case str() | int() | None:
            return None, value
    raise StoreError(f"A table cannot hold {name!r}, which is a {type(value).__name__}.")
