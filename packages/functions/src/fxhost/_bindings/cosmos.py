"""Cosmos DB."""

import re
from contextlib import suppress

from fxhost._bindings.common import json_objects
from fxhost._errors import BindingError
from fxhost._ids import new_guid
from fxhost._invoke.binding_type import Bound, Signal
from fxhost._invoke.pipeline import unanswered
from fxhost._invoke.values import Json, Output, compact
from fxhost._stores.cosmos import Container
from fxhost.events import CosmosChanges

_WHOLE_CONTAINER = re.compile(r"(?i)\s*select\s+\*\s+from\s+\w+(\s+(as\s+)?\w+)?\s*")


def name(bound: Bound) -> str:
    container = bound.text("containerName") or bound.text("collectionName")
    return f"{bound.text('databaseName')}/{container}"


def container(bound: Bound) -> Container:
    return bound.account.cosmos.container(name(bound))


def prepare(bound: Bound) -> None:
    """Learn a container's partition key from an output that would create it."""
    if (path := str(bound.binding.get("partitionKey"))).startswith("/"):
        with suppress(BindingError):  # Shown when the output is set.
            container(bound).partition_by(path)


def wrap(payload: object = None) -> CosmosChanges:
    return CosmosChanges([{"id": new_guid()}] if payload is None else json_objects(payload))


def deliver(_: Bound, changes: list[CosmosChanges]) -> Signal:
    return Signal(compact([document for batch in changes for document in batch.documents]))


def read(bound: Bound) -> str | Json | None:
    stored, partition = container(bound), bound.text("partitionKey")
    by_id = bound.binding.get("id")
    query = bound.binding.get("sqlQuery")
    if query and not by_id and not _WHOLE_CONTAINER.fullmatch(query):
        raise unanswered(bound, "fxhost does not run Cosmos DB queries.")
    candidates = stored.with_id(bound.text("id")) if by_id else stored.documents()
    found = [
        each for each in candidates if not partition or stored.is_in_partition(each, partition)
    ]
    if not by_id:
        return Json(found)
    if candidates and not found:
        bound.warn(
            f"finds nothing: the document with its id is not in the partition {partition!r}."
        )
    return compact(found[0]) if found else None


def write(bound: Bound, output: Output) -> None:
    stored = container(bound)
    for document in output.objects():
        if bound.binding.get("collectionName"):  # Only version 3 of the extension makes up ids.
            document.setdefault("id", new_guid())
        stored.upsert(document)
