from textwrap import dedent

import pytest

from fxhost import FunctionHost
from tests.project import Project

PREAMBLE = "import json, logging, os\nimport azure.functions as func\napp = func.FunctionApp()\n"


@pytest.fixture(params=["memory", "process"])
def worker(request):
    return request.param


def write_app(folder, functions=None, files=None):
    """Write an app whose `function_app.py` is `functions`, after the usual imports and `app`."""
    script = {} if functions is None else {"function_app.py": PREAMBLE + dedent(functions)}
    Project(folder).write({"host.json": '{"version": "2.0"}', **script, **(files or {})})
    return folder


@pytest.fixture
def start(tmp_path_factory):
    """`start(functions, files, **options)` writes an app and returns a running host for it."""
    hosts = []

    def start(functions=None, files=None, /, **options):
        host = FunctionHost(write_app(tmp_path_factory.mktemp("app"), functions, files), **options)
        host.start()
        hosts.append(host)
        return host

    yield start
    for host in reversed(hosts):
        host.close()
