"""`/runtime/webhooks/eventgrid`, where Event Grid delivers."""

import json
from collections.abc import Mapping

import httpx2

from fxhost._app.functions import Function
from fxhost._bindings.event_grid import Posted
from fxhost._invoke.delivery import deliver
from fxhost._invoke.pipeline import Pipeline
from fxhost._triggers.failures import Failures

__tracebackhide__ = True


def answer_event_grid(
    functions: Mapping[str, Function],
    pipeline: Pipeline,
    request: httpx2.Request,
    raise_errors: bool,
) -> httpx2.Response:
    name = request.url.params.get("functionName", "")
    function = functions.get(name)
    if not function or function.disabled or function.trigger.kind != "eventgridtrigger":
        return httpx2.Response(404, text=f"No Event Grid function is named {name!r}.")
    if request.method == "OPTIONS":
        origin = request.headers.get("WebHook-Request-Origin", "eventgrid.azure.net")
        return httpx2.Response(200, headers={"Webhook-Allowed-Origin": origin})
    kind = request.headers.get("aeg-event-type", "").lower()
    if kind == "unsubscribe":
        return httpx2.Response(202)
    match kind, _events(request.content):
        case "subscriptionvalidation", [{"data": {"validationCode": code}}, *_]:
            return httpx2.Response(200, json={"validationResponse": code})
        case "notification", list() as events:
            trigger, failures = pipeline.bind(function, function.trigger), Failures()
            runs = [pipeline.run(function, deliver(trigger, Posted(event))) for event in events]
            for run, event in zip(runs, events, strict=True):
                if run.error is not None and raise_errors:
                    failures.final(run.error, f"It was given the event {event.get('id')!r}.")
            failures.report()
            return httpx2.Response(202 if all(run.succeeded for run in runs) else 500)
    return httpx2.Response(
        400,
        text="Post JSON events, with the header aeg-event-type set to Notification, "
        "SubscriptionValidation or Unsubscribe.",
    )


def _events(body: bytes) -> list[dict[str, object]] | None:
    try:
        document = json.loads(body)
    except (ValueError, RecursionError):
        return None
    events = document if isinstance(document, list) else [document]
    return events if all(isinstance(event, dict) for event in events) else None
