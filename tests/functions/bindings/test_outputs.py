"""Outputs to the stores, and the expressions in their paths."""

import json
import re

import pytest

from fxhost import AppWarning, BindingError, events
from tests.functions.bindings.conftest import NOW, notes, texts

APP = """
def value(msg):
    return eval(msg.get_body())

@when("out-1")
@app.queue_output("out", queue_name="Sink", connection="")
def to_queue(msg: func.QueueMessage, out: func.Out[List[str]]):
    out.set(value(msg))

@when("out-2")
@app.blob_output("$return", path="sink/returned", connection="")
@app.queue_output("out", queue_name="sink", connection="")
def to_both(msg: func.QueueMessage, out: func.Out[str]):
    out.set(value(msg))
    if value(msg) == "fail":
        raise ValueError("after setting")
    return b"\\xff"

@when("out-3")
@app.service_bus_queue_output("out", queue_name="sink", connection="Bus")
def to_bus(msg: func.QueueMessage, out: func.Out[str]):
    out.set(value(msg))

@when("out-4")
@app.event_hub_output("out", event_hub_name="sink", connection="Hub")
def to_hub(msg: func.QueueMessage, out: func.Out[str]):
    out.set(value(msg))

@when("out-5")
@app.table_output("out", connection="", table_name="Sink", partition_key="default")
def to_table(msg: func.QueueMessage, out: func.Out[str]):
    out.set(json.dumps(value(msg)))

@when("out-6")
@app.cosmos_db_output("out", connection="Db", database_name="shop", container_name="sink",
                      partition_key="/tenant")
def to_cosmos(msg: func.QueueMessage, out: func.Out[func.DocumentList]):
    out.set([func.Document(each) for each in value(msg)])

@when("out-v3")
@app.cosmos_db_output_v3("out", connection_string_setting="Db", database_name="shop",
                         collection_name="old")
def to_old_cosmos(msg: func.QueueMessage, out: func.Out[func.Document]):
    out.set(func.Document(value(msg)))

@when("out-dynamic")
@app.queue_output("$return", queue_name="region-{region}", connection="Regions")
def to_region(msg: func.QueueMessage):
    return "a"

@when("out-7")
@app.event_grid_output("out", topic_endpoint_uri="Uri", topic_key_setting="Key")
def to_grid(msg: func.QueueMessage, out: func.Out[func.EventGridOutputEvent]):
    out.set(value(msg))

@when("out-8")
@app.sql_output("row", command_text="dbo.T", connection_string_setting="Sql")
@app.generic_output_binding("out", type="brandNew")
def to_others(msg: func.QueueMessage, row: func.Out[func.SqlRow], out: func.Out[str]):
    row.set(func.SqlRow({"n": 1}))
    out.set(value(msg))

@when("out-unstored")
@app.generic_output_binding("out", type="brandNew", source="{url}")
def to_unstored(msg: func.QueueMessage, out: func.Out[str]):
    out.set("a")

@app.generic_trigger("body", type="brandNewTrigger")
@app.blob_output("blob", path="sink/spread", connection="")
@app.queue_output("out", queue_name="sink", connection="")
def spread(body, blob: func.Out[str], out: func.Out[str]):
    return json.loads(body)

@when("out-9")
@app.blob_output("out", connection="",
    path="%ARCHIVE%/{Customer.Address.city}/{DateTime:yyyy/MM/dd}/{sys.methodname}-{{{n}}}")
@app.blob_output("unique", path="ids/{DateTime}_{rand-guid}_{sys.randguid:N}", connection="")
def expressions(msg: func.QueueMessage, out: func.Out[str], unique: func.Out[str]):
    out.set("a")
    unique.set("b")

@app.route("files/{folder}", methods=["POST"])
@app.blob_output("out", path="web/{folder}/{page}/{Query.page}/{title}/{Headers.x-user}",
                 connection="")
def web(req: func.HttpRequest, out: func.Out[str]):
    out.set("a")
    return "done"

@app.blob_trigger("blob", path="inbox/{name}.{ext}", connection="")
@app.blob_output("out", path="copies/{ext}/{name}", connection="")
def captured(blob: func.InputStream, out: func.Out[bytes]):
    out.set(blob.read())

@app.event_grid_trigger("event")
@app.blob_output("out", path="grid/{data.file}", connection="")
@app.blob_output("lost", path="grid/{subject}", connection="")
@app.blob_output("empty", path="grid/{data}.txt", connection="")
@app.queue_output("unknown", queue_name="%MISSING%", connection="")
def grid(event, out: func.Out[str], lost: func.Out[str], empty: func.Out[str],
         unknown: func.Out[str]):
    locals()[event.subject].set("a")
"""

