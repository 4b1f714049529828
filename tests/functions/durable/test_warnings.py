"""What is warned of. Every other test here runs with warnings as errors."""

import pytest

from fxhost import AppWarning, OrchestrationFailedError
from tests.functions.durable.conftest import DURABLE

SOURCE = """
import itertools
numbers = itertools.count(1)

@activity
def echo(value):
    if value == "old":
        warnings.warn("old is going away", DeprecationWarning, stacklevel=2)
    return value

@orchestrator
def flow(context):
    yield context.call_activity("echo", context.get_input())
    return (yield context.wait_for_external_event("go"))

@orchestrator
def random_input(context):
    yield context.call_activity("echo", next(numbers))

@orchestrator
def real_time(context):
    yield after(context, seconds=next(numbers))
"""


def test_only_the_apps_own_warnings_fail_it_when_they_are_errors(start, worker):
    host = start(DURABLE + SOURCE, worker=worker, settings={"PYTHONWARNINGS": "error"})
    flow = host.durable.start("flow", "new")
    flow.raise_event("go", "early")
    assert flow.result() == "early"
    with pytest.raises(OrchestrationFailedError, match="old is going away"):
        host.durable.start("flow", "old").result()


def test_an_input_or_a_time_that_changes_on_replay_is_warned_of(start, worker):
    host = start(DURABLE + SOURCE, worker=worker)
    with pytest.warns(AppWarning, match="'random_input' gives activity 'echo' another input"):
        host.durable.start("random_input").result()
    with pytest.warns(AppWarning, match="'real_time' gives a timer another time"):
        host.durable.start("real_time").result()
