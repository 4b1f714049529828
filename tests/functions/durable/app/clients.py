"""The functions that use the durable client, and those that orchestrations call over HTTP."""

import json
from datetime import datetime

import azure.durable_functions as df
import azure.functions as func

blueprint = df.Blueprint()
with_client = blueprint.durable_client_input(client_name="client")


def answer(value):
    return func.HttpResponse(json.dumps(value, default=str), mimetype="application/json")


@blueprint.route("start/{name}")
@with_client
async def start(req, client):
    value = req.get_json() if req.get_body() else None
    instance_id = await client.start_new(req.route_params["name"], req.params.get("id"), value)
    if "wait" in req.params:
        return await client.wait_for_completion_or_create_check_status_response(req, instance_id)
    return client.create_check_status_response(req, instance_id)


@blueprint.route("client/{method}")
@with_client
async def use_client(req, client):
    """Calls any method of the client, with the arguments in the body."""
    name, arguments = req.route_params["method"], req.get_json()
    if name in ("signal_entity", "read_entity_state"):
        arguments[0] = df.EntityId(*arguments[0])
    elif name.endswith("_by"):
        arguments = [
            datetime.fromisoformat(arguments[0]),
            None,
            [df.OrchestrationRuntimeStatus[status] for status in arguments[1]],
        ]
    return answer(summary(await getattr(client, name)(*arguments)))


def summary(value):
    if isinstance(value, list):
        return [summary(item) for item in value]
    if hasattr(value, "runtime_status"):
        return [value.instance_id, value.runtime_status.name, value.output] if value else None
    if hasattr(value, "entity_exists"):
        return [value.entity_exists, value.entity_state]
    return getattr(value, "instances_deleted", value)


@blueprint.queue_trigger("message", "reviews", "AzureWebJobsStorage")
@with_client
async def review(message: func.QueueMessage, client):
    await client.raise_event(message.get_body().decode(), "reviewed")


@blueprint.route("hello")
def hello(req):
    return f"hello {req.get_body().decode()}"


@blueprint.route("private", auth_level=func.AuthLevel.FUNCTION)
def private(req):
    return "secret"


@blueprint.timer_trigger("timer", "0 0 2 * * *")
def nightly(timer):
    pass
