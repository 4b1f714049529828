"""The pytest plugin that listing and running share: it sets pytest up and gathers the tree."""

import gc
import sys
from collections.abc import Callable, Generator, Sequence
from typing import Any

import pytest
from _pytest.pathlib import scandir

from fxhost_core.building import Scope
from fxhost_core.errors import EngineError, FxhostError, UsageError
from fxhost_core.failures import load_failure, users_traceback
from fxhost_core.provider import Suite
from fxhost_core.tree import Tree
from fxhost_provider_pytest import terminal
from fxhost_provider_pytest.nodes import NodeTree
from fxhost_provider_pytest.startup import Startup

RAN_NOTHING = (
    "pytest ended without running or listing tests, as it does for --help or --collect-only. "
    "Look for such an option in its arguments, in addopts and in PYTEST_ADDOPTS."
)


def arguments(suite: Suite, *ours: str) -> list[str]:
    """Return pytest's command line. No path may be taken for an option, or for the value of one."""
    paths = [f"./{path}" if path.startswith(("-", "@")) else path for path in suite.paths]
    return [*paths, *ours, *suite.args]


class Narrowing:
    """Keeps pytest away from the files and folders outside a scope.

    Passing the wanted files as arguments instead would collect them even where the project's
    configuration ignores them, and could move `rootdir`.
    """

    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self, session: pytest.Session) -> Generator[None, object, object]:
        def scan_scope(*args: Any) -> list[Any]:
            # A `pytest_ignore_collect` for each of a thousand files takes longer than a test.
            named = {*map(str, getattr(session, "_initialpaths_with_parents", ()))}
            return [it for it in scandir(*args) if it.path in self._scope or it.path in named]

        with pytest.MonkeyPatch.context() as patch:
            for module in ("_pytest.main", "_pytest.python"):
                patch.setattr(f"{module}.scandir", scan_scope, raising=False)
            return (yield)


class Collection:
    """One call of `pytest.main`, up to the end of collection."""

    def __init__(self, suite: Suite, startup: Startup, write: Callable[[str], object]) -> None:
        self.suite = suite
        self.output = terminal.Lines(write)
        self.tree: Tree | None = None
        self.items: dict[str, pytest.Item] = {}
        """By uid."""
        self.uncollected: dict[str, pytest.CollectReport] = {}
        """By uid, the reports of the collectors that failed or were skipped."""
        self.problems: list[str] = []
        """Why pytest itself gave up."""
        self._startup = startup
        self._shortcuts = pytest.MonkeyPatch()
        self._unloaded: list[tuple[pytest.Collector, pytest.CollectReport, str]] = []
        self._narrowed_to: list[str] = []
        self._deselected: list[pytest.Item] = []
        self._handling = sys.exception()

    def main(self, *args: str) -> int:
        """Call pytest and return its exit status. Without a tree, raise its reason."""
        plugins: list[object] = [self]
        prefixes = self.suite.uids and [uid.partition("::")[0] for uid in self.suite.uids]
        if scope := Scope.of(self.suite.root, prefixes):
            plugins.append(Narrowing(scope))
            self._narrowed_to = list(dict.fromkeys(prefixes or ()))
        self._startup.apply(self._shortcuts, narrowed=scope is not None)
        try:
            status = pytest.main(
                arguments(self.suite, "--continue-on-collection-errors", *args), plugins
            )
        except (FxhostError, KeyboardInterrupt):
            raise
        except BaseException as error:
            self.problems.append(_explain(error))
            status = pytest.ExitCode.INTERNAL_ERROR
        finally:
            self._shortcuts.undo()
        self.output.close()
        if self.tree is None:
            raise EngineError("\n".join(self.problems) or RAN_NOTHING)
        return status

    def choose(self, session: pytest.Session, tree: Tree) -> list[pytest.Item]:
        """Return the items to run. Called once, when every plugin has had its say on them."""
        raise NotImplementedError

    @pytest.hookimpl(wrapper=True)
    def pytest_cmdline_parse(self) -> Generator[None, Any, Any]:
        try:
            return (yield from _with_usage_errors())
        except FxhostError:
            raise
        except Exception as error:  # pytest would print it and return a bare status.
            raise EngineError(_explain(error)) from None

    @pytest.hookimpl(wrapper=True)
    def pytest_cmdline_main(self) -> Generator[None, Any, Any]:
        return (yield from _with_usage_errors())

    @pytest.hookimpl(trylast=True)
    def pytest_configure(self, config: pytest.Config) -> None:
        terminal.quieten(config, self.output)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> Generator[None, object, object]:
        option = session.config.option
        # pytest has settled what to collect. Plugins read this to tell a part from the whole.
        option.file_or_dir = option.file_or_dir or self._narrowed_to
        # `--lf` is to deselect a requested test, where it would pass over it without a word.
        if self.suite.uids and session.config.pluginmanager.has_plugin("lfplugin-collwrapper"):
            session.config.pluginmanager.unregister(name="lfplugin-collwrapper")
        # With `-x`, one broken file would hide those after it.
        maxfail, option.maxfail = option.maxfail, 0
        try:
            return (yield)
        finally:
            option.maxfail = maxfail

    def pytest_deselected(self, items: Sequence[pytest.Item]) -> None:
        self._deselected += items

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> Generator[None]:
        """Deselect before plugins note what will run: syrupy deletes the snapshots of the rest."""
        # pytest also calls this hook on its way out with an exception.
        if self.tree is None and sys.exception() is self._handling:
            self._startup.learn(session)
            self._shortcuts.undo()
            self.tree = self._build(session)
            chosen = self.choose(session, self.tree)
            if len(chosen) < len(session.items):
                kept = set(chosen)
                session.config.hook.pytest_deselected(
                    items=[item for item in session.items if item not in kept]
                )
            session.items[:] = chosen
        return (yield)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        try:
            report = yield
        except SystemExit as error:  # pytest lets it end the whole session.
            reason = load_failure(error, _explain(error))
            report = pytest.CollectReport(collector.nodeid, "failed", reason, [])
        if not report.passed:
            self._unloaded.append((collector, report, _reason(report)))
        return report

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> bool:
        if isinstance(excinfo.value, FxhostError):
            raise excinfo.value
        self.problems.append(_explain(excinfo.value))
        return True

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self.problems.append(f"pytest was interrupted: {excinfo.exconly()}")

    def _build(self, session: pytest.Session) -> Tree:
        nodes = NodeTree(self.suite)
        # A file that skips itself must not pass a run in which `-k` or `-m` matches nothing.
        matches_nothing = self._deselected and not session.items
        for collector, report, reason in self._unloaded:
            if report.skipped and matches_nothing:
                continue
            leaf = nodes.collector_leaf(collector)
            # With `--doctest-modules`, a file has two collectors.
            if leaf.uid not in self.uncollected and not report.passed:
                leaf = nodes.add_stub(leaf, reason) if report.failed else nodes.add(leaf)
                self.uncollected[leaf.uid] = report
        self.items = {nodes.add_item(item).uid: item for item in session.items}
        if self.suite.uids:
            kept = set(session.items)
            left_out = [item for item in dict.fromkeys(self._deselected) if item not in kept]
            nodes.deselected.update(nodes.add_item(item).uid for item in left_out)
        return nodes.tree()


