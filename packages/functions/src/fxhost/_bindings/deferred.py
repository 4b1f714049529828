"""What the host sends to a parameter that has an SDK type, such as `BlobClient`."""

import json
from uuid import UUID

from fxhost import _rpc as rpc
from fxhost._app.connections import UNSET, is_connection_string
from fxhost._bindings import amqp, blobs
from fxhost._invoke.binding_type import Bound
from fxhost._stores.service_bus import LOCK_DURATION
from fxhost.events import Blob, EventHubEvent, ServiceBusMessage

_BINARY = "application/octet-stream"


def blob(bound: Bound, event: Blob | None) -> rpc.ModelBindingData:
    container, _, name = (event.path if event else blobs.path_of(bound)).partition("/")
    setting = bound.settings.connection(bound.connection)
    is_set = is_connection_string(setting) if isinstance(setting, str) else bool(setting)
    content = {
        "Connection": bound.connection if is_set else UNSET + bound.account.name,
        "ContainerName": container,
        "BlobName": name or None,
    }
    return _model("AzureStorageBlobs", "application/json", json.dumps(content).encode())


def service_bus(bound: Bound, message: ServiceBusMessage) -> rpc.ModelBindingData:
    token = UUID(message.lock_token)
    dead_letter = {
        "DeadLetterReason": message.dead_letter_reason,
        "DeadLetterErrorDescription": message.dead_letter_error_description,
    }
    encoded = amqp.message(
        message.bytes,
        header=[None, None, None, None, amqp.Unsigned(message.delivery_count)],
        delivery_annotations={"x-opt-lock-token": token},
        annotations={
            "x-opt-enqueued-time": bound.time(message.enqueued_time),
            "x-opt-sequence-number": message.sequence_number,
            "x-opt-locked-until": bound.clock.after(LOCK_DURATION),
            "x-opt-partition-key": message.partition_key,
            "x-opt-scheduled-enqueue-time": message.scheduled_enqueue_time,
            "x-opt-deadletter-source": message.dead_letter_source,
        },
        properties=[
            message.message_id,
            None,  # user-id
            message.to,
            message.subject,
            message.reply_to,
            message.correlation_id,
            message.content_type and amqp.Symbol(message.content_type),
            *[None] * 3,  # content-encoding, absolute-expiry-time, creation-time
            message.session_id,
            None,  # group-sequence
            message.reply_to_session_id,
        ],
        application_properties={
            **message.application_properties,
            **{name: value for name, value in dead_letter.items() if value},
        },
    )
    return _model("AzureServiceBusReceivedMessage", _BINARY, token.bytes_le + encoded)


def event_hub(bound: Bound, event: EventHubEvent) -> rpc.ModelBindingData:
    annotations = {
        "x-opt-sequence-number": event.sequence_number,
        "x-opt-offset": str(event.offset),
        "x-opt-enqueued-time": bound.time(event.enqueued_time),
        "x-opt-partition-key": event.partition_key,
        **event.system_properties,
    }
    encoded = amqp.message(
        event.bytes, annotations=annotations, application_properties=event.properties
    )
    return _model("AzureEventHubsEventData", _BINARY, encoded)


def _model(source: str, content_type: str, content: bytes) -> rpc.ModelBindingData:
    return rpc.ModelBindingData(
        version="1.0", source=source, content_type=content_type, content=content
    )
