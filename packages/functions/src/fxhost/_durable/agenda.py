"""When durable work runs: in rounds, on the thread of whoever asks for it."""

import heapq
import itertools
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime

from fxhost._clock import END_OF_TIME, Alarm, Clock
from fxhost._durable.errors import OrchestrationLimitError

__tracebackhide__ = True

Work = Callable[[], object]


@dataclass(slots=True)
class Limits:
    """Where durable work is taken to be endless."""

    steps: int = 10_000
    """Steps that follow one another in one wait. A fan-out of any width is one step."""
    replays: int = 1_000
    """Replays of one execution. Each is longer than the last, until `continue_as_new`."""


class Agenda:
    """A round runs what was ready when it began, so a fan-out's results arrive together.

    `lock` guards all durable state. Work runs with it held, and lets go while the app runs.
    """

    def __init__(self, clock: Clock) -> None:
        self.clock = clock
        self.lock = threading.Condition(threading.Lock())
        self.limits = Limits()
        self.rounds = 0
        self.halted = False
        """A limit was reached. Only a test that asks again runs more."""
        self.recent: deque[str] = deque(maxlen=8)
        """The names of those that ran last, for the report of a limit."""
        self._ready: deque[Work] = deque()
        self._later: list[tuple[datetime, int, Alarm, Work]] = []
        self._order = itertools.count()
        self._in_round = 0
        self._calling_back = 0

    def soon(self, work: Work) -> None:
        self._ready.append(work)

    def at(self, when: datetime | None, work: Work) -> Callable[[], None] | None:
        """Run `work` at a time, or soon. If it has to wait, return a way to call it off."""
        if when is None or when <= self.clock.now:
            self.soon(work)
            return None
        if when >= END_OF_TIME:
            return None
        alarm = self.clock.wake_at(when)
        heapq.heappush(self._later, (when, next(self._order), alarm, work))
        return alarm.cancel

    @property
    def next_due(self) -> datetime | None:
        while self._later and self._later[0][2].callback is None:
            heapq.heappop(self._later)
        return self._later[0][0] if self._later else None

    @property
    def busy(self) -> bool:
        """Whether something is ready or running."""
        while (due := self.next_due) and due <= self.clock.now:
            self.soon(heapq.heappop(self._later)[3])
        return bool(self._ready or self._in_round)

    def settle(self, patience: float | None = None) -> None:
        """Run rounds until nothing is ready. Time stands still.

        Wait for another thread's round for up to `patience` seconds, unless this very request
        may have come from the function that it is running.
        """
        first = self.rounds
        while self.lock.wait_for(lambda: self._in_round == self._calling_back, patience):
            if not (self.busy and self._ready):
                return
            self.check_steps(first)
            self._run_round()

    def check_steps(self, since: int) -> None:
        if self.rounds - since >= self.limits.steps:
            names = ", ".join(dict.fromkeys(map(repr, self.recent)))
            raise self.halt(f"{names} kept going", "steps")

    def halt(self, what: str, limit: str) -> OrchestrationLimitError:
        self.halted = True
        return OrchestrationLimitError(
            f"{what}, and was stopped at the limit of {getattr(self.limits, limit):,} {limit}. "
            "Test an eternal orchestration with host.clock.advance(). If this one does end, "
            f"raise host.durable.limits.{limit}."
        )

    @contextmanager
    def released(self, *, calls_back: bool) -> Iterator[None]:
        """Let go of the lock while app code runs.

        Code that `calls_back` may ask for work to be run. It gets only the work that it made, or
        each activity of a fan-out would run the next one inside itself.
        """
        if calls_back:
            earlier, self._ready = self._ready, deque()
            self._calling_back += 1
            self.lock.notify_all()
        self.lock.release()
        try:
            yield
        finally:
            self.lock.acquire()
            if calls_back:
                self._calling_back -= 1
                earlier.extend(self._ready)
                self._ready = earlier

    def _run_round(self) -> None:
        batch, self._ready = self._ready, deque()
        self.rounds += 1
        self._in_round += 1
        try:
            while batch:
                batch.popleft()()
        finally:
            self._ready.extendleft(reversed(batch))
            self._in_round -= 1
            self.lock.notify_all()
