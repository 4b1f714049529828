"""Cosmos DB containers, each with its change feed."""

import json
import re
import threading
from collections.abc import Iterator, Mapping
from typing import Any

from fxhost._stores.rules import StoreError

MOST_BYTES = 2 * 1024 * 1024

Document = dict[str, Any]

_ID = re.compile(r"[^/\\?#]{1,1023}")


class Container:
    """Documents are kept as JSON text, so that no reader can change them."""

    def __init__(self) -> None:
        self.partition_path: str | None = None
        """Such as `/tenant`. Until it is known, an id names one document in the whole container."""
        self.changes: list[str] = []
        """Each version that was written, other than quietly."""
        self._lock = threading.RLock()
        self._texts: dict[str, dict[str, str]] = {}
        """By id, and then by partition."""

    def partition_by(self, path: str) -> None:
        with self._lock:
            documents, self._texts, self.partition_path = self.documents(), {}, path
            for document in documents:
                self.upsert(document, quiet=True)

    def upsert(self, document: Mapping[str, Any], *, quiet: bool = False) -> None:
        id = document.get("id")
        if not isinstance(id, str) or not _ID.fullmatch(id):
            raise StoreError(
                f"A Cosmos DB document needs an 'id' that is text, without / \\ ? or #, not {id!r}."
            )
        text = json.dumps(dict(document), ensure_ascii=False, separators=(",", ":"))
        if len(text.encode()) > MOST_BYTES:
            raise StoreError(f"The document {id!r} is over the 2 MB that Cosmos DB allows.")
        with self._lock:
            self._texts.setdefault(id, {})[self.partition(document)] = text
            if not quiet:
                self.changes.append(text)

    def with_id(self, id: str) -> list[Document]:
        with self._lock:
            return [json.loads(text) for text in self._texts.get(id, {}).values()]

    def documents(self) -> list[Document]:
        with self._lock:
            return [document for id in self._texts for document in self.with_id(id)]

    def is_in_partition(self, document: Document, key: str) -> bool:
        """Until the path is known, any of the document's values may be its partition key."""
        if self.partition_path:
            return self.partition(document) == key
        return key in map(str, _scalars(document))

    def partition(self, document: Mapping[str, Any]) -> str:
        value: object = document if self.partition_path else None
        for step in (self.partition_path or "").split("/")[1:]:
            value = value.get(step) if isinstance(value, Mapping) else None
        return str(value)


class Cosmos:
    """Containers by `database/container`. Each exists from when it is first named."""

    def __init__(self) -> None:
        self._containers: dict[str, Container] = {}

    def exists(self, name: str) -> bool:
        return name in self._containers

    def container(self, name: str) -> Container:
        return self._containers.get(name) or self._containers.setdefault(name, Container())

    def reset(self) -> None:
        self._containers = {}


def _scalars(value: object) -> Iterator[object]:
    if isinstance(value, dict):
        for item in value.values():
            yield from _scalars(item)
    else:
        yield value
