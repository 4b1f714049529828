"""The command line as a process, with a real engine in a real test host."""

import json
import signal
import subprocess
import sys
import time
from contextlib import ExitStack

import jsonschema
import pytest
from junitparser import JUnitXml

from tests.platform.cli.test_discovery_json import SCHEMA

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs signals or sh")

CART = """
    import pytest
    print("noise at import")

    @pytest.mark.parametrize("name", ["ok", "it's $HOME é"])
    def test_total(name):
        print("loading cart")
        assert name == "ok"
"""
WAITING = """
    import pathlib, time, pytest

    @pytest.fixture
    def resource():
        yield
        pathlib.Path("tearing-down").touch()
        time.sleep(TEARDOWN)

    def test_waits(resource):
        pathlib.Path("waiting").touch()
        time.sleep(170)

    def test_later():
        pass
"""


@pytest.fixture
def start(project):
    project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    with ExitStack() as stack:

        def start(*args):
            process = stack.enter_context(
                subprocess.Popen(
                    [sys.executable, *args],
                    cwd=project.root,
                    env=project.env,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    encoding="utf-8",
                )
            )
            stack.callback(process.kill)
            return process

        yield start


def wait_for(file, process):
    while not file.exists():
        assert process.poll() is None
        time.sleep(0.02)


@posix_only
def test_read_a_failure_and_paste_its_command(project):
    project.write({"test_cart.py": CART})
    run = project.fxhost()
    assert run.returncode == 2
    assert '>       assert name == "ok"' in run.stdout
    assert "Standard output\n    loading cart\n" in run.stdout
    command = run.stdout.partition("Rerun: ")[2].splitlines()[0]
    rerun = subprocess.run(
        command, shell=True, cwd=project.root, env=project.env, capture_output=True, text=True
    )
    assert "total: 1\n  failed: 1\n" in rerun.stdout
    assert "loading cart" in rerun.stdout


def test_a_listing_is_utf8_and_fits_the_published_schema(project):
    project.write({"tést/test_cart.py": CART, "tést/test_broken.py": "import nowhere"})
    project.env["PYTHONIOENCODING"] = "cp1252"
    document = json.loads(project.fxhost("--list-tests", "json").stdout)
    jsonschema.validate(document, SCHEMA)
    assert [test["uid"][:4] for test in document["tests"]] == ["tést"] * 3


def test_an_unknown_engine_gives_one_message(project):
    project.write({"testconfig.toml": 'testing_framework = "pytset"'})
    run = project.fxhost()
    assert (run.returncode, run.stdout, run.stderr.count("\n")) == (4, "", 1)
    assert "testconfig.toml" in run.stderr
    assert "Did you mean 'pytest'" in run.stderr


@posix_only
@pytest.mark.parametrize("presses", [1, 2])
def test_ctrl_c_cancels_and_a_second_one_kills(project, start, presses):
    project.write({"test_a.py": WAITING.replace("TEARDOWN", "0" if presses == 1 else "170")})
    runner = start("-m", "fxhost", "--report-junit")
    for step in ["waiting", "tearing-down"][:presses]:
        wait_for(project.root / step, runner)
        runner.send_signal(signal.SIGINT)
    out, _ = runner.communicate(timeout=120)
    assert (runner.returncode, (project.root / "tearing-down").exists()) == (3, True)
    assert "Canceling the test session..." in out
    report = JUnitXml.fromfile(str(project.root / "TestResults/junit.xml"))
    cases = {case.name: case for suite in report for case in suite}
    assert (cases["test_waits"].is_error, cases["test_later"].is_skipped) == (True, True)


@pytest.mark.parametrize("args", [(), ("--list-tests",)])
def test_a_time_limit_aborts(project, args):
    project.write({"test_a.py": "import time\ntime.sleep(170)"})
    run = project.fxhost("--timeout", "500ms", *args)
    assert run.returncode == 3
    assert "time limit of 0.5s" in run.stderr


def test_exit_when_another_process_does(project, start):
    project.write({"test_a.py": WAITING.replace("TEARDOWN", "170")})
    editor = start("-c", "input()")
    runner = start("-m", "fxhost", "--exit-on-process-exit", str(editor.pid))
    wait_for(project.root / "waiting", runner)
    editor.kill()
    assert runner.wait(timeout=120) == 11


@posix_only
def test_a_reader_that_leaves_does_not_change_the_verdict(project, start):
    project.write({"test_cart.py": CART})
    runner = start("-m", "fxhost")
    runner.stdout.close()
    assert runner.wait(timeout=120) == 2


def test_the_run_path_imports_nothing_heavy(project):
    code = "import sys, fxhost.__main__, fxhost_runner.cli.running; print(*sys.modules)"
    loaded = set(project.python("-c", code).stdout.split())
    assert "fxhost_runner.session" in loaded
    assert not loaded & {"argparse", "grpc", "importlib.metadata", "pluggy", "psutil", "pytest"}


def test_a_test_can_be_named_as_pytest_names_it(project):
    two = "def test_one(): pass\ndef test_two(): assert 0"
    files = {"testconfig.toml": "", "tests/test_a.py": two, "tests/test_b.py": two}
    project.write(files | {"tests/test_c.py": two})
    run = project.fxhost("test_a.py::test_one", "test_b.py", cwd="tests")
    assert "total: 3\n  failed: 1\n" in run.stdout
    assert "test_a.py test_b.py --filter-uid tests/test_b.py::test_two" in run.stdout
    assert project.fxhost("tests/test_a.py::test_three").returncode == 2
    assert "total: 6\n" in project.fxhost("tests/test_a.py::test_one", ".").stdout
