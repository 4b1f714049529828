"""Table storage."""

import base64
from typing import Any

from fxhost._errors import BindingError
from fxhost._invoke.binding_type import Bound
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
    entities = [row.entity for row in rows[: _take(bound)]]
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
        keys = {key: printed(value) for key in KEYS if (value := _pop(item, key)) is not None}
        others = {name: printed(v) if isinstance(v, dict | list) else v for name, v in item.items()}
        tables.ensure(table)
        mode: Mode = "replace" if etag else "insert"
        tables.put(table, declared | keys | others, mode, None if etag == "*" else etag)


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
