"""Describing an exception, and the values in it, the same way for every engine."""

import os
import traceback
from pprint import pformat
from types import TracebackType

from fxhost_core.installed import is_installed
from fxhost_core.results import Outcome, Result
from fxhost_core.tree import Location

_LONGEST_VALUE = 32_000


def error_result(error: BaseException, detail: str, test_file: str | None = None) -> Result:
    """Return the part of a leaf's result, for `fold`, that an exception gives."""
    line = failing_line(error.__traceback__, test_file)
    return Result("", Outcome.ERROR, 0.0, summarize(error), detail, type(error).__name__, line)


def summarize(error: BaseException) -> str:
    """Return `Type: message`, whatever the exception's own `__str__` does."""
    if isinstance(error, SyntaxError):
        return f"{type(error).__name__}: {error}"
    return traceback.format_exception_only(error)[0].rstrip()


def users_traceback(error: BaseException, *engine: str) -> str:
    """Return a traceback without the frames of fxhost, of `import` and of the engine's packages."""
    hidden = {"importlib", "_frozen_importlib", "_frozen_importlib_external", *engine}
    kept = None
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package not in hidden and not package.startswith("fxhost_"):
            kept = TracebackType(kept, frame, -1, line or 0)
    return "".join(traceback.format_exception(type(error), error, kept)).rstrip()


def load_failure(error: BaseException, account: str) -> str:
    """Return a stub's reason: a line that sums up the error, then the engine's account of it."""
    return summarize(error).partition("\n")[0] + "\n\n" + account.strip("\n")


def failing_line(trace: TracebackType | None, test_file: str | None) -> Location | None:
    """Return the deepest line of a traceback in the test's own file, or else in the project."""
    lines = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(trace) if line]
    own = [entry for entry in lines if entry[0] == test_file]
    for file, line in reversed(own or lines):
        if os.path.isabs(file) and (own or not is_installed(file)):
            return Location(file, line, line)
    return None


def show_values(expected: object, actual: object) -> tuple[str, str] | tuple[None, None]:
    """Return two values as text to compare side by side, or `None`s where that shows nothing."""
    try:
        if isinstance(expected, str) and isinstance(actual, str):
            texts = str(expected), str(actual)
        else:
            texts = pformat(expected), pformat(actual)
    except Exception:  # A broken `__repr__` must not hide the failure itself.
        return None, None
    if texts[0] == texts[1] or max(map(len, texts)) > _LONGEST_VALUE:
        return None, None
    return texts
