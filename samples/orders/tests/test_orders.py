from datetime import UTC, datetime, timedelta

from fxhost.events import QueueMessage

import pytest
from function_app import UnknownProduct

ORDER = {"id": 7, "sku": "A"}

pytestmark = pytest.mark.fxhost(now=datetime(2030, 1, 1, 12, tzinfo=UTC))


def test_an_order_becomes_a_receipt_and_a_sale(function_host):
    host = function_host
    host.blobs["prices/A.json"] = {"price": 5}

    assert host.http.post("/api/orders", json=ORDER).status_code == 202
    assert host.queue("orders").messages[0].json() == ORDER

    assert [run.function for run in host.drain()] == ["bill", "archive"]
    assert host.blobs["receipts/7.json"].json() == {"total": 5}
    assert host.table("Sales").items == [{"PartitionKey": "sales", "RowKey": "7", "total": 5}]


def test_billing_alone(function_host):
    message = QueueMessage(ORDER | {"quantity": 3})

    run = function_host.invoke("bill", message, inputs={"price": {"price": 5}})

    assert run.outputs["receipt"].json() == {"total": 15}


def test_a_retry_finds_a_price_that_came_late(function_host):
    host = function_host
    host.queue("orders").send(ORDER)
    [attempt] = host.drain()
    assert isinstance(attempt.error, UnknownProduct)

    host.blobs["prices/A.json"] = {"price": 5}
    host.clock.advance(timedelta(minutes=1))

    assert "receipts/7.json" in host.blobs


def test_an_order_that_cannot_be_billed_is_set_aside(function_host):
    host = function_host
    host.queue("orders").send(ORDER)

    with pytest.raises(UnknownProduct):
        host.clock.advance(timedelta(minutes=2))

    assert [run.function for run in host.invocations].count("bill") == 3
    assert host.blobs["failed/7.json"].json() == ORDER


def test_there_is_a_report_each_night(function_host):
    host = function_host
    host.table("Sales").add({"PartitionKey": "sales", "RowKey": "1", "total": 5})

    assert len(host.clock.advance(timedelta(days=3))) == 3

    assert host.blobs["reports/2030-01-04.json"].json() == {"orders": 1, "revenue": 5}
