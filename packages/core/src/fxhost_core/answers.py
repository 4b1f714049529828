"""Letting an engine's own command answer an option that runs no test, such as `--help`."""

import io
import runpy
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout

from fxhost_core.errors import EngineAnswer, EngineError
from fxhost_core.failures import users_traceback


def answer(engine: str, args: Sequence[str]) -> EngineAnswer | EngineError:
    """Do `python -m <engine> <args>` in this process, and return what it printed, to raise."""
    sys.argv[1:] = args
    with redirect_stdout(io.StringIO()) as printed:
        try:
            runpy.run_module(engine, run_name="__main__", alter_sys=True)
        except SystemExit as end:
            if end.code:
                return EngineError(f"{engine} exited with {end.code}.\n{printed.getvalue()}")
        except Exception as error:
            return EngineError(f"{engine} failed.\n{users_traceback(error, 'runpy')}")
    return EngineAnswer(printed.getvalue())
