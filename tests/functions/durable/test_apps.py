"""Durable apps of other shapes and settings."""

import json
import subprocess
import sys
import threading
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fxhost import (
    BindingError,
    FunctionHost,
    FxhostError,
    OrchestrationFailedError,
    OrchestrationStuckError,
)
from tests.functions.conftest import write_app
from tests.functions.durable.conftest import APP, DURABLE, V2, only_v1


def function_json(*bindings):
    declared = [{"name": n, "type": t, "direction": d} for n, t, d in bindings]
    return json.dumps({"bindings": declared})


FOLDERS = {
    "Start/function.json": function_json(
        ("req", "httpTrigger", "in"), ("$return", "http", "out"), ("starter", "durableClient", "in")
    ),
    "Start/__init__.py": """
        import azure.durable_functions as df

        async def main(req, starter: str):
            client = df.DurableOrchestrationClient(starter)
            return client.create_check_status_response(req, await client.start_new("Greet"))
    """,
    "Greet/function.json": function_json(("context", "orchestrationTrigger", "in")),
    "Greet/__init__.py": """
        import azure.durable_functions as df

        def greet(context):
            greeting = yield context.call_activity("Hello", "Oslo")
            return (yield context.call_entity(df.EntityId("Log", "k"), "add", greeting))

        main = df.Orchestrator.create(greet)
    """,
    "Hello/function.json": function_json(("name", "activityTrigger", "in")),
    "Hello/__init__.py": "def main(name: str) -> str:\n    return f'Hello {name}'\n",
    "Log/function.json": function_json(("context", "entityTrigger", "in")),
    "Log/__init__.py": """
        import azure.durable_functions as df

        def log(context):
            context.set_state([*context.get_state(list), context.get_input()])
            context.set_result(context.get_state())

        main = df.Entity.create(log)
    """,
}


@only_v1
def test_a_function_json_app_runs_from_its_starter(start, worker):
    host = start(None, FOLDERS, worker=worker)
    link = host.http.post("/api/Start").headers["Location"]
    assert host.http.get(link).json()["output"] == ["Hello Oslo"]
    assert host.durable.entity("log", "k").state == ["Hello Oslo"]


def test_an_app_without_durable_functions_imports_none_of_it(tmp_path):
    app = write_app(tmp_path, "@app.route()\ndef ping(req): return 'pong'")
    script = f"""
import sys, fxhost
with fxhost.FunctionHost({str(app)!r}):
    print({{"durabletask", "azure.durable_functions", "fxhost._durable.engine"}} & set(sys.modules))
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout.strip() == "set()", result.stderr


def test_an_app_without_durable_functions_says_so(start):
    host = start("@app.route()\ndef ping(req): return 'pong'")
    with pytest.raises(FxhostError, match="Durable Functions binding"):
        _ = host.durable


def test_objects_with_to_json_travel_to_and_from_a_test():
    with FunctionHost(APP) as host:
        point = host.module("function_app").Point
        assert host.durable.start("geometry", point(1)).result() == 2
        host.durable.stub("move", lambda value: point(value.x * 10))
        assert host.durable.start("geometry", point(4)).result() == 40


def test_host_json_names_the_hub_the_version_and_what_may_be_replaced():
    options = {
        "hubName": "%Hub%",
        "defaultVersion": "3.0",
        "overridableExistingInstanceStates": "AnyState",
    }
    host_json = {"extensions": {"durableTask": options}}
    with FunctionHost(APP, host_json=host_json, settings={"Hub": "Shop"}) as host:
        assert "taskHub=Shop&" in host.http.post("/api/start/approval?id=a").headers["Location"]
        assert host.durable.start("about", instance_id="a").result() == ["a", None, "3.0"]
        assert host.durable.start("parent", ["about"]).result()[2] == (None if V2 else "3.0")


@pytest.mark.parametrize(
    ("options", "runs"),
    [
        ({}, ["2.9", "2.10"]),
        ({"versionMatchStrategy": "Strict"}, ["2.10"]),
        ({"versionMatchStrategy": "None"}, ["2.9", "2.10", "3.0"]),
    ],
)
def test_host_json_says_which_versions_run(options, runs):
    host_json = {"extensions": {"durableTask": {"defaultVersion": "2.10", **options}}}
    with FunctionHost(APP, host_json=host_json) as host:
        for version in ("2.9", "2.10", "3.0"):
            about = host.durable.start("about", version=version)
            if version in runs:
                assert about.result()[2] == version
            else:
                with pytest.raises(OrchestrationFailedError, match="would not run its version"):
                    about.result()


def test_reports_hide_settings_and_name_a_disabled_activity():
    secret = "s3cr3t-" * 20
    with FunctionHost(APP, settings={"KEY": secret, "AzureWebJobs.echo.Disabled": "1"}) as host:
        with pytest.raises(OrchestrationFailedError) as caught:
            host.durable.start("call", ["charge", secret]).result()
        assert "s3cr3t" not in str(caught.value)
        with pytest.raises(OrchestrationFailedError, match="activity 'echo' is disabled"):
            host.durable.start("call", ["echo"]).result()


def test_the_result_skips_to_a_retry_of_the_queue_function_that_it_awaits(start):
    host = start(
        DURABLE
        + """
@orchestrator
def waiter(context):
    yield context.wait_for_external_event("go")

