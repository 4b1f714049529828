"""The durable rows of the table of binding types."""

import json
from collections.abc import Callable
from typing import NoReturn

from fxhost import _rpc as rpc
from fxhost._app.functions import Function
from fxhost._durable import CLIENTS
from fxhost._durable.codec import dumps
from fxhost._invoke.binding_type import BindingType, Bound, PayloadError, Signal

__tracebackhide__ = True


def binding_types(client: Callable[[Bound], str]) -> dict[str, BindingType]:
    return {
        "activitytrigger": BindingType(deliver=_deliver_input),
        "orchestrationtrigger": BindingType(deliver=_refuse),
        "entitytrigger": BindingType(deliver=_refuse),
        **dict.fromkeys(CLIENTS, BindingType(read=client)),
    }


def activity_values(function: Function, text: str, instance_id: str) -> dict[str, object]:
    """Return what the `{expressions}` of an activity's other bindings may use."""
    value = json.loads(text)
    return {"instanceId": instance_id, "data": value, function.trigger.name: value}


def _deliver_input(trigger: Bound, payload: object) -> Signal:
    try:
        text = dumps(payload)
    except (TypeError, ValueError) as error:
        raise PayloadError(f"The {trigger} takes JSON data: {error}.") from None
    return Signal(rpc.TypedData(string=text), activity_values(trigger.function, text, "direct"))


def _refuse(trigger: Bound, _: object) -> NoReturn:
    raise PayloadError(
        f"The {trigger} is driven by the task hub. Use host.durable.start() for an orchestrator, "
        "and host.durable.entity() for an entity."
    )
