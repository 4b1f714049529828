import re

import pytest

from fxhost import (
    DurableError,
    OrchestrationFailedError,
    OrchestrationStuckError,
)
from tests.functions.durable.conftest import APP, NOW, V2, calls, job, only_v1, only_v2, type_name

SOURCE = (APP / "function_app.py").read_text(encoding="utf-8").splitlines()


def named(error):
    """Return the function that the first line of a report names, and the one at its place."""
    name, line = re.search(
        r"failed in \w+ '(\w+)' \(.*?function_app\.py:(\d+)\)", str(error)
    ).groups()
    declaration = next(text for text in SOURCE[int(line) - 1 :] if "def " in text)
    assert f"def {name}(" in declaration
    return name


@pytest.fixture
def failure(run):
    def failure(name, input=None):
        with pytest.raises(OrchestrationFailedError) as caught:
            run(name, input)
        return caught.value

    return failure


@pytest.fixture
def stuck():
    def stuck(orchestration):
        with pytest.raises(OrchestrationStuckError) as caught:
            orchestration.result()
        return str(caught.value)

    return stuck


def test_the_cause_is_the_activitys_own_exception(host, failure):
    error = failure("call", ["charge", 7])
    assert error.__cause__ is calls(host, "charge")[0].error
    assert type_name(error.__cause__) == "Declined"
    assert named(error) == "charge"
    assert "activity 'charge' failed: Declined: card 7" in str(error)


def test_the_cause_comes_up_through_children(host, failure):
    error = failure("parent", ["parent", ["call", ["charge", 7]]])
    assert error.__cause__ is calls(host, "charge")[0].error
    assert re.findall(r"called by orchestrator '(\w+)'", str(error)) == ["call", "parent", "parent"]


def test_the_cause_is_the_last_attempt_of_a_retry(host, failure):
    error = failure("retrying", job(succeeds_on=9))
    assert len(calls(host, "flaky")) == 3
    assert error.__cause__ is calls(host, "flaky")[-1].error


def test_the_cause_is_the_first_failure_of_a_fan_out(host, failure):
    error = failure("fan_out", ["charge", [1, 2, 3]])
    assert error.__cause__ is calls(host, "charge")[0].error


def test_the_cause_may_be_a_stubs_exception(host, failure):
    host.durable.stub("double", lambda value: 1 / value)
    error = failure("chain", 0)
    assert isinstance(error.__cause__, ZeroDivisionError)
    assert "failed in the stub of activity 'double'" in str(error)


@pytest.mark.parametrize("name", ["translating", "raises"])
def test_an_orchestrators_own_exception_is_the_cause(failure, name):
    error = failure(name)
    assert named(error) == name
    assert re.search("no way to pay|at once", str(error.__cause__))
    assert "OutOfProcData" not in f"{error}{error.__cause__}"


@pytest.mark.parametrize(
    ("name", "input"), [("raises", None), ("call", ["charge", 1]), ("fickle", None)]
)
def test_the_replay_that_fails_is_a_failed_invocation(host, failure, name, input):
    failure(name, input)
    *earlier, last = calls(host, name)
    assert all(each.succeeded for each in earlier)
    assert not last.succeeded
    assert "OutOfProcData" not in str(last.error)


def test_an_orchestrator_catches_what_it_would_in_azure(host, run):
    caught = run("careful", ["call_activity", "charge", 7])
    if V2:
        assert re.fullmatch(r"caught TaskFailedError: \w+: Activity task #1 failed: card 7", caught)
    else:
        reason = "Activity function 'charge' failed:  Declined: card 7"
        assert caught.startswith(f"caught Exception: {reason} \n {{")
    assert host.drain() == []


