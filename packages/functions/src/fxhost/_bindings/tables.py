"""Table storage."""

import base64
from itertools import islice
from typing import Any

from fxhost._errors import BindingError
from fxhost._invoke.binding_type import Bound
from fxhost._invoke.dates import JsonDate
from fxhost._invoke.pipeline import unanswered
from fxhost._invoke.values import Json, Output, printed
from fxhost._stores.odata import FilterError, parse_filter
from fxhost._stores.tables import KEYS, Mode


def name(bound: Bound) -> str:
    return bound.text("tableName")


def read(bound: Bound) -> Json:
    conditions = [bound.text("filter", _escape)]
    if partition := bound.text("partitionKey", _escape):
        conditions.append(f"PartitionKey eq '{partition}'")
    query = " and ".join(f"({condition})" for condition in conditions if condition)
    try:
        parse_filter(query)
    except FilterError as error:
        raise unanswered(bound, str(error)) from None
    table, tables = name(bound), bound.account.tables
    rows = tables.query(table, query) if tables.exists(table) else []
    entities = [row.entity for row in islice(rows, _take(bound))]
    if (row_key := bound.text("rowKey")) and any(e["RowKey"] != row_key for e in entities):
        bound.warn(
            "gets other rows than the one that its rowKey names: for Python, Azure ignores "
            "rowKey and sends a list. Use filter=\"RowKey eq '...'\"."
        )
    return Json([{name: _plain(value) for name, value in entity.items()} for entity in entities])


def write(bound: Bound, output: Output) -> None:
    table, tables = name(bound), bound.account.tables
    declared = {key: bound.text(key) for key in KEYS if bound.binding.get(key) is not None}
    for item in output.objects():
        etag = _pop(item, "ETag")
        keys = {key: _key(value) for key in KEYS if (value := _pop(item, key)) is not None}
        others = {name: _property(value) for name, value in item.items()}
        tables.ensure(table)
        mode: Mode = "replace" if etag else "insert"
        tables.put(table, declared | keys | others, mode, None if etag == "*" else etag)


def _key(value: object) -> str:
    if isinstance(value, JsonDate):
        raise BindingError(
            f"Azure takes the key {value!r} for a date and rewrites it as {printed(value)!r}, but "
            "a key cannot hold a slash. Put a prefix before it, or use another format."
        )
    return printed(value)


def _property(value: object) -> object:
    if isinstance(value, JsonDate):
        return value.time
    return printed(value) if isinstance(value, dict | list) else value


def _escape(text: str) -> str:
    return text.replace("'", "''")


def _take(bound: Bound) -> int | None:
    text = bound.text("take") or "0"
    if not text.isdecimal():
        raise BindingError("Its take must be a whole number.")
    return int(text) or None


def _plain(value: object) -> object:
    return base64.b64encode(value).decode() if isinstance(value, bytes) else value


def _pop(item: dict[str, Any], name: str) -> Any:
    return next((item.pop(key) for key in list(item) if key.lower() == name.lower()), None)
