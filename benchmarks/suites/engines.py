"""Listing and running a large suite, beside the engine's own command."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.harness import Row, race

BODY = """
    order = {{"id": {n}, "lines": [{n}, 2], "customer": "c{n}"}}
    assert order["id"] == {n}
    assert sum(order["lines"]) == {n} + 2
    assert order["customer"].startswith("c") and len(order) == 3
"""
HEADS = {
    "pytest": ("", "def test_{n}():"),
    "unittest": ("import unittest\nclass Orders(unittest.TestCase):\n", "  def test_{n}(self):"),
    "ward": ("from ward import test\n", '@test("order {n}")\ndef _():'),
}
UIDS = {
    "pytest": "tests/test_0.py::test_1",
    "unittest": "tests.test_0.Orders.test_1",
    "ward": "tests/test_0.py::order 1",
}
OWN_COMMANDS = {
    "unittest": [("unittest",), ("xmlrunner", "--output-file", "report.xml")],
    "ward": [("ward", "--test-output-style", "dots-global")],
}
CASES = """
import pytest

@pytest.mark.parametrize("n", range({count}))
def test_case(n):
    assert n >= 0
"""


def write_project(root: Path, engine: str, modules: list[str]) -> Path:
    (root / "tests").mkdir(parents=True)
    (root / "testconfig.toml").write_text(f'testing_framework = "{engine}"\n')
    (root / "pytest.ini").write_text("[pytest]\n")
    (root / "tests" / "__init__.py").touch()
    for number, text in enumerate(modules):
        (root / "tests" / f"test_{number}.py").write_text(text)
    return root


def write_suite(folder: Path, engine: str, files: int, tests: int) -> Path:
    top, head = HEADS[engine]
    module = top + "".join((head + BODY).format(n=n) for n in range(tests))
    return write_project(folder / f"{engine}-{files * tests}", engine, [module] * files)


def command(
    root: Path, *args: str, resident: bool = False, cold: bool = False
) -> Callable[[], None]:
    """Return a call of `python -m`. Unless it is `resident`, it pays for its own test host."""
    # Whatever plugins are installed would slow each side alike.
    env = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "CI": str(not resident)}
    if cold:
        env["PYTHONDONTWRITEBYTECODE"] = "1"

    def call() -> None:
        subprocess.run(
            [sys.executable, "-m", *args], cwd=root, env=env, capture_output=True, check=True
        )

    return call


def rows(folder: Path) -> Iterator[Row]:
    large = {engine: write_suite(folder, engine, files=250, tests=20) for engine in HEADS}
    root = large["pytest"]
    listing, collecting = ("fxhost", "--list-tests", "json"), ("pytest", "--collect-only", "-q")
    calls, peer = [command(root, *args) for args in (listing, collecting)], " ".join(collecting)
    ours, theirs = map(once, calls)  # Neither reads the bytecode that the other writes.
    yield Row("List 5,000 tests, cold caches", ours, peer, theirs, 2)
    ours, theirs = race(*calls, rounds=3)
    yield Row("List 5,000 tests, warm caches", ours, peer, theirs, 1 / 1.1)

    with hosts_stopped(root):
        resident, launching, theirs = race(
            command(root, "fxhost", resident=True),
            command(root, "fxhost"),
            command(root, "pytest", "-q"),
            rounds=2,
        )
    yield Row("Run 5,000 tests", resident, "pytest -q", theirs, 1)
    yield Row("Run 5,000 tests in CI, with no resident host", launching, "pytest -q", theirs, 1)

    usual = {engine: write_suite(folder, engine, files=25, tests=20) for engine in HEADS}
    calls = [command(usual["pytest"], *args, cold=True) for args in [("fxhost",), ("pytest", "-q")]]
    ours, theirs = race(*calls, rounds=3)
    yield Row("Run 500 tests in CI, cold caches", ours, "pytest -q", theirs)
    for engine in OWN_COMMANDS:
        yield from beside_own_commands(engine, "500", usual[engine])
        yield from beside_own_commands(engine, "5,000", large[engine])

    for engine, root in large.items():
        yield one_uid(engine, root, write_suite(folder, engine, files=1, tests=10))

    # The target allows for a quarter more time for each case.
    few, many = (
        write_project(folder / f"cases-{n}", "pytest", [CASES.format(count=n // 10)] * 10)
        for n in (10_000, 100_000)
    )
    for verb, args in (("List", listing), ("Run", ("fxhost",))):
        tenth, whole = once(command(few, *args)), once(command(many, *args))
        yield Row(f"{verb} 100,000 cases", whole, "ten times 10,000", tenth * 10, 1 / 1.25)


def beside_own_commands(engine: str, size: str, root: Path) -> Iterator[Row]:
    peers = OWN_COMMANDS[engine]
    with hosts_stopped(root):
        calls = [command(root, "fxhost", resident=True), *(command(root, *args) for args in peers)]
        ours, *theirs = race(*calls, rounds=3)
    for (peer, *_), taken in zip(peers, theirs, strict=True):
        yield Row(f"Run {size} {engine} tests", ours, f"python -m {peer}", taken)


def one_uid(engine: str, large: Path, small: Path) -> Row:
    args = ("fxhost", "--filter-uid", UIDS[engine])
    with hosts_stopped(large, small):
        calls = [command(root, *args, resident=True) for root in (large, small)]
        ours, theirs = race(*calls, rounds=5)
    return Row(f"One {engine} uid among 5,000 tests", ours, "one among 10", theirs, 1 / 1.2)


@contextmanager
def hosts_stopped(*roots: Path) -> Iterator[None]:
    try:
        yield
    finally:
        for root in roots:
            command(root, "fxhost", "--stop-host", resident=True)()


def once(call: Callable[[], None]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start
