"""A `TableStore` on Azurite."""

import json
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from fxhost._sdk import entities
from fxhost._sdk.azurite.client import Answer, Client, ignoring
from fxhost._stores.tables import Mode, Row, check_table, keys_of

_HEADERS = {"Accept": "application/json;odata=minimalmetadata", "Content-Type": "application/json"}


class AzuriteTables:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._created_tables: set[str] = set()
        self._created: set[str] = set()

    def ensure(self, table: str) -> None:
        check_table(table)
        with ignoring(409):
            self._call("POST", "Tables", document={"TableName": table})
            self._created_tables.add(table)

    def exists(self, table: str) -> bool:
        with ignoring(400, 404):
            return bool(self._call("GET", f"{table}()", {"$top": "1"}))
        return False

    def names(self) -> list[str]:
        return sorted(self._created_tables)

    def put(
        self, table: str, entity: Mapping[str, Any], mode: Mode, if_match: str | None = None
    ) -> None:
        partition_key, row_key = (key.replace("'", "''") for key in keys_of(entity))
        path = f"{table}(PartitionKey='{partition_key}',RowKey='{row_key}')"
        document = entities.encode(entity)
        if not if_match:
            # Only an insert tells that the entity is new, and so the host's to remove.
            with ignoring() if mode == "insert" else ignoring(409):
                self._call("POST", table, document=document)
                self._created.add(path)
                return
        self._call("PATCH" if mode == "merge" else "PUT", path, {}, document, if_match)

    def query(self, table: str, filter: str = "") -> Iterator[Row]:
        query = {"$filter": filter} if filter else {}
        while True:
            _, headers, body = self._call("GET", f"{table}()", query)
            for row in json.loads(body)["value"]:
                written = datetime.fromisoformat(row["Timestamp"])
                yield Row(entities.decode(row), row["odata.etag"], written)
            if "x-ms-continuation-NextPartitionKey" not in headers:
                return
            for name in ("NextPartitionKey", "NextRowKey"):
                query[name] = headers.get(f"x-ms-continuation-{name}", "")

    def reset(self) -> None:
        """Remove the entities that this host created, and its tables unless they hold others."""
        while self._created:
            with ignoring(404):
                self._call("DELETE", self._created.pop(), if_match="*")
        while self._created_tables:
            with ignoring(404):
                if not any(self.query(table := self._created_tables.pop())):
                    self._call("DELETE", f"Tables('{table}')")

    def _call(
        self,
        method: str,
        path: str,
        query: Mapping[str, str] = {},
        document: object = None,
        if_match: str | None = None,
    ) -> Answer:
        headers = _HEADERS | ({"If-Match": if_match} if if_match else {})
        body = b"" if document is None else json.dumps(document).encode()
        return self._client.call("table", method, path, query, headers, body)
