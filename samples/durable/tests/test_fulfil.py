from datetime import timedelta
from unittest.mock import Mock

from fxhost import OrchestrationFailedError

import pytest
from function_app import UnknownProduct

PENS = {"id": 1, "lines": [{"product": "pen", "quantity": 3}, {"product": "pen", "quantity": 1}]}
DESKS = {"id": 2, "lines": [{"product": "desk", "quantity": 5}]}


def test_an_order_ships_from_its_http_starter(function_host):
    links = function_host.http.post("/api/orders", json=PENS).json()

    status = function_host.http.get(links["statusQueryGetUri"]).json()

    assert status["runtimeStatus"] == "Completed"
    assert status["output"]["total"] == 8
    assert function_host.queue("labels").messages[0].text == "payment-of-8"


def test_a_large_order_waits_for_approval(function_host):
    order = function_host.durable.start("fulfil", DESKS)
    assert order.custom_status == "2000 awaits approval"

    function_host.clock.advance(timedelta(days=2))
    function_host.durable.get("approval-2").raise_event("decision", {"approved": True})

    assert order.result()["outcome"] == "shipped"


def test_an_approval_expires_after_three_days(function_host):
    placed = function_host.clock.now

    assert function_host.durable.start("fulfil", DESKS).result() == {"outcome": "expired"}
    assert function_host.clock.now - placed == timedelta(days=3)


def test_a_failed_charge_is_retried(function_host):
    charge = Mock(side_effect=[TimeoutError(), TimeoutError(), "third-time-lucky"])
    function_host.durable.stub("charge", charge)

    assert function_host.durable.start("fulfil", PENS).result()["parcel"].endswith("lucky")
    assert charge.call_count == 3


def test_an_unknown_product_fails_the_order(function_host):
    order = {"id": 3, "lines": [{"product": "yacht", "quantity": 1}]}

    with pytest.raises(OrchestrationFailedError) as caught:
        function_host.durable.start("fulfil", order).result()

    assert isinstance(caught.value.__cause__, UnknownProduct)


def test_shipped_orders_are_counted(function_host):
    shipped = function_host.durable.entity("counter", "shipped")
    shipped.signal("add", 40)
    function_host.durable.start("fulfil", PENS)
    function_host.durable.start("fulfil", PENS)

    assert shipped.state == 42


def test_one_activity_by_itself(function_host):
    assert function_host.invoke("price", {"product": "desk", "quantity": 2}).return_value == 800