@pytest.mark.parametrize(
    ("orchestrator", "input", "problem"),
    [
        ("call", ["duoble"], "There is no activity 'duoble'. Did you mean 'double'?"),
        ("parent", ["chian"], "There is no orchestrator 'chian'. Did you mean 'chain'"),
    ],
)
def test_an_unknown_name_fails_with_its_caller_and_the_known_ones(
    failure, orchestrator, input, problem
):
    message = str(failure(orchestrator, input))
    assert problem in message
    assert re.search(rf"called by orchestrator '{orchestrator}' \(.*function_app.py:\d+", message)
    assert "BuiltIn" not in message


def test_only_2x_lets_an_orchestrator_catch_an_unknown_activity(host):
    careful = host.durable.start("careful", ["call_activity", "nothing"])
    assert careful.status == ("Completed" if V2 else "Failed")


def test_an_unknown_orchestrator_entity_or_instance_is_refused_at_once(host):
    with pytest.raises(DurableError, match="no orchestrator 'double'"):
        host.durable.start("double")
    with pytest.raises(DurableError, match=r"no entity 'count'\. Did you mean 'counter'"):
        host.durable.entity("count", "a")
    with pytest.raises(DurableError, match="no orchestration with the id 'x'"):
        host.durable.get("x")
    with pytest.raises(DurableError, match="a set is not JSON data"):
        host.durable.start("chain", {1})


@pytest.mark.parametrize("change", [None, "timer", "returns"])
def test_non_determinism_names_the_orchestrator_and_the_step(failure, change):
    error = failure("fickle", change)
    assert named(error) == "fickle"
    step = (
        r"NonDeterminismError: .*(ID=1|number 1|before a step)"
        if V2
        else "step 0 was activity 'echo'"
    )
    assert re.search(step, str(error))


@pytest.mark.parametrize(
    ("name", "input", "culprit"),
    [
        ("returns_set", None, "returns_set"),
        ("passes_set", None, "passes_set"),
        ("call", ["make_set"], "make_set"),
    ],
)
def test_a_value_that_is_not_json_names_its_function(failure, name, input, culprit):
    error = failure(name, input)
    assert named(error) == culprit
    assert re.search("(?i)json", str(error).splitlines()[0])


@only_v1
def test_a_custom_status_over_16_kb_fails(failure):
    assert "custom status is over 16 KB" in str(failure("verbose"))


@pytest.mark.parametrize("child", ["mum", "@kid", "k" * 1025], ids=["own", "entity", "long"])
def test_a_child_with_an_impossible_id_fails_its_parent(host, child):
    with pytest.raises(OrchestrationFailedError, match="sub-orchestration 'chain'"):
        host.durable.start("parent", ["chain", 1, child], instance_id="mum").result()


def test_call_http_is_refused_beyond_any_catch(failure):
    message = str(failure("careful", ["call_http", "GET", "https://shop.invalid/a?code=hush"]))
    assert "call_http GET 'https://shop.invalid/a'" in message
    assert "stub_http" in message
    assert "hush" not in message.splitlines()[0]


def test_a_stub_may_fail_an_http_call_catchably(host, run):
    def drop(request):
        raise ConnectionError("line dead")

    host.durable.stub_http("https://shop.invalid", drop)
    assert "line dead" in run("careful", ["call_http", "GET", "https://shop.invalid"])


def test_a_failed_entity_call_fails_its_caller(host, failure):
    error = failure("counting", [["explode"]])
    assert named(error) == "counter"
    assert "cannot explode" in str(error)
    assert [each.succeeded for each in calls(host, "counter")] == [True, False]
    assert host.durable.entity("counter", "a").state == (10 if V2 else -1)


def test_a_call_to_an_unknown_entity_fails(failure):
    assert "There is no entity 'nothing'" in str(failure("stray"))


def test_a_failed_signal_is_raised_once(host):
    counter = host.durable.entity("counter", "k")
    counter.signal("explode")
    with pytest.raises(DurableError, match="'explode' of '@counter@k' failed in entity"):
        _ = counter.state
    counter.signal("implode")
    with pytest.raises(DurableError, match="cannot implode"):
        host.drain()
    assert counter.state == (None if V2 else -1)


