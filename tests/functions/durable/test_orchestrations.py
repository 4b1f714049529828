from datetime import timedelta

import httpx2
import pytest

from fxhost import AppWarning, FxhostError
from fxhost.events import QueueMessage
from tests.functions.durable.conftest import NOW, V2, calls, job, only_v1

VALUES = [None, 0, False, "", "text", "7", '{"a": 1}', "é✓", [1, [2]], {"a": {"b": None}}]


def test_activities_run_in_a_chain_by_replay(host, run):
    assert run("chain", 3) == 12
    order = [invocation.function for invocation in host.invocations]
    assert order == ["chain", "double", "chain", "double", "chain"]
    assert [each.return_value for each in calls(host, "double")] == [6, 12]
    assert host.clock.now == NOW


def test_the_orchestrator_knows_when_it_replays(run):
    assert run("replaying") == [True, False]


def test_values_pass_unchanged_through_inputs_activities_and_children(run):
    assert [run("identity", value) for value in VALUES] == VALUES
    assert run("fan_out", ["echo", VALUES]) == VALUES
    assert run("children", ["identity", VALUES]) == VALUES


def test_names_ignore_case_and_the_binding_may_rename_a_function(run):
    assert run("CALL", ["renamed", "a"]) == "A"


def test_a_fan_out_takes_two_episodes_however_wide(host, run):
    assert run("fan_out", ["double", list(range(50))]) == list(range(0, 100, 2))
    assert len(calls(host, "fan_out")) == 2


def test_a_fan_out_of_children_is_gathered_at_once(host, run):
    assert run("children", ["chain", [1, 2, 3, 4]]) == [4, 8, 12, 16]
    assert len(calls(host, "children")) == 2


def test_a_child_knows_its_id_and_its_parent(host):
    parent = host.durable.start("parent", ["about", None, "kid"], instance_id="mum")
    assert host.durable.get("kid").name == "about"
    assert parent.result() == ["kid", "mum", None]
    assert [each.id for each in host.durable.orchestrations] == ["mum", "kid"]


def test_an_orchestration_is_told_its_version(host):
    assert host.durable.start("about", version="2.1").result()[2] == "2.1"


def test_a_retry_waits_on_the_virtual_clock(host, run):
    assert run("retrying", job(succeeds_on=3)) == 6
    assert [each.succeeded for each in calls(host, "flaky")] == [False, False, True]
    assert host.clock.now == NOW + timedelta(minutes=2)


def test_retries_of_a_fan_out_interleave(run):
    assert run("retrying_many", [job(n) for n in (3, 1, 4, 2)]) == [3, 1, 4, 2]


def test_a_child_is_retried(run):
    assert run("retrying_child", job(succeeds_on=3)) == 3


def test_a_retrying_activity_beats_a_timeout(host, run):
    assert run("with_timeout", job(succeeds_on=3)) == 6
    assert host.clock.now == NOW + timedelta(seconds=2)


def test_a_slow_stub_loses_to_a_timeout(host, run):
    host.durable.stub("flaky", lambda _: 1, duration=timedelta(hours=2))
    assert run("with_timeout", {}) == "too slow"


@pytest.mark.parametrize("days", [0, 3, 30])
def test_a_timer_of_any_length_is_skipped(host, run, days):
    assert run("sleeper", {"days": days}) == days * 86400
    assert host.clock.now == NOW + timedelta(days=days)
    assert len(calls(host, "nightly")) == days


def test_the_hosts_clock_fires_durable_timers(host):
    approval = host.durable.start("approval")
    host.clock.advance(timedelta(days=3, seconds=-1))
    assert (approval.status, approval.custom_status) == ("Running", {"stage": "waiting"})
    assert [each.function for each in host.clock.advance(timedelta(seconds=1))] == ["approval"]
    assert (approval.status, approval.result()) == ("Completed", "timed out")


@pytest.mark.parametrize("waiting", [True, False], ids=["awaited", "early"])
def test_an_event_beats_a_timeout_and_no_time_passes(host, waiting):
    approval = host.durable.start("approval")
    if waiting:
        host.drain()
    approval.raise_event("decision", {"ok": True})
    assert approval.result() == {"ok": True}
    assert host.clock.now == NOW


def test_one_wait_may_race_one_reminder_after_another(host):
    reminding = host.durable.start("reminding")
    host.clock.advance(timedelta(minutes=150))
    reminding.raise_event("go", 4)
    assert reminding.result() == 8
    assert len(calls(host, "echo")) == 2
    assert host.clock.now == NOW + timedelta(minutes=150)