OPTIONS = {"settings": {"ARCHIVE": "archive", "Regions": "AccountName=regions"}}


def send(host, function, value, **options):
    return host.invoke(function, value if isinstance(value, Code) else repr(value), **options)


class Code(str):
    """An expression for the function to evaluate."""


@pytest.mark.parametrize(
    ("value", "messages"),
    [
        ("plain", ["plain"]),
        ("", [""]),
        (None, []),
        ([], []),
        (["a", '{"b": 1}'], ["a", '{"b": 1}']),
        (b'["never", "split"]', ['["never", "split"]']),
        ('{"é":[1]}', ['{\n  "é": [\n    1\n  ]\n}']),
        (' ["a", {"b": 1}, [2], 1.0, true] ', ["a", '{\n  "b": 1\n}', "[\n  2\n]", "1", "True"]),
        (Code("func.QueueMessage(body='a')"), ['{\n  "id": null,\n  "body": "a"\n}']),
    ],
)
def test_an_output_is_split_and_printed_as_azure_does(host, value, messages):
    send(host, "to_queue", value)
    assert texts(host.queue("sink").messages) == messages


@pytest.mark.parametrize(
    ("sent", "received"),
    [
        ("2024-01-19T12:50:41.250940Z", "2024-01-19T12:50:41.25094Z"),
        ("2024-01-19T12:50:41.000", "2024-01-19T12:50:41"),
        ("2024-01-19T00:50:40+02:00", "2024-01-18T22:50:40+00:00"),
        *[
            (same, same)
            for same in ("2024-01-19", "2024-13-19T12:50:41.0Z", "a2024-01-19T12:50:41")
        ],
    ],
)
def test_a_date_in_json_text_is_rewritten_as_json_net_does(host, sent, received):
    send(host, "to_queue", json.dumps({"at": [sent]}))
    send(host, "to_queue", json.dumps({"at": [sent]}).encode())
    assert [m.json()["at"] for m in host.queue("sink").messages] == [[received], [sent]]


def test_a_table_output_stores_a_date_as_one_and_refuses_it_as_a_key(host):
    send(host, "to_table", {"RowKey": "1", "at": NOW.isoformat()})
    assert host.table("Sink").items[0]["at"] == NOW
    with pytest.raises(BindingError, match="rewrites it as '01/02/2030 03:04:05'"):
        send(host, "to_table", {"RowKey": NOW.isoformat()})


def test_a_date_in_a_body_reaches_an_expression_in_the_form_of_dotnet(host):
    at = NOW.isoformat()
    host.invoke("expressions", {"customer": {"address": {"city": at}}, "n": at})
    assert "archive/01/02/2030 03:04:05/2030/01/02/expressions-{01/02/2030 03:04:05}" in host.blobs


def test_text_in_brackets_must_be_json(host):
    with pytest.raises(BindingError, match=r"queue output 'out' of 'to_queue' .* parses text in"):
        send(host, "to_queue", "[INFO] done [ok]")


def test_a_dict_on_a_queue_output_loses_its_values(host):
    with pytest.warns(AppWarning, match=r"was set to a dict.*loses the values"):
        run = send(host, "to_queue", {"sku": "A", "n": 1})
    assert texts(host.queue("sink").messages) == ["sku", "n"]
    assert run.outputs["out"].text == '["sku", "n"]'


def test_a_dict_survives_on_an_output_annotated_as_text(host):
    send(host, "to_both", {"sku": "A"})
    assert host.queue("sink").messages[0].json() == {"sku": "A"}


def test_outputs_and_the_return_value_are_captured_and_committed(host):
    run = send(host, "to_both", '{"n": 1}')
    assert run.outputs.keys() == {"out", "$return"}
    assert (run.outputs["out"].json(), run.outputs["$return"].bytes) == ({"n": 1}, b"\xff")
    assert run.return_value == host.blobs["sink/returned"].bytes == b"\xff"
    assert host.queue("sink").messages[0].json() == {"n": 1}


def test_a_failed_function_commits_nothing(host):
    run = send(host, "to_both", "fail", raise_errors=False)
    assert (run.succeeded, run.outputs, run.return_value) == (False, {}, None)
    assert (host.queue("sink").messages, list(host.blobs)) == ([], [])


