"""Firing timers as the clock moves."""

from collections.abc import Iterable
from datetime import datetime

from fxhost._bindings import timers
from fxhost._errors import FxhostError
from fxhost._triggers.listener import Listener
from fxhost.events import Timer

__tracebackhide__ = True

MOST_FIRINGS = 1_000_000
"""In one `advance`. A timer that fires each minute does so 525,600 times a year."""


class TimerListener(Listener):
    def prepare(self) -> None:
        self.schedule = timers.schedule(self.trigger)
        self._last: datetime | None = None
        self._at_start_up = self.trigger.flag("runOnStartup")
        self._await(self.trigger.clock.now)
        if not self._due:
            self.trigger.warn("has a schedule that names no real date, so it never fires.")

    def backlog(self) -> int:
        is_due = self._due is not None and self._due <= self.trigger.clock.now
        return not self.busy and (self._at_start_up or is_due)

    def step(self) -> int:
        now = self.trigger.clock.now
        timer = Timer(past_due=bool(self._due and self._due < now), last=self._last, next=self._due)
        self._last, self._at_start_up = now, False
        self._await(now)
        self.run_with_retries(timer)
        return 1

    def _await(self, after: datetime) -> None:
        self._due = self.schedule.next(after)
        if self._due:
            self.trigger.clock.wake_at(self._due).recurs = True


def refuse_long_advance(listeners: Iterable[Listener], end: datetime) -> None:
    """Refuse at once an `advance` that would run for many minutes."""
    counts = {
        listener.name: listener.schedule.count(listener.trigger.clock.now, end)
        for listener in listeners
        if isinstance(listener, TimerListener)
    }
    if sum(counts.values()) > MOST_FIRINGS:
        name = max(counts, key=counts.__getitem__)
        raise FxhostError(
            f"That would fire the timer {name!r} about {counts[name]:,} times, and the limit for "
            f"one advance is {MOST_FIRINGS:,} in all. Advance less, or disable the timer with "
            f"the setting AzureWebJobs.{name}.Disabled."
        )
