"""Event Hubs."""

from dataclasses import replace

from fxhost._app.connections import connection_parts
from fxhost._bindings.common import as_batch, zoneless
from fxhost._invoke.binding_type import Bound, Signal
from fxhost._invoke.values import Output
from fxhost.events import EventHubEvent


def name(bound: Bound) -> str:
    """Return the hub. A connection string that names one beats the binding."""
    connection = connection_parts(bound.accounts.setting(bound.connection))
    return connection.get("entitypath") or bound.text("eventHubName") or bound.text("path")


def consumer_group(trigger: Bound) -> str:
    return trigger.text("consumerGroup") or "$Default"


def complete(trigger: Bound, event: EventHubEvent, position: int) -> EventHubEvent:
    number = position if event.sequence_number is None else event.sequence_number
    return replace(
        event,
        sequence_number=number,
        offset=number * 512 if event.offset is None else event.offset,
        enqueued_time=trigger.time(event.enqueued_time),
    )


def deliver(trigger: Bound, event: EventHubEvent) -> Signal:
    data, values = _single(trigger, event)
    return Signal(data, {**values, **_partition(trigger)})


def deliver_many(trigger: Bound, events: list[EventHubEvent]) -> Signal:
    data, values = as_batch(trigger, [_single(trigger, e) for e in events], "SequenceNumber")
    return Signal(data, {**values, **_partition(trigger)})


def write(bound: Bound, output: Output) -> None:
    hubs, hub = bound.account.event_hubs, name(bound)
    for body in output.bodies():
        hubs.send(hub, EventHubEvent(body))


def _single(trigger: Bound, event: EventHubEvent) -> Signal:
    position = {
        "SequenceNumber": event.sequence_number,
        "Offset": event.offset,
        "PartitionKey": event.partition_key,
        "EnqueuedTimeUtc": zoneless(trigger.time(event.enqueued_time)),
    }
    values = {
        **position,
        "Offset": str(event.offset),
        "Properties": event.properties,
        "SystemProperties": {**event.system_properties, **position},
    }
    return Signal(trigger.shape(event), values)


def _partition(trigger: Bound) -> dict[str, object]:
    context = {
        "FullyQualifiedNamespace": f"{trigger.account.name}.servicebus.windows.net",
        "EventHubName": name(trigger),
        "ConsumerGroup": consumer_group(trigger),
        "PartitionId": "0",
    }
    return {"PartitionContext": context, "TriggerPartitionContext": context}
