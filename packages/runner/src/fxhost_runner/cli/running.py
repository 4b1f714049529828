"""Running tests for a person: a session, with the terminal and the reports around it."""

import sys
import time
from contextlib import ExitStack
from typing import TYPE_CHECKING

from fxhost_core.errors import ExitCode, FxhostError
from fxhost_core.runs import Fault, RunRequest
from fxhost_runner.cli.interrupts import Interrupts
from fxhost_runner.cli.invocation import Invocation, resolve
from fxhost_runner.execution import Cancellation
from fxhost_runner.reports import FORMATS, ResultsFolder
from fxhost_runner.session import Listener, run_session
from fxhost_runner.summary import Policy, Summary
from fxhost_runner.terminal.progress import Progress
from fxhost_runner.terminal.reporter import Reporter, Style
from fxhost_runner.terminal.screen import Screen, complain

if TYPE_CHECKING:
    from fxhost_runner.reports import Report


def run(invocation: Invocation, interrupts: Interrupts) -> Summary:
    """Run once, and show and report what happened."""
    options, request = invocation.options, invocation.request
    folder = ResultsFolder(options.results_directory, request)
    reports = _plan_reports(invocation, folder)
    screen = Screen(sys.stdout, ansi=options.wants_ansi)
    reporter = Reporter(screen, invocation.config, _style(invocation), _rerun_prefix(invocation))
    cancellation = Cancellation()
    policy = Policy(options.minimum_expected_tests, options.zero_tests_policy != "strict")
    interactive = screen.is_terminal and sys.stdin is not None and sys.stdin.isatty()

    with interrupts.cancelling(cancellation):
        with ExitStack() as stack:
            progress = stack.enter_context(Progress(screen, cancellation, options.wants_progress))
            listeners: list[Listener] = [progress, reporter]
            if options.diagnostic:
                listeners.append(stack.enter_context(folder.open_log()))
            stack.enter_context(
                interrupts.limit(options.timeout if options.debug is None else None)
            )
            summary = run_session(
                request, listeners, cancellation, interactive=interactive, policy=policy
            )
        summary = _write_reports(reports, folder, summary, reporter)
        reporter.summarize(summary, folder.written)
    return summary


def watch(invocation: Invocation, interrupts: Interrupts) -> ExitCode:
    """Run now and after every save. Each run reads `testconfig.toml` anew."""
    from fxhost_runner.watch import watch as watch_files

    def run_once(request: RunRequest) -> Summary:
        try:
            fresh = resolve(invocation.arguments)
            fresh = fresh._replace(request=fresh.request._replace(first=request.first))
            summary = run(fresh, interrupts)
        except FxhostError as error:
            complain(str(error))
            return Summary([], [Fault(str(error), error.exit_code)], time.time(), 0.0, {})
        if interrupts.watched_process_exited or (summary.canceled and not interrupts.timed_out):
            raise KeyboardInterrupt
        return summary

    return watch_files(invocation.request, run_once)


def _plan_reports(invocation: Invocation, folder: ResultsFolder) -> "list[Report]":
    given = invocation.options.given
    names = {format: given.get(f"report-{format}-filename") for format in FORMATS}
    return [
        folder.plan(format, name)
        for format, name in names.items()
        if given.get(f"report-{format}", name is not None)
    ]


def _write_reports(
    reports: "list[Report]", folder: ResultsFolder, summary: Summary, reporter: Reporter
) -> Summary:
    faults = []
    for report in reports:
        try:
            folder.write(report, summary)
        except FxhostError as error:
            faults.append(Fault(str(error), error.exit_code))
            reporter.fault(faults[-1])
    return summary._replace(faults=faults + summary.faults)


def _style(invocation: Invocation) -> Style:
    options = invocation.options
    return Style(
        banner=not options.no_banner,
        detailed=options.output == "detailed",
        stdout=options.show_stdout,
        stderr=options.show_stderr,
        slowest=options.show_slowest_tests or 0,
    )


def _rerun_prefix(invocation: Invocation) -> tuple[list[str], list[str]]:
    """The arguments, before and after the uids, that decide what the uids mean."""
    arguments = invocation.arguments
    before = list(arguments.paths)
    for name in ("config-file", "testing-framework"):
        if name in arguments.options.given:
            before += [f"--{name}", str(arguments.options.given[name])]
    return before, ["--", *arguments.engine_args] if arguments.engine_args else []
