"""What sets a function off: one small value for each kind of trigger.

Give one to `host.invoke`, naming only what the test cares about. A `body` is text, bytes or JSON
data. Ids, times and names that are left out are filled in from the clock and the binding.
"""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime
from typing import Any, Literal

from fxhost._payload import Payload

__all__ = [
    "Blob",
    "CloudEvent",
    "CosmosChanges",
    "DaprEvent",
    "EventGridEvent",
    "EventHubEvent",
    "KafkaEvent",
    "McpPrompt",
    "McpResource",
    "McpToolCall",
    "QueueMessage",
    "RabbitMQMessage",
    "RedisMessage",
    "ServiceBusMessage",
    "SignalRInvocation",
    "SqlChange",
    "Timer",
    "Warmup",
]


@dataclass(frozen=True, kw_only=True)
class Timer:
    """One occurrence of a timer's schedule."""

    past_due: bool = False
    last: datetime | None = None
    """The run before this one. `None` is the first run ever."""
    next: datetime | None = None
    """The occurrence that is being fired."""


@dataclass(frozen=True)
class Warmup:
    """A new instance is about to take traffic."""


@dataclass(frozen=True, repr=False)
class QueueMessage(Payload):
    """A message of a storage queue."""

    _: KW_ONLY
    id: str = ""
    dequeue_count: int = 1
    insertion_time: datetime | None = field(default=None, repr=False)
    expiration_time: datetime | None = field(default=None, repr=False)
    time_next_visible: datetime | None = field(default=None, repr=False)
    pop_receipt: str = field(default="", repr=False)
    reason: str | None = None
    """In a poison queue, why the message is there."""


@dataclass(frozen=True, repr=False)
class Blob(Payload):
    """A blob. With a `path` and no body, it stands for the one that is stored there."""

    body: Any = None
    _: KW_ONLY
    path: str = ""
    """`container/name`."""
    content_type: str = "application/octet-stream"
    metadata: Mapping[str, str] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    """Its other content settings, such as `Cache-Control`."""
    etag: str = field(default="", repr=False)
    created_on: datetime | None = field(default=None, repr=False)
    last_modified: datetime | None = field(default=None, repr=False)


@dataclass(frozen=True, repr=False)
class ServiceBusMessage(Payload):
    """A message of a Service Bus queue or subscription."""

    _: KW_ONLY
    message_id: str = ""
    application_properties: Mapping[str, Any] = field(default_factory=dict)
    content_type: str | None = None
    correlation_id: str | None = None
    subject: str | None = None
    to: str | None = None
    reply_to: str | None = None
    session_id: str | None = None
    reply_to_session_id: str | None = None
    partition_key: str | None = None
    scheduled_enqueue_time: datetime | None = None
    """When sent, the message stays hidden until then."""
    delivery_count: int = 1
    sequence_number: int | None = None
    enqueued_time: datetime | None = field(default=None, repr=False)
    lock_token: str = field(default="", repr=False)
    dead_letter_source: str | None = None
    dead_letter_reason: str | None = None
    dead_letter_error_description: str | None = None


@dataclass(frozen=True, repr=False)
class EventHubEvent(Payload):
    """An event of an event hub or an IoT hub."""

    _: KW_ONLY
    partition_key: str | None = None
    properties: Mapping[str, Any] = field(default_factory=dict)
    system_properties: Mapping[str, Any] = field(default_factory=dict)
    """The broker's annotations, such as `iothub-connection-device-id`."""
    sequence_number: int | None = None
    offset: int | None = None
    enqueued_time: datetime | None = field(default=None, repr=False)


@dataclass(frozen=True)
class EventGridEvent:
    """An event in Event Grid's own schema."""

    data: Any = None
    _: KW_ONLY
    event_type: str = "Test.Event"
    subject: str = "test"
    topic: str = "/subscriptions/test/resourceGroups/test/providers/Microsoft.EventGrid/topics/test"
    id: str = ""
    event_time: datetime | None = None
    data_version: str = "1.0"


@dataclass(frozen=True)
class CloudEvent:
    """An event in the CloudEvents schema, from Event Grid or a Dapr topic."""

    data: Any = None
    _: KW_ONLY
    type: str = "Test.Event"
    source: str = "/test"
    subject: str | None = None
    id: str = ""
    time: datetime | None = None
    extensions: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class CosmosChanges:
    """A batch from the change feed of a Cosmos DB container."""

    documents: Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class SqlChange:
    """A change to one row of a SQL or MySQL table. MySQL reports every change as an update."""

    item: Mapping[str, Any]
    operation: Literal["insert", "update", "delete"] = "insert"


@dataclass(frozen=True, repr=False)
class KafkaEvent(Payload):
    """A Kafka record. Its body is the record's value."""

    _: KW_ONLY
    key: str | None = None
    topic: str = ""
    partition: int = 0
    offset: int | None = None
    timestamp: datetime | None = None
    headers: Mapping[str, str | bytes] = field(default_factory=dict)


@dataclass(frozen=True, repr=False)
class RabbitMQMessage(Payload):
    """A message of a RabbitMQ queue."""

    _: KW_ONLY
    exchange: str = ""
    routing_key: str = ""
    delivery_tag: int = 1
    redelivered: bool = False
    properties: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, repr=False)
class RedisMessage(Payload):
    """A published message, a list's element, or a stream's entry, whose body is its fields."""

    _: KW_ONLY
    channel: str = ""
    id: str = ""
    """Of a stream's entry."""


@dataclass(frozen=True)
class SignalRInvocation:
    """A client's call to a hub."""

    arguments: Sequence[Any] = ()
    _: KW_ONLY
    connection_id: str = "connection-1"
    user_id: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    query: Mapping[str, str] = field(default_factory=dict)
    claims: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, repr=False)
class DaprEvent(Payload):
    """A call from the Dapr sidecar. A topic's function gets it inside a CloudEvent."""


@dataclass(frozen=True)
class McpToolCall:
    """An MCP client calls a tool."""

    arguments: Mapping[str, Any] = field(default_factory=dict)
    _: KW_ONLY
    session_id: str = "session-1"
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class McpPrompt:
    """An MCP client asks for a prompt."""

    arguments: Mapping[str, str] = field(default_factory=dict)
    _: KW_ONLY
    session_id: str = "session-1"
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class McpResource:
    """An MCP client reads a resource."""

    uri: str = ""
    _: KW_ONLY
    session_id: str = "session-1"
    headers: Mapping[str, str] = field(default_factory=dict)
