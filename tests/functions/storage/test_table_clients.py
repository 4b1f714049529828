"""Each test runs on the embedded store and on Azurite, with a sync and an async client."""

import math
from datetime import UTC, datetime
from uuid import UUID

import pytest
from azure.core import MatchConditions
from azure.core.exceptions import (
    HttpResponseError,
    ResourceExistsError,
    ResourceModifiedError,
    ResourceNotFoundError,
)
from azure.data.tables import EdmType, EntityProperty, UpdateMode

from tests.functions.storage.conftest import Refusal

KEYS = {"PartitionKey": "it's é", "RowKey": "a, b (1)%"}
DAY = datetime(2030, 1, 2, 3, 4, 5, 678000, tzinfo=UTC)


@pytest.fixture
def table(connect, name):
    return connect("Table").create_table(name)


def test_tables_are_created_listed_and_deleted(connect, name):
    service = connect("Table")
    table = service.create_table(name)
    service.create_table_if_not_exists(name)
    service.create_table(f"{name}b")
    with Refusal(ResourceExistsError, "TableAlreadyExists"):
        service.create_table(name)
    assert [t.name for t in service.query_tables(f"TableName eq '{name}'")] == [name]
    found = service.query_tables(
        f"TableName ge '{name}' and TableName le '{name}z'", results_per_page=1
    )
    assert [t.name for t in found] == [name, f"{name}b"]
    service.delete_table(name)
    with Refusal(ResourceNotFoundError, "TableNotFound"):
        table.create_entity(KEYS)


def test_each_type_of_property_comes_back(table):
    entity = KEYS | {
        "text": "é",
        "count": 5,
        "long": EntityProperty(5, EdmType.INT64),
        "whole": 2.0,
        "endless": math.inf,
        "flag": True,
        "data": b"\0\xff",
        "day": DAY,
        "id": UUID(int=7),
    }
    etag = table.create_entity(entity | {"nothing": None})["etag"]
    found = table.get_entity(*KEYS.values())
    assert found == entity
    assert type(found["whole"]) is float
    assert found.metadata["etag"] == etag
    assert found.metadata["timestamp"].year > 2020
    with Refusal(ResourceExistsError, "EntityAlreadyExists"):
        table.create_entity(KEYS)
    with Refusal(HttpResponseError):
        table.create_entity({"PartitionKey": "a/b", "RowKey": ""})


def test_an_entity_is_merged_replaced_and_deleted(table):
    with Refusal(ResourceNotFoundError):
        table.update_entity(KEYS)
    stale = table.upsert_entity(KEYS | {"a": 1})["etag"]
    table.upsert_entity(KEYS | {"b": 2})
    assert table.get_entity(*KEYS.values()) == KEYS | {"a": 1, "b": 2}
    table.update_entity(KEYS | {"c": 3}, UpdateMode.REPLACE)
    found = table.get_entity(*KEYS.values())
    assert found == KEYS | {"c": 3}

    same = {"match_condition": MatchConditions.IfNotModified}
    for use in (table.update_entity, table.delete_entity):
        with Refusal(ResourceModifiedError, "UpdateConditionNotSatisfied"):
            use(KEYS, etag=stale, **same)
    table.delete_entity(found, **same)
    with Refusal(ResourceNotFoundError, "ResourceNotFound"):
        table.get_entity(*KEYS.values())


def test_entities_are_queried(table):
    for n in (3, 1, 4, 2, 0):
        day = DAY.replace(day=n + 1)
        table.create_entity({"PartitionKey": "pq"[n // 3], "RowKey": str(n), "n": n, "day": day})

    def numbers(query, **parameters):
        return [entity["n"] for entity in table.query_entities(query, parameters=parameters)]

    assert numbers("PartitionKey eq @key", key="q") == [3, 4]
    assert numbers("n gt 0 and (n lt 2 or RowKey eq '4')") == [1, 4]
    assert numbers("day le @day", day=DAY) == [0, 1]
    assert numbers("missing eq 1") == []
    pages = table.list_entities(results_per_page=2, select=["n"]).by_page()
    assert [[dict(e) for e in page] for page in pages] == [
        [{"n": 0}, {"n": 1}],
        [{"n": 2}, {"n": 3}],
        [{"n": 4}],
    ]
    with Refusal(HttpResponseError, "InvalidInput"):
        numbers("n eq")
