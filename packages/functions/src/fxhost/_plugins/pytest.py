"""The `function_host` fixture and its marker.

pytest loads this module in every project that has fxhost installed, so it does nearly nothing
until a test asks for a host. PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from fxhost import FunctionHost

__tracebackhide__ = True

_HAS_HOST = pytest.StashKey[bool]()


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    _spare_from_rewriting(early_config)
    from fxhost._startup import project

    if project.is_prepared():
        return
    named = [path.partition("::")[0] for path in early_config.known_args_namespace.file_or_dir]
    early_config.add_cleanup(project.release)
    try:
        project.prepare_for(named, early_config.invocation_params.dir)
    except Exception as error:
        from fxhost_core.errors import FxhostError

        if isinstance(error, FxhostError):
            raise pytest.UsageError(str(error)) from None
        raise


def _spare_from_rewriting(config: pytest.Config) -> None:
    """Keep pytest from parsing all of fxhost, as it would any plugin, for the sake of `assert`."""
    marked: set[str] = getattr(config.pluginmanager.rewrite_hook, "_must_rewrite", set())
    marked -= {"fxhost", "fxhost_core"}


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "fxhost(**options): options for the function_host fixture")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes() -> None:
    """Let each worker export the app's settings itself: inherited, they would outrank any file."""
    if "fxhost._isolation.stage" in sys.modules:
        from fxhost._isolation.stage import hide_settings

        hide_settings()


def pytest_collection_finish() -> None:
    from fxhost._isolation import imports

    imports.note_collection()
    imports.follow_tests()


@pytest.hookimpl(tryfirst=True)
def pytest_collectreport(report: pytest.CollectReport) -> None:
    if report.failed and (missing := re.search(r"No module named '(\w+)'", report.longreprtext)):
        from fxhost._startup import project

        if hint := project.explain_missing_module(missing[1]):
            report.sections.append(("fxhost", hint))


@pytest.fixture
def function_host(request: pytest.FixtureRequest) -> Iterator[FunctionHost]:
    """A running `FunctionHost`, new for each test. `@pytest.mark.fxhost` gives it options."""
    from fxhost import FunctionHost
    from fxhost._startup.project import app_around

    request.node.stash[_HAS_HOST] = True
    options: dict[str, Any] = {}
    for marker in reversed(list(request.node.iter_markers("fxhost"))):
        given = {**dict(zip(["app"], marker.args, strict=False)), **marker.kwargs}
        for name in {"settings", "patches"} & given.keys() & options.keys():
            given[name] = {**options[name], **given[name]}
        options |= given
    if options.get("app") is None:
        options["app"] = app_around(request.path)
    with FunctionHost(**options) as host:
        yield host


@pytest.hookimpl(trylast=True)
def pytest_runtest_call(item: pytest.Item) -> None:
    if _HAS_HOST not in item.stash and any(mark.name == "fxhost" for mark in item.own_markers):
        problem = "The fxhost marker has no effect, as this test does not use function_host."
        item.warn(pytest.PytestWarning(problem))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    if "fxhost._journal" not in sys.modules:
        return
    from fxhost import _journal
    from fxhost._isolation import patchers, stage
    from fxhost._worker import logs

    if report.failed and (text := _journal.report()):
        report.sections.append((f"Function invocations {report.when}", text))
    if report.when == "teardown":
        _journal.closed_hosts.clear()
        stage.sweep()
        patchers.sweep()
        logs.sweep()
