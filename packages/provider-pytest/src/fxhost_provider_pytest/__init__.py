"""The pytest provider, which lists and runs through `pytest.main`."""

import pytest

from fxhost_core.answers import answer
from fxhost_core.hookspec import hookimpl
from fxhost_core.provider import Provider, Run, Suite
from fxhost_core.tree import Tree
from fxhost_provider_pytest.collection import Listing, arguments
from fxhost_provider_pytest.execution import Execution
from fxhost_provider_pytest.startup import Startup

_QUESTIONS = {
    *("-h", "--help", "-V", "--version", "--markers", "--cache-show"),
    *("--co", "--collect-only", "--collectonly", "--fixtures", "--funcargs", "--fixtures-per-test"),
}
"""The options with which pytest prints something and runs no test."""

_REHEARSAL = """
import pytest

@pytest.mark.parametrize("number", [1, 2])
def test_passes_then_fails(number):
    assert [number] == [1]
"""


@hookimpl
def fxhost_provider() -> Provider:
    return PytestProvider()


class PytestProvider:
    def __init__(self) -> None:
        self._startup = Startup()

    def discover(self, suite: Suite) -> Tree:
        return Listing(suite, self._startup).discover()

    def run(self, suite: Suite, run: Run) -> None:
        if any(arg.partition("=")[0] in _QUESTIONS for arg in suite.typed_args):
            with pytest.MonkeyPatch.context() as patch:
                self._startup.forgive_preloading(patch)
                raise answer("pytest", arguments(suite))
        Execution(suite, self._startup, run).execute()

    def warm_up(self) -> None:
        from fxhost_core.rehearsal import rehearse

        with self._startup.rehearsing():
            rehearse(self, {"pytest.ini": "", "test_fxhost_rehearsal.py": _REHEARSAL})
