"""One suite in several processes: whether `--workers` may divide it, and pytest-xdist.

Under pytest-xdist the controller collects and selects, and its workers run just that selection.
This module is also the plugin that each of them loads. PYTEST_DONT_REWRITE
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

_CLOSING_HOOKS = (
    "pytest_runtestloop",
    "pytest_sessionfinish",
    "pytest_terminal_summary",
    "pytest_unconfigure",
)
"""Those that act after the last test, and so can judge or report on all of them."""
_INDIFFERENT = (
    *("_pytest", "fxhost", "fxhost_provider_pytest"),
    *("_hypothesis_pytestplugin", "pytest_asyncio", "pytest_metadata", "pytest_rerunfailures"),
)
"""Packages whose closing hooks are known to do the same for a part of a suite as for all of it."""
_PYTESTS_OWN = {"xmlpath": "--junitxml", "stepwise": "--stepwise"}
"""The options with which that is not true of pytest itself."""
_LINKING_MARKS = frozenset({"dependency", "depends", "order", "run", "xdist_group"})
"""With these, plugins tie a test to others, which can be in any module."""


def why_indivisible(session: pytest.Session) -> str | None:
    """Say what could give another verdict if each of several sessions ran a part of the tests."""
    config = session.config
    for option, flag in _PYTESTS_OWN.items():
        if config.getoption(option, None):
            return f"pytest's {flag} needs the whole suite. Leave it out to use several."
    for hook in _CLOSING_HOOKS:
        for found in getattr(config.hook, hook).get_hookimpls():
            module = found.function.__module__
            if module.partition(".")[0] not in _INDIFFERENT:
                return (
                    f"{module} may check the whole suite, in {hook}. To use several, turn that "
                    "off with -- -p no:NAME, or use pytest-xdist if it supports that: -- -n auto"
                )
    for item in session.items:
        for mark in item.iter_markers():
            if mark.name in _LINKING_MARKS:
                return (
                    f"The mark {mark.name} ties {item.nodeid} to other tests. "
                    f'To use several, run those apart: -- -m "not {mark.name}"'
                )
    return None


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
