"""What only the 2.x SDK can do, in its own style."""

from datetime import timedelta

import httpx2
import pytest

from fxhost import OrchestrationFailedError, OrchestrationLimitError, OrchestrationStuckError
from tests.functions.conftest import write_app
from tests.functions.durable.conftest import NOW, calls, only_v2, type_name

pytestmark = only_v2

SOURCE = """
import dataclasses
from datetime import datetime, timedelta

import azure.durable_functions as df
from durabletask import task
from durabletask.client import EntityQuery, OrchestrationQuery, OrchestrationStatus
from durabletask.entities import DurableEntity, EntityInstanceId

app = df.DFApp(http_auth_level=func.AuthLevel.ANONYMOUS)
orchestrator = app.orchestration_trigger(context_name="context")

def account(key):
    return EntityInstanceId("account", key)

@app.entity_trigger(context_name="context")
class Account(DurableEntity):
    def get(self):
        return self.get_state(int, 0)

    def put(self, amount):
        self.set_state(amount)

    def close(self):
        self.set_state(None)

    def forward(self, key):
        self.signal_entity(account(key), "put", self.get())
        self.schedule_new_orchestration("identity", input=key, instance_id="from-entity")

    def spin(self):
        self.signal_entity(self.entity_context.entity_id, "spin")

    def overdraw(self):
        raise ArithmeticError("overdrawn")

@orchestrator
def identity(context, value):
    return value

@orchestrator
def parent(context, _):
    yield context.call_sub_orchestrator("identity", input=1)

@orchestrator
def transfer(context, job):
    source, target = account(job["from"]), account(job["to"])
    with (yield context.lock_entities([source, target])):
        if job.get("hold"):
            yield context.wait_for_external_event("release")
        for entity, change in ((source, -1), (target, 1)):
            balance = yield context.call_entity(entity, "get")
            yield context.call_entity(entity, "put", balance + change)

@orchestrator
def overdraw(context, _):
    yield context.call_entity(account("a"), "overdraw")

@orchestrator
def tell_later(context, recipient):
    yield context.create_timer(timedelta(hours=1))
    context.send_event(recipient, "news", data=42)

@orchestrator
def release_later(context, holder):
    yield context.create_timer(timedelta(hours=1))
    context.send_event(holder, "release")

@orchestrator
def listener(context, count):
    news = yield context.wait_for_external_event("NEWS")
    if count > 1:
        context.continue_as_new(count - 1, save_events=True)
    return news

@orchestrator
def persistent(context, _):
    policy = task.RetryPolicy(
        first_retry_interval=timedelta(minutes=1),
        max_number_of_attempts=9,
        backoff_coefficient=2,
        retry_timeout=timedelta(minutes=5),
    )
    yield context.call_activity("fail", retry_policy=policy)

@orchestrator
def fetch(context):
    token = df.ManagedIdentityTokenSource("https://shop.invalid")
    response = yield context.call_http("POST", "https://shop.invalid/jobs", token_source=token)
    return response.content

@app.activity_trigger(input_name="value")
def fail(value):
    raise ValueError("no")

@app.route("blocking")
@app.durable_client_input(client_name="client")
def blocking(req, client):
    start_at = datetime.fromisoformat(req.params["at"])
    instance_id = client.schedule_new_orchestration("identity", input=5, start_at=start_at)
    before = client.get_orchestration_state(instance_id).runtime_status.name
    client.wait_for_orchestration_start(instance_id, timeout=600)
    state = client.wait_for_orchestration_completion(instance_id)
    kinds = [type(event).__name__ for event in client.get_orchestration_history(instance_id)]
    return json.dumps([before, state.get_output(), kinds])

@app.route("inspect/{id}")
@app.durable_client_input(client_name="client")
async def inspect(req, client):
    history = await client.get_orchestration_history(req.route_params["id"])
    paged = await client.get_all_orchestration_states(OrchestrationQuery(max_instance_count=1))
    done = await client.list_instance_ids(completed_time_from=datetime(2000, 1, 1))
    purged = await client.purge_orchestration(req.route_params["id"])
    return json.dumps([len(history), len(paged), done.items, purged.deleted_instance_count])

@app.route("entities")
@app.durable_client_input(client_name="client")
def entities(req, client):
    client.signal_entity(account("late"), "put", 9, signal_time=datetime(2020, 1, 2))
    found = client.get_all_entities(EntityQuery(instance_id_starts_with="Account@", page_size=1))
    states = {each.id.key: each.get_typed_state() for each in found}
    return json.dumps([states, client.clean_entity_storage().empty_entities_removed])
"""


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    return write_app(tmp_path_factory.mktemp("app"), SOURCE)


@pytest.fixture
def account(host):
    return lambda key: host.durable.entity("account", key)