class Listing(Collection):
    """Collects, and leaves the last run's reports and coverage data as they are."""

    def __init__(self, suite: Suite, startup: Startup) -> None:
        super().__init__(suite, startup, write=lambda text: None)

    def discover(self) -> Tree:
        gc.set_threshold(100_000)  # Nearly all that is made here stays to the process's end.
        self.main("--collect-only", "--assert=plain")
        assert self.tree is not None
        return self.tree

    def choose(self, session: pytest.Session, tree: Tree) -> list[pytest.Item]:
        gc.freeze()  # pytest would end by searching it all for garbage, several times.
        return []

    @pytest.hookimpl(wrapper=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Generator[None]:
        early_config.known_args_namespace.no_cov = True
        return (yield)

    @pytest.hookimpl(tryfirst=True, specname="pytest_configure")
    def pytest_configure_without_reports(self, config: pytest.Config) -> None:
        config.option.xmlpath = None


def _reason(report: pytest.CollectReport) -> str:
    excinfo = getattr(getattr(report, "call", None), "excinfo", None)
    if excinfo is None:
        return report.longreprtext
    error = excinfo.value
    # pytest wraps what went wrong in errors of its own.
    while type(error).__module__.startswith("_pytest.") and error.__cause__:
        error = error.__cause__
    return load_failure(error, report.longreprtext)


def _with_usage_errors() -> Generator[None, Any, Any]:
    try:
        return (yield)
    except pytest.UsageError as error:
        raise UsageError("pytest: " + "\n".join(map(str, error.args)).strip()) from None


def _explain(error: BaseException) -> str:
    """Return the traceback of an error that ended pytest, or of the import behind it."""
    heading = ""
    if type(error).__module__.startswith("_pytest.config") and error.__cause__:
        heading = f"pytest could not load {getattr(error, 'path', error)}:\n"
        error = error.__cause__
    return heading + users_traceback(error, "_pytest", "pluggy")