@app.queue_trigger("message", "news", "AzureWebJobsStorage")
@app.durable_client_input(client_name="client")
async def relay(message: func.QueueMessage, client):
    assert message.dequeue_count > 1
    await client.raise_event(message.get_body().decode(), "go")
""",
        host_json={"extensions": {"queues": {"visibilityTimeout": "00:10:00"}}},
    )
    began, waiter = host.clock.now, host.durable.start("waiter")
    host.queue("news").send(waiter.id)
    waiter.result()
    assert host.clock.now - began == timedelta(minutes=10)


def test_an_orchestration_may_be_terminated_while_its_activity_runs():
    entered, terminated = threading.Event(), threading.Event()
    with FunctionHost(APP) as host:
        host.durable.stub("double", lambda _: (entered.set(), terminated.wait(60)))
        chain = host.durable.start("chain", 1)
        draining = threading.Thread(target=host.drain)
        draining.start()
        assert entered.wait(60)
        chain.terminate()
        terminated.set()
        draining.join()
        assert chain.status == "Terminated"
        assert [each.function for each in host.invocations] == ["chain", "double"]


@only_v1
def test_a_race_of_an_old_task_and_a_new_one_is_explained(start):
    host = start(
        DURABLE
        + """
@orchestrator
def challenge(context):
    timeout = after(context, minutes=1)
    while (yield context.task_any([context.wait_for_external_event("code"), timeout])) != timeout:
        pass
"""
    )
    challenge = host.durable.start("challenge")
    challenge.raise_event("code")
    with pytest.raises(OrchestrationStuckError, match="only the tasks that are new to it"):
        challenge.result()


@pytest.mark.parametrize(("days", "ends_on_1x"), [(0, 3), (4, 6)])
def test_cancelling_a_long_timer_works_on_2x_only(start, days, ends_on_1x):
    host = start(
        DURABLE
        + """
@orchestrator
def patient(context):
    timeout = after(context, days=14)
    if (yield context.task_any([context.wait_for_external_event("go"), timeout])) is not timeout:
        timeout.cancel()
        return "in time"
"""
    )
    began, patient = host.clock.now, host.durable.start("patient")
    host.clock.advance(timedelta(days=days))
    patient.raise_event("go")
    assert patient.result() == "in time"
    assert host.clock.now - began == timedelta(days=days if V2 else ends_on_1x)


def test_a_skip_that_would_fire_a_timer_function_millions_of_times_is_refused(start):
    host = start(
        DURABLE
        + """
@orchestrator
def patient(context):
    yield after(context, days=3)

for name in "abcdefghijkl":
    app.function_name(name)(app.timer_trigger("timer", "* * * * * *")(lambda timer: None))
"""
    )
    with pytest.raises(FxhostError, match="That would fire the timer"):
        host.durable.start("patient").result()


def test_a_client_of_another_task_hub_is_refused(start):
    host = start(
        DURABLE
        + """
@app.route()
@app.durable_client_input(client_name="client", task_hub="Other")
async def ping(req, client):
    return "pong"
"""
    )
    with pytest.raises(BindingError, match="task hub 'Other' is not this app's"):
        host.http.get("/api/ping")
    with pytest.raises(BindingError, match="task hub 'Other' is not this app's"):
        host.http.get("/runtime/webhooks/durabletask/instances?taskHub=Other")


PLANNED = (
    DURABLE
    + """
attempts = {}

def task(context, plan, path):
    kind, detail = plan
    key = f"{context.instance_id}/{path}"
    if kind == "all":
        return context.task_all([task(context, p, f"{path}.{n}") for n, p in enumerate(detail)])
    if kind == "child":
        return context.call_sub_orchestrator("follow", [detail])
    if kind == "timer":
        return after(context, hours=detail)
    if kind == "entity":
        return context.call_entity(df.EntityId("mirror", "k"), "show", detail)
    return context.call_activity_with_retry("flaky", df.RetryOptions(1000, 5), [key, detail])

@orchestrator
def follow(context):
    results = []
    for number, plan in enumerate(context.get_input()):
        context.signal_entity(df.EntityId("mirror", "other"), "show", 1)
        results.append((yield task(context, plan, number)))
    return results

@app.activity_trigger(input_name="job")
def flaky(job):
    key, needed = job
    attempts[key] = attempts.get(key, 0) + 1
    assert attempts[key] == needed
    return needed

@app.entity_trigger(context_name="context")
def mirror(context):
    context.set_result(context.get_input())
"""
)

plans = st.recursive(
    st.tuples(st.sampled_from(["flaky", "timer", "entity"]), st.integers(1, 3)),
    lambda inner: (
        st.tuples(st.just("all"), st.lists(inner, min_size=1, max_size=3))
        | st.tuples(st.just("child"), inner)
    ),
    max_leaves=6,
)


def outcome(plan):
    kind, detail = plan
    if kind == "all":
        return [outcome(each) for each in detail]
    return [outcome(detail)] if kind == "child" else None if kind == "timer" else detail


def test_every_answer_reaches_its_own_task_whatever_the_shape(start):
    host = start(PLANNED)

    @settings(max_examples=60, deadline=None)
    @given(st.lists(plans, min_size=1, max_size=3))
    def check(steps):
        assert host.durable.start("follow", steps).result() == [outcome(step) for step in steps]

    check()
