"""What a function sees of each trigger, through the runtime's own converters."""

from datetime import UTC, datetime, timedelta

import pytest

from fxhost import AppWarning, BindingError, FxhostError, events
from tests.functions.bindings.conftest import NOW, names, notes, seen

APP = """
def iso(time):
    return time and time.isoformat()

@app.timer_trigger("timer", schedule="0 0 2 * * *")
def nightly(timer: func.TimerRequest):
    see(past_due=timer.past_due, status=timer.schedule_status, schedule=timer.schedule)

@app.timer_trigger("timer", schedule="00:00:10")
def often(timer: func.TimerRequest):
    see(status=timer.schedule_status, schedule=timer.schedule)

@app.warm_up_trigger("warmup")
def warm(warmup):
    see(kind=type(warmup).__name__)

@app.queue_trigger("msg", queue_name="orders", connection="")
def queue(msg: func.QueueMessage):
    see(body=msg.get_body().decode(), id=getattr(msg, "id"), count=msg.dequeue_count,
        inserted=iso(msg.insertion_time), expires=iso(msg.expiration_time), pop=msg.pop_receipt)

@app.queue_trigger("msg", queue_name="raw", connection="", data_type="binary")
def queue_binary(msg: bytes):
    see(body=msg)

@app.queue_trigger("msg", queue_name="text", connection="")
def queue_annotated_bytes(msg: bytes):
    see(body=msg)

@app.blob_trigger("blob", path="inbox/{name}.{ext}", connection="")
def blob(blob: func.InputStream):
    see(body=blob.read(), name=blob.name, length=blob.length, uri=blob.uri,
        metadata=blob.metadata, type=blob.blob_properties["ContentType"])

def bus_facts(m):
    return dict(body=m.get_body().decode(), id=getattr(m, "message_id"), count=m.delivery_count,
        number=m.sequence_number, subject=m.subject, session=m.session_id,
        properties=m.application_properties, enqueued=iso(m.enqueued_time_utc))

@app.service_bus_queue_trigger("msg", queue_name="jobs", connection="Bus")
def bus(msg: func.ServiceBusMessage):
    see(**bus_facts(msg))

@app.service_bus_topic_trigger("msg", topic_name="news", subscription_name="all",
                               connection="Bus", is_sessions_enabled=True)
def bus_session(msg: func.ServiceBusMessage):
    see(**bus_facts(msg))

@app.service_bus_queue_trigger("batch", queue_name="bulk", connection="Bus", cardinality="many")
def bus_batch(batch: List[func.ServiceBusMessage]):
    see(all=[bus_facts(m) for m in batch])

@app.service_bus_queue_trigger("msg", queue_name="wrong", connection="Bus", cardinality="many")
def bus_annotated_one(msg: func.ServiceBusMessage):
    msg.get_body()

@app.service_bus_queue_trigger("batch", queue_name="wrong2", connection="Bus")
def bus_annotated_many(batch: List[func.ServiceBusMessage]):
    list(batch)

@app.event_grid_trigger("event")
def grid(event):
    data = event.get_json()
    if data == "fail":
        raise ValueError("bad event")
    if isinstance(event, func.EventGridEvent):
        see(data=data, type=event.event_type, subject=event.subject, time=iso(event.event_time))
    else:
        see(data=data, cloud_type=event.type, source=event.source, time=iso(event.time))

def hub_facts(e):
    return dict(body=e.get_body().decode(), key=e.partition_key, number=e.sequence_number,
        offset=e.offset, enqueued=iso(e.enqueued_time), iot=e.iothub_metadata)

@app.event_hub_message_trigger("event", event_hub_name="readings", connection="Hub")
def hub(event: func.EventHubEvent):
    see(**hub_facts(event), properties=event.metadata["Properties"],
        hub=event.metadata["PartitionContext"]["EventHubName"])

@app.event_hub_message_trigger("batch", event_hub_name="bulk", connection="Hub",
                               cardinality="many", data_type="binary")
def hub_batch(batch: List[func.EventHubEvent]):
    see(all=[hub_facts(e) for e in batch])

@app.cosmos_db_trigger("docs", connection="Db", database_name="shop", container_name="orders")
def cosmos(docs: func.DocumentList):
    see(docs=[doc.to_dict() for doc in docs])
"""

