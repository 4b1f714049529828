"""Event Grid, in its own schema and in CloudEvents."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from fxhost._bindings.common import json_data, stamp, warn_of_lost_values
from fxhost._errors import BindingError
from fxhost._ids import new_guid
from fxhost._invoke.binding_type import Bound, Signal
from fxhost._invoke.values import Json, Output
from fxhost._payload import brief
from fxhost.events import CloudEvent, EventGridEvent

_OWN_SCHEMA = ("id", "subject", "eventType", "dataVersion")
_CLOUD_SCHEMA = ("id", "source", "type", "specversion")


class Posted(NamedTuple):
    """An event exactly as it came over the wire."""

    document: Mapping[str, Any]


def wrap(payload: object = None) -> Posted | EventGridEvent:
    """A plain payload is a whole event if it looks like one, and otherwise the event's data."""
    data = json_data(payload)
    if isinstance(data, Mapping) and ("eventType" in data or "specversion" in data):
        return Posted(data)
    return EventGridEvent(data)


def deliver(trigger: Bound, event: EventGridEvent | CloudEvent | Posted) -> Signal:
    if isinstance(event, Posted):
        document = event.document
    elif isinstance(event, CloudEvent):
        document = cloud_document(trigger, event)
    else:
        document = {
            "id": event.id or new_guid(),
            "topic": event.topic,
            "subject": event.subject,
            "eventType": event.event_type,
            "eventTime": stamp(trigger.time(event.event_time)),
            "data": event.data,
            "dataVersion": event.data_version,
            "metadataVersion": "1",
        }
    data = document.get("data")
    return Signal(
        Json(document), {"data": data if isinstance(data, Mapping | None) else Json(data)}
    )


def cloud_document(trigger: Bound, event: CloudEvent) -> dict[str, Any]:
    return {
        "specversion": "1.0",
        "id": event.id or new_guid(),
        "source": event.source,
        "type": event.type,
        "time": stamp(trigger.time(event.time)),
        **({"subject": event.subject} if event.subject else {}),
        "datacontenttype": "application/json",
        "data": event.data,
        **event.extensions,
    }


def write(bound: Bound, output: Output) -> None:
    """Check the events. They go no further, for subscriptions are no part of an app."""
    if "://" in str(bound.binding.get("topicEndpointUri")):
        raise BindingError("Its topicEndpointUri must name the app setting that holds the URL.")
    warn_of_lost_values(bound, output)
    events = output.objects()
    needed = _CLOUD_SCHEMA if events and "specversion" in events[0] else _OWN_SCHEMA
    for event in events:
        present = {key.lower() for key, value in event.items() if value is not None}
        if missing := [key for key in needed if key.lower() not in present]:
            raise BindingError(f"The event {brief(event)} has no {' or '.join(missing)}.")
