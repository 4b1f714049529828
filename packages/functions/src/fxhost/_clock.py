"""Virtual time. It stands still until the scheduler moves it."""

import heapq
import itertools
import threading
from collections import deque
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

END_OF_TIME = datetime(9999, 1, 1, tzinfo=UTC)


class Alarm:
    """A callback that awaits its time."""

    __slots__ = ("callback", "recurs")

    def __init__(self, callback: Callable[[], object]) -> None:
        self.callback: Callable[[], object] | None = callback
        self.recurs = False
        """Whether another will always follow it, as with a timer's."""

    def cancel(self) -> None:
        self.callback = None


class Clock:
    """The time that timers, queues and orchestrations share, and their alarms.

    It is a source of work like any other: an alarm that is due rings in the next `drain()`.
    """

    def __init__(self, start: datetime | None) -> None:
        self._start = start
        self._lock = threading.Lock()
        self._order = itertools.count()
        self.reset()

    def reset(self) -> None:
        """Go back to the start, with no alarms."""
        self.now = as_utc(self._start or datetime.now(UTC))
        self.followers: list[Callable[[datetime], object]] = []
        self._waiting: list[tuple[datetime, int, Alarm]] = []
        self._due: deque[Alarm] = deque()

    def after(self, delay: timedelta) -> datetime:
        """Return the time after a delay, however long."""
        return self.now + min(delay, END_OF_TIME - self.now)

    def call_at(self, when: datetime, callback: Callable[[], object]) -> Alarm:
        """Set an alarm. Those of one moment ring in the order in which they were set."""
        alarm = Alarm(callback)
        if when < END_OF_TIME:
            with self._lock:
                # Most are for a message's lease, and are cancelled before the next is set.
                if self._waiting and self._waiting[-1][2].callback is None:
                    self._waiting.pop()
                heapq.heappush(self._waiting, (when, next(self._order), alarm))
        return alarm

    def wake_at(self, when: datetime) -> Alarm:
        """Make `advance` stop at a moment, because some source will then have work."""
        return self.call_at(when, _nothing)

    @property
    def next_due(self) -> datetime | None:
        with self._lock:
            while self._waiting and self._waiting[0][2].callback is None:
                heapq.heappop(self._waiting)
            return self._waiting[0][0] if self._waiting else None

    @property
    def has_one_off_alarms(self) -> bool:
        """Whether anything is to come besides the app's timers."""
        with self._lock:
            return any(alarm.callback and not alarm.recurs for *_, alarm in self._waiting)

    def move_to(self, when: datetime) -> None:
        """Move forward, and ring nothing. To run what falls due, use `Scheduler.advance_to`."""
        if when > self.now:
            self.now = as_utc(when)
            for follower in self.followers:
                follower(self.now)

    def backlog(self) -> int:
        with self._lock:
            while self._waiting and self._waiting[0][0] <= self.now:
                if (alarm := heapq.heappop(self._waiting)[2]).callback:
                    self._due.append(alarm)
            return len(self._due)

    def step(self) -> bool:
        if not self._due:
            return False
        if callback := self._due.popleft().callback:
            callback()
        return True


def as_utc(time: datetime) -> datetime:
    """Return a time in UTC. One without a zone is taken to be in UTC, as in Azure."""
    if not isinstance(time, datetime):
        raise TypeError(f"A time is a datetime, such as datetime(2030, 1, 31), not {time!r}.")
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


def check_delay(name: str, delay: timedelta) -> None:
    if not isinstance(delay, timedelta):
        raise TypeError(f"{name} takes a timedelta, such as timedelta(hours=1), not {delay!r}.")


def _nothing() -> None:
    pass
