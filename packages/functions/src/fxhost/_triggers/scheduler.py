"""Running all the work that is ready, and moving time to where there is more."""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime
from itertools import pairwise
from typing import Protocol

from fxhost._clock import Clock
from fxhost._errors import FxhostError
from fxhost._invoke.invocation import Invocation
from fxhost._triggers.failures import Failures
from fxhost._triggers.listener import Listener

__tracebackhide__ = True

FREE_ROUNDS = 3
"""A source that has work in more rounds than this, at one moment, is repeating itself."""
MOST_REPEATS = 5000
REPEATS_PER_RUN = 10
"""Each ordinary run raises the limit, so that the redeliveries of a long queue fit under it."""
MOST_WAITING = 500_000
"""A cycle that fans out would fill the memory within its free rounds."""


class CycleError(FxhostError):
    """Functions kept setting each other off, and `drain()` would not have ended."""


class Source(Protocol):
    """Somewhere that work comes from."""

    def backlog(self) -> int:
        """Count the pieces of work that are ready, or a few more."""

    def step(self) -> int:
        """Do the next piece or batch, and return how many that was. Failures go to `Failures`."""


class Scheduler:
    """Works in rounds: each does the work that was ready when it began, source by source."""

    def __init__(self, clock: Clock, invocations: Sequence[Invocation]) -> None:
        self.clock = clock
        self.failures = Failures()
        self.listeners: Sequence[Listener] = ()
        self.sources: list[Source] = []
        """Those other than the clock and the listeners."""
        self.is_open = False
        self._invocations = invocations
        self._turn = threading.RLock()

    def drain(self, *, raise_errors: bool = True) -> list[Invocation]:
        return self._run(self._settle, raise_errors)

    def advance_to(self, end: datetime, *, raise_errors: bool = True) -> list[Invocation]:
        """Drain now, at each moment up to `end` at which something is due, and at `end`."""

        def travel() -> None:
            self._settle()
            while self.clock.now < end:
                self.clock.move_to(min(self.clock.next_due or end, end))
                self._settle()

        return self._run(travel, raise_errors)

    def _run(self, work: Callable[[], None], raise_errors: bool) -> list[Invocation]:
        if not self.is_open:
            raise FxhostError("The host is closed, or has not started, and runs nothing.")
        with self._turn:
            first = len(self._invocations)
            try:
                work()
            except CycleError as cycle:
                # A cycle is raised whatever was asked, and the failures in it are its detail.
                self.failures.dismiss_into(cycle)
                raise
            if raise_errors:
                self.failures.report()
            else:
                self.failures.dismiss()
            return list(self._invocations[first:])

    def _settle(self) -> None:
        rounds: dict[int, int] = defaultdict(int)
        starts: list[int] = []
        allowance = MOST_REPEATS
        sources: list[Source] = [self.clock, *self.listeners, *self.sources]
        while True:
            ready = [(source, count) for source in sources if (count := source.backlog())]
            starts.append(len(self._invocations))
            idle = True
            for source, count in ready:
                repeating = rounds[id(source)] >= FREE_ROUNDS
                if repeating and count > allowance:
                    raise CycleError(self._describe_cycle(starts))
                if steps := self._work_through(source, count, sources):
                    idle = False
                    rounds[id(source)] += 1
                    allowance += -steps if repeating else steps * REPEATS_PER_RUN
            if idle:
                return

    def _work_through(self, source: Source, count: int, sources: list[Source]) -> int:
        steps = calls = 0
        while steps < count and (done := source.step()):
            steps, calls = steps + done, calls + 1
            if calls % 100 == 0 and sum(each.backlog() for each in sources) > MOST_WAITING:
                raise CycleError(
                    f"More than the limit of {MOST_WAITING:,} messages are waiting, as "
                    f"{self._invocations[-1].function!r} runs. Check for an output that leads "
                    "back to its own trigger."
                )
        return steps

    def _describe_cycle(self, starts: list[int]) -> str:
        """Show the last rounds, back to the one that ran the same functions as the last."""
        rounds: list[str] = []
        for start, end in reversed(list(pairwise(starts))):
            if names := sorted({run.function for run in self._invocations[start:end]}):
                rounds.insert(0, " + ".join(names))
                if rounds[0] in rounds[1:]:
                    break
        return (
            f"These functions keep setting each other off: {' -> '.join(rounds)}. They were "
            f"stopped at the limit of {MOST_REPEATS:,} repeated runs. Check for an output that "
            "leads back to its own trigger, or a retry with no end and no delay."
        )
