"""The environment in which tests imported each module, which keeps what it read there.

Every pytest run loads this module.
"""

import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from itertools import dropwhile
from types import ModuleType

from fxhost._intercept import before_each_import, when_imported

Variables = Mapping[str, str]

by_running_tests: dict[str, Variables] = {}
"""For each module that a test has imported or reloaded since collection, the latest last."""

_collected_under: Variables = dict(os.environ)
_latest: tuple[object, Variables] = None, {}


def note_collection() -> None:
    """Take the environment as it is now for that of all imports so far."""
    global _collected_under
    _collected_under = dict(os.environ)
    by_running_tests.clear()


@cache
def follow_tests() -> None:
    """Note the environment of each import from now on."""
    before_each_import(_note_start)
    when_imported("function_app", _note_end)


def imported_under(name: str) -> Variables:
    return by_running_tests.get(name, _collected_under)


@contextmanager
def unnoted() -> Iterator[None]:
    """Forget what is imported meanwhile: it belongs to a private copy of the app."""
    earlier = by_running_tests.copy()
    try:
        yield
    finally:
        by_running_tests.clear()
        by_running_tests.update(earlier)


def raw_environment() -> Mapping[object, object]:
    """Return the variables undecoded, which is cheap enough to compare at every step."""
    raw: Mapping[object, object] = getattr(os.environ, "_data", os.environ)  # type: ignore[arg-type]
    return raw


def _note_start(name: str) -> None:
    global _latest
    by_running_tests.pop(name, None)
    # A host imports on another thread, and a test may have put anything in place of `os.environ`.
    if threading.current_thread() is threading.main_thread() and isinstance(os.environ, Mapping):
        if raw_environment() != _latest[0]:
            _latest = dict(raw_environment()), dict(os.environ)
        by_running_tests[name] = _latest[1]


def _note_end(script: ModuleType) -> None:
    """Count what the app sets as it is imported, with `load_dotenv` say, as there all along."""
    for name in list(dropwhile(script.__name__.__ne__, by_running_tests)):
        _note_start(name)
