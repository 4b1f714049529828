"""Long runs that try to get a wrong result out of the test host: `python -m benchmarks.soak`.

Each trial prints one line, or fails with what went wrong. It needs Linux, where this process can
adopt the orphans of what it starts, and so knows every process that is left.
"""

import argparse
import ctypes
import json
import os
import random
import resource
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

PATIENCE = 120
SET_CHILD_SUBREAPER = 36

# It must never pass. Its one failure comes last, after a process that a test leaves running.
DOOMED = """
import subprocess, sys, time, pytest

def test_starts_a_process():
    subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])

@pytest.mark.parametrize("number", range(10))
def test_takes_a_moment(number):
    time.sleep(0.02)

def test_fails():
    assert False
"""
DOOMED_APP = """
import time, azure.functions as func

app = func.FunctionApp()

@app.route()
def slow(req):
    time.sleep(0.3)
    raise LookupError
"""
ITS_TEST = """
from fxhost import FunctionHost

def test_it():
    with FunctionHost(worker="process") as host:
        host.http.get("/api/slow")
"""


def descendants() -> list[psutil.Process]:
    alive = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if process.status() != psutil.STATUS_ZOMBIE:
                alive.append(process)
    return alive


@contextmanager
def adopting_orphans() -> Iterator[None]:
    """Keep every process that the block starts among our descendants, and end them afterwards."""
    prctl, earlier = ctypes.CDLL(None).prctl, set(descendants())
    prctl(SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        yield
    finally:
        while left := set(descendants()) - earlier:
            for process in left:
                with suppress(psutil.Error):
                    process.kill()
        prctl(SET_CHILD_SUBREAPER, 0, 0, 0, 0)


class Project:
    def __init__(self, folder: Path) -> None:
        self.root, self.endpoints = folder / "project", folder / "run"
        self.root.mkdir()
        self.endpoints.mkdir()
        unwanted = ("CI", "PYTHONDONTWRITEBYTECODE", "PYTEST_ADDOPTS")
        self.env = {name: value for name, value in os.environ.items() if name not in unwanted}
        self.env.update(XDG_RUNTIME_DIR=str(self.endpoints), PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")

    def write(self, name: str, text: str) -> None:
        (self.root / name).write_text(text)

    def start(self, *args: str, **options) -> subprocess.Popen:
        command = [sys.executable, "-m", "fxhost", *args]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, **options}
        return subprocess.Popen(command, cwd=self.root, env=self.env, text=True, **options)

    def run(self, *args: str, code: int = 0, **options) -> str:
        runner = self.start(*args, **options)
        output = runner.communicate(timeout=PATIENCE)[0]
        assert runner.returncode == code, f"exit code {runner.returncode}\n{output}"
        return output

    def leaves_nothing(self) -> None:
        self.run("--stop-host")
        deadline = time.monotonic() + PATIENCE
        while left := descendants():
            assert time.monotonic() < deadline, f"orphans: {left}"
            time.sleep(0.02)


def cycles(project: Project, count: int, chance: random.Random) -> str:
    """Edit and run, with edits of one size that often share a timestamp."""

    def memory() -> int:
        while "warming" in project.run("--info"):
            time.sleep(0.1)
        return max(process.memory_info().rss for process in descendants() if is_host(process))

    values, early = {"app.py": 0, "test_it.py": 0}, 0
    texts = {
        "app.py": "import azure.functions\nVALUE = '{:06}'",
        "test_it.py": "import app\ndef test_it(): assert app.VALUE == '{:06}'",
    }

    def save(name: str, value: int) -> None:
        values[name] = value
        project.write(name, texts[name].format(value))
        if chance.random() < 0.5:
            os.utime(project.root / name, (1e9, 1e9))

    for name in texts:
        save(name, 0)
    for cycle in range(1, count + 1):
        name, other = chance.sample(list(texts), 2)
        agreed = values[name] == values[other]
        save(name, cycle if agreed else values[other])
        project.run(code=2 if agreed else 0)
        if not agreed and cycle >= count // 5 and not early:
            early = memory()
    save("app.py", values["test_it.py"])
    late = memory()
    assert late < early * 1.1, f"the host grew from {early} to {late} bytes"
    return f"{count} edits, none stale; host memory {early / 1e6:.1f} MB, then {late / 1e6:.1f} MB"


def runs(process: psutil.Process, module: str) -> bool:
    with suppress(psutil.Error):
        return module in process.cmdline()
    return False


def is_host(process: psutil.Process) -> bool:
    return runs(process, "fxhost_runner.testhost")


def kills(project: Project, count: int, chance: random.Random) -> str:
    """Kill the runner, the host or one of its children at a random moment of a failing run."""
    project.write("test_it.py", DOOMED)
    codes = []
    for _ in range(count):
        runner = project.start("--report-ctrf", "--workers", chance.choice("112"))
        time.sleep(chance.uniform(0, 0.7))
        others = [process for process in descendants() if process.pid != runner.pid]
        hosts = [process for process in others if is_host(process)]
        children = [process for process in others if process not in hosts]
        victims = chance.choice([[runner], hosts, children, children])
        with suppress(psutil.Error, IndexError):
            chance.choice(victims).kill()
        output = runner.communicate(timeout=PATIENCE)[0]
        assert runner.returncode in (2, 7, 10, -signal.SIGKILL), f"{runner.returncode}\n{output}"
        assert "Traceback" not in output, output
        codes.append(runner.returncode)
        for report in project.root.glob("TestResults/*.json"):
            json.loads(report.read_text())
            report.unlink()
    assert "succeeded: 11" in project.run(code=2)
    return f"{count} kills; exit codes { {code: codes.count(code) for code in sorted(set(codes))} }"


def workers(project: Project, count: int, chance: random.Random) -> str:
    """Kill a function host's worker process, or its parent, at a random moment of its life."""
    project.write("function_app.py", DOOMED_APP)
    project.write("test_it.py", ITS_TEST)
    for _ in range(count):
        runner, found = project.start(), []
        while not found and runner.poll() is None:
            found = [it for it in descendants() if runs(it, "fxhost._startup.worker")]
        time.sleep(chance.uniform(0, 0.6))
        with suppress(psutil.Error, IndexError):
            parent = psutil.Process(found[0].ppid())
            chance.choice([found[0], found[0], parent]).kill()
        output = runner.communicate(timeout=PATIENCE)[0]
        assert runner.returncode in (2, 7), f"{runner.returncode}\n{output}"
    return f"{count} kills of a worker or its generation, and no pass"


def crowd(project: Project, count: int, chance: random.Random) -> str:
    """Start many runners at once, with no host and then with one."""
    project.write("test_it.py", "def test_good(): pass\ndef test_bad(): assert False")
    for _ in range(2):
        wanted = [chance.choice([("good", 0), ("bad", 2)]) for _ in range(count)]
        runners = [project.start("--filter", name) for name, _ in wanted]
        for runner, (_, code) in zip(runners, wanted, strict=True):
            output = runner.communicate(timeout=PATIENCE)[0]
            assert (runner.returncode, "total: 1" in output) == (code, True), output
    return f"{count} runners at once, each with its own result"


def flood(project: Project, count: int, chance: random.Random) -> str:
    """Print megabytes from a failing test, captured and not."""
    body = f"  for _ in range({count} * 1000): print('x' * 999)\n  assert False"
    project.write("test_it.py", f"def test_it():\n{body}")
    assert "failed: 1" in project.run(code=2)
    project.run("--", "-s", code=2, stdout=subprocess.DEVNULL)
    held = max(process.memory_info().rss for process in descendants() if is_host(process))
    assert held < 150e6, f"the host holds {held} bytes"
    return f"{count} MB printed; host memory {held / 1e6:.0f} MB"


def folders(project: Project, count: int, chance: random.Random) -> str:
    """Run where no file can grow, as on a full disk, and where no endpoint can be made."""

    def fill_disk() -> None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    project.env["PYTHONDONTWRITEBYTECODE"] = "1"
    project.write("testconfig.toml", 'testing_framework = "unittest"')
    test = "import unittest\nclass T(unittest.TestCase):\n  def test_it(self): assert False"
    project.write("test_it.py", test)
    runner = project.start(preexec_fn=fill_disk)
    output = runner.communicate(timeout=PATIENCE)[0]
    assert runner.returncode in (2, 10), output
    project.env["XDG_RUNTIME_DIR"] = str(project.root / "test_it.py")
    assert "failed: 1" in project.run(code=2)
    return "no false pass with a full or an unusable endpoint folder"


TRIALS = {cycles: 500, kills: 200, workers: 50, crowd: 8, flood: 200, folders: 1}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    for trial, count in TRIALS.items():
        parser.add_argument(f"--{trial.__name__}", type=int, default=count, help=trial.__doc__)
    options = vars(parser.parse_args())
    for trial in TRIALS:
        if count := options[trial.__name__]:
            with tempfile.TemporaryDirectory() as folder, adopting_orphans():
                project = Project(Path(folder))
                verdict = trial(project, count, random.Random(options["seed"]))
                project.leaves_nothing()
                print(f"{trial.__name__}: {verdict}; no orphan", flush=True)


if __name__ == "__main__":
    main()