ZONED, NAIVE = "2030-01-02T03:04:05+00:00", "2030-01-02T03:04:05"
WEBHOOK = "/runtime/webhooks/eventgrid?functionName=grid"


def test_timer(host):
    assert seen(host.invoke("nightly")) == {
        "past_due": False,
        "schedule": {"AdjustForDST": True},
        "status": {
            "Last": "0001-01-01T00:00:00+00:00",
            "Next": ZONED,
            "LastUpdated": "0001-01-01T00:00:00+00:00",
        },
    }
    late = seen(host.invoke("nightly", events.Timer(past_due=True, last=NOW - timedelta(1))))
    assert (late["past_due"], late["status"]["Last"]) == (True, "2030-01-01T03:04:05+00:00")
    assert seen(host.invoke("nightly", {"IsPastDue": True}))["past_due"] is True
    assert seen(host.invoke("often")) == {"status": {}, "schedule": {"AdjustForDST": False}}


def test_warmup(host):
    assert seen(host.invoke("warm", events.Warmup())) == {"kind": "WarmUpContext"}


def test_queue_message(host):
    message = events.QueueMessage("héllo", id="m1", dequeue_count=3, pop_receipt="r")
    assert seen(host.invoke("queue", message)) == {
        "body": "héllo",
        "id": "m1",
        "count": 3,
        "inserted": ZONED,
        "expires": "2030-01-09T03:04:05+00:00",
        "pop": "r",
    }


def test_a_plain_payload_is_text_bytes_or_json_data(host):
    for payload, body in [("a", "a"), (b"b", "b"), ({"n": 1}, '{"n": 1}'), ([1], "[1]"), (0, "0")]:
        facts = seen(host.invoke("queue", payload))
        assert (facts["body"], facts["count"], len(facts["id"])) == (body, 1, 36)


def test_data_type_shapes_the_payload_and_the_annotation_does_not(host):
    assert seen(host.invoke("queue_binary", b"\xff")) == {"body": "b'\\xff'"}
    assert seen(host.invoke("queue_annotated_bytes", b"text")) == {"body": "text"}
    with pytest.raises(BindingError, match=r'not UTF-8.*data_type="binary"'):
        host.invoke("queue", b"\xff")


def test_a_json_body_overwrites_metadata_and_the_test_overwrites_both(host):
    message = events.QueueMessage({"ID": 7}, id="m1")
    assert seen(host.invoke("queue", message))["id"] == "7"
    assert seen(host.invoke("queue", message, metadata={"id": "mine"}))["id"] == "mine"
    assert seen(host.invoke("bus", {"messageId": "x"}))["id"] == "x"
    assert seen(host.invoke("queue", events.QueueMessage("{broken", id="m1")))["id"] == "m1"
    assert seen(host.invoke("queue", r'{"id": "\ud83d\ude00"}'))["id"] == "😀"
    assert seen(host.invoke("queue", r'{"id": "\ud83d \\ud83d"}'))["id"] == "\ufffd \\ud83d"


def test_blob(host):
    blob = events.Blob(b"\xff", path="inbox/a b.csv", content_type="text/csv", metadata={"k": "v"})
    assert seen(host.invoke("blob", blob)) == {
        "body": "b'\\xff'",
        "name": "inbox/a b.csv",
        "length": 1,
        "uri": "https://devstoreaccount1.blob.core.windows.net/inbox/a%20b.csv",
        "metadata": {"k": "v"},
        "type": "text/csv",
    }
    assert host.blobs["inbox/a b.csv"].bytes == b"\xff"
    assert host.drain() == []
    assert seen(host.invoke("blob", "plain"))["name"] == "inbox/test.test"
    assert seen(host.invoke("blob", events.Blob(path="inbox/a b.csv")))["length"] == 1


