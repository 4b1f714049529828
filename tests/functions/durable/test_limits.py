"""Work that is endless, or blocked."""

import threading
from datetime import timedelta

import pytest

from fxhost import OrchestrationLimitError
from tests.functions.conftest import write_app
from tests.functions.durable.conftest import DURABLE, calls

SOURCE = """
barrier = threading.Barrier(3)

@activity
def poll(value):
    return "pending"

@activity
def meet(value):
    barrier.wait(60)
    return value

@activity
@app.durable_client_input(client_name="client")
async def watch(value, client):
    while not (status := await client.get_status(value)).output:
        await asyncio.sleep(0.01)
    return status.output

@orchestrator
def eternal(context):
    yield context.call_activity("poll")
    if minutes := context.get_input():
        yield after(context, minutes=minutes)
    context.continue_as_new(minutes)

@orchestrator
def monitor(context):
    minutes, polls = context.get_input()
    while polls != 0 and (yield context.call_activity("poll")) == "pending":
        polls -= 1
        if minutes:
            yield after(context, minutes=minutes)
    return "gave up"

@orchestrator
def counting(context):
    for number in range(1_000_000):
        yield context.call_activity("poll", number)

@orchestrator
def branching(context):
    width = context.get_input()
    children = [context.call_sub_orchestrator("branching", width) for _ in range(width)]
    yield context.task_all(children)

@orchestrator
def together(context):
    return (yield context.task_all([context.call_activity(*call) for call in context.get_input()]))
"""


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    return write_app(tmp_path_factory.mktemp("app"), f"import asyncio\n{DURABLE}{SOURCE}")


@pytest.mark.parametrize("minutes", [0, 5])
def test_an_endless_orchestration_stops_at_the_limit(host, minutes):
    assert (host.durable.limits.steps, host.durable.limits.replays) == (10_000, 1_000)
    host.durable.limits.steps = 20
    eternal = host.durable.start("eternal", minutes)
    with pytest.raises(OrchestrationLimitError, match=r"'eternal' kept going.* limit of 20 steps"):
        eternal.result()
    assert eternal.status == "Running"
    eternal.terminate()
    assert host.durable.start("monitor", [0, 1]).status == "Completed"


def test_a_loop_that_never_continues_as_new_stops_sooner(host, run):
    host.durable.limits.replays = 20
    host.durable.stub("poll", lambda number: number)
    with pytest.raises(OrchestrationLimitError, match=r"20 replays.*durable\.limits\.replays"):
        run("counting")
    assert len(calls(host, "poll")) == 21


@pytest.mark.parametrize("minutes", [0, 5])
def test_an_endless_loop_is_stopped_long_before_the_limit(host, run, minutes):
    host.durable.limits.replays = 60
    with pytest.raises(OrchestrationLimitError, match="would pass the limit of 60 replays"):
        run("monitor", [minutes, -1])
    assert len(calls(host, "monitor")) == 15


@pytest.mark.parametrize(("minutes", "polls"), [(0, 60), (5, 30)])
def test_a_loop_that_ends_just_within_the_limit_is_not(host, run, minutes, polls):
    host.durable.limits.replays = 60
    assert run("monitor", [minutes, polls]) == "gave up"
    assert len(calls(host, "monitor")) == 61


def test_an_input_that_counts_does_not_hide_an_endless_loop(host, run):
    host.durable.limits.replays = 60
    with pytest.raises(OrchestrationLimitError, match="would pass the limit of 60 replays"):
        run("counting")
    assert len(calls(host, "counting")) == 15


@pytest.mark.parametrize(("width", "limit"), [(1, "10 nested"), (3, "30 unfinished")])
def test_endless_recursion_stops(host, run, width, limit):
    host.durable.limits.depth, host.durable.limits.children = 10, 30
    with pytest.raises(OrchestrationLimitError, match=f"limit of {limit} sub-orchestrations"):
        run("branching", width)


def test_an_endless_loop_runs_as_far_as_the_clock_is_moved(host):
    host.durable.limits.replays = 60
    host.durable.start("monitor", [1, -1])
    host.clock.advance(timedelta(minutes=20))
    assert len(calls(host, "poll")) == 21


def test_activities_may_block_on_each_other(host, run):
    host.durable.limits.patience = 0.05
    assert run("together", [["meet", n] for n in range(3)]) == [0, 1, 2]


def test_stubs_may_block_on_each_other(host, run):
    host.durable.limits.patience = 0.05
    barrier = threading.Barrier(4)
    host.durable.stub("meet", lambda _: barrier.wait(60))
    assert sorted(run("together", [["meet"]] * 4)) == [0, 1, 2, 3]


def test_an_activity_may_poll_for_the_end_of_another_orchestration(host, run):
    host.durable.limits.patience = 0.05
    monitor = host.durable.start("monitor", [0, 3])
    assert run("together", [["watch", monitor.id]]) == ["gave up"]
