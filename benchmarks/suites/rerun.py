"""From an edit to its result, beside cold pytest and the other tools that keep it warm."""

import itertools
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.harness import Row
from benchmarks.soak import adopting_orphans

PEERS = ["pytest-hot-reloading==0.1.0a19", "pytest-fast==0.16.0"]
FXHOST = [sys.executable, "-m", "fxhost"]
PYTEST = [sys.executable, "-m", "pytest", "-q"]
APP = "import azure.identity, azure.storage.blob, pandas\n\ndef version():\n    return {}\n"
TEST = """import os, app

def test_it():
    with open(os.environ["SEEN"], "w") as seen:
        seen.write(str(app.version()))
"""
UID = "tests/test_app.py::test_it"


class Project:
    def __init__(self, root: Path, **env: str) -> None:
        self.root, self._seen = root, root.with_suffix(".seen")
        # Only the plugin under test: what else is installed would slow each side alike.
        self.env = {
            **os.environ,
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "SEEN": str(self._seen),
            **env,
        }
        # Each is longer than the last, or the peers could run stale bytecode.
        self._versions = map("1".__mul__, itertools.count(1))
        (root / "tests").mkdir(parents=True)
        (root / "pytest.ini").write_text("[pytest]\npythonpath = . src\n")
        (root / "src").mkdir()
        (root / "tests/test_app.py").write_text(TEST)
        self.edit()

    def edit(self) -> None:
        self._version = next(self._versions)
        (self.root / "src/app.py").write_text(APP.format(self._version))

    def saw_edit(self) -> bool:
        return self._seen.read_text() == self._version

    def run(self, *command: str) -> None:
        done = subprocess.run(command, cwd=self.root, env=self.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    def start(self, *command: str, stdout: int = subprocess.DEVNULL) -> subprocess.Popen:
        return subprocess.Popen(
            command, cwd=self.root, env=self.env, stdout=stdout, stderr=subprocess.STDOUT, text=True
        )

    def rerun(self, *command: str, think: float = 0.3) -> Callable[[], float]:
        """Time a command that follows an edit by `think` seconds, as a person's would."""

        def timed() -> float:
            self.edit()
            time.sleep(think)
            start = time.perf_counter()
            self.run(*command)
            taken = time.perf_counter() - start
            assert self.saw_edit(), f"{command} ran stale code"
            return taken

        return timed

    def add_tests(self, files: int, each: int) -> None:
        tests = "".join(f"def test_{number}(): assert {number} >= 0\n" for number in range(each))
        for number in range(files):
            (self.root / f"tests/test_{number}.py").write_text(tests)


def medians(*contestants: Callable[[], float], rounds: int = 5, warm_ups: int = 2) -> list[float]:
    """As `race`, for contestants that time themselves."""
    times = [[contestant() for contestant in contestants] for _ in range(warm_ups + rounds)]
    return [sorted(taken)[rounds // 2] for taken in zip(*times[warm_ups:], strict=True)]


def rows(folder: Path) -> Iterator[Row]:
    with adopting_orphans():
        yield from edits(folder)
        yield from suites(folder)


def edits(folder: Path) -> Iterator[Row]:
    ours, cold = Project(folder / "ours"), Project(folder / "cold").rerun(*PYTEST, UID, think=0)
    peers = dict(warm_peers(folder))
    times = medians(ours.rerun(*FXHOST, "--filter-uid", UID), cold, *peers.values())
    yield Row("Edit to result, command line", times[0], "cold pytest", times[1], 5)
    for name, taken in zip(peers, times[2:], strict=True):
        yield Row("Edit to result, command line", times[0], name, taken, 2.5)

    watcher = ours.start(*FXHOST, "--watch", stdout=subprocess.PIPE)

    def watched(edit: bool = True) -> float:
        time.sleep(0.1)
        start = time.perf_counter()
        if edit:
            ours.edit()
        next(line for line in watcher.stdout if line.startswith("Watching"))
        assert ours.saw_edit()
        return time.perf_counter() - start

    watched(edit=False)
    resident, theirs = medians(watched, cold)
    yield Row("Edit to result, --watch", resident, "cold pytest", theirs, 12)
    watcher.kill()
    watcher.communicate()

    def launching() -> float:
        taken = ours.rerun(*FXHOST, "--filter-uid", UID, think=0)()
        ours.run(*FXHOST, "--stop-host")
        return taken

    first, theirs = medians(launching, cold, rounds=3, warm_ups=1)
    yield Row("The first run, which launches the host", first, "cold pytest", theirs, 1 / 1.4)


def warm_peers(folder: Path) -> Iterator[tuple[str, Callable[[], float]]]:
    packages = folder / "peers"
    install = [sys.executable, "-m", "pip", "install", "-q", "--target", packages, *PEERS]
    subprocess.run(install, check=True, capture_output=True)

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    hot = Project(folder / "hot", PYTHONPATH=str(packages))
    command = [*PYTEST, "-p", "pytest_hot_reloading.plugin", "--daemon-port", port]
    hot.start(*command, "--daemon", "--daemon-use-os-events")
    time.sleep(2)
    yield "pytest-hot-reloading", hot.rerun(*command, UID)

    fast = Project(
        folder / "fast", PYTHONPATH=str(packages), PYTEST_PLUGINS="xdist.plugin,pytest_fast"
    )
    options = ["--workers", "1", "--address", str(folder / "fast.sock"), "--with-watcher"]
    yield "pytest-fast", fast.rerun(sys.executable, str(packages / "bin/pytest-fast"), *options)


def suites(folder: Path) -> Iterator[Row]:
    small, large = Project(folder / "small"), Project(folder / "large")
    small.add_tests(1, 9)
    large.add_tests(250, 20)
    one = [*FXHOST, "--filter-uid", UID]
    among_many, among_few = medians(large.rerun(*one), small.rerun(*one))
    yield Row("One uid among 5,000 tests", among_many, "one among 10", among_few, 1 / 1.2)

    many = Project(folder / "many")
    many.add_tests(100, 20)
    spread = many.rerun(*FXHOST, "--workers", "2", think=0)
    xdist = many.rerun(*PYTEST, "-p", "xdist.plugin", "-n", "2", think=0)
    ours, theirs = medians(spread, xdist, rounds=3, warm_ups=1)
    yield Row("2,000 short tests, --workers 2", ours, "pytest -n 2", theirs, 1.5)
    for project in (small, large, many):
        project.run(*FXHOST, "--stop-host")
