"""Parameters that have SDK types, through the real extension packages."""

import json
from datetime import UTC, datetime
from importlib.util import find_spec

import pytest

from fxhost import FxhostError
from fxhost.events import Blob, EventHubEvent, ServiceBusMessage

NOW = datetime(2030, 1, 2, 3, 4, 5, tzinfo=UTC)
BLOBS = """
import azurefunctions.extensions.bindings.blob as sdk

@app.blob_trigger("source", "NAME-in/{name}", "Media")
@app.blob_input("target", "NAME-out", "Media")
def copy(source: sdk.BlobClient, target: sdk.ContainerClient):
    target.upload_blob(source.blob_name, source.download_blob().readall().upper())

@app.route("read/{name}")
@app.blob_input("download", "NAME-out/{name}", "Media")
def read(req, download: sdk.StorageStreamDownloader):
    return download.readall().decode()
"""
CONNECTIONS = {
    "string": {"Media": "AccountName=media;AccountKey=a2V5"},
    "development": {"Media": "UseDevelopmentStorage=true"},
    "identity": {"Media__blobServiceUri": "https://media.blob.core.windows.net"},
    "placeholder": {"Media": "<your connection string>"},
    "missing": {},
}


def needs(extension):
    found = find_spec(f"azurefunctions.extensions.bindings.{extension}")
    return pytest.mark.skipif(not found, reason=f"the {extension} extension is not installed")


@pytest.fixture(autouse=True)
def no_real_credential(monkeypatch):
    class Fake:
        def get_token(self, *scopes, **options):
            raise AssertionError("asked for a token")

    monkeypatch.setattr(
        "azurefunctions.extensions.bindings.blob.utils.ManagedIdentityCredential", Fake
    )


def check_blob_app(start, name, connection, **options):
    settings = {"local.settings.json": json.dumps({"Values": CONNECTIONS[connection]})}
    host = start(BLOBS.replace("NAME", name), settings, **options)
    host.blobs[f"{name}-out/seeded"] = "seed"
    host.blobs.upload(f"{name}-in/a b/c.txt", "text")
    assert [run.function for run in host.drain()] == ["copy"]
    assert host.blobs[f"{name}-out/a b/c.txt"].text == "TEXT"
    host.invoke("copy", Blob("given", path=f"{name}-in/d"))
    assert host.http.get("/api/read/d").text == "GIVEN"
    with pytest.raises(Exception, match="BlobNotFound"):
        host.http.get("/api/read/missing")


@pytest.mark.parametrize("connection", CONNECTIONS)
def test_blob_parameters_are_real_clients(start, name, storage, connection):
    check_blob_app(start, name, connection, storage=storage)


def test_a_client_cannot_be_given_as_an_input(start, name):
    host = start(BLOBS.replace("NAME", name))
    with pytest.raises(FxhostError, match="is an SDK client, which reads the stores"):
        host.invoke("copy", "text", inputs={"target": "other"})


def test_an_expression_in_the_next_binding_costs_the_trigger_its_client(start, name):
    host = start(BLOBS.replace('"NAME-out"', '"NAME-out/{name}"').replace("NAME", name))
    with pytest.raises(FxhostError, match="'source' of 'copy'"):
        host.invoke("copy", "text")


def test_blob_parameters_work_in_a_worker_process(start, name):
    check_blob_app(start, name, "missing", worker="process")


@needs("eventhub")
def test_event_hub_parameters_are_real_events(start):
    host = start(
        """
        from typing import List
        import azurefunctions.extensions.bindings.eventhub as sdk
        seen = []

        @app.event_hub_message_trigger("event", "Hub", "one")
        def one(event: sdk.EventData):
            seen.append(event)

        @app.event_hub_message_trigger("events", "Hub", "many", cardinality="many")
        def many(events: List[sdk.EventData]):
            seen.append([event.body_as_str() for event in events])
        """,
        now=NOW,
    )
    properties = {"text": "é", "n": -5, "x": 1.5, "ok": True, "none": None}
    given = EventHubEvent({"a": 1}, partition_key="k", properties=properties, sequence_number=7)
    host.invoke("one", given)
    host.event_hub("many").send("a")
    host.event_hub("many").send("b" * 70_000)
    host.drain()
    event, batch = seen = host.module("function_app").seen
    seen.clear()  # uamqp prints an error for an event that lives until the interpreter ends.
    assert (event.body_as_json(), event.partition_key) == ({"a": 1}, b"k")
    assert (event.sequence_number, event.enqueued_time) == (7, NOW)
    assert event.properties == {
        b"text": "é".encode(),
        b"n": -5,
        b"x": 1.5,
        b"ok": True,
        b"none": None,
    }
    assert batch == ["a", "b" * 70_000]
    with pytest.raises(FxhostError, match="cannot carry this set"):
        host.invoke("one", EventHubEvent("", properties={"a": {1}}))