def test_locks_keep_opposite_transfers_apart(host, account):
    for source, target in ["ab", "ba", "ab", "ac", "ab"]:
        host.durable.start("transfer", {"from": source, "to": target})
    host.drain()
    assert [account(key).state for key in "abc"] == [-3, 2, 1]


def test_a_lock_holds_others_back_until_its_holder_is_terminated(host, account):
    holder = host.durable.start("transfer", {"from": "a", "to": "b", "hold": True})
    host.drain()
    account("b").signal("put", 7)
    waiter = host.durable.start("transfer", {"from": "b", "to": "c"})
    with pytest.raises(OrchestrationStuckError, match="awaits lock on '@account@b', '@account@c'"):
        waiter.result()
    assert account("b").state is None
    holder.terminate()
    waiter.result()
    assert account("b").state == 6


def test_an_entity_signals_another_and_starts_an_orchestration(host, account):
    account("a").signal("put", 3)
    account("a").signal("forward", "b")
    assert account("b").state == 3
    assert host.durable.get("from-entity").result() == "b"


def test_an_entity_that_signals_itself_for_ever_is_stopped(host, account):
    host.durable.limits.steps = 10
    account("a").signal("spin")
    with pytest.raises(OrchestrationLimitError, match="'@account@a' kept going"):
        host.drain()


def test_an_entitys_exception_is_the_cause(run):
    with pytest.raises(OrchestrationFailedError, match="failed in entity 'account'") as caught:
        run("overdraw")
    assert type_name(caught.value.__cause__) == "ArithmeticError"


def test_time_is_skipped_to_an_event_from_another_orchestration(host):
    listener = host.durable.start("listener", 1)
    host.durable.start("tell_later", listener.id)
    assert listener.result() == 42


def test_time_is_skipped_to_the_end_of_anothers_lock(host, account):
    host.durable.start("transfer", {"from": "a", "to": "b", "hold": True}, instance_id="holder")
    host.durable.start("release_later", "holder")
    host.drain()
    host.durable.start("transfer", {"from": "b", "to": "c"}).result()
    assert [account(key).state for key in "abc"] == [-1, 0, 1]


def test_saved_events_go_on_to_the_next_execution(host):
    listener = host.durable.start("listener", 3)
    for news in "abc":
        listener.raise_event("news", news)
    assert listener.result() == "c"


def test_backoff_and_retry_timeout_go_by_the_virtual_clock(host, run):
    with pytest.raises(OrchestrationFailedError):
        run("persistent")
    assert len(calls(host, "fail")) == 4
    assert host.clock.now == NOW + timedelta(minutes=1 + 2 + 4)


def test_call_http_polls_a_202_and_needs_no_identity(host, run):
    accepted = httpx2.Response(202, headers={"location": "/jobs/1", "retry-after": "90"})
    host.durable.stub_http("https://shop.invalid/jobs", accepted)
    host.durable.stub_http(
        "https://shop.invalid/jobs/1",
        lambda request: httpx2.Response(200, text=request.headers["authorization"]),
    )
    assert run("fetch").startswith("Bearer ")
    assert host.clock.now == NOW + timedelta(seconds=90)


def test_the_blocking_client_waits_for_a_delayed_start(host):
    start_at = NOW + timedelta(minutes=5)
    before, output, kinds = host.http.get("/api/blocking", params={"at": start_at}).json()
    assert (before, output) == ("PENDING", 5)
    assert [kind.removesuffix("Event") for kind in kinds] == [
        "OrchestratorStarted",
        "ExecutionStarted",
        "ExecutionCompleted",
        "OrchestratorCompleted",
    ]
    assert host.clock.now == start_at


def test_the_client_lists_pages_and_purges_children_too(host):
    host.durable.start("parent", instance_id="0")
    host.durable.start("listener", 1, instance_id="open")
    assert host.http.get("/api/inspect/0").json() == [8, 3, ["0", "0:0001"], 2]


def test_the_client_queries_cleans_and_schedules_for_entities(host, account):
    account("a").signal("put", 1)
    account("b").signal("put", 2)
    account("c").signal("close")
    assert host.http.get("/api/entities").json() == [{"a": 1, "b": 2}, 1]
    assert account("late").state is None
    host.clock.advance(timedelta(hours=12))
    assert account("late").state == 9


def test_a_waiting_client_leaves_the_only_thread_to_the_activity(start):
    script = """
        import azure.durable_functions as df
        app = df.DFApp()

        @app.activity_trigger("value")
        def double(value):
            return value * 2

        @app.orchestration_trigger("context")
        def flow(context):
            return (yield context.call_activity("double", 4))

        @app.route()
        @app.durable_client_input("client")
        def wait(req, client):
            started = client.schedule_new_orchestration("flow")
            return str(client.wait_for_orchestration_completion(started).get_output())
    """
    host = start(script, settings={"PYTHON_THREADPOOL_THREAD_COUNT": "1"})
    assert host.http.get("/api/wait").text == "8"
