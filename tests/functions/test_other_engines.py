"""Hosts under unittest and ward."""

import sys

import pytest

from tests.functions.conftest import write_app

APP = """
    REGION = os.environ["REGION"]
    unused = func.Blueprint()

    @unused.route()
    def forgotten(req): ...

    @app.queue_trigger("message", "jobs", "AzureWebJobsStorage")
    def work(message):
        raise LookupError("no such job")
"""
RETRYING = '{"version": "2.0", "extensions": {"queues": {"visibilityTimeout": "00:01:00"}}}'
HEADS = {
    "unittest": "import unittest\nclass Test(unittest.TestCase):\n def test(self):",
    "ward": "import ward\n@ward.test('it')\ndef _():",
}


@pytest.fixture
def write(project):
    def write(engine, body):
        write_app(project.root, APP, {"host.json": RETRYING})
        config = f"testing_framework = '{engine}'\n[app.settings]\nREGION = 'eu'"
        test = f"import function_app, fxhost\n{HEADS[engine]}\n  {body}"
        project.write({"testconfig.toml": config, "test_it.py": test})

    return write


@pytest.mark.parametrize("engine", HEADS)
def test_a_warning_from_a_test_that_passes_is_shown(project, write, engine):
    write(engine, "with fxhost.FunctionHost(): pass")
    outcome = project.fxhost()
    assert outcome.returncode == 0
    assert "AppWarning: The blueprint 'unused' is never registered" in outcome.stdout


@pytest.mark.skipif(sys.version_info >= (3, 14), reason="ward's own command does not run")
def test_the_app_table_applies_under_wards_own_command(project, write):
    write("ward", "assert function_app.REGION == 'eu'")
    outcome = project.python("-m", "ward")
    assert outcome.returncode == 0, outcome.stdout + outcome.stderr


def test_a_host_that_is_never_closed_still_tells_of_a_failure(project, write):
    write("unittest", "h = fxhost.FunctionHost().start(); h.queue('jobs').send(1); h.drain()")
    assert "LookupError: no such job" in project.fxhost().stdout
