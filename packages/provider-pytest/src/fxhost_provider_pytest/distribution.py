"""pytest-xdist: the controller collects and selects, and its workers run just that selection.

This module is also the plugin that each worker loads. PYTEST_DONT_REWRITE
"""

import dataclasses
import sys
from collections import Counter
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from fxhost_core.building import Scope
from fxhost_provider_pytest.collection import Narrowing
from fxhost_provider_pytest.reports import FailureNotes


def distribute(config: pytest.Config) -> None:
    """Collect in the controller, which pytest-xdist would not, before any worker is set up."""
    if config.getoption("dist") == "each":
        raise pytest.UsageError("--dist each gives a test several results. Use another mode.")
    session = config.pluginmanager.get_plugin("session")
    assert session is not None
    config.pluginmanager.register(_Controller(session))
    config.hook.pytest_collection(session=session)
    args = ("-p", __name__, *config.invocation_params.args)
    config.invocation_params = dataclasses.replace(config.invocation_params, args=args)
    # Workers get the import path as it was when xdist was imported, maybe in the warm parent.
    vars(sys.modules["xdist.plugin"])["_sys_path"][:] = sys.path


class _Controller:
    def __init__(self, session: pytest.Session) -> None:
        self._session = session
        self._collected = False

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self) -> bool:
        if not self._collected:
            self._collected = True
            self._session.perform_collect()
        return True

    def pytest_configure_node(self, node: Any) -> None:
        items = self._session.items
        node.workerinput["fxhost_nodeids"] = [item.nodeid for item in items]
        node.workerinput["fxhost_files"] = list({str(item.path) for item in items})


class _Worker:
    def __init__(self, nodeids: list[str]) -> None:
        self._nodeids = nodeids

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None]:
        nodeids = {item: item.nodeid for item in items}  # `--dist loadgroup` changes them.
        yield
        wanted = Counter(self._nodeids)
        kept = []
        for item in items:
            nodeid = item.nodeid if wanted[item.nodeid] else nodeids.get(item, "")
            if wanted[nodeid]:
                wanted[nodeid] -= 1
                kept.append(item)
        items[:] = kept


def pytest_configure(config: pytest.Config) -> None:
    config.option.color = "no"
    selection = vars(config)["workerinput"]
    config.pluginmanager.register(FailureNotes())
    config.pluginmanager.register(Narrowing(Scope(map(Path, selection["fxhost_files"]))))
    config.pluginmanager.register(_Worker(selection["fxhost_nodeids"]))