@only_v1
def test_an_event_that_comes_with_the_last_one_goes_on_to_the_next_execution(host):
    relay = host.durable.start("relay", [])
    for value in (1, 2, None):
        relay.raise_event("next", value)
    assert relay.result() == [1, 2]


def test_events_raised_before_their_wait_are_kept(host):
    collector = host.durable.start("collector", ["a", "b"])
    collector.raise_event("b", 2)
    collector.raise_event("a", 1)
    assert collector.result() == [1, 2]


def test_two_early_events_of_one_name_arrive_as_in_azure(host, recwarn):
    collector = host.durable.start("collector", ["a", "a"])
    collector.raise_event("a", 1)
    collector.raise_event("a", 2)
    assert collector.result() == ([1, 2] if V2 else [2, 2])
    assert any("keeps only the latest" in str(each.message) for each in recwarn) is not V2


@only_v1
def test_an_event_in_another_case_is_warned_of(host):
    collector = host.durable.start("collector", ["Go"])
    collector.raise_event("go")
    with pytest.warns(AppWarning, match="waits for the event 'Go', and will never see 'go'"):
        assert collector.status == "Running"


def test_an_uncancelled_timer_holds_up_completion_on_1x_only(host):
    forgetful = host.durable.start("forgetful")
    forgetful.raise_event("go")
    assert forgetful.status == ("Completed" if V2 else "Running")
    assert forgetful.result() == "done"


def test_continuing_as_new_starts_a_new_history_with_new_uuids(host):
    countdown = host.durable.start("countdown", [3, []])
    assert len(set(countdown.result())) == 3
    assert [event.kind for event in countdown.history] == ["ExecutionStarted", "ExecutionCompleted"]
    assert countdown.custom_status == 1


def test_an_eternal_orchestration_runs_as_far_as_the_clock_is_moved(host):
    eternal = host.durable.start("eternal", 10)
    host.clock.advance(timedelta(hours=1))
    assert len(calls(host, "echo")) == 7
    assert eternal.status == "Running"


def test_nothing_runs_until_asked_and_drain_asks(host):
    host.durable.start("chain", 1)
    assert host.invocations == []
    assert [each.function for each in host.drain()].count("double") == 2


def test_an_activitys_bindings_work(host):
    host.blobs["prices/A"] = "5"
    assert host.durable.start("call", ["bill", {"sku": "A"}], instance_id="o1").result() == 5
    assert host.blobs["receipts/o1"].text == "A costs 5"


def test_the_result_may_depend_on_a_queue_function(run):
    assert run("reviewed") == "reviewed"


def test_an_activity_may_run_other_orchestrations(host, run):
    assert run("fan_out", ["start_and_wait", list(range(20))]) == list(range(0, 80, 4))
    assert len(calls(host, "fan_out")) == 2


@pytest.mark.parametrize("value", VALUES)
def test_invoke_calls_one_activity(host, value):
    assert host.invoke("echo", value).return_value == value


def test_invoke_binds_an_activitys_input(host):
    host.blobs["prices/A"] = "5"
    assert host.invoke("bill", {"sku": "A"}).outputs["receipt"].text == "A costs 5"


def test_invoke_refuses_what_only_the_task_hub_can_run(host):
    with pytest.raises(FxhostError, match=r"Use host\.durable\.start"):
        host.invoke("chain", 1)
    with pytest.raises(FxhostError, match="takes JSON data"):
        host.invoke("echo", {1})
    with pytest.raises(FxhostError, match="takes JSON data"):
        host.invoke("echo", QueueMessage("a"))


def test_a_stub_replaces_an_activity_until_reset(host, run):
    async def negate(value):
        return -value

    host.durable.stub("double", lambda value: value + 1)
    assert run("chain", 1) == 3
    assert [each.return_value for each in calls(host, "double")] == [2, 3]
    host.durable.stub("DOUBLE", negate)
    assert run("call", ["double", 1]) == -1
    host.reset()
    assert run("chain", 1) == 4


def test_a_mistaken_stub_is_refused(host):
    with pytest.raises(FxhostError, match=r"no activity 'duoble'\. Did you mean 'double'"):
        host.durable.stub("duoble", print)
    with pytest.raises(TypeError, match="lambda _: 5"):
        host.durable.stub("double", 5)
    with pytest.raises(TypeError, match=r"httpx2\.Response"):
        host.durable.stub_http("https://shop.invalid", {"id": 1})
    with pytest.raises(FxhostError, match="not a whole URL"):
        host.durable.stub_http("/orders", httpx2.Response(200))


