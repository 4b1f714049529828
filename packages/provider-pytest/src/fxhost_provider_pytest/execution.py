"""The pytest plugin that runs the selected leaves and reports each as it ends."""

import sys
from collections import defaultdict, deque
from collections.abc import Generator

import pytest
from _pytest.config import create_terminal_writer

from fxhost_core.errors import EngineError
from fxhost_core.folding import interrupted_result, stub_result
from fxhost_core.provider import Run, Suite
from fxhost_core.results import Outcome, Result
from fxhost_core.tree import Tree
from fxhost_provider_pytest.collection import RAN_NOTHING, Collection
from fxhost_provider_pytest.distribution import distribute, why_indivisible
from fxhost_provider_pytest.lastfailed import LastFailed
from fxhost_provider_pytest.reports import FailureNotes, fold_reports, is_conclusive
from fxhost_provider_pytest.startup import Startup

_STOPPING = "the run is stopping"
_COLLECTING_ONLY = ("collectonly", "showfixtures", "show_fixtures_per_test")


class Execution(Collection):
    """Follows pytest's own loop, or a plugin's, such as that of pytest-xdist."""

    def __init__(self, suite: Suite, startup: Startup, run: Run) -> None:
        super().__init__(suite, startup, run.write)
        self._run = run
        self._session: pytest.Session
        self._waiting: defaultdict[str, deque[str]] = defaultdict(deque)
        """By node id, the uids that have not started. Two items may share a node id."""
        self._running: dict[str, tuple[str, list[pytest.TestReport]]] = {}
        """By node id, the uid and the reports so far."""
        self._collection_errors: list[str] = []
        self._in_protocol = False
        self._any_failed = False
        self._exit: str | None = None

    def execute(self) -> None:
        try:
            status = self.main()
        except KeyboardInterrupt:
            if not self._run.stopping:
                raise EngineError("pytest was interrupted by a KeyboardInterrupt.") from None
        except EngineError:
            if not self._run.stopping:
                raise
        else:
            self._conclude(status)

    def choose(self, session: pytest.Session, tree: Tree) -> list[pytest.Item]:
        # Only the collection errors that are selected count, and they do so as leaves.
        stubs = {report.nodeid for report in self.uncollected.values() if report.failed}
        session.testsfailed -= sum(nodeid in stubs for nodeid in self._collection_errors)
        items = []
        for leaf in self._run.select(tree._replace(indivisible=why_indivisible(session))):
            if item := self.items.get(leaf.uid):
                items.append(item)
                self._waiting[item.nodeid].append(leaf.uid)
            elif not self._run.stopping:
                self._run.start(leaf.uid)
                result = fold_reports(leaf.uid, [self.uncollected[leaf.uid]])
                if leaf.not_runnable is not None:
                    session.testsfailed += 1
                    result = stub_result(leaf)._replace(stdout=result.stdout, stderr=result.stderr)
                self._finish(result)
        return items

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        """Account for the items that a plugin has dropped since they were selected."""
        for nodeid in self._waiting.keys() - {item.nodeid for item in session.items}:
            while self._waiting[nodeid]:
                uid = self._waiting[nodeid].popleft()
                self._run.start(uid)
                self._finish(Result(uid, Outcome.SKIPPED, message="A plugin deselected it."))
        return (yield)

    @pytest.hookimpl(tryfirst=True, specname="pytest_configure")
    def pytest_configure_run(self, config: pytest.Config) -> None:
        if any(config.getoption(name, False) for name in _COLLECTING_ONLY):
            raise EngineError(RAN_NOTHING)
        config.pluginmanager.register(FailureNotes())
        if not self._run.interactive:
            for option, flag in (("usepdb", "--pdb"), ("trace", "--trace")):
                if getattr(config.option, option, False):
                    setattr(config.option, option, False)
                    self._run.write(f"{flag} is ignored: there is no terminal for its prompt.\n")

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session = session
        plugins = session.config.pluginmanager
        if pytests_own := plugins.get_plugin("lfplugin"):
            plugins.register(LastFailed(pytests_own, self._running.keys()))

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._collection_errors.append(report.nodeid)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self, config: pytest.Config) -> None:
        distribute(config)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        if self._run.stopping:
            raise item.session.Interrupted(_STOPPING)
        self._begin(item.nodeid)
        # Plugins that retry a test log a finish for each attempt.
        self._in_protocol = True
        done = yield
        self._in_protocol = False
        self._end(item.nodeid)
        return done

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._begin(nodeid)

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        nodeid = self._known(report.nodeid)
        self._begin(nodeid)
        if nodeid in self._running:
            _, reports = self._running[nodeid]
            if str(report.outcome) == "rerun":
                reports.clear()
            else:
                reports.append(report)
            if str(report.when) == "???":  # A pytest-xdist worker died, and will log no finish.
                self._end(nodeid)
        elif report.failed:
            self._run.fail(f"{nodeid} failed outside of its own run:\n{report.longreprtext}")
        if self._run.stopping:
            # Set before the teardown phase, this makes it tear down every scope.
            self._session.shouldstop = _STOPPING
            if distributor := self._session.config.pluginmanager.get_plugin("dsession"):
                distributor.shouldstop = _STOPPING

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        if not self._in_protocol:
            self._end(self._known(nodeid))

    @pytest.hookimpl(wrapper=True)
    def pytest_exception_interact(self) -> Generator[None]:
        reporter = self._session.config.pluginmanager.get_plugin("terminalreporter")
        if not (reporter and self._session.config.getoption("usepdb", False)):
            return (yield)
        # The traceback belongs on the terminal, in step with the prompt that follows it.
        writer, reporter._tw = reporter._tw, create_terminal_writer(reporter.config, sys.__stdout__)
        try:
            return (yield)
        finally:
            reporter._tw = writer

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        if isinstance(excinfo.value, pytest.exit.Exception):
            self._exit = f"pytest.exit: {excinfo.value.msg}"
        elif excinfo.type is not KeyboardInterrupt and self.tree is not None:
            self._exit = str(excinfo.value)
        if self.tree is None or not (self._exit or self._run.stopping):
            super().pytest_keyboard_interrupt(excinfo)

    def _known(self, nodeid: str) -> str:
        """Return a node id without the `@group` that `--dist loadgroup` adds to it."""
        while nodeid not in self._waiting and "@" in nodeid:
            nodeid = nodeid.rpartition("@")[0]
        return nodeid

    def _begin(self, nodeid: str) -> None:
        nodeid = self._known(nodeid)
        if nodeid not in self._running and (uids := self._waiting.get(nodeid)):
            self._running[nodeid] = uids[0], []
            self._run.start(uids.popleft())

    def _end(self, nodeid: str) -> None:
        uid, reports = self._running.get(nodeid, ("", []))
        if is_conclusive(reports):
            del self._running[nodeid]
            self._finish(fold_reports(uid, reports))
        elif reports and self._session.config.getoption("setuponly", False):
            del self._running[nodeid]
            self._finish(fold_reports(uid, reports)._replace(outcome=Outcome.SKIPPED))

    def _finish(self, result: Result) -> None:
        self._any_failed |= result.outcome.is_failure
        self._run.finish(result)

    def _conclude(self, status: int) -> None:
        """Account for leaves that were cut off, and for an exit status that no leaf explains."""
        session = self._session
        reason = self._exit or session.shouldfail or session.shouldstop
        succeeded = status in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)
        for uid, reports in self._running.values():
            if any(report.failed for report in reports):
                self._finish(fold_reports(uid, reports))
            elif self._run.stopping:
                self._finish(interrupted_result(uid, self._run))
            else:
                outcome = Outcome.SKIPPED if self._exit and succeeded else Outcome.ERROR
                message = str(reason or "pytest did not say how this test ended.")
                self._finish(Result(uid, outcome, message=message))
        for problem in self.problems:
            self._run.fail(problem)
        if self._run.stopping:
            return
        if not (succeeded or self._any_failed or self.problems):
            self._run.fail(
                f"pytest failed the run with exit status {int(status)}, though no test failed: "
                + str(reason or "see its output.")
            )
        only_skips = self.uncollected and not (self.items or self.suite.uids)
        if only_skips and status == pytest.ExitCode.NO_TESTS_COLLECTED:
            self._run.fail("pytest found no test to run: every file skipped itself.")
        if reason and any(self._waiting.values()):
            self._run.stop(str(reason))
