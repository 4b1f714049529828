"""Writing an AMQP 1.0 message, the form in which a broker's SDK type gets its event."""

import struct
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from uuid import UUID

from fxhost._clock import as_utc
from fxhost._errors import BindingError

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FIRST_SECTION = 0x70


class Symbol(str):
    pass


class Unsigned(int):
    pass


def message(
    body: bytes,
    *,
    header: Sequence[object] = (),
    delivery_annotations: Mapping[str, object] = {},
    annotations: Mapping[str, object] = {},
    properties: Sequence[object] = (),
    application_properties: Mapping[str, object] = {},
) -> bytes:
    """Return the sections that are not empty, in the order and with the codes of the standard."""
    sections = [
        list(header),
        _annotations(delivery_annotations),
        _annotations(annotations),
        list(properties),
        dict(application_properties),
        body,
    ]
    return b"".join(
        struct.pack(">BBB", 0x00, 0x53, code) + _encode(section)
        for code, section in enumerate(sections, _FIRST_SECTION)
        if section or section is body
    )


def _annotations(values: Mapping[str, object]) -> dict[str, object]:
    return {Symbol(name): value for name, value in values.items() if value is not None}


def _encode(value: object) -> bytes:
    match value:
        case None | bool():
            return {None: b"\x40", True: b"\x41", False: b"\x42"}[value]
        case Unsigned():
            return struct.pack(">BI", 0x70, value)
        case int() if -(2**63) <= value < 2**63:
            return struct.pack(">Bq", 0x81, value)
        case float():
            return struct.pack(">Bd", 0x82, value)
        case datetime():
            return struct.pack(">Bq", 0x83, (as_utc(value) - _EPOCH) // timedelta(milliseconds=1))
        case UUID():
            return b"\x98" + value.bytes
        case bytes():
            return _sized(0xB0, value)
        case str():
            return _sized(0xB3 if isinstance(value, Symbol) else 0xB1, value.encode())
        case list():
            return _compound(0xD0, value)
        case dict():
            return _compound(0xD1, [part for item in value.items() for part in item])
    raise BindingError(f"A message cannot carry this {type(value).__name__} as a property.")


def _compound(code: int, items: list[object]) -> bytes:
    return _sized(code, struct.pack(">I", len(items)) + b"".join(map(_encode, items)))


def _sized(code: int, data: bytes) -> bytes:
    return struct.pack(">BI", code, len(data)) + data
