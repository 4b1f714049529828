"""What each command does."""

import sys
import time

from fxhost_core import __version__
from fxhost_core.errors import ExitCode
from fxhost_runner.cli.interrupts import Interrupts
from fxhost_runner.cli.invocation import Invocation, resolve
from fxhost_runner.cli.options import Options
from fxhost_runner.terminal.screen import Screen


def introduce(options: Options) -> ExitCode:
    """`--help` and `--version`, which work whatever state the project is in."""
    screen = Screen(sys.stdout)
    if options.help:
        from fxhost_runner.cli.about import help_text

        screen.write(help_text())
    else:
        screen.write(f"fxhost {__version__}\n")
    return ExitCode.SUCCESS


def carry_out(invocation: Invocation) -> ExitCode:
    """Run the tests, or do what an option asks for in place of that."""
    with Interrupts(invocation.options.exit_on_process_exit) as interrupts:
        try:
            code = _dispatch(invocation, interrupts)
        except KeyboardInterrupt:
            code = ExitCode.ABORTED
    return ExitCode.WATCHED_PROCESS_EXITED if interrupts.watched_process_exited else code


def _dispatch(invocation: Invocation, interrupts: Interrupts) -> ExitCode:
    options = invocation.options
    if invocation.arguments.command:
        command, value = invocation.arguments.command
        return command.run(invocation.config, value)
    if options.info:
        from fxhost_runner.cli.about import info_text

        Screen(sys.stdout).write(info_text(invocation.config))
        return ExitCode.SUCCESS
    if options.stop_host:
        return _stop_host(invocation)
    if options.list_tests:
        with interrupts.limit(options.timeout):
            return _list_tests(invocation)
    if options.server and options.client_port:
        from fxhost_runner.server import serve

        return serve(
            lambda: resolve(invocation.arguments).request, options.client_host, options.client_port
        )

    from fxhost_runner.cli import running

    if options.watch:
        return running.watch(invocation, interrupts)
    return running.run(invocation, interrupts).exit_code


def _stop_host(invocation: Invocation) -> ExitCode:
    from fxhost_runner.execution import stop_host

    stopped = stop_host(invocation.config)
    Screen(sys.stdout).write(
        "Stopped the test host.\n" if stopped else "No test host is running.\n"
    )
    return ExitCode.SUCCESS


def _list_tests(invocation: Invocation) -> ExitCode:
    from fxhost_runner import listing
    from fxhost_runner.execution import discover
    from fxhost_runner.terminal.listing import show_listing, show_missing

    options, config, selection = invocation.options, invocation.config, invocation.request.selection
    start = time.perf_counter()
    selected = discover(config, selection._replace(uids=selection.uids or None))
    show_missing(selected)
    tree = selected.tree
    screen = Screen(sys.stdout, ansi=options.wants_ansi)
    if options.list_tests == "json":
        screen.write_document(listing.as_json(tree, config.root.name))
    else:
        show_listing(screen, tree, config, time.perf_counter() - start)
    return ExitCode.SUCCESS if tree.leaves else ExitCode.ZERO_TESTS
