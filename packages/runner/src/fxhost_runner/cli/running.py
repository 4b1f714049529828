"""Running tests for a person: a session, with the terminal and the reports around it."""

import sys
import time
from contextlib import ExitStack
from functools import partial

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
from fxhost_runner.terminal.rerun import rerun_command
from fxhost_runner.terminal.screen import Screen, complain


def run(invocation: Invocation, interrupts: Interrupts) -> Summary:
    """Run once, and show and report what happened."""
    options, request = invocation.options, invocation.request
    folder = ResultsFolder(options.results_directory, request)
    for format in FORMATS:
        name = options.given.get(f"report-{format}-filename")
        if options.given.get(f"report-{format}", name is not None):
            folder.plan_report(format, name)
    screen = Screen(sys.stdout, ansi=options.wants_ansi)
    rerun = partial(rerun_command, _uid_context(invocation), invocation.arguments.engine_args)
    reporter = Reporter(screen, invocation.config, _style(invocation), rerun)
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
        for fault in folder.write_reports(summary):
            reporter.fault(fault)
            summary = summary._replace(faults=[fault, *summary.faults])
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


def _style(invocation: Invocation) -> Style:
    options = invocation.options
    return Style(
        banner=not options.no_banner,
        detailed=options.output == "detailed",
        stdout=options.show_stdout,
        stderr=options.show_stderr,
        slowest=options.show_slowest_tests or 0,
    )


def _uid_context(invocation: Invocation) -> list[str]:
    """Return the arguments that decide what a uid means."""
    given = invocation.arguments.options.given
    words = list(dict.fromkeys(path.partition("::")[0] for path in invocation.arguments.paths))
    for name in ("config-file", "testing-framework"):
        if name in given:
            words += [f"--{name}", str(given[name])]
    return words