def test_drain_raises_a_failure_that_nobody_has_seen(host):
    assert host.durable.start("call", ["charge", 1]).custom_status is None
    with pytest.raises(OrchestrationFailedError, match="card 1"):
        host.drain()
    host.durable.start("call", ["charge", 2])
    host.drain(raise_errors=False)
    assert host.durable.start("call", ["charge", 3]).status == "Failed"
    assert host.drain() == []


def test_one_result_leaves_anothers_failure_for_later_but_not_for_ever(host, run):
    host.durable.start("call", ["charge", 1])
    assert run("chain", 1) == 4
    with pytest.raises(OrchestrationFailedError, match="card 1"):
        host.reset()


def test_a_terminated_child_fails_its_parent(host):
    parent = host.durable.start("parent", ["approval", None, "kid"])
    host.drain()
    kid = host.durable.get("kid")
    kid.terminate("enough")
    with pytest.raises(OrchestrationFailedError, match="was terminated: enough"):
        kid.result()
    with pytest.raises(OrchestrationFailedError, match=r"terminated: .enough"):
        parent.result()
    assert host.clock.now == NOW
    with pytest.raises(DurableError, match="is Terminated already"):
        kid.raise_event("decision")


def test_a_stuck_orchestration_says_what_it_awaits_and_can_go_on(host, stuck):
    collector = host.durable.start("collector", ["signed"])
    collector.raise_event("singed")
    message = stuck(collector)
    assert "It awaits event 'signed'." in message
    assert "It has so far been sent 'singed'." in message
    assert host.clock.now == NOW
    collector.raise_event("signed", 1)
    assert collector.result() == [1]


def test_a_cancelled_timer_is_not_waited_for(host, stuck):
    approval = host.durable.start("approval", "receipt")
    host.drain()
    approval.raise_event("decision")
    assert "awaits event 'receipt'." in stuck(approval)
    assert host.clock.now == NOW


def test_a_stuck_child_is_named(host, stuck):
    message = stuck(host.durable.start("parent", ["collector", ["go"], "kid"]))
    assert "Its sub-orchestration 'collector' (kid) awaits event 'go'." in message


def test_a_suspended_orchestration_is_stuck(host, stuck):
    chain = host.durable.start("chain", 1)
    chain.suspend()
    assert "It is suspended." in stuck(chain)


def test_a_stuck_report_leaves_the_timers_of_others_alone(host, stuck):
    approval = host.durable.start("approval")
    assert "awaits event 'go'" in stuck(host.durable.start("collector", ["go"]))
    assert (host.clock.now, approval.status) == (NOW, "Running")


def test_one_is_stuck_though_another_that_knows_of_it_goes_on_for_ever(host, stuck):
    host.durable.limits.steps = 20
    collector = host.durable.start("collector", ["go"])
    host.durable.start("looping", collector.id)
    assert "awaits event 'go'" in stuck(collector)
    assert host.clock.now > NOW


def test_no_orchestrator_can_catch_the_assertion_of_a_stub(host, failure):
    def check(_):
        raise AssertionError("not what the test expected")

    host.durable.stub("double", check)
    host.durable.stub_http("https://shop.invalid", check)
    for call in (["call_activity", "double", 1], ["call_http", "GET", "https://shop.invalid/a"]):
        assert isinstance(failure("careful", call).__cause__, AssertionError)


def test_an_exception_that_is_false_is_a_failure_too(host, failure):
    class Problems(Exception):
        def __len__(self):
            return 0

    def fail(_):
        raise Problems("none listed")

    host.durable.stub("double", fail)
    assert "Problems: none listed" in str(failure("chain", 1))


@only_v2
def test_an_empty_task_all_is_named(host, stuck):
    assert "task_all([])" in stuck(host.durable.start("fan_out", ["echo", []]))