def test_service_bus_message(host):
    message = events.ServiceBusMessage(
        "a", message_id="m1", subject="s", delivery_count=4, application_properties={"n": 1}
    )
    assert seen(host.invoke("bus", message)) == {
        "body": "a",
        "id": "m1",
        "count": 4,
        "number": 1,
        "subject": "s",
        "session": None,
        "properties": {"n": 1},
        "enqueued": NAIVE,
    }
    assert seen(host.invoke("bus_session", "a"))["session"] == "session-1"


def test_service_bus_batch(host):
    batch = seen(host.invoke("bus_batch", ["a", events.ServiceBusMessage({"n": 1})]))["all"]
    assert [(m["body"], m["number"], m["count"], m["enqueued"]) for m in batch] == [
        ("a", 1, 1, NAIVE),
        ('{"n": 1}', 2, 1, NAIVE),
    ]
    assert len(seen(host.invoke("bus_batch", "alone"))["all"]) == 1


def test_gaps_in_a_batch_shift_values_to_other_messages(host):
    with pytest.warns(AppWarning, match="only some messages have a Subject"):
        run = host.invoke("bus_batch", ["a", events.ServiceBusMessage("b", subject="of b")])
    assert [m["subject"] for m in seen(run)["all"]] == ["of b", None]
    with pytest.warns(AppWarning, match="empty body"):
        assert not host.invoke("bus_batch", ["", "b"], raise_errors=False).succeeded


def test_cardinality_decides_on_a_list_whatever_the_annotation(host):
    with pytest.raises(Exception, match="'list' object has no attribute") as caught:
        host.invoke("bus_annotated_one", "a")
    assert 'cardinality="many", so Azure delivers a list' in notes(caught)
    with pytest.raises(Exception, match="not iterable") as caught:
        host.invoke("bus_annotated_many", "a")
    assert "delivers a list only if" in notes(caught)


def test_event_grid_event(host):
    event = events.EventGridEvent({"n": 1}, event_type="Order.Placed", subject="orders/1")
    expected = {"data": {"n": 1}, "type": "Order.Placed", "subject": "orders/1", "time": ZONED}
    assert seen(host.invoke("grid", event)) == expected
    whole = {"eventType": "Order.Placed", "subject": "orders/1", "eventTime": ZONED}
    assert seen(host.invoke("grid", whole | {"data": {"n": 1}})) == expected
    assert seen(host.invoke("grid", {"n": 1}))["data"] == {"n": 1}


def test_cloud_event(host):
    facts = seen(host.invoke("grid", events.CloudEvent([1], type="placed", source="/shop")))
    assert facts == {"data": [1], "cloud_type": "placed", "source": "/shop", "time": ZONED}


def post(client, kind, body, url=WEBHOOK):
    return client.post(url, headers={"aeg-event-type": kind}, json=body)


def test_event_grid_webhook_runs_the_function_for_each_event(host):
    batch = [{"eventType": "a", "data": 1}, {"eventType": "b", "data": 2}]
    assert post(host.http, "Notification", batch).status_code == 202
    assert post(host.http, "Notification", {"eventType": "c", "data": 3}).status_code == 202
    assert [seen(run)["data"] for run in host.invocations] == [1, 2, 3]


def test_event_grid_webhook_reports_a_failure_after_running_every_event(host):
    batch = [{"eventType": "a", "data": "fail"}, {"eventType": "b", "data": 2}]
    assert post(host.client(raise_errors=False), "Notification", batch).status_code == 500
    with pytest.raises(Exception, match="bad event"):
        post(host.http, "Notification", batch)
    assert [run.succeeded for run in host.invocations] == [False, True] * 2


