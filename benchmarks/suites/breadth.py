"""Every feature, through every interface, worker and engine, at two sizes.

The table has the worst case of each group. `python -m benchmarks.suites.breadth` prints them all.
"""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import groupby, product
from operator import attrgetter
from pathlib import Path

from benchmarks.depot.features import FEATURES
from benchmarks.harness import Row, race
from fxhost import FunctionHost
from tests.platform.server.client import Client

DEPOT = Path(__file__).parent.parent / "depot"
FXHOST = [sys.executable, "-m", "fxhost"]
WORKERS = ("memory", "process")
THINKING = 0.5
"""The seconds between an edit and the command that follows it."""

HEAD = "import features\nfrom fxhost import FunctionHost\n"
ENGINES = {
    "pytest": (
        ["pytest", "-q", "tests"],
        "import features, pytest\n",
        "@pytest.mark.fxhost(worker={worker!r})\n"
        "def test_{feature}_{n}(function_host): features.{feature}(function_host, 3)\n",
    ),
    "unittest": (
        ["unittest", "discover", "tests"],
        f"{HEAD}import unittest\nclass Test(unittest.TestCase):\n",
        " def test_{feature}_{n}(self):\n"
        "  features.{feature}(self.enterContext(FunctionHost(worker={worker!r})), 3)\n",
    ),
    "ward": (
        ["ward", "--path", "tests"],
        f"{HEAD}from ward import test\n",
        "@test('{feature} {n}')\ndef _():\n"
        " with FunctionHost(worker={worker!r}) as host: features.{feature}(host, 3)\n",
    ),
}


class Suite:
    """The depot app, with `times` tests of each feature, written for one engine."""

    def __init__(self, root: Path, engine: str, worker: str, times: int) -> None:
        self.root, self.size = root, times * len(FEATURES)
        self.env = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        self.env["PYTEST_PLUGINS"] = "fxhost._plugins.pytest"
        command, head, test = ENGINES[engine]
        self.own_command = [sys.executable, "-m", *command]
        shutil.copytree(DEPOT, root)
        (root / "testconfig.toml").write_text(
            f'testing_framework = "{engine}"\ntest_paths = ["tests"]\n'
        )
        tests = (
            test.format(feature=feature.__name__, n=n, worker=worker)
            for feature, n in product(FEATURES, range(times))
        )
        (root / "tests").mkdir()
        (root / "tests/test_depot.py").write_text(head + "".join(tests))

    def run(self, *command: str) -> str:
        done = subprocess.run(command, cwd=self.root, env=self.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def warm_host(self) -> float:
        """Launch a test host, and return how long it goes on preloading after its first run."""
        self.run(*FXHOST)
        start = time.perf_counter()
        while "warming" in self.run(*FXHOST, "--info"):
            time.sleep(0.1)
        return time.perf_counter() - start

    def after_an_edit(self, get_result: Callable[[], object], rounds: int = 3) -> float:
        """Return the median time from saving the app to `get_result`'s return."""
        times = []
        for _ in range(2 + rounds):
            time.sleep(THINKING)
            start = time.perf_counter()
            with (self.root / "app/function_app.py").open("a") as app:
                app.write("# Edited.\n")
            get_result()
            times.append(time.perf_counter() - start)
        return sorted(times[2:])[rounds // 2]


@contextmanager
def command_line(suite: Suite) -> Iterator[Callable[[], object]]:
    yield partial(suite.run, *FXHOST, "--minimum-expected-tests", str(suite.size))


@contextmanager
def watch(suite: Suite) -> Iterator[Callable[[], object]]:
    def await_run() -> None:
        shown = ""
        while not (line := next(watcher.stdout)).startswith("Watching"):
            shown += line
        assert f"succeeded: {suite.size}\n" in shown, shown

    options = {"cwd": suite.root, "env": suite.env, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*FXHOST, "--watch"], **options) as watcher:
        try:
            await_run()
            yield await_run
        finally:
            watcher.kill()


@contextmanager
def server(suite: Suite) -> Iterator[Callable[[], object]]:
    def run() -> None:
        assert list(client.run().states.values()) == ["passed"] * suite.size

    with Client(suite.root, suite.env) as client:
        client.initialize()
        yield run


INTERFACES = {"command line": command_line, "--watch": watch, "--server": server}


def growth() -> Iterator[Row]:
    """Each feature through the library, against itself at a tenth of the size."""
    for worker in WORKERS:
        with FunctionHost(DEPOT / "app", worker=worker) as host:
            for feature in FEATURES:

                def use(*sizes: int, feature: Callable[..., None] = feature) -> None:
                    for size in sizes:
                        host.reset()
                        feature(host, size)

                large, small = race(partial(use, 500), partial(use, *[50] * 10), rounds=3)
                peer = f"ten times 50 ({feature.__name__.replace('_', ' ')})"
                yield Row(f"A feature 500 times, {worker} worker", large, peer, small, 1 / 1.2)


def reruns(folder: Path, worker: str, times: int) -> Iterator[Row]:
    """A suite of function tests through each interface, against its engine's own command."""
    for engine in ENGINES:
        suite = Suite(folder / f"{engine}-{worker}-{times}", engine, worker, times)
        (cold,) = race(partial(suite.run, *suite.own_command), rounds=3)
        try:
            warming = suite.warm_host()
            if (worker, times) == ("memory", 1):
                yield Row("Preloading, once for each test host", warming, f"cold {engine}", cold)
            for name, interface in INTERFACES.items():
                with interface(suite) as get_result:
                    taken = suite.after_an_edit(get_result)
                subject = f"Edit to {suite.size} function tests, {worker} worker, {name}"
                yield Row(subject, taken, f"cold {engine}", cold)
        finally:
            suite.run(*FXHOST, "--stop-host")


def all_rows(folder: Path) -> Iterator[Row]:
    yield from growth()
    for worker, times in ("memory", 1), ("memory", 10), ("process", 1):
        yield from sorted(reruns(folder, worker, times), key=attrgetter("subject"))


def rows(folder: Path) -> Iterator[Row]:
    for _, group in groupby(all_rows(folder), attrgetter("subject")):
        yield min(group, key=attrgetter("ratio"))


if __name__ == "__main__":
    from tempfile import TemporaryDirectory

    from benchmarks.__main__ import show_row

    with TemporaryDirectory() as scratch:
        for row in all_rows(Path(scratch)):
            print(show_row(row), flush=True)
