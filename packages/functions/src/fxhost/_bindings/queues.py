"""Storage queues."""

from fxhost._bindings.common import warn_of_lost_values
from fxhost._errors import BindingError
from fxhost._ids import new_guid
from fxhost._invoke.binding_type import Bound, Signal
from fxhost._invoke.values import Output
from fxhost._stores.queue_codec import LEASE, QueueCodec
from fxhost._stores.queues import TIME_TO_LIVE
from fxhost._stores.rules import check_name
from fxhost.events import QueueMessage


def name(bound: Bound) -> str:
    return bound.text("queueName").lower()


def check(trigger: Bound) -> None:
    check_name("queue", name(trigger))


def deliver(trigger: Bound, message: QueueMessage) -> Signal:
    try:
        text = message.text
    except UnicodeDecodeError:
        if trigger.binding.data_type != "binary":
            raise BindingError(
                'The message is not UTF-8 text. Declare data_type="binary" to take bytes. If it '
                "was sent as plain text that happens to be valid base64, Azure has decoded it."
            ) from None
        text = None
    inserted = trigger.time(message.insertion_time)
    return Signal(
        trigger.shape(message),
        {
            "QueueTrigger": text,
            "Id": message.id or new_guid(),
            "PopReceipt": message.pop_receipt or new_guid(),
            "DequeueCount": message.dequeue_count or 1,
            "InsertionTime": inserted,
            "ExpirationTime": trigger.time(message.expiration_time or inserted + TIME_TO_LIVE),
            "NextVisibleTime": trigger.time(message.time_next_visible or trigger.clock.now + LEASE),
        },
    )


def write(bound: Bound, output: Output) -> None:
    warn_of_lost_values(bound, output)
    queue, queues, codec = name(bound), bound.account.queues, QueueCodec.of(bound.settings)
    for body in output.bodies():
        queues.ensure(queue)
        queues.put(queue, codec.encode(body))
