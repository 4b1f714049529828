"""Listing and running through `pytest.main`."""

from fxhost_core.provider import Run, Suite
from fxhost_core.tree import Tree
from fxhost_provider_pytest.collection import Listing
from fxhost_provider_pytest.execution import Execution


class PytestProvider:
    def discover(self, suite: Suite) -> Tree:
        return Listing(suite).discover()

    def run(self, suite: Suite, run: Run) -> None:
        Execution(suite, run).execute()

    def warm_up(self) -> None:
        pass
