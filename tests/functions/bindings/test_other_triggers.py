"""What a function sees of the triggers that have no store: only `invoke` fires them."""

import base64

import pytest

from fxhost import BindingError, Payload, PayloadError, events
from tests.functions.bindings.conftest import notes, seen

APP = """
@app.sql_trigger("changes", table_name="dbo.Orders", connection_string_setting="Sql")
def sql(changes: str):
    see(changes=json.loads(changes))

@app.mysql_trigger("changes", table_name="Orders", connection_string_setting="MySql")
def mysql(changes: func.MySqlRowList):
    see(changes=[dict(row) for row in changes])

def kafka_facts(e):
    return dict(body=e.get_body().decode(), key=e.key, offset=e.offset, partition=e.partition,
        topic=e.topic, time=e.timestamp, headers=e.headers)

@app.kafka_trigger("event", topic="clicks", broker_list="broker")
def kafka(event: func.KafkaEvent):
    see(**kafka_facts(event), same=event.offset)

@app.kafka_trigger("batch", topic="clicks", broker_list="broker", cardinality="many",
                   data_type="binary")
def kafka_batch(batch: List[func.KafkaEvent]):
    see(all=[kafka_facts(e) for e in batch])

@app.generic_trigger("body", type="rabbitMQTrigger", queueName="tasks")
@app.blob_output("copy", path="rabbit/{RoutingKey}-{DeliveryTag}", connection="")
def rabbit(body, copy: func.Out[str]):
    copy.set(body)

@app.generic_trigger("body", type="redisPubSubTrigger", channel="news.*")
def redis_channel(body):
    return body

@app.generic_trigger("body", type="redisListTrigger", key="todo")
def redis_list(body):
    return body

@app.generic_trigger("body", type="redisStreamTrigger", key="log")
def redis_stream(body):
    return body

@app.generic_trigger("body", type="redisListTrigger", key="todo", cardinality="many")
def redis_batch(body):
    pass

@app.generic_trigger("body", type="brandNewTrigger", cardinality="many")
def unknown_batch(body):
    pass

@app.generic_trigger("call", type="signalRTrigger", hubName="chat", category="messages",
                     event="say", parameterNames=["room", "text"])
@app.blob_output("log", path="rooms/{room}", connection="")
def signalr(call, log: func.Out[str]):
    log.set(call)
    return "heard"

@app.dapr_service_invocation_trigger("body", method_name="echo")
def dapr_call(body):
    return body

@app.dapr_binding_trigger("body", binding_name="cron")
def dapr_binding(body):
    return body

@app.dapr_topic_trigger("body", pub_sub_name="pubsub", topic="orders", route="orders")
def dapr_topic(body):
    return body

@app.mcp_tool_trigger("call", tool_name="save",
    tool_properties='[{"propertyName": "title", "propertyType": "string", "isRequired": true}]')
@app.blob_output("note", path="notes/{mcptoolargs.title}", connection="")
def mcp_tool(call, note: func.Out[str]):
    note.set(call)
    return "saved"

@app.mcp_resource_trigger("call", uri="notes://{title}/text", resource_name="notes")
@app.blob_input("note", path="notes/{title}", connection="")
def mcp_resource(call, note: str):
    return f"{json.loads(call)['uri']}: {note}"

@app.mcp_prompt_trigger("call", prompt_name="review",
                        prompt_arguments=[func.PromptArgument("code", required=True)])
def mcp_prompt(call: func.PromptInvocationContext):
    return f"Review {call.arguments['code']}"

@app.mcp_tool()
def add(a: int, b: int = 1) -> str:
    return str(a + b)

@app.generic_trigger("body", type="brandNewTrigger")
@app.blob_output("copy", path="new/{Region}-{sku}", connection="")
def unknown(body, copy: func.Out[str]):
    copy.set(body)
"""


def test_sql_and_mysql_changes(host):
    changes = [
        {"id": 1},
        events.SqlChange({"id": 2}, "Delete"),
        {"Operation": 1, "Item": {"id": 3}},
    ]
    assert seen(host.invoke("sql", changes))["changes"] == [
        {"Operation": 0, "Item": {"id": 1}},
        {"Operation": 2, "Item": {"id": 2}},
        {"Operation": 1, "Item": {"id": 3}},
    ]
    assert [c["Operation"] for c in seen(host.invoke("mysql", changes))["changes"]] == [0, 0, 0]


def test_kafka_event_arrives_in_its_envelope(host):
    event = events.KafkaEvent("v", key="k", offset=5, partition=2, headers={"h": "x"})
    facts = seen(host.invoke("kafka", event))
    assert Payload(facts.pop("body")).json()["Value"] == "v"
    assert facts == {
        "key": "k",
        "offset": 5,
        "same": 5,
        "partition": 2,
        "topic": "clicks",
        "time": "2030-01-02T03:04:05Z",
        "headers": [{"Key": "h", "Value": base64.b64encode(b"x").decode()}],
    }


