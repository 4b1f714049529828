"""Kafka, RabbitMQ and Redis, whose triggers a test fires by hand."""

import base64
from collections.abc import Mapping
from dataclasses import replace

from fxhost._bindings.common import as_batch, json_data, stamp
from fxhost._invoke.binding_type import Bound, PayloadError, Signal
from fxhost._invoke.values import Json, compact, printed
from fxhost._payload import Payload
from fxhost.events import KafkaEvent, RabbitMQMessage, RedisMessage


def complete_kafka(trigger: Bound, event: KafkaEvent, position: int) -> KafkaEvent:
    offset = position if event.offset is None else event.offset
    return replace(event, offset=offset, topic=event.topic or trigger.text("topic"))


def deliver_kafka(trigger: Bound, event: KafkaEvent) -> Signal:
    values = {
        "Offset": event.offset,
        "Partition": event.partition,
        "Topic": event.topic,
        "Timestamp": stamp(trigger.time(event.timestamp)),
        "Headers": [{"Key": k, "Value": _base64(Payload(v))} for k, v in event.headers.items()],
        "Key": event.key,
        "LeaderEpoch": 0,
        "IsPartitionEOF": False,
    }
    value = trigger.shape(event)
    return Signal(
        value if isinstance(value, bytes) else compact({**values, "Value": value}), values
    )


def deliver_kafka_batch(trigger: Bound, events: list[KafkaEvent]) -> Signal:
    data, values = as_batch(trigger, [deliver_kafka(trigger, event) for event in events], "Offset")
    return Signal(data, {**values, **{k: Json(values[k]) for k in ("KeyArray", "TimestampArray")}})


def deliver_rabbitmq(trigger: Bound, message: RabbitMQMessage) -> Signal:
    values = {
        "ConsumerTag": "amq.ctag-fxhost",
        "Exchange": message.exchange,
        "RoutingKey": message.routing_key or trigger.text("queueName"),
        "DeliveryTag": message.delivery_tag,
        "Redelivered": message.redelivered,
        "BasicProperties": message.properties,
        "Body": Json(_base64(message)),
    }
    return Signal(trigger.shape(message), values)


def deliver_redis_message(trigger: Bound, message: RedisMessage) -> Signal:
    subscribed = trigger.text("channel")
    values = {
        "SubscriptionChannel": subscribed,
        "Channel": message.channel or subscribed,
        "Message": message.text,
    }
    return Signal(trigger.shape(compact(values)), values)


def deliver_redis_element(trigger: Bound, element: RedisMessage) -> Signal:
    value = element.bytes.decode(errors="replace")
    return Signal(trigger.shape(element), {"Key": trigger.text("key"), "Value": value})


def complete_redis_entry(trigger: Bound, entry: RedisMessage, position: int) -> RedisMessage:
    fields = json_data(entry) or {}
    if not isinstance(fields, Mapping):
        raise PayloadError(f"The {trigger} takes an entry's fields, as a JSON object.")
    id = entry.id or f"{int(trigger.clock.now.timestamp() * 1000)}-{position}"
    return RedisMessage({"Id": id, "Values": {name: printed(v) for name, v in fields.items()}})


def deliver_redis_entry(trigger: Bound, entry: RedisMessage) -> Signal:
    return Signal(trigger.shape(entry), {"Key": trigger.text("key"), **entry.body})


def deliver_redis_batch(trigger: Bound, items: list[RedisMessage]) -> Signal:
    values = {"Key": trigger.text("key"), "Count": len(items)}
    return Signal([trigger.shape(item) for item in items], values)


def _base64(payload: Payload) -> str:
    return base64.b64encode(payload.bytes).decode()
