"""Service Bus."""

from dataclasses import replace
from datetime import timedelta
from itertools import pairwise

from fxhost._bindings.common import as_batch, zoneless
from fxhost._errors import BindingError
from fxhost._ids import new_guid
from fxhost._invoke.binding_type import Bound, Signal
from fxhost._invoke.values import Output
from fxhost._stores.service_bus import entity_path
from fxhost.events import ServiceBusMessage

TIME_TO_LIVE = timedelta(days=14)

_HANDLES: dict[str, object] = {
    name: {} for name in ("MessageReceiver", "MessageSession", "MessageActions", "SessionActions")
} | {"ReceiveActions": {}, "Client": {}}


def name(bound: Bound) -> str:
    """Return the queue or the topic."""
    return bound.text("queueName") or bound.text("topicName") or bound.text("queueOrTopicName")


def path(trigger: Bound) -> str:
    return entity_path(name(trigger), trigger.text("subscriptionName"))


def check(trigger: Bound) -> None:
    is_subscription = trigger.text("topicName") and trigger.text("subscriptionName")
    if not (trigger.text("queueName") or is_subscription):
        raise BindingError("It needs a queueName, or a topicName and a subscriptionName.")


def complete(trigger: Bound, message: ServiceBusMessage, position: int) -> ServiceBusMessage:
    namespace = trigger.account.service_bus
    session = message.session_id
    if trigger.flag("isSessionsEnabled"):
        session = session or "session-1"
        trigger.accounts.open_sessions[session] = namespace.session_states[path(trigger)]
    if (lock := namespace.locks.get(message.lock_token)) and lock.stored:
        return message
    number = message.sequence_number
    message = replace(
        message,
        message_id=message.message_id or new_guid().replace("-", ""),
        session_id=session,
        delivery_count=message.delivery_count or 1,
        sequence_number=position + 1 if number is None else number,
        enqueued_time=trigger.time(message.enqueued_time),
        lock_token=message.lock_token or new_guid(),
    )
    namespace.lend(path(trigger), message)
    return message


def deliver(trigger: Bound, message: ServiceBusMessage) -> Signal:
    data, values = _single(trigger, message)
    return Signal(data, {**values, **_HANDLES})


def deliver_many(trigger: Bound, messages: list[ServiceBusMessage]) -> Signal:
    data, values = as_batch(trigger, [_single(trigger, m) for m in messages], "SequenceNumber")
    for key, column in values.items():
        if key == "LabelArray" or not isinstance(column, list):
            continue
        if any(a in (None, "") and b for a, b in pairwise(column)):
            trigger.warn(
                f"has a batch in which only some messages have a {key.removesuffix('Array')}. "
                "Azure closes the gaps, so values land on the wrong messages. Set it on all of "
                "them, or put it in the body."
            )
    return Signal(data, {**values, **_HANDLES})


def write(bound: Bound, output: Output) -> None:
    namespace, entity = bound.account.service_bus, entity_path(name(bound))
    for body in output.bodies():
        if isinstance(body, bytes):
            bound.warn("was set to bytes, which Azure sends as the text 'System.Byte[]'. Set text.")
            body = "System.Byte[]"
        namespace.send(entity, ServiceBusMessage(body))


def _single(trigger: Bound, message: ServiceBusMessage) -> Signal:
    enqueued = trigger.time(message.enqueued_time)
    return Signal(
        trigger.shape(message),
        {
            "MessageId": message.message_id,
            "LockToken": message.lock_token,
            "ContentType": message.content_type,
            "CorrelationId": message.correlation_id,
            "Subject": message.subject,
            "Label": message.subject,
            "To": message.to,
            "ReplyTo": message.reply_to,
            "SessionId": message.session_id,
            "ReplyToSessionId": message.reply_to_session_id,
            "PartitionKey": message.partition_key,
            "DeadLetterSource": message.dead_letter_source,
            "DeliveryCount": message.delivery_count,
            "SequenceNumber": message.sequence_number,
            "EnqueuedTimeUtc": zoneless(enqueued),
            "ExpiresAtUtc": zoneless(enqueued + TIME_TO_LIVE),
            "EnqueuedTime": enqueued,
            "ExpiresAt": enqueued + TIME_TO_LIVE,
            "ApplicationProperties": message.application_properties,
            "UserProperties": message.application_properties,
        },
    )
