"""What an editor waits for over `--server`: a rerun after an edit, and a tree of 20,000 tests."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.harness import Row, race
from benchmarks.suites.rerun import FXHOST, PYTEST, UID, Project
from tests.platform.server.client import Client

FUNCTION_APP = """import azure.functions as func
from app import version

app = func.FunctionApp()

@app.route("version")
def get_version(req):
    return str(version())
"""
FUNCTION_TEST = """import os

def test_it(function_host):
    with open(os.environ["SEEN"], "w") as seen:
        seen.write(function_host.http.get("/api/version").text)
"""
INSTANT = 0.1
"""The seconds within which people take an answer to be instant."""


def rows(folder: Path) -> Iterator[Row]:
    yield after_an_edit("Edit to result, --server", Project(folder / "plain"))

    app = Project(folder / "app", PYTEST_PLUGINS="fxhost._plugins.pytest")
    (app.root / "src/function_app.py").write_text(FUNCTION_APP)
    (app.root / "tests/test_app.py").write_text(FUNCTION_TEST)
    yield after_an_edit("Edit to result, --server, through host.http", app)

    large, small = Project(folder / "large"), Project(folder / "small")
    large.add_tests(files=1000, each=20)
    small.add_tests(files=1, each=20)
    with server(large) as client, server(small) as other:

        def discover() -> None:
            assert len(client.discover().leaves) >= 20_000

        ours, theirs = race(discover, lambda: large.run(*PYTEST, "--collect-only"), rounds=1)
        yield Row("Discover 20,000 tests", ours, "pytest --collect-only -q", theirs, 1 / 1.25)

        uid = "tests/test_0.py::test_1"
        ours, theirs = race(lambda: run_one(client, uid), lambda: run_one(other, uid), rounds=15)
        yield Row("Run one of 20,000 tests", ours, "one of 20", theirs, 1 / 1.2)

        subject = "Slowest answer while 20,000 tests run"
        yield Row(subject, slowest_answer(client), "what feels instant", INSTANT, 1)


def after_an_edit(subject: str, project: Project) -> Row:
    with server(project) as client:

        def warm() -> None:
            project.edit()
            run_one(client, UID)
            assert project.saw_edit(), "the server ran stale code"

        ours, theirs = race(warm, project.rerun(*PYTEST, UID, think=0), rounds=7)
    return Row(subject, ours, "cold pytest", theirs, 12)


def slowest_answer(client: Client) -> float:
    """Run everything, and meanwhile keep making a request that is answered at once."""
    running, waits = client.start("testing/runTests"), []
    while not client.has_answer(running):
        start = time.perf_counter()
        client.initialize()
        waits.append(time.perf_counter() - start)
        time.sleep(0.02)
    assert set(client.answer(running).states.values()) == {"passed"}
    return max(waits)


@contextmanager
def server(project: Project) -> Iterator[Client]:
    try:
        with Client(project.root, project.env) as client:
            client.initialize()
            yield client
    finally:
        project.run(*FXHOST, "--stop-host")


def run_one(client: Client, uid: str) -> None:
    states = client.run(uid).states
    assert states == {uid: "passed"}, states
