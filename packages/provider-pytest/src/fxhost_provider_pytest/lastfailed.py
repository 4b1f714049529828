"""Keeping `--lf` right when one run is several pytest sessions, as with `--workers`."""

from collections.abc import Collection, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any

import pytest

_KEY = "cache/lastfailed"


class LastFailed:
    """Saves what one pytest run has changed. pytest would overwrite what the others have saved."""

    def __init__(self, plugin: Any, unfinished: Collection[str]) -> None:
        """`unfinished` is a live view of the node ids that have started and have no result."""
        self._plugin = plugin
        self._at_start = set(map(str, self._plugin.lastfailed))
        self._unfinished = unfinished

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None]:
        cache = session.config.cache
        # A test that overran its time budget was interrupted, which pytest does not count.
        failed = {*map(str, self._plugin.lastfailed), *self._unfinished}
        if failed != self._at_start:
            with _turn(cache):
                kept = set(cache.get(_KEY, {})) - (self._at_start - failed)
                cache.set(_KEY, dict.fromkeys(sorted(kept | (failed - self._at_start)), True))
        save = cache.set
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(cache, "set", lambda key, value: key == _KEY or save(key, value))
            return (yield)


@contextmanager
def _turn(cache: pytest.Cache) -> Iterator[None]:
    """Hold a lock that works on every platform and ends with its process, if one can be had.

    Importing filelock would take as long as a warm run does.
    """
    with ExitStack() as stack:
        with suppress(Exception):  # The cache may be read-only, or Python built without SQLite.
            import sqlite3

            lock = stack.enter_context(closing(sqlite3.connect(cache.mkdir("fxhost") / "lock")))
            lock.execute("BEGIN EXCLUSIVE")
        yield
