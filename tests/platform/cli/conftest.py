from typing import NamedTuple

import pytest

from fxhost_runner import execution
from fxhost_runner.cli import execute
from tests.platform.cli.scripts import Host


class Ending(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def host(monkeypatch):
    """A scripted test host, which can go wrong in ways that a real one will not on demand."""
    host = Host()
    monkeypatch.setattr(execution, "run", host.run)
    monkeypatch.setattr(execution, "discover", host.discover)
    return host


@pytest.fixture
def fxhost(project, host, monkeypatch, capsys):
    """Run a command line in this process, in the project, against the scripted host."""
    monkeypatch.chdir(project.root)
    for name in ("CI", "NO_COLOR", "TESTINGPLATFORM_EXITCODE_IGNORE"):
        monkeypatch.delenv(name, raising=False)
    return lambda *args: Ending(execute([str(arg) for arg in args]), *capsys.readouterr())
