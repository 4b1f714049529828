"""Timers on the virtual clock."""

from datetime import timedelta

import pytest

from fxhost import FxhostError
from tests.functions.bindings.conftest import NOW, names, notes, seen

APP = """
@app.timer_trigger("timer", schedule="%NIGHTLY%")
@app.queue_output("$return", queue_name="reports", connection="")
def nightly(timer: func.TimerRequest):
    see(**timer.schedule_status)
    return "report"

@app.queue_trigger("msg", queue_name="reports", connection="")
def report(msg: func.QueueMessage):
    see(sent=msg.insertion_time.isoformat())

@app.timer_trigger("timer", schedule="1.12:00:00")
def interval(timer: func.TimerRequest):
    pass

@app.timer_trigger("timer", schedule="0 0 1 Feb *", run_on_startup=True, use_monitor=False)
def eager(timer: func.TimerRequest):
    see(**timer.schedule_status)

@app.timer_trigger("timer", schedule="0 0 0 10 Jan *")
@app.retry(strategy="exponential_backoff", max_retry_count="4", minimum_interval="00:00:10",
           maximum_interval="00:00:45")
def flaky(timer: func.TimerRequest):
    raise ValueError("down")

@app.timer_trigger("timer", schedule="* * * * * *")
def switched_off(timer: func.TimerRequest):
    pass
"""

OPTIONS = {"settings": {"NIGHTLY": "0 0 2 * * *", "AzureWebJobs.switched_off.Disabled": "1"}}


def test_timers_fire_in_time_order_and_their_outputs_are_drained_on_the_way(host):
    runs = host.clock.advance(timedelta(days=2))
    assert names(runs) == ["eager", "nightly", "report", "interval", "nightly", "report"]
    assert seen(runs[2]) == {"sent": "2030-01-03T02:00:00+00:00"}
    assert host.clock.now == NOW + timedelta(days=2)


def test_a_timer_sees_the_status_from_before_its_run(host):
    first, second = (r for r in host.clock.advance(timedelta(days=2)) if r.function == "nightly")
    assert (seen(first)["Last"][:4], seen(first)["Next"]) == ("0001", "2030-01-03T02:00:00+00:00")
    assert (seen(second)["Last"], seen(second)["Next"][:10]) == (seen(first)["Next"], "2030-01-04")


def test_run_on_startup_fires_once_at_the_first_drain(host):
    assert host.invocations == []
    [run] = host.drain()
    assert (run.function, seen(run), host.drain()) == ("eager", {}, [])


def test_a_timer_fires_once_when_the_clock_lands_on_it(host):
    host.drain()
    assert host.clock.advance(timedelta(hours=22, minutes=55, seconds=54)) == []
    assert names(host.clock.advance(timedelta(seconds=1))) == ["nightly", "report"]
    assert host.clock.advance(timedelta()) == host.clock.advance(timedelta(hours=1)) == []


def test_exponential_backoff_grows_to_its_maximum(host):
    times = {}
    host.clock.advance(timedelta(days=7))
    host.clock.on_move(lambda now: times.update({len(host.invocations): now}))
    with pytest.raises(Exception, match="down") as caught:
        host.clock.advance(timedelta(hours=22))
    assert "failed on all 5 attempts" in notes(caught)
    attempts = [times[n] for n, run in enumerate(host.invocations) if run.function == "flaky"]
    assert [(time - attempts[0]).seconds for time in attempts] == [0, 10, 30, 60, 105]


def test_the_clock_only_goes_forward(host):
    with pytest.raises(FxhostError, match="cannot go back"):
        host.clock.advance(timedelta(seconds=-1))
    with pytest.raises(TypeError, match="takes a timedelta"):
        host.clock.advance(60)