def test_event_grid_webhook_handshakes_and_refusals(host):
    reply = post(host.http, "SubscriptionValidation", [{"data": {"validationCode": "c1"}}])
    assert reply.json() == {"validationResponse": "c1"}
    assert "Webhook-Allowed-Origin" in host.http.options(WEBHOOK).headers
    assert post(host.http, "Unsubscribe", []).status_code == 202
    assert post(host.http, "Other", []).status_code == 400
    assert post(host.http, "Notification", [1]).status_code == 400
    assert host.http.post(WEBHOOK, content=b"\xff").status_code == 400
    for name in ("Grid", "queue"):
        assert post(host.http, "Notification", [], WEBHOOK[:-4] + name).status_code == 404
    assert post(host.client(key=None), "Notification", []).status_code == 401
    assert host.invocations == []


def test_event_hub_event(host):
    event = events.EventHubEvent(
        "21.5",
        partition_key="p",
        sequence_number=9,
        offset=100,
        properties={"unit": "C"},
        system_properties={"iothub-connection-device-id": "d1"},
    )
    assert seen(host.invoke("hub", event)) == {
        "body": "21.5",
        "key": "p",
        "number": 9,
        "offset": "100",
        "enqueued": NAIVE,
        "iot": {"connection-device-id": "d1"},
        "properties": {"unit": "C"},
        "hub": "readings",
    }


def test_event_hub_batch(host):
    batch = seen(host.invoke("hub_batch", ["", events.EventHubEvent("b", partition_key="p")]))
    assert [(e["body"], e["key"], e["number"]) for e in batch["all"]] == [
        ("", None, 0),
        ("b", "p", 1),
    ]


def test_cosmos_changes(host):
    a, b = {"id": "a"}, {"id": "b"}
    for payload in ([a, b], events.CosmosChanges([a, b]), '[{"id": "a"}, {"id": "b"}]'):
        assert seen(host.invoke("cosmos", payload)) == {"docs": [a, b]}
    assert seen(host.invoke("cosmos", a)) == {"docs": [a]}


@pytest.mark.parametrize(
    ("name", "payload", "message"),
    [
        ("queue", events.Timer(), "takes QueueMessage, or a plain payload, not Timer"),
        ("bus", [events.ServiceBusMessage("a")], 'Declare cardinality="many"'),
        ("bus_batch", [], "never gets an empty batch"),
        ("nightly", "now", "A timer has no body"),
        ("blob", events.Blob("a", path="outbox/a.txt"), "does not match"),
        ("blob", events.Blob(path="inbox/missing.txt"), "There is no blob"),
        ("cosmos", "text", "Expected a JSON object"),
    ],
)
def test_a_payload_that_the_trigger_never_delivers_is_the_tests_error(host, name, payload, message):
    with pytest.raises(FxhostError, match=message):
        host.invoke(name, payload, raise_errors=False)
    assert host.invocations == []


def test_the_admin_endpoint_runs_any_trigger(host):
    host.blobs["inbox/a.txt"] = "stored"
    for name, text in [("queue", "hi"), ("nightly", "ignored"), ("blob", "inbox/a.txt")]:
        assert host.http.post(f"/admin/functions/{name}", json={"input": text}).status_code == 202
    assert names(host.invocations) == ["queue", "nightly", "blob"]
    assert [seen(run).get("body") for run in host.invocations] == ["hi", None, "b'stored'"]
    with pytest.raises(BindingError, match="There is no blob"):
        host.http.post("/admin/functions/blob", json={"input": "inbox/b.txt"})


def test_a_time_in_any_zone_arrives_in_utc(host):
    inserted = datetime.fromisoformat("2030-01-01T02:00:00+02:00")
    run = host.invoke("queue", events.QueueMessage("a", insertion_time=inserted))
    assert seen(run)["inserted"] == datetime(2030, 1, 1, tzinfo=UTC).isoformat()
