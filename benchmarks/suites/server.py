"""What an editor waits for over `--server`: a rerun after an edit, and a tree of 20,000 tests."""

import itertools
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.harness import Row, race
from benchmarks.suites.engines import UIDS, command, write_project, write_suite
from tests.platform.server.client import Client

APP = """
import azure.functions as func
import azure.identity
import azure.storage.blob
import pandas

app = func.FunctionApp()

@app.route("edition")
def edition(req):
    return str(pandas.Series([{edition}]).sum())
"""
TEST = """
from pathlib import Path

def test_1(function_host):
    assert function_host.http.get("/api/edition").text == Path("edition.txt").read_text()
"""
UID = UIDS["pytest"]
INSTANT = 0.1
"""The seconds within which people take an answer to be instant."""


@contextmanager
def server(root: Path) -> Iterator[Client]:
    try:
        with Client(root, os.environ) as client:
            client.initialize()
            yield client
    finally:
        command(root, "fxhost", "--stop-host", resident=True)()


def run_one(client: Client) -> None:
    states = client.run(UID).states
    assert states == {UID: "passed"}, states


def rows(folder: Path) -> Iterator[Row]:
    yield after_an_edit(write_project(folder / "app", "pytest", [TEST]))

    large = write_suite(folder, "pytest", files=1000, tests=20)
    small = write_suite(folder, "pytest", files=1, tests=20)
    with server(large) as client, server(small) as other:
        collect = command(large, "pytest", "--collect-only", "-q")
        ours, theirs = race(client.discover, collect, rounds=2)
        yield Row("Discover 20,000 tests", ours, "pytest --collect-only -q", theirs, 1 / 1.25)

        ours, theirs = race(lambda: run_one(client), lambda: run_one(other))
        yield Row("Run one of 20,000 tests", ours, "one of 20", theirs, 1 / 1.2)

        subject = "Slowest answer while 20,000 tests run"
        yield Row(subject, slowest_answer(client), "what feels instant", INSTANT, 1)


def after_an_edit(root: Path) -> Row:
    editions = itertools.count()

    def edit() -> None:
        edition = next(editions)
        # Plain pytest would run stale bytecode after an edit of the same size in the same second.
        (root / "function_app.py").write_text(APP.format(edition=edition) + "#" * edition)
        (root / "edition.txt").write_text(str(edition))

    with server(root) as client:
        pytest = command(root, "pytest", "-q", UID)
        ours, theirs = race(lambda: (edit(), run_one(client)), lambda: (edit(), pytest()))
    return Row("Edit, then run request to result", ours, "cold pytest", theirs, 12)


def slowest_answer(client: Client) -> float:
    """Run everything, and keep asking a question that only the server's own threads can delay."""
    running, waits = client.start("testing/runTests"), []
    while not client.has_answer(running):
        start = time.perf_counter()
        client.initialize()
        waits.append(time.perf_counter() - start)
        time.sleep(0.02)
    assert set(client.answer(running).states.values()) == {"passed"}
    return max(waits)
