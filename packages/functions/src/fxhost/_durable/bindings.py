"""The durable rows of the table of binding types."""

import json
from typing import NoReturn

from fxhost import _rpc as rpc
from fxhost._durable import CLIENTS
from fxhost._durable.clients.http import ORIGIN, ROOT, Links
from fxhost._durable.engine.activities import activity_values
from fxhost._durable.payloads import dumps
from fxhost._durable.shims import ADDRESS
from fxhost._invoke.binding_type import BindingType, Bound, PayloadError, Signal

__tracebackhide__ = True


def binding_types(links: Links) -> dict[str, BindingType]:
    client = {
        "taskHubName": links.task_hub,
        "creationUrls": {},
        "managementUrls": links.of("INSTANCEID", ORIGIN),
        "baseUrl": ORIGIN + ROOT,
        "httpBaseUrl": ORIGIN + ROOT,
        "requiredQueryStringParameters": links.query,
        "rpcBaseUrl": ADDRESS,
    }

    def bind_client(bound: Bound) -> str:
        links.require_own_hub(bound.text("taskHub"))
        return json.dumps(client)

    return {
        "activitytrigger": BindingType(deliver=_deliver_input),
        "orchestrationtrigger": BindingType(deliver=_refuse),
        "entitytrigger": BindingType(deliver=_refuse),
        **dict.fromkeys(CLIENTS, BindingType(read=bind_client)),
    }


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
