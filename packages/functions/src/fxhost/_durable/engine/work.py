"""When durable work runs: in rounds, on the thread of whoever asks for it."""

import heapq
import itertools
import sys
import threading
import traceback
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime

from fxhost._clock import END_OF_TIME, Alarm, Clock
from fxhost._durable.errors import OrchestrationLimitError
from fxhost._worker.threads import submit

__tracebackhide__ = True

Work = Callable[[], object]

_UNITS = {"children": "unfinished sub-orchestrations", "depth": "nested sub-orchestrations"}
_HASTE = 0.05
"""The patience, in seconds, while one function is known to be held up. So may many others be."""


@dataclass(slots=True)
class Limits:
    """Where durable work is taken to be endless, or blocked."""

    steps: int = 10_000
    """Steps that follow one another in one wait. A fan-out of any width is one step."""
    replays: int = 1_000
    """Replays of one execution. Each is longer than the last, until `continue_as_new`."""
    children: int = 20_000
    """Sub-orchestrations that are unfinished at one time."""
    depth: int = 500
    """Sub-orchestrations inside one another."""
    patience: float = 5.0
    """Seconds of real time for which one function may run before others run beside it."""


class WorkQueue:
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
        self._held_up: dict[int, deque[Work]] = {}
        """Work that is ready, but waits for a running function to return."""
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
        alarm.recurs = True  # Like a timer function's, it is in itself no reason to skip time.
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

    def settle(self, timeout: float | None = None) -> None:
        """Run rounds until nothing is ready. Time stands still.

        Wait for another thread's round for up to `timeout` seconds, unless this very request
        may have come from the function that it is running.
        """
        first = self.rounds
        while self.lock.wait_for(lambda: self._in_round == self._calling_back, timeout):
            if not (self.busy and self._ready):
                return
            self.check_steps(first)
            self._run_round(self.limits.patience if len(self._ready) > 1 else None)

    def check_steps(self, since: int) -> None:
        if self.rounds - since >= self.limits.steps:
            raise self.halt(", ".join(dict.fromkeys(map(repr, self.recent))), "steps")

    def halt(self, who: str, limit: str) -> OrchestrationLimitError:
        self.halted = True
        return OrchestrationLimitError(
            f"{who} kept going, and would pass the limit of {getattr(self.limits, limit):,} "
            f"{_UNITS.get(limit, limit)}. Test an eternal orchestration with host.clock.advance(). "
            f"If this one does end, raise host.durable.limits.{limit}."
        )

    @contextmanager
    def released(self, *, calls_back: bool = False) -> Iterator[None]:
        """Let go of the lock while app code runs.

        Code that `calls_back` may ask for work to be run. It gets only the work that it made, or
        each activity of a fan-out would run the next one inside itself.
        """
        if calls_back:
            earlier = self._hold_up()
            self._calling_back += 1
            self.lock.notify_all()
        self.lock.release()
        try:
            yield
        finally:
            self.lock.acquire()
            if calls_back:
                self._calling_back -= 1
                self._put_back(earlier)

    def _hold_up(self) -> deque[Work]:
        held, self._ready = self._ready, deque()
        return self._held_up.setdefault(id(held), held)

    def _put_back(self, held: deque[Work]) -> None:
        held += self._ready
        self._ready = self._held_up.pop(id(held))

    def _run_round(self, patience: float | None) -> None:
        batch, over = self._hold_up(), threading.Event()
        watchdog = patience is not None and submit(self._watch, batch, len(batch), over, patience)
        self.rounds += 1
        self._in_round += 1
        try:
            while batch:
                batch.popleft()()
        finally:
            over.set()
            self._put_back(batch)
            self._in_round -= 1
            self.lock.notify_all()
        if watchdog:
            with self.released():
                watchdog.result()

    def _watch(self, batch: deque[Work], size: int, over: threading.Event, patience: float) -> None:
        """Run the other work on this thread while a round stalls: it may be waiting for that."""
        left = size - 1
        while not over.wait(min(patience, threading.TIMEOUT_MAX)):
            with self.lock:
                if len(batch) == left and not (over.is_set() or _is_debugging()):
                    self._overtake(over)
                left = len(batch)

    def _overtake(self, over: threading.Event) -> None:
        for held in self._held_up.values():
            self._ready += held
            held.clear()
        first = self.rounds
        while self._ready and not (over.is_set() or self.halted):
            self.check_steps(first)
            self._run_round(_HASTE)


def _is_debugging() -> bool:
    """A function that stands at a breakpoint must not be joined there by its siblings."""
    stacks = map(traceback.walk_stack, sys._current_frames().values())
    modules = {frame.f_globals.get("__name__") for stack in stacks for frame, _ in stack}
    return "bdb" in modules or "pydevd" in sys.modules
