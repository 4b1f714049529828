"""Listing and running through `pytest.main`."""

from fxhost_core.provider import Run, Suite
from fxhost_core.tree import Tree
from fxhost_provider_pytest import startup
from fxhost_provider_pytest.collection import Listing
from fxhost_provider_pytest.execution import Execution

_REHEARSAL = """
import pytest

@pytest.mark.parametrize("number", [1, 2])
def test_passes_then_fails(number):
    assert [number] == [1]
"""


class PytestProvider:
    def discover(self, suite: Suite) -> Tree:
        return Listing(suite).discover()

    def run(self, suite: Suite, run: Run) -> None:
        Execution(suite, run).execute()

    def warm_up(self) -> None:
        from fxhost_core.rehearsal import rehearse

        with startup.rehearsing():
            rehearse(self, {"pytest.ini": "", "test_fxhost_rehearsal.py": _REHEARSAL})
