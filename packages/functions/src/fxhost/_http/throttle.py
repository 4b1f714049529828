"""`maxConcurrentRequests` and `maxOutstandingRequests` of `host.json`."""

import sys
from collections.abc import Callable
from threading import Semaphore
from typing import Self

from fxhost._app.settings import Settings
from fxhost._invoke.invocation import Invocation

__tracebackhide__ = True

_UNLIMITED = -1


class Throttle:
    """A queue of requests, of which only so many run at once, and only so many may wait."""

    def __init__(self, concurrent: int, outstanding: int) -> None:
        self._turns, self._places = (
            Semaphore(sys.maxsize if limit == _UNLIMITED else limit)
            for limit in (concurrent, outstanding)
        )

    @classmethod
    def of(cls, settings: Settings) -> Self | None:
        """Return the app's throttle, if it sets either limit."""
        limits = [
            settings.option(f"extensions.http.{name}", _parse_limit, _UNLIMITED)
            for name in ("maxConcurrentRequests", "maxOutstandingRequests")
        ]
        return cls(*limits) if max(limits) != _UNLIMITED else None

    def admit(self) -> bool:
        """Take a place in the queue, if there is one. `run` gives it back."""
        return self._places.acquire(blocking=False)

    def run(self, invoke: Callable[[], Invocation]) -> Invocation:
        try:
            with self._turns:
                return invoke()
        finally:
            self._places.release()


def _parse_limit(text: str) -> int:
    if text != str(_UNLIMITED) and not (text.isdecimal() and int(text)):
        raise ValueError(f"write a whole number from 1, or {_UNLIMITED} for no limit")
    return int(text)
