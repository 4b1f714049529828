import asyncio
import inspect
import itertools
import os
from collections.abc import AsyncIterator
from contextlib import ExitStack
from importlib import import_module

import pytest

from fxhost import FunctionHost
from tests.functions.conftest import write_app
from tests.functions.storage import azurite as emulator

IDLE_APP = """
@app.route("idle")
def idle(req):
    return "ok"
"""
PACKAGES = {"Blob": "storage.blob", "Queue": "storage.queue", "Table": "data.tables"}
_numbers = itertools.count()


def new_name():
    """Return one that suits a container, a queue and a table."""
    return f"name{next(_numbers):05}"


@pytest.fixture
def name():
    return new_name()


@pytest.fixture(scope="session")
def azurite():
    if not emulator.EXECUTABLE:
        pytest.skip("AZURITE does not name Azurite's executable")
    with emulator.running() as connection_string:
        yield connection_string


@pytest.fixture(params=["embedded", "azurite"])
def storage(request):
    """The host's option of that name."""
    return request.getfixturevalue("azurite") if request.param == "azurite" else "embedded"


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    with FunctionHost(write_app(tmp_path_factory.mktemp("app"), IDLE_APP)) as host:
        yield host


@pytest.fixture
def embedded(host):
    """The connection string that an app would read."""
    return os.environ["AzureWebJobsStorage"]  # noqa: SIM112


class Blocking:
    """An async client behind the interface of a sync one, so that one test serves both."""

    def __init__(self, target, run):
        self._target, self._run = target, run

    def __getattr__(self, name):
        value = getattr(self._target, name)
        if not callable(value):
            return value
        return lambda *args, **kwargs: self._wrap(value(*args, **kwargs))

    def __iter__(self):
        while (item := self._wrap(anext(self._target, None))) is not None:
            yield item

    def _wrap(self, value):
        if inspect.isawaitable(value):
            value = self._run(asyncio.wait_for(value, None))
        is_async = isinstance(value, AsyncIterator) or ".aio." in type(value).__module__
        return Blocking(value, self._run) if is_async else value


@pytest.fixture(params=["sync", "async"])
def connect(request, storage, embedded):
    """`connect("Blob")` returns a service client, on each storage and in each flavour."""
    text = embedded if storage == "embedded" else storage
    with ExitStack() as stack:
        runner = stack.enter_context(asyncio.Runner(loop_factory=asyncio.new_event_loop))

        def connect(kind, **options):
            module = f"azure.{PACKAGES[kind]}{'.aio' if request.param == 'async' else ''}"
            client = getattr(import_module(module), f"{kind}ServiceClient")
            client = client.from_connection_string(text, retry_total=0, **options)
            if request.param == "async":
                client = Blocking(client, runner.run)
            stack.callback(client.close)
            return client

        yield connect


class Refusal:
    """`with Refusal(ResourceNotFoundError, "BlobNotFound"):` expects that error of the SDK."""

    def __init__(self, kind, code=None):
        self._kind, self._code = kind, code

    def __enter__(self):
        pass

    def __exit__(self, kind, error, _):
        assert kind is self._kind, error
        assert self._code in (None, error.response.headers.get("x-ms-error-code"))
        return True
