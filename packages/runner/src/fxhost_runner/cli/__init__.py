"""The command line. A command imports only what it uses, as a warm rerun is mostly imports."""

import gc
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from fxhost_core.errors import EngineAnswer, ExitCode, FxhostError
from fxhost_runner.cli import commands
from fxhost_runner.cli.arguments import parse
from fxhost_runner.cli.invocation import resolve
from fxhost_runner.exiting import wind_up
from fxhost_runner.terminal.screen import Screen, complain
from fxhost_runner.terminal.text import plain

__all__ = ["execute", "main"]


def main() -> NoReturn:
    """Carry out the process's command line, and end the process."""
    gc.set_threshold(100_000)  # Modules and results stay to the end, and little else has cycles.
    code = execute(sys.argv[1:])
    wind_up()
    os._exit(code)


def execute(argv: Sequence[str]) -> int:
    """Carry out a command line, and return its exit code."""
    ignored: frozenset[int] = frozenset()
    try:
        arguments = parse(argv)
        if arguments.options.help or arguments.options.version:
            return commands.introduce(arguments.options)
        invocation = resolve(arguments)
        ignored = invocation.options.ignore_exit_code
        code = commands.carry_out(invocation)
    except EngineAnswer as answer:
        Screen(sys.stdout).write(plain(str(answer)))
        return answer.exit_code
    except FxhostError as error:
        complain(str(error))
        code = error.exit_code
    except KeyboardInterrupt:
        code = ExitCode.ABORTED
    return ExitCode.SUCCESS if code in ignored else code