def test_a_suspended_orchestration_holds_its_events(host):
    approval = host.durable.start("approval")
    host.drain()
    approval.suspend("audit")
    approval.raise_event("decision", "yes")
    assert approval.status == "Suspended"
    approval.resume()
    assert approval.result() == "yes"
    assert "orchestration suspended: audit" in str(approval.history)


def test_an_id_is_free_again_once_its_instance_has_finished(host):
    first = host.durable.start("sleeper", {"days": 1}, instance_id="one")
    host.drain()
    with pytest.raises(FxhostError, match="'one' exists, and is Running"):
        host.durable.start("chain", 1, instance_id="one")
    first.terminate()
    assert host.durable.start("sleeper", {"days": 2}, instance_id="one").result() == 2 * 86400


@pytest.mark.parametrize("instance_id", ["@a", "a/b", "a#", "a?", "a\\", "a\n", "a" * 257])
def test_an_id_that_azure_refuses_is_refused(host, instance_id):
    with pytest.raises(FxhostError, match="does not take the instance id"):
        host.durable.start("chain", instance_id=instance_id)


def test_history_prints_as_a_timeline(host):
    retrying = host.durable.start("retrying", {**job(2), "padding": "x" * 99})
    retrying.result()
    lines = str(retrying.history).splitlines()
    assert [line.partition(": {'key'")[0] for line in lines] == [
        "2020-01-01 12:00:00 UTC",
        "+00:00:00  orchestration 'retrying' started",
        "+00:00:00  activity 'flaky' scheduled",
        "+00:00:00  activity 'flaky' failed: Declined: attempt 1",
        "+00:00:00  timer for 2020-01-01 12:01:00 set",
        "+00:01:00  timer for 2020-01-01 12:01:00 fired",
        "+00:01:00  activity 'flaky' scheduled",
        "+00:01:00  activity 'flaky' returned: 2",
        "+00:01:00  activity 'double' scheduled: 2",
        "+00:01:00  activity 'double' returned: 4",
        "+00:01:00  orchestration completed: 4",
    ]
    assert max(map(len, lines)) < 130
    event = retrying.history[-2]
    assert (event.kind, event.name, event.data) == ("TaskCompleted", "double", 4)
    assert event.time == NOW + timedelta(minutes=1)


def test_entities_are_called_and_signalled_in_order(host, run):
    assert run("counting", [["add", 1], ["add", 2], ["get"]]) == [11, 13, 13]
    assert host.durable.entity("counter", "a").state == 13
    assert len(calls(host, "counting")) == 2


def test_a_test_signals_an_entity_and_reads_its_state(host):
    counter, other = host.durable.entity("Counter", "k"), host.durable.entity("counter", "K")
    assert counter.state is None
    counter.signal("add", 0)
    assert counter.state == 0
    counter.signal("add", 5)
    assert (counter.state, other.state) == (5, None)
    counter.signal("delete")
    assert counter.state is None


def test_call_http_is_answered_by_the_closest_stub(host, run):
    def describe(request):
        return httpx2.Response(201, text=f"{request.method} {request.content.decode()}")

    host.durable.stub_http("https://shop.invalid", httpx2.Response(404))
    host.durable.stub_http("https://shop.invalid/orders", describe)
    assert run("fetch", ["PUT", "https://shop.invalid/orders/7", {"a": 1}]) == [201, 'PUT {"a": 1}']
    assert run("fetch", ["GET", "https://shop.invalid/orders2"]) == [404, ""]


def test_call_http_reaches_the_apps_own_routes_as_a_stranger(host, run):
    assert run("fetch", ["POST", "http://localhost:7071/api/hello", 5]) == [200, "hello 5"]
    assert run("fetch", ["GET", "http://localhost/api/private"])[0] == 401
    url = f"http://localhost/api/private?code={host.keys.function}"
    assert run("fetch", ["GET", url]) == [200, "secret"]


def test_call_http_follows_another_orchestrations_status_link_on_2x(run):
    status, content = run("fetch", ["POST", "http://localhost/api/start/sleeper", {"seconds": 30}])
    assert (status, '"output": 30.0' in content) == ((200, True) if V2 else (202, False))
