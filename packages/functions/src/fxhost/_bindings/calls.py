"""Triggers whose caller awaits what the function returns: SignalR, Dapr and MCP."""

import re
from collections.abc import Mapping
from typing import Any

from fxhost._bindings.common import json_data
from fxhost._bindings.event_grid import cloud_document
from fxhost._errors import BindingError
from fxhost._invoke.binding_type import Bound, PayloadError, Signal
from fxhost._invoke.values import compact, printed
from fxhost._payload import brief
from fxhost.events import (
    CloudEvent,
    DaprEvent,
    McpPrompt,
    McpResource,
    McpToolCall,
    SignalRInvocation,
)

_URI_PARAMETER = re.compile(r"\{(\w+)\}")


def wrap_signalr(payload: object = ()) -> SignalRInvocation:
    """A plain payload is the list of arguments, or the only one."""
    return SignalRInvocation(payload if isinstance(payload, list | tuple) else [payload])


def deliver_signalr(trigger: Bound, call: SignalRInvocation) -> Signal:
    names = trigger.binding.get("parameterNames") or []
    if names and len(names) != len(call.arguments):
        raise BindingError(
            f"It has {len(names)} parameterNames, and the call has {len(call.arguments)} arguments."
        )
    context = {
        "Arguments": call.arguments,
        "Category": trigger.text("category"),
        "Event": trigger.text("event"),
        "Hub": trigger.text("hubName"),
        "ConnectionId": call.connection_id,
        "UserId": call.user_id,
        "Headers": call.headers,
        "Query": call.query,
        "Claims": call.claims,
    }
    return Signal(compact(context), dict(zip(names, call.arguments, strict=False)))


def deliver_dapr(trigger: Bound, event: DaprEvent) -> Signal:
    return _dapr_request(trigger, json_data(event))


def deliver_dapr_topic(trigger: Bound, event: DaprEvent | CloudEvent) -> Signal:
    if isinstance(event, DaprEvent):
        data = json_data(event)
        if isinstance(data, Mapping) and "specversion" in data:
            return _dapr_request(trigger, data)
        event = CloudEvent(data, type="com.dapr.event.sent")
    route = {"topic": trigger.text("topic"), "pubsubname": trigger.text("pubSubName")}
    return _dapr_request(trigger, route | cloud_document(trigger, event))


def _dapr_request(trigger: Bound, data: object) -> Signal:
    text = (data if isinstance(data, str) else compact(data)) or None
    return Signal(text, {trigger.binding.name: text})


def deliver_mcp_tool(trigger: Bound, call: McpToolCall) -> Signal:
    arguments = _arguments(trigger, call, "toolProperties", "propertyName", "isRequired")
    request = {"name": trigger.binding.get("toolName"), "arguments": arguments}
    texts = {name: _argument_text(value) for name, value in arguments.items()}
    return _mcp_request(trigger, call, request, "mcptoolcontext", {"mcptoolargs": texts})


def deliver_mcp_prompt(trigger: Bound, call: McpPrompt) -> Signal:
    arguments = _arguments(trigger, call, "promptArguments", "name", "required")
    request = {"name": trigger.binding.get("promptName"), "arguments": arguments}
    return _mcp_request(trigger, call, request, "mcppromptcontext", {"mcppromptargs": arguments})


def deliver_mcp_resource(trigger: Bound, call: McpResource) -> Signal:
    template = str(trigger.binding.get("uri", ""))
    uri = call.uri or _URI_PARAMETER.sub("test", template)
    pieces = _URI_PARAMETER.split(template)
    match = re.fullmatch("([^/?#&]*)".join(map(re.escape, pieces[::2])), str(uri))
    if not match:
        raise PayloadError(f"The {trigger} serves {template!r}, which {brief(uri)} does not match.")
    values = {"mcpresourceuri": uri, **dict(zip(pieces[1::2], match.groups(), strict=True))}
    return _mcp_request(trigger, call, {"uri": uri}, "mcpresourcecontext", values)


def _arguments(
    trigger: Bound, call: McpToolCall | McpPrompt, declared: str, name: str, required: str
) -> Mapping[str, Any]:
    arguments = json_data(call.arguments)
    if not isinstance(arguments, Mapping):
        raise PayloadError(f"The {trigger} takes its arguments by name, not {brief(arguments)}.")
    listed = json_data(trigger.binding.get(declared))
    needed = [p.get(name) for p in listed if p.get(required)] if isinstance(listed, list) else []
    if missing := [repr(key) for key in needed if arguments.get(key) is None]:
        raise BindingError(f"The call lacks the required argument {' and '.join(missing)}.")
    return arguments


def _argument_text(value: object) -> str:
    return compact(value) if isinstance(value, dict | list) else printed(value)


def _mcp_request(
    trigger: Bound,
    call: McpToolCall | McpPrompt | McpResource,
    request: Mapping[str, object],
    context_name: str,
    values: Mapping[str, object],
) -> Signal:
    context = {
        **request,
        "sessionid": call.session_id,
        "clientinfo": {"name": "fxhost", "version": "1.0"},
        "transport": {
            "name": "http-streamable",
            "sessionId": call.session_id,
            "properties": {"headers": call.headers},
        },
    }
    text = compact(context)
    known = {trigger.binding.name: text, context_name: context, "mcpsessionid": call.session_id}
    return Signal(text, {**known, **values})
