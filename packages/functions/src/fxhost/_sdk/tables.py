"""The operations of the table service."""

import json
import re
from collections.abc import Mapping

from fxhost._sdk import entities
from fxhost._sdk.wire import Reply, Request, split_page
from fxhost._stores.odata import parse_filter
from fxhost._stores.rules import StoreError
from fxhost._stores.tables import KEYS, MemoryTables, Mode, Row

JSON = "application/json;odata=minimalmetadata;charset=utf-8"
LONGEST_PAGE = 1000

_ADDRESS = re.compile(r"\(PartitionKey='((?:[^']|'')*)',\s*RowKey='((?:[^']|'')*)'\)")


def query_tables(tables: MemoryTables, request: Request) -> Reply:
    passes = parse_filter(request.query.get("$filter", "")).passes
    start = request.query.get("NextTableName", "")
    found = ({"TableName": name} for name in tables.names() if name >= start)
    page, following = split_page(filter(passes, found), _page_size(request))
    more = {"x-ms-continuation-NextTableName": following["TableName"]} if following else {}
    return json_reply(200, {"value": page}, more)


def name_to_create(request: Request) -> str:
    return str(json.loads(request.body)["TableName"])


def create_table(tables: MemoryTables, request: Request) -> Reply:
    name = name_to_create(request)
    if tables.exists(name):
        raise StoreError(f"The table {name!r} exists.", 409, "TableAlreadyExists")
    tables.ensure(name)
    return _created(request, {"TableName": name}, {})


def delete_table(tables: MemoryTables, request: Request) -> Reply:
    tables.drop(request.path.split("'")[1])
    return Reply(204)


def query_entities(tables: MemoryTables, request: Request) -> Reply:
    partition, row = (_key_of(request.query.get(f"Next{k}Key", "")) for k in ("Partition", "Row"))
    rows = tables.query(_table(request), request.query.get("$filter", ""), (partition, row))
    page, following = split_page(rows, _page_size(request))
    more = {
        f"x-ms-continuation-Next{key}": f"1!{following.entity[key].encode().hex()}"
        for key in KEYS
        if following
    }
    return json_reply(200, {"value": [_document(request, row) for row in page]}, more)


def insert_entity(tables: MemoryTables, request: Request) -> Reply:
    row = tables.put(_table(request), entities.decode(json.loads(request.body)), "insert")
    return _created(request, _document(request, row), {"ETag": row.etag})


def get_entity(tables: MemoryTables, request: Request) -> Reply:
    row = tables.get(_table(request), *_keys(request))
    return json_reply(200, _document(request, row), {"ETag": row.etag})


def update_entity(tables: MemoryTables, request: Request) -> Reply:
    partition_key, row_key = _keys(request)
    entity = entities.decode(json.loads(request.body))
    entity |= {"PartitionKey": partition_key, "RowKey": row_key}
    mode: Mode = "replace" if request.method == "PUT" else "merge"
    row = tables.put(_table(request), entity, mode, request.headers.get("if-match"))
    return Reply(204, {"ETag": row.etag})


def delete_entity(tables: MemoryTables, request: Request) -> Reply:
    tables.delete(_table(request), *_keys(request), request.headers["if-match"])
    return Reply(204)


def json_reply(status: int, document: object, headers: Mapping[str, str]) -> Reply:
    return Reply(status, {"Content-Type": JSON, **headers}, json.dumps(document).encode())


def _table(request: Request) -> str:
    return request.path.partition("(")[0]


def _keys(request: Request) -> tuple[str, str]:
    if not (keys := _ADDRESS.fullmatch(request.path, len(_table(request)))):
        raise StoreError("The address names no entity.", 400, "InvalidUri")
    return keys[1].replace("''", "'"), keys[2].replace("''", "'")


def _key_of(token: str) -> str:
    try:
        return bytes.fromhex(token.removeprefix("1!")).decode()
    except ValueError:
        raise StoreError("The continuation token is not one that this table gave.") from None


def _page_size(request: Request) -> int:
    return request.number("$top", LONGEST_PAGE, 1, LONGEST_PAGE)


def _document(request: Request, row: Row) -> dict[str, object]:
    entity = {**row.entity, "Timestamp": row.timestamp}
    if (selected := request.query.get("$select", "*")) not in ("", "*"):
        entity = {name: entity.get(name) for name in map(str.strip, selected.split(","))}
    return {"odata.etag": row.etag, **entities.encode(entity)}


def _created(request: Request, document: object, headers: Mapping[str, str]) -> Reply:
    if request.headers.get("prefer") == "return-no-content":
        return Reply(204, headers)
    return json_reply(201, document, headers)
