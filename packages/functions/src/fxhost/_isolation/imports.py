"""The environment in which tests imported each module, which keeps what it read there.

Every pytest run loads this module.
"""

import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from fxhost._intercept import before_each_import

Variables = Mapping[str, str]

_collected_under: Variables = dict(os.environ)
_since: dict[str, Variables] = {}
"""For each module that a running test has imported or reloaded."""
_latest: tuple[object, Variables] = None, {}


def note_collection() -> None:
    """Take the environment as it is now for that of all imports so far."""
    global _collected_under
    _collected_under = dict(os.environ)
    _since.clear()


def follow_tests() -> None:
    """Note the environment of each import from now on."""
    before_each_import(_note)


def imported_under(names: Iterable[str], *, collected: bool) -> list[Variables]:
    """Return those of some modules. Unless `collected`, only of what running tests imported."""
    found = (_since.get(name, _collected_under if collected else None) for name in names)
    return list({id(it): it for it in found if it is not None}.values())


@contextmanager
def unnoted() -> Iterator[None]:
    """Forget what is imported meanwhile: it belongs to a private copy of the app."""
    earlier = _since.copy()
    try:
        yield
    finally:
        _since.clear()
        _since.update(earlier)


def raw_environment() -> Mapping[object, object]:
    """Return the variables undecoded, which is cheap enough to compare at every step."""
    raw: Mapping[object, object] = getattr(os.environ, "_data", os.environ)  # type: ignore[arg-type]
    return raw


def _note(name: str) -> None:
    global _latest
    # A host imports on another thread, and a test may have put anything in place of `os.environ`.
    if threading.current_thread() is threading.main_thread() and isinstance(os.environ, Mapping):
        if raw_environment() != _latest[0]:
            _latest = dict(raw_environment()), dict(os.environ)
        _since[name] = _latest[1]
