"""A project whose test host outlives its commands, with a package folder of its own."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from textwrap import dedent

import psutil

from fxhost_core.config import find_config
from fxhost_runner import execution
from tests.project import Project

# Test code imports these to tell the test outside what happened.
PROBE = """
import os, pathlib, time

def note(name, value=""):
    draft = pathlib.Path(os.environ["NOTES"], name + ".draft")
    draft.write_text(str(value))
    draft.replace(draft.with_name(name))

def wait_for(name):
    while not pathlib.Path(os.environ["NOTES"], name).exists():
        time.sleep(0.01)
"""


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return value


def is_gone(process):
    try:
        process = psutil.Process(int(process)) if isinstance(process, int | str) else process
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Resident(Project):
    def __init__(self, folder, endpoints):
        super().__init__(folder / "project")
        self.packages, self.notes = folder / "site-packages", folder / "notes"
        for path in (self.root, self.packages, self.notes):
            path.mkdir()
        for name in ("CI", "PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED", "PYTHONHASHSEED"):
            self.env.pop(name, None)
        self.env.update(
            XDG_RUNTIME_DIR=endpoints,
            PYTHONPATH=str(self.packages),
            PYTEST_DISABLE_PLUGIN_AUTOLOAD="1",
            NOTES=str(self.notes),
        )
        self._settings, self._started = {}, []
        self.write({"probe.py": PROBE, "testconfig.toml": ""})

    def configure(self, framework="pytest", **test_host):
        self._settings.update(test_host)
        lines = [f"{key} = {json.dumps(value)}" for key, value in self._settings.items()]
        text = "\n".join([f'testing_framework = "{framework}"', "[test_host]", *lines])
        self.write({"testconfig.toml": text})

    def install(self, name, source=""):
        """Install a module that knows in which process it was imported."""
        file = self.packages / f"{name}.py"
        file.parent.mkdir(exist_ok=True)
        file.write_text(f"import os\nLOADED_IN = os.getpid()\n{dedent(source)}")
        return file

    def passes(self, *args, cwd=".", hasty=False):
        """Unless `hasty`, first let the host preload, however slow the machine is."""
        until(lambda: hasty or self.host()["State"] != "warming")
        run = self.fxhost(*args, cwd=cwd)
        assert run.returncode == 0, run.stdout + run.stderr
        return run.stdout

    def fails(self, *args, code=2):
        run = self.fxhost(*args)
        assert run.returncode == code, run.stdout + run.stderr
        return run.stdout + run.stderr

    def start(self, *args, **options):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, **options}
        command = [sys.executable, "-m", "fxhost", *args]
        process = subprocess.Popen(
            command, cwd=self.root, env=self.env, stderr=subprocess.STDOUT, text=True, **options
        )
        self._started.append(process)
        return process

    def noted(self, name):
        until((self.notes / name).exists)
        return (self.notes / name).read_text()

    def allow(self, name):
        (self.notes / name).touch()

    def rows(self):
        """Return what `--info` says of the host, without the cost of a process."""
        return self._ask(execution.describe_host)

    def host(self):
        return dict(self.rows())

    def settled(self):
        until(lambda: self.host()["State"] == "idle")
        return self.host()

    def family(self):
        host = psutil.Process(int(self.host()["Process"]))
        return [host, *host.children(recursive=True)]

    def close(self):
        for process in self._started:
            with process:
                process.kill()
        with suppress(OSError):
            self._ask(execution.stop_host)

    def _ask(self, question):
        before = dict(os.environ)
        os.environ["XDG_RUNTIME_DIR"] = self.env["XDG_RUNTIME_DIR"]
        try:
            return question(find_config(self.root))
        finally:
            os.environ.clear()
            os.environ.update(before)


def one_test(body, imports="lib"):
    return {"test_it.py": f"import os, sys, probe, {imports}\ndef test_it():\n    {body}\n"}


NOTE_WARMTH = "probe.note('warm', lib.LOADED_IN != os.getpid())"


def warmed(project, source="", body="pass"):
    """Install `lib`, and run a test that imports it until the host keeps it loaded."""
    project.install("lib", source)
    project.write(one_test(f"{NOTE_WARMTH}; {body}"))
    project.passes()
    assert project.settled()["Preloaded"] != "0 modules", project.rows()


def outcomes(project, *args, code=2):
    project.fails("--report-ctrf", *args, code=code)
    (report,) = (project.root / "TestResults").glob("*.json")
    tests = json.loads(report.read_text())["results"]["tests"]
    assert len(tests) == len({test["testId"] for test in tests})
    return {test["name"]: test for test in tests}
