"""`host.clock`."""

from collections.abc import Callable
from datetime import datetime, timedelta

from fxhost._clock import check_delay
from fxhost._errors import FxhostError
from fxhost._invoke.invocation import Invocation
from fxhost._triggers.scheduler import Scheduler
from fxhost._triggers.timers import refuse_long_advance

__tracebackhide__ = True


class VirtualClock:
    """The time that timers, delays, retries and orchestrations go by. Only a test moves it."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler, self._clock = scheduler, scheduler.clock

    @property
    def now(self) -> datetime:
        """In UTC."""
        return self._clock.now

    def advance(self, by: timedelta, *, raise_errors: bool = True) -> list[Invocation]:
        """Move time on, and run all that falls due, in order. Return and raise as `drain` does."""
        check_delay("advance", by)
        if by < timedelta():
            raise FxhostError("The clock cannot go back. Start the host at an earlier `now`.")
        end = self._clock.after(by)
        refuse_long_advance(self._scheduler.listeners, end)
        return self._scheduler.advance_to(end, raise_errors=raise_errors)

    def on_move(self, callback: Callable[[datetime], object]) -> None:
        """Call back with the time, now and at each move, before anything runs at the new time.

        This is how a library such as time-machine keeps the app's `datetime.now()` in step.
        """
        self._clock.followers.append(callback)
        callback(self.now)

    def __repr__(self) -> str:
        return f"<VirtualClock {self.now.isoformat()}>"
