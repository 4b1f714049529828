"""Each module's `APP` runs on both workers, as a decorator app and as `function.json` folders."""

import json
from datetime import UTC, datetime
from textwrap import dedent

import pytest

from fxhost import FunctionHost
from tests.functions.conftest import PREAMBLE, write_app

NOW = datetime(2030, 1, 2, 3, 4, 5, tzinfo=UTC)  # A Wednesday.

HELPERS = """
from typing import List

def see(**facts):
    logging.info(json.dumps(facts, default=repr))

def when(name):
    return app.queue_trigger("msg", queue_name=name, connection="")

def fail_until(body, attempt):
    '''A body of "fail 2" fails twice, and one of "fail" always does.'''
    word, _, times = body.decode().partition(" ")
    if word == "fail" and attempt <= int(times or 10**6):
        raise ValueError(f"no luck with {body.decode()}")
"""


def seen(run):
    """Return what a function passed to `see`."""
    return json.loads(run.logs[0].getMessage())


def names(runs):
    return [run.function for run in runs]


def texts(payloads):
    return [payload.text for payload in payloads]


def notes(caught):
    return "\n".join(caught.value.__notes__)


def as_folders(source):
    """Return the files of the same app in the older model, where the host reads the bindings."""
    scope = {}
    exec(source, scope)
    files = {"logic.py": source}
    for function in scope["app"].get_functions():
        name = function.get_function_name()
        document = {"bindings": [json.loads(raw) for raw in function.get_raw_bindings()]}
        if retry := function.get_settings_dict("retry_policy"):
            document["retry"] = {key.replace("_", ""): value for key, value in retry.items()}
            document["retry"]["strategy"] = {
                "fixed_delay": "fixedDelay",
                "exponential_backoff": "exponentialBackoff",
            }[retry["strategy"]]
        files[f"{name}/function.json"] = json.dumps(document)
        files[f"{name}/__init__.py"] = (
            f"import logic\nmain = logic.{name}._function.get_user_function()\n"
        )
    return files


@pytest.fixture(
    scope="module",
    params=["memory-decorators", "memory-folders", "process-decorators", "process-folders"],
)
def shared_host(request, tmp_path_factory):
    worker, kind = request.param.split("-")
    source, folder = HELPERS + dedent(request.module.APP), tmp_path_factory.mktemp("app")
    if kind == "decorators":
        write_app(folder, source)
    else:
        write_app(folder, files=as_folders(PREAMBLE + source))
    options = getattr(request.module, "OPTIONS", {})
    with FunctionHost(folder, worker=worker, now=NOW, **options) as host:
        yield host


@pytest.fixture
def host(shared_host):
    yield shared_host
    shared_host.reset()


def pytest_collection_modifyitems(items):
    """A warning that a test does not expect fails it."""
    for item in items:
        if item.module.__name__.startswith(__package__):
            item.add_marker(pytest.mark.filterwarnings("error::fxhost.AppWarning"), append=False)
