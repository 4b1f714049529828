"""Records to protobuf and back, by pairing each field with its namesake in `testing.proto`."""

from collections.abc import Callable, Mapping
from enum import Enum
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, NamedTuple, TypeVar, Union, cast, get_args, get_origin

from fxhost_core import runs
from fxhost_core.results import Result
from fxhost_transport.lean import testing_pb2
from fxhost_transport.records import AwaitingInput, News

SERVICE = "fxhost.testing.Testing"

_Record = TypeVar("_Record")
_EVENTS: dict[str, Any] = {
    "selected": runs.Selected,
    "started": runs.Started,
    "result": Result,
    "output": runs.Output,
    "awaiting_debugger": runs.AwaitingDebugger,
    "fault": runs.Fault,
    "stopped": runs.Stopped,
    "awaiting_input": AwaitingInput,
}


def encode(record: Any) -> bytes:
    kind: Any = type(record)
    data: bytes = _message(kind)(**_codec(kind).write(record)).SerializeToString()
    return data


def decode(kind: type[_Record], data: bytes) -> _Record:
    record: _Record = _codec(cast(Any, kind)).read(_message(kind).FromString(data))
    return record


class _Codec(NamedTuple):
    write: Callable[[Any], Any]
    """Gives what a message's constructor takes for a field of this type."""
    read: Callable[[Any], Any]


def _message(kind: type) -> Any:
    return getattr(testing_pb2, kind.__name__)


def _to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def _to_text(data: bytes) -> str:
    return data.decode("utf-8", "surrogatepass")


_PLAIN = {
    str: _Codec(_to_bytes, _to_text),
    int: _Codec(int, int),
    float: _Codec(float, float),
    bool: _Codec(bool, bool),
    Path: _Codec(lambda path: _to_bytes(str(path)), lambda data: Path(_to_text(data))),
    tuple[str, str]: _Codec(
        lambda pair: {"key": _to_bytes(pair[0]), "value": _to_bytes(pair[1])},
        lambda pair: (_to_text(pair.key), _to_text(pair.value)),
    ),
    Mapping[str, str]: _Codec(
        lambda mapping: {key: _to_bytes(value) for key, value in mapping.items()},
        lambda mapping: {key: _to_text(mapping[key]) for key in sorted(mapping)},
    ),
    tuple[str, ...] | None: _Codec(
        lambda texts: {"items": list(map(_to_bytes, texts))},
        lambda texts: tuple(map(_to_text, texts.items)),
    ),
}


@cache
def _codec(kind: Any) -> _Codec:
    if kind in _PLAIN:
        return _PLAIN[kind]
    if kind == News:
        return _event_codec()
    if get_origin(kind) in (Union, UnionType):  # None is never written: it is the default.
        (present,) = set(get_args(kind)) - {NoneType}
        return _codec(present)
    if get_origin(kind) is tuple:
        write, read = _codec(get_args(kind)[0])
        return _Codec(lambda items: list(map(write, items)), lambda items: tuple(map(read, items)))
    if get_origin(kind):  # A Literal.
        return _PLAIN[str]
    if issubclass(kind, Enum):
        plain = _PLAIN[str if issubclass(kind, str) else int]
        return _Codec(plain.write, lambda value: kind(plain.read(value)))
    return _record_codec(kind)


def _record_codec(kind: Any) -> _Codec:
    sent = _message(kind).DESCRIPTOR.fields_by_name if kind._fields else ()
    codecs = {name: _codec(kind.__annotations__[name]) for name in sent}
    plan = [
        (name, kind._fields.index(name), kind._field_defaults.get(name), codec.write)
        for name, codec in codecs.items()
    ]
    return _Codec(
        lambda record: {
            name: write(value)
            for name, index, default, write in plan
            if (value := record[index]) != default
        },
        lambda message: kind(
            **{field.name: codecs[field.name].read(value) for field, value in message.ListFields()}
        ),
    )


def _event_codec() -> _Codec:
    names = {kind: name for name, kind in _EVENTS.items()}
    codecs = {name: _codec(kind) for name, kind in _EVENTS.items()}

    def read(message: Any) -> Any:
        name = message.WhichOneof("kind")
        return codecs[name].read(getattr(message, name))

    def write(event: Any) -> Any:
        name = names[type(event)]
        return {name: codecs[name].write(event)}

    return _Codec(write, read)
