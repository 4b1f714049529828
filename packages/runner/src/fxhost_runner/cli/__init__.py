"""The command line. A command imports only what it uses, as a warm rerun is mostly imports."""

import sys
from collections.abc import Sequence

from fxhost_core.errors import ExitCode, FxhostError
from fxhost_runner.cli import commands
from fxhost_runner.cli.arguments import parse
from fxhost_runner.cli.invocation import resolve
from fxhost_runner.terminal.screen import complain

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    """Carry out a command line, by default the process's own, and return its exit code."""
    ignored: frozenset[int] = frozenset()
    try:
        arguments = parse(sys.argv[1:] if argv is None else argv)
        if arguments.options.help or arguments.options.version:
            return commands.introduce(arguments.options)
        invocation = resolve(arguments)
        ignored = invocation.options.ignore_exit_code
        code = commands.carry_out(invocation)
    except FxhostError as error:
        complain(str(error))
        code = error.exit_code
    except KeyboardInterrupt:
        code = ExitCode.ABORTED
    return ExitCode.SUCCESS if code in ignored else code
