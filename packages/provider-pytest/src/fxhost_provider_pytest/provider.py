"""Listing and running through `pytest.main`."""

from fxhost_core.provider import Run, Suite
from fxhost_core.tree import Tree
from fxhost_provider_pytest.collection import Listing
from fxhost_provider_pytest.execution import Execution
from fxhost_provider_pytest.startup import Startup

_REHEARSAL = """
import pytest

@pytest.mark.parametrize("number", [1, 2])
def test_passes_then_fails(number):
    assert [number] == [1]
"""


class PytestProvider:
    def __init__(self) -> None:
        self._startup = Startup()

    def discover(self, suite: Suite) -> Tree:
        return Listing(suite, self._startup).discover()

    def run(self, suite: Suite, run: Run) -> None:
        Execution(suite, self._startup, run).execute()

    def warm_up(self) -> None:
        from fxhost_core.rehearsal import rehearse

        with self._startup.rehearsing():
            rehearse(self, {"pytest.ini": "", "test_fxhost_rehearsal.py": _REHEARSAL})
