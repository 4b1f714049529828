"""pytest's terminal reporter, cut down to what the platform does not show itself.

Plugins write through it and read its `stats`, so it has to stay. What is left of its output is
their summaries (a coverage table, `--durations`), warnings and live logs.
"""

import io
from collections.abc import Callable
from typing import Any, TextIO, cast

import pytest
from _pytest.config import create_terminal_writer
from _pytest.terminal import TerminalReporter


class Lines(io.TextIOBase):
    """Passes on whole lines, and drops the blank ones that come before any text."""

    def __init__(self, write: Callable[[str], object]) -> None:
        self._write = write
        self._pending = ""

    def write(self, text: str) -> int:
        self._pending += text
        if text.endswith("\n") and not self._pending.isspace():
            self._write(self._pending.lstrip("\n"))
            self._pending = ""
        return len(text)

    def close(self) -> None:
        self.write("\n")


class _QuietReporter(TerminalReporter):  # type: ignore[misc]
    @pytest.hookimpl(trylast=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        # It notes the session and the time, which others read; only `-q` keeps its header back.
        option = self.config.option
        verbose, option.verbose = option.verbose, -1
        super().pytest_sessionstart(session)
        option.verbose = verbose

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        category = ""
        if report.when == "call" or not report.passed:
            category, _, _ = self.config.hook.pytest_report_teststatus(
                report=report, config=self.config
            )
        self.stats.setdefault(category, []).append(report)

    def _say_nothing(self, *args: Any) -> None:
        pass

    report_collect = rewrite = _report_keyboardinterrupt = _say_nothing  # type: ignore[assignment]
    summary_errors = summary_failures = short_test_summary = summary_stats = _say_nothing
    # pluggy finds no hook under these names, and so has nothing to call for each test.
    pytest_collection = pytest_collection_finish = pytest_internalerror = None  # type: ignore[assignment]
    pytest_runtest_logstart = pytest_runtest_logfinish = pytest_runtestloop = None  # type: ignore[assignment]


def quieten(config: pytest.Config, output: Lines) -> None:
    """Change the reporter in place, since other plugins hold on to it already."""
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter is None:
        return
    config.option.color = "no"  # Assertion detail is highlighted for this writer.
    reporter._tw = create_terminal_writer(config, cast(TextIO, output))
    if type(reporter) is TerminalReporter:
        config.pluginmanager.unregister(reporter)
        reporter.__class__ = _QuietReporter
        config.pluginmanager.register(reporter, "terminalreporter")
