"""One app for every scenario, written so that it runs on both lines of the SDK."""

from collections import Counter
from datetime import timedelta

import azure.durable_functions as df
import azure.functions as func
from clients import blueprint

app = df.DFApp(http_auth_level=func.AuthLevel.ANONYMOUS)
app.register_functions(blueprint)
orchestrator = app.orchestration_trigger(context_name="context")
activity = app.activity_trigger(input_name="value")
with_client = app.durable_client_input(client_name="client")

COUNTER = df.EntityId("counter", "a")
attempts = Counter()


class Declined(Exception):
    pass


class Point:
    def __init__(self, x):
        self.x = x

    def to_json(self):
        return self.x

    @staticmethod
    def from_json(x):
        return Point(x)


def after(context, **delay):
    return context.create_timer(context.current_utc_datetime + timedelta(**delay))


# Activities


@activity
def echo(value):
    return value


@activity
async def double(value):
    return value * 2


@app.activity_trigger(input_name="value", activity="Renamed")
def shout(value):
    return value.upper()


@activity
def charge(value):
    raise Declined(f"card {value}")


@activity
def flaky(value):
    """Fails until the nth call with its key."""
    attempts[value["key"]] += 1
    if attempts[value["key"]] < value["succeeds_on"]:
        raise Declined(f"attempt {attempts[value['key']]}")
    return attempts[value["key"]]


@activity
def make_set(value):
    return {1}


@activity
def move(value):
    return Point(value.x + 1)


@activity
@app.blob_input("price", "prices/{value.sku}", "AzureWebJobsStorage")
@app.blob_output("receipt", "receipts/{instanceId}", "AzureWebJobsStorage")
def bill(value, price: str, receipt: func.Out[str]):
    receipt.set(f"{value['sku']} costs {price}")
    return int(price)


@activity
@app.queue_output("message", "reviews", "AzureWebJobsStorage")
def ask_for_review(value, message: func.Out[str]):
    message.set(value)


@activity
@with_client
async def start_and_wait(value, client):
    instance_id = await client.start_new("chain", None, value)
    return (await client.get_status(instance_id)).output


# Orchestrators


@orchestrator
def identity(context):
    return context.get_input()


@orchestrator
def about(context):
    return [context.instance_id, context.parent_instance_id, context.version or None]


@orchestrator
def call(context):
    """Calls one activity."""
    return (yield context.call_activity(*context.get_input()))


@orchestrator
def chain(context):
    first = yield context.call_activity("double", context.get_input())
    return (yield context.call_activity("double", first))


@orchestrator
def fan_out(context):
    name, values = context.get_input()
    return (yield context.task_all([context.call_activity(name, value) for value in values]))


@orchestrator
def parent(context):
    """Calls one sub-orchestration."""
    return (yield context.call_sub_orchestrator(*context.get_input()))


@orchestrator
def children(context):
    name, values = context.get_input()
    return (yield context.task_all([context.call_sub_orchestrator(name, v) for v in values]))


@orchestrator
def careful(context):
    method, *arguments = context.get_input()
    try:
        return (yield getattr(context, method)(*arguments))
    except Exception as error:
        return f"caught {type(error).__name__}: {error}"


@orchestrator
def translating(context):
    try:
        yield context.call_activity("charge", 1)
    except Exception as error:
        raise LookupError(f"no way to pay: {error}") from error


@orchestrator
def retrying(context):
    job = context.get_input()
    options = df.RetryOptions(60_000, 3)
    count = yield context.call_activity_with_retry("flaky", options, job)
    return (yield context.call_activity("double", count))


@orchestrator
def retrying_many(context):
    options = df.RetryOptions(1000, 4)
    tasks = [context.call_activity_with_retry("flaky", options, j) for j in context.get_input()]
    return (yield context.task_all(tasks))


@orchestrator
def retrying_child(context):
    options = df.RetryOptions(1000, 3)
    job = ["flaky", context.get_input()]
    return (yield context.call_sub_orchestrator_with_retry("call", options, job))