def test_binary_kafka_batch_has_bare_values(host):
    batch = seen(host.invoke("kafka_batch", ["a", events.KafkaEvent("b", key="k")]))["all"]
    assert [(e["body"], e["key"], e["offset"], e["topic"]) for e in batch] == [
        ("a", None, 0, "clicks"),
        ("b", "k", 1, "clicks"),
    ]


def test_rabbitmq_message(host):
    host.invoke("rabbit", "a")
    host.invoke("rabbit", events.RabbitMQMessage("b", routing_key="urgent", delivery_tag=2))
    assert {path: blob.text for path, blob in host.blobs.items()} == {
        "rabbit/tasks-1": "a",
        "rabbit/urgent-2": "b",
    }


def returned(host, name, payload):
    return host.invoke(name, payload).outputs["$return"].json()


def test_redis_message_element_and_entry(host):
    assert returned(host, "redis_channel", events.RedisMessage("hi", channel="news.eu")) == {
        "SubscriptionChannel": "news.*",
        "Channel": "news.eu",
        "Message": "hi",
    }
    assert host.invoke("redis_list", "milk").return_value == "milk"
    entry = returned(host, "redis_stream", events.RedisMessage({"n": 1}, id="5-0"))
    assert entry == {"Id": "5-0", "Values": {"n": "1"}}


@pytest.mark.parametrize("name", ["redis_batch", "unknown_batch"])
def test_python_cannot_take_a_batch_of_a_type_that_has_no_converter(host, name):
    with pytest.raises(Exception, match="collection_string") as caught:
        host.invoke(name, ["a", "b"])
    assert 'cardinality="one"' in notes(caught)


def test_signalr_invocation(host):
    run = host.invoke("signalr", events.SignalRInvocation(["lobby", "hi"], user_id="ann"))
    call = host.blobs["rooms/lobby"].json()
    assert run.return_value == "heard"
    assert (call["Arguments"], call["UserId"], call["Hub"]) == (["lobby", "hi"], "ann", "chat")
    with pytest.raises(BindingError, match="2 parameterNames, and the call has 1"):
        host.invoke("signalr", "lobby")


def test_dapr_events(host):
    assert host.invoke("dapr_call", {"a": [1, 2]}).return_value == '{"a":[1,2]}'
    assert host.invoke("dapr_call", '"quoted"').return_value == "quoted"
    assert host.invoke("dapr_binding", events.DaprEvent()).return_value is None
    event = returned(host, "dapr_topic", {"n": 1})
    assert (event["data"], event["topic"], event["specversion"]) == ({"n": 1}, "orders", "1.0")
    assert returned(host, "dapr_topic", event) == event
    assert returned(host, "dapr_topic", events.CloudEvent(type="placed"))["type"] == "placed"


def test_mcp_tool_resource_and_prompt(host):
    assert host.invoke("mcp_tool", {"title": 7}).return_value == "saved"
    call = host.blobs["notes/7"].json()
    assert (call["name"], call["arguments"], call["sessionid"]) == (
        "save",
        {"title": 7},
        "session-1",
    )
    with pytest.raises(BindingError, match="required argument 'title'"):
        host.invoke("mcp_tool", events.McpToolCall())
    host.blobs["notes/a"] = "text"
    resource = host.invoke("mcp_resource", events.McpResource("notes://a/text"))
    assert resource.return_value == "notes://a/text: text"
    assert host.invoke("mcp_prompt", events.McpPrompt({"code": "x"})).return_value == "Review x"
    with pytest.raises(BindingError, match="required argument 'code'"):
        host.invoke("mcp_prompt")
    assert host.invoke("add", {"a": 2}).return_value == "3"


def test_any_other_trigger_takes_a_payload_and_metadata(host):
    host.invoke("unknown", {"sku": "A"}, metadata={"Region": "eu"})
    assert host.blobs["new/eu-A"].json() == {"sku": "A"}


@pytest.mark.parametrize(
    ("name", "payload", "message"),
    [
        ("sql", events.SqlChange({}, "upsert"), "not one of insert, update, delete"),
        ("redis_stream", "text", "an entry's fields"),
        ("mcp_tool", "text", "arguments by name"),
        ("mcp_resource", "files://a", "does not match"),
    ],
)
def test_a_payload_of_the_wrong_shape_is_the_tests_error(host, name, payload, message):
    with pytest.raises(PayloadError, match=message):
        host.invoke(name, payload, raise_errors=False)