def test_a_failing_output_fails_the_invocation_and_the_others_stay_written(host):
    assert send(host, "to_both", Code("'a' * 49152")).succeeded
    del host.blobs["sink/returned"]
    with pytest.raises(BindingError, match="65,540 bytes on the wire"):
        send(host, "to_both", Code("'a' * 49153"))
    assert list(host.blobs) == ["sink/returned"]


def test_service_bus_output(host):
    send(host, "to_bus", '["a", "b"]')
    with pytest.warns(AppWarning, match="set to bytes"):
        send(host, "to_bus", b"lost")
    assert texts(host.service_bus("sink").messages) == ["a", "b", "System.Byte[]"]
    with pytest.raises(BindingError, match="allows 262,144"):
        send(host, "to_bus", Code("'a' * 262145"))


def test_event_hub_output(host):
    send(host, "to_hub", ["a", "b"])
    send(host, "to_hub", b"\xff")
    sent = host.event_hub("sink").messages
    assert [(e.bytes, e.sequence_number) for e in sent] == [(b"a", 0), (b"b", 1), (b"\xff", 2)]
    with pytest.raises(BindingError, match="allows 1,048,576"):
        send(host, "to_hub", Code("'a' * 1048577"))


def test_table_output_inserts_unless_it_has_an_etag(host):
    send(
        host,
        "to_table",
        [{"rowkey": 1, "n": 1, "tags": ["x"]}, {"PartitionKey": "a", "RowKey": "2"}],
    )
    assert host.table("Sink").items == [
        {"PartitionKey": "a", "RowKey": "2"},
        {"PartitionKey": "default", "RowKey": "1", "n": 1, "tags": '[\n  "x"\n]'},
    ]
    send(host, "to_table", {"RowKey": "1", "ETag": "*", "n": 2})
    assert host.table("Sink").items[1] == {"PartitionKey": "default", "RowKey": "1", "n": 2}
    for item, message in [
        ({"RowKey": "1"}, "already in 'Sink'"),
        ({"RowKey": "1", "ETag": "stale"}, "another ETag"),
        ({"n": 1}, "needs a RowKey"),
        ({"RowKey": "a/b"}, "not a valid RowKey"),
        ({"RowKey": "4", "first name": "Ann"}, "not a valid property name"),
        ("text", "must be a JSON object"),
        (Code("dict(RowKey='3', text='a' * 32769)"), "over 64 KiB"),
    ]:
        with pytest.raises(BindingError, match=message):
            send(host, "to_table", item)


def test_cosmos_output_upserts_within_a_partition(host):
    send(host, "to_cosmos", [{"id": "1", "tenant": "eu"}, {"id": "1", "tenant": "us"}])
    send(host, "to_cosmos", [{"id": "1", "tenant": "us", "n": 2}])
    assert host.cosmos("shop", "sink").items == [
        {"id": "1", "tenant": "eu"},
        {"id": "1", "tenant": "us", "n": 2},
    ]
    with pytest.raises(BindingError, match="needs an 'id' that is text"):
        send(host, "to_cosmos", [{"id": 1}])
    with pytest.raises(BindingError, match="over the 2 MB"):
        send(host, "to_cosmos", Code("[dict(id='1', text='a' * 2**21)]"))


def test_only_the_old_cosmos_extension_makes_up_an_id(host):
    send(host, "to_old_cosmos", {"n": 1})
    assert host.cosmos("shop", "old").items[0].keys() == {"n", "id"}
    with pytest.raises(BindingError, match="needs an 'id'"):
        send(host, "to_cosmos", [{"n": 1}])


def test_a_queue_that_an_expression_names_is_found_on_its_account(host):
    queue = host.queue("region-eu")
    queue.send("first")
    host.invoke("to_region", {"region": "EU"})
    assert texts(queue.messages) == ["first", "a"]
    assert len(host.account("Regions").queue("region-eu").messages) == 2


def test_event_grid_output_must_be_events(host):
    event = "id='1', data={}, subject='s', event_type='t', event_time=None, data_version='1'"
    run = send(host, "to_grid", Code(f"func.EventGridOutputEvent({event})"))
    assert run.outputs["out"].json()["eventType"] == "t"
    cloud_event = {"specversion": "1.0", "id": "1", "source": "/s", "type": "t"}
    assert send(host, "to_grid", json.dumps(cloud_event)).succeeded
    with pytest.raises(BindingError, match="has no subject or eventType or dataVersion"):
        send(host, "to_grid", '{"id": "1"}')
    with pytest.warns(AppWarning, match="set to a dict"), pytest.raises(BindingError):
        send(host, "to_grid", cloud_event)


