"""Table storage."""

import re
import threading
from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterator, Mapping
from datetime import datetime
from itertools import takewhile
from typing import Any, Literal, NamedTuple, Protocol

from fxhost._clock import Clock
from fxhost._stores.odata import parse_filter
from fxhost._stores.rules import Missing, StoreError, new_etag

KEYS = ("PartitionKey", "RowKey")
MOST_PROPERTIES = 252
MOST_PROPERTY_BYTES = 64 * 1024
MOST_ENTITY_BYTES = 1024 * 1024

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9]{2,62}")
_KEY = re.compile(r"[^/\\#?\x00-\x1f\x7f-\x9f]{0,1024}")

Mode = Literal["insert", "replace", "merge"]


class Row(NamedTuple):
    entity: Mapping[str, Any]
    """With its two keys. Values are text, numbers, booleans, bytes, datetimes or UUIDs."""
    etag: str
    timestamp: datetime


class TableStore(Protocol):
    """What bindings and tests need of an account's tables. A refusal is a `StoreError`."""

    def ensure(self, table: str) -> None:
        """Create a table unless it exists."""

    def exists(self, table: str) -> bool: ...

    def names(self) -> list[str]:
        """Return at least those that this host has created."""

    def put(
        self, table: str, entity: Mapping[str, Any], mode: Mode, if_match: str | None = None
    ) -> object:
        """Write an entity. Without `if_match`, which may be `*`, replace and merge also insert."""

    def query(self, table: str, filter: str = "") -> Iterator[Row]:
        """Yield the rows that pass an OData filter, in the order of their keys."""

    def reset(self) -> None:
        """Remove all that this host has put here."""


class _Table(NamedTuple):
    name: str
    rows: dict[tuple[str, str], Row]
    order: list[tuple[str, str]]
    """The keys of `rows`, sorted."""


class MemoryTables:
    """A `TableStore`, with what else the SDK asks of the service. Names ignore case."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._lock = threading.RLock()
        self._tables: dict[str, _Table] = {}

    def ensure(self, table: str) -> None:
        check_table(table)
        self._tables.setdefault(table.lower(), _Table(table, {}, []))

    def exists(self, table: str) -> bool:
        return table.lower() in self._tables

    def names(self) -> list[str]:
        return sorted(table.name for table in list(self._tables.values()))

    def drop(self, table: str) -> None:
        with self._lock:
            self._find(table)
            del self._tables[table.lower()]

    def get(self, table: str, partition_key: str, row_key: str, if_match: str = "*") -> Row:
        row = self._find(table).rows.get((partition_key, row_key))
        where = f"The entity ({partition_key!r}, {row_key!r}) of {table!r}"
        if not row:
            raise StoreError(f"{where} does not exist.", 404, "ResourceNotFound")
        if if_match not in ("*", row.etag):
            raise StoreError(f"{where} has another ETag.", 412, "UpdateConditionNotSatisfied")
        return row

    def put(
        self, table: str, entity: Mapping[str, Any], mode: Mode, if_match: str | None = None
    ) -> Row:
        key = keys_of(entity)
        with self._lock:
            _, rows, order = self._find(table)
            earlier = self.get(table, *key, if_match) if if_match else rows.get(key)
            if earlier and mode == "insert":
                raise StoreError(
                    f"The entity {key} is already in {table!r}.", 409, "EntityAlreadyExists"
                )
            kept = earlier.entity if earlier and mode == "merge" else {}
            merged = {**kept, **{name: v for name, v in entity.items() if v is not None}}
            _check_properties(merged)
            if not earlier:
                insort(order, key)
            rows[key] = Row(merged, f"W/{new_etag()}", self._clock.now)
            return rows[key]

    def delete(self, table: str, partition_key: str, row_key: str, if_match: str = "*") -> None:
        with self._lock:
            self.get(table, partition_key, row_key, if_match)
            _, rows, order = self._find(table)
            del rows[partition_key, row_key], order[bisect_left(order, (partition_key, row_key))]

    def query(
        self, table: str, filter: str = "", start: tuple[str, str] = ("", "")
    ) -> Iterator[Row]:
        """Begin at the keys `start`."""
        test = parse_filter(filter)
        prefix = tuple(test.fixed[key] for key in takewhile(test.fixed.__contains__, KEYS))
        with self._lock:
            _, rows, order = self._find(table)
            end = bisect_right(order, prefix, key=lambda keys: keys[: len(prefix)])
            keys = order[bisect_left(order, max(start, prefix)) : end]
        for key in keys:
            if (row := rows.get(key)) and test.passes({**row.entity, "Timestamp": row.timestamp}):
                yield row

    def reset(self) -> None:
        self._tables = {}

    def _find(self, table: str) -> _Table:
        if found := self._tables.get(table.lower()):
            return found
        raise Missing("table", table, f"table({table!r}).create()")


def check_table(table: str) -> None:
    if not _NAME.fullmatch(table):
        raise StoreError(
            f"{table!r} is not a valid table name. Use 3 to 63 letters and digits, "
            "with a letter first.",
            code="InvalidResourceName",
        )


def keys_of(entity: Mapping[str, Any]) -> tuple[str, str]:
    return _key(entity, "PartitionKey"), _key(entity, "RowKey")


def _key(entity: Mapping[str, Any], name: str) -> str:
    key = entity.get(name)
    if not isinstance(key, str):
        raise StoreError(f"An entity needs a {name}, as text.", code="PropertiesNeedValue")
    if not _KEY.fullmatch(key):
        raise StoreError(
            f"{key[:100]!r} is not a valid {name}. Use up to 1,024 characters, without "
            "/ \\ # ? or control characters.",
            code="OutOfRangeInput",
        )
    return key


def _check_properties(entity: Mapping[str, Any]) -> None:
    if len(entity) - 2 > MOST_PROPERTIES:
        raise StoreError(
            f"An entity holds at most {MOST_PROPERTIES} properties.", code="TooManyProperties"
        )
    for name in entity:
        if len(name) > 255 or not name.removesuffix("@odata.type").isidentifier():
            raise StoreError(
                f"{name[:100]!r} is not a valid property name. Use up to 255 letters, digits and "
                "underscores, with no digit first.",
                code="PropertyNameInvalid",
            )
    sizes = {
        name: len(value.encode("utf-16-le") if isinstance(value, str) else value)
        for name, value in entity.items()
        if isinstance(value, str | bytes)
    }
    for name, size in sizes.items():
        if size > MOST_PROPERTY_BYTES:
            raise StoreError(
                f"The property {name!r} is over 64 KiB, at two bytes a character.",
                code="PropertyValueTooLarge",
            )
    if sum(sizes.values()) > MOST_ENTITY_BYTES:
        raise StoreError("The entity is over 1 MiB.", code="EntityTooLarge")