@orchestrator
def with_timeout(context):
    timeout = after(context, hours=1)
    work = context.call_activity_with_retry("flaky", df.RetryOptions(1000, 3), context.get_input())
    if (yield context.task_any([work, timeout])) is timeout:
        return "too slow"
    timeout.cancel()
    return (yield context.call_activity("double", work.result))


@orchestrator
def sleeper(context):
    started = context.current_utc_datetime
    yield after(context, **context.get_input())
    return (context.current_utc_datetime - started).total_seconds()


@orchestrator
def approval(context):
    context.set_custom_status({"stage": "waiting"})
    timeout = after(context, days=3)
    decision = context.wait_for_external_event("decision")
    if (yield context.task_any([decision, timeout])) is timeout:
        return "timed out"
    timeout.cancel()
    if context.get_input():
        yield context.wait_for_external_event(context.get_input())
    return decision.result


@orchestrator
def forgetful(context):
    yield context.task_any([context.wait_for_external_event("go"), after(context, days=1)])
    return "done"


@orchestrator
def reminding(context):
    go = context.wait_for_external_event("go")
    while (yield context.task_any([go, reminder := after(context, hours=1)])) is reminder:
        yield context.call_activity("echo", "reminder")
    reminder.cancel()
    return (yield context.call_activity("double", go.result))


@orchestrator
def relay(context):
    value = yield context.wait_for_external_event("next")
    if value is None:
        return context.get_input()
    return context.continue_as_new([*context.get_input(), value])


@orchestrator
def stray(context):
    yield context.call_entity(df.EntityId("nothing", "a"), "get")


@orchestrator
def collector(context):
    yield context.call_activity("echo")
    received = []
    for name in context.get_input():
        received.append((yield context.wait_for_external_event(name)))
    return received


@orchestrator
def reviewed(context):
    yield context.call_activity("ask_for_review", context.instance_id)
    yield context.wait_for_external_event("reviewed")
    return "reviewed"


@orchestrator
def countdown(context):
    left, seen = context.get_input()
    if not left:
        return seen
    context.set_custom_status(left)
    yield context.call_activity("echo")
    context.continue_as_new([left - 1, [*seen, context.new_uuid()]])


@orchestrator
def eternal(context):
    yield context.call_activity("echo", "tick")
    if minutes := context.get_input():
        yield after(context, minutes=minutes)
    context.continue_as_new(minutes)


@orchestrator
def looping(context):
    while True:
        yield after(context, minutes=1)


@orchestrator
def replaying(context):
    flags = [context.is_replaying]
    yield context.call_activity("echo")
    return [*flags, context.is_replaying]


@orchestrator
def fickle(context):
    """Does one thing when it first runs, and another on replay."""
    if attempts[context.instance_id]:
        if context.get_input() == "returns":
            return "early"
        yield after(context, hours=1) if context.get_input() else context.call_activity("double", 1)
    attempts[context.instance_id] += 1
    yield context.call_activity("echo")
    return "late"


@orchestrator
def returns_set(context):
    yield context.call_activity("echo")
    return {1}


@orchestrator
def passes_set(context):
    yield context.call_activity("echo", {1})


@orchestrator
def raises(context):
    raise Declined("at once")


@orchestrator
def verbose(context):
    context.set_custom_status("x" * 9000)
    yield context.call_activity("echo")


@orchestrator
def geometry(context):
    return (yield context.call_activity("move", context.get_input())).x


@orchestrator
def fetch(context):
    response = yield context.call_http(*context.get_input())
    if isinstance(response, dict):
        return [response["statusCode"], response["content"]]
    return [response.status_code, response.content]


@orchestrator
def counting(context):
    context.signal_entity(COUNTER, "add", 10)
    operations = context.get_input()
    return (yield context.task_all([context.call_entity(COUNTER, *each) for each in operations]))


@app.entity_trigger(context_name="context")
def counter(context):
    value = context.get_state(lambda: 0)
    if context.operation_name == "add":
        value += context.get_input()
        context.set_state(value)
    elif context.operation_name == "delete":
        return context.destruct_on_exit()
    elif context.operation_name != "get":
        context.set_state(-1)
        raise Declined(f"cannot {context.operation_name}")
    return context.set_result(value)
