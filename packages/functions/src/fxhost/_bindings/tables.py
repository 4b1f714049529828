"""Table storage."""

import base64
from typing import Any

from fxhost._errors import BindingError
from fxhost._invoke.binding_type import Bound
from fxhost._invoke.pipeline import unanswered
from fxhost._invoke.values import Json, Output, printed
from fxhost._stores.odata import FilterError, parse_filter

_KEYS = ("PartitionKey", "RowKey")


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
    entities = [row.entity for row in rows[: _take(bound)]]
    if (row_key := bound.text("rowKey")) and any(e["RowKey"] != row_key for e in entities):
        bound.warn(
            "gets other rows than the one that its rowKey names: for Python, Azure ignores "
            "rowKey and sends a list. Use filter=\"RowKey eq '...'\"."
        )
    return Json([{name: _plain(value) for name, value in entity.items()} for entity in entities])


def write(bound: Bound, output: Output) -> None:
    table, tables = name(bound), bound.account.tables
    for item in output.objects():
        tables.ensure(table)
        given = {key: _pop(item, key) for key in (*_KEYS, "ETag")}
        keys = {
            key: bound.text(key) if given[key] is None else printed(given[key]) for key in _KEYS
        }
        for key in _KEYS:
            if given[key] is None and bound.binding.get(key) is None:
                raise BindingError(f"An entity needs a {key}, in the item or on the binding.")
        entity = keys | {
            name: printed(value) if isinstance(value, dict | list) else value
            for name, value in item.items()
        }
        etag = given["ETag"]
        tables.put(table, entity, "replace" if etag else "insert", None if etag == "*" else etag)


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
