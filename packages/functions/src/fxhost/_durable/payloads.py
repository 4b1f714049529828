"""Values, times and entity ids as both lines of the SDK write them."""

import json
import sys
from datetime import datetime
from typing import Any


def entity_id(name: str, key: str) -> str:
    return f"@{name.lower()}@{key}"


def split_entity_id(id_: str) -> tuple[str, str]:
    name, _, key = id_.removeprefix("@").partition("@")
    return name, key


def timestamp(time: datetime) -> str:
    return f"{time.replace(tzinfo=None).isoformat()}Z"


def dumps(value: object) -> str:
    """Write a value as the SDKs do, objects with `to_json` included."""
    return json.dumps(value, default=_write_object)


def loads(text: str | None) -> Any:
    """Read what the SDKs write. An object whose class is not loaded here stays as JSON."""
    return json.loads(text, object_hook=_read_object) if text else None


def _write_object(value: Any) -> object:
    kind = type(value)
    if not hasattr(value, "to_json"):
        raise TypeError(f"a {kind.__name__} is not JSON data, and has no to_json method")
    data = kind.to_json(value)
    return {"__class__": kind.__name__, "__module__": kind.__module__, "__data__": data}


def _read_object(fields: dict[str, Any]) -> object:
    if fields.keys() == {"__class__", "__module__", "__data__"}:
        kind = getattr(sys.modules.get(fields["__module__"]), fields["__class__"], None)
        if read := getattr(kind, "from_json", None):
            return read(fields["__data__"])
    return fields