@needs("servicebus")
def test_a_service_bus_message_is_read_and_settled(start, worker):
    host = start(
        """
        from typing import List
        import azurefunctions.extensions.bindings.servicebus as sdk

        @app.service_bus_queue_trigger("message", "Bus", "orders", auto_complete_messages=False)
        def settle(message: sdk.ServiceBusReceivedMessage, actions: sdk.ServiceBusMessageActions):
            body = str(message)
            logging.info("%s", [
                body, message.message_id, message.subject, message.content_type, message.session_id,
                message.application_properties, message.enqueued_time_utc.isoformat(),
            ])
            actions.renew_message_lock(message)
            if body == "bad":
                actions.deadletter(message, "Invalid", "No such product")
            elif body == "later":
                actions.defer(message)
            else:
                actions.complete(message)
            if body == "twice":
                actions.abandon(message)

        @app.service_bus_queue_trigger("message", "Bus", "chats", is_sessions_enabled=True)
        def chat(message: sdk.ServiceBusReceivedMessage, actions: sdk.ServiceBusMessageActions):
            actions.complete(message)
            actions.renew_session_lock(str(message)).ToDatetime()
            actions.set_session_state(str(message), b"seen")

        @app.service_bus_queue_trigger("messages", "Bus", "batches", cardinality="many")
        def batch(messages: List[sdk.ServiceBusReceivedMessage]):
            logging.info("%s", [(str(message), message.sequence_number) for message in messages])
        """,
        worker=worker,
        now=NOW,
    )
    orders = host.service_bus("orders")
    details = {"message_id": "m", "subject": "new", "content_type": "a/b", "session_id": "s"}
    orders.send(ServiceBusMessage("good", application_properties={"n": 1}, **details))
    orders.send("bad")
    orders.send("later")
    first, *_ = host.drain()
    assert first.logs[0].getMessage() == str(
        ["good", *details.values(), {b"n": 1}, NOW.isoformat()]
    )
    assert [message.text for message in orders.messages] == ["later"]
    (dead,) = orders.dead_letters
    assert (dead.dead_letter_reason, dead.dead_letter_error_description) == (
        "Invalid",
        "No such product",
    )
    with pytest.raises(Exception, match="Failed to abandon"):
        host.invoke("settle", "twice")
    run = host.invoke("batch", [ServiceBusMessage(n, sequence_number=n) for n in (1, 2)])
    assert run.logs[0].getMessage() == "[('1', 1), ('2', 2)]"

    host.service_bus("chats").send(ServiceBusMessage("ann", session_id="ann"))
    host.drain()
    assert host.service_bus("chats").session_states == {"ann": b"seen"}
    with pytest.raises(Exception, match=r"No trigger .* holds the session 'bob'"):
        host.invoke("chat", ServiceBusMessage("bob", session_id="ann"))


def test_another_sdk_type_fails_by_name_at_load(start):
    declaration = {"type": "cosmosDB", "direction": "in", "name": "db", "databaseName": "shop"}
    declaration["properties"] = {"SupportsDeferredBinding": True}
    trigger = {"type": "httpTrigger", "direction": "in", "name": "req"}
    files = {
        "read/function.json": json.dumps({"bindings": [trigger, declaration]}),
        "read/__init__.py": "def main(req, db): ...",
    }
    with pytest.raises(FxhostError, match="does not support SDK types for cosmosDB"):
        start(None, files)
