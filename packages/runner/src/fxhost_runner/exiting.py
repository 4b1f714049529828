"""Ending a process sooner than Python would: freeing the modules outlasts a short run."""

import atexit
import gc
import io
import sys
import threading
from contextlib import suppress


def wind_up() -> None:
    """Do all that a user can observe of Python's exit, so that `os._exit` may follow."""
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    writers = {io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom}
    files = [found for found in gc.get_objects() if type(found) in writers]
    for file in (*files, sys.__stdout__, sys.__stderr__):
        with suppress(Exception):
            file.flush()  # type: ignore[union-attr]
