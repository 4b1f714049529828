"""The types of trigger that have a listener, and starting those of an app."""

from collections.abc import Iterable

from fxhost._app.functions import Function
from fxhost._invoke.pipeline import Pipeline
from fxhost._triggers.failures import Failures
from fxhost._triggers.feeds import ChangeFeedListener, EventHubListener
from fxhost._triggers.listener import Listener
from fxhost._triggers.service_bus import ServiceBusListener
from fxhost._triggers.storage import BlobListener, QueueListener
from fxhost._triggers.timers import TimerListener

LISTENERS: dict[str, type[Listener]] = {
    "blobtrigger": BlobListener,
    "cosmosdbtrigger": ChangeFeedListener,
    "eventhubtrigger": EventHubListener,
    "queuetrigger": QueueListener,
    "servicebustrigger": ServiceBusListener,
    "timertrigger": TimerListener,
}


def listen(functions: Iterable[Function], pipeline: Pipeline, failures: Failures) -> list[Listener]:
    """Return listeners in the order of their names. Of two that share a checkpoint, one reads."""
    listeners: dict[object, Listener] = {}
    for function in sorted(functions, key=lambda function: function.name.lower()):
        if function.disabled or function.trigger.kind not in LISTENERS:
            continue
        trigger = pipeline.bind(function, function.trigger)
        listener = LISTENERS[function.trigger.kind](trigger, pipeline, failures)
        key = (trigger.account, listener.checkpoint) if listener.checkpoint else function
        if (first := listeners.setdefault(key, listener)) is not listener:
            trigger.warn(
                f"shares its {listener.checkpoint[0]} with {first.name!r}, so each event goes to "
                f"just one of them, here always to {first.name!r}. Give each its own."
            )
    return list(listeners.values())