def test_an_output_with_no_store_is_captured(host):
    for value in ({"a": 1}, [1], 5, 1.5):
        run = send(host, "to_others", value)
        assert (run.outputs["out"].json(), run.outputs["row"].json()) == (value, [{"n": 1}])


def test_an_output_with_no_store_still_needs_its_expressions(host):
    assert host.invoke("to_unstored", {"url": "a"}).succeeded
    with pytest.raises(BindingError, match=r"does not supply \{url\}"):
        host.invoke("to_unstored", {"uri": "a"})


def test_a_returned_object_is_spread_over_the_outputs(host):
    run = host.invoke("spread", {"blob": {"a": 1}, "out": "text", "other": 1})
    assert host.blobs["sink/spread"].text == '{"a":1}'
    assert texts(host.queue("sink").messages) == ["text"]
    assert run.return_value["other"] == 1


def test_expressions_take_settings_json_and_built_ins(host):
    host.invoke("expressions", {"customer": {"address": {"City": "Oslo"}}, "n": 1.0})
    archived, unique = host.blobs
    assert archived == "archive/Oslo/2030/01/02/expressions-{1}"
    assert re.fullmatch(r"ids/2030-01-02T03-04-05Z_[-0-9a-f]{36}_[0-9a-f]{32}", unique)


def test_expressions_take_the_route_query_body_and_headers(host):
    host.http.post("/api/files/a?page=2", json={"title": "t"}, headers={"X-User": "ann"})
    assert list(host.blobs) == ["web/a/2/2/t/ann"]
    assert host.invocations[0].outputs["$return"].text == "done"


def test_expressions_take_the_greedy_captures_of_a_blob_path(host):
    host.invoke("captured", events.Blob("a", path="inbox/a/b.tar.gz"))
    assert host.blobs["copies/gz/a/b.tar"].text == "a"


def test_an_unresolved_expression_lists_the_names_that_were_available(host):
    with pytest.raises(BindingError, match=r"does not supply \{Customer.Address.city\}") as caught:
        host.invoke("expressions", {"product": "A", "customer": None})
    assert "DequeueCount, ExpirationTime, Id" in str(caught.value)
    assert "product, QueueTrigger" in str(caught.value)
    with pytest.raises(
        BindingError, match=r"'Customer' has no property 'Address'.*Choose from: name"
    ):
        host.invoke("expressions", {"customer": {"name": "Ann"}})


def test_an_output_shows_the_faults_of_its_path_only_when_it_is_set(host):
    def set_output(name):
        return host.invoke("grid", events.EventGridEvent({"file": "a"}, subject=name))

    assert set_output("out").succeeded
    with pytest.raises(BindingError, match=r"does not supply \{subject\}. Available: data, "):
        set_output("lost")
    with pytest.raises(BindingError, match="Add the app setting 'MISSING'"):
        set_output("unknown")
    with pytest.warns(AppWarning, match=r"uses \{data\}.*puts nothing there"):
        set_output("empty")
    assert list(host.blobs) == ["grid/.txt", "grid/a"]


def test_a_connection_string_in_place_of_its_setting_fails_and_is_not_shown(start):
    host = start("""
        @app.timer_trigger("timer", schedule="0 0 0 * * *")
        @app.queue_output("$return", queue_name="jobs", connection="AccountName=a;AccountKey=k3y")
        def send(timer):
            return "a"
    """)
    with pytest.raises(BindingError, match="is a connection string") as caught:
        host.invoke("send")
    assert "k3y" not in str(caught.value)


def test_every_failing_output_is_reported(start):
    host = start(
        """
        @app.timer_trigger("timer", schedule="0 0 0 * * *")
        @app.queue_output("one", queue_name="%NAME%", connection="")
        @app.blob_output("two", path="no-name", connection="")
        def both(timer, one: func.Out[str], two: func.Out[str]):
            one.set("a")
            two.set("b")
    """,
        settings={"NAME": "Not_A_Queue"},
    )
    with pytest.raises(BindingError) as caught:
        host.invoke("both")
    report = f"{caught.value} {notes(caught)}"
    assert "'%NAME%' is not a valid queue name" in report
    assert "'no-name' is not a blob's path" in report
