import uuid
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import pytest

from fxhost import FunctionHost, RemoteError

APP = Path(__file__).parent / "app"
NOW = datetime(2020, 1, 1, 12, tzinfo=UTC)
V2 = not version("azure-functions-durable").startswith("1.")

only_v1 = pytest.mark.skipif(V2, reason="is about azure-functions-durable 1.x")
only_v2 = pytest.mark.skipif(not V2, reason="is about azure-functions-durable 2.x")

DURABLE = """
import threading
import warnings
from datetime import datetime, timedelta
import azure.durable_functions as df

app = df.DFApp()
orchestrator = app.orchestration_trigger(context_name="context")
activity = app.activity_trigger(input_name="value")

def after(context, **delay):
    return context.create_timer(context.current_utc_datetime + timedelta(**delay))
"""
"""The beginning of a small app."""


def pytest_itemcollected(item):
    """Any warning is an error, but for the apps' own use of what 2.x deprecates."""
    own = (
        ".* is deprecated; use:DeprecationWarning:function_app|clients",
        ".* v1 programming model",
    )
    item.add_marker(pytest.mark.filterwarnings("error", *(f"ignore:{each}" for each in own)))


@pytest.fixture(scope="module")
def app():
    return APP


@pytest.fixture(scope="module", params=["memory", "process"])
def shared_host(request, app):
    with FunctionHost(app, worker=request.param, now=NOW) as host:
        yield host


@pytest.fixture
def host(shared_host):
    yield shared_host
    shared_host.reset()


@pytest.fixture
def run(host):
    """`run(name, input)` returns an orchestration's result."""
    return lambda name, input=None: host.durable.start(name, input).result()


def job(succeeds_on):
    """Return an input for the activity `flaky`."""
    return {"key": uuid.uuid4().hex, "succeeds_on": succeeds_on}


def calls(host, name):
    return [invocation for invocation in host.invocations if invocation.function == name]


def type_name(error):
    """Return the name of the app's exception, on either worker."""
    return error.type_name if isinstance(error, RemoteError) else type(error).__name__
