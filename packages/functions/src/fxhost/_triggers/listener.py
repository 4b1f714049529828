"""What every listener shares: running its function, and the retry policy."""

from abc import ABC, abstractmethod
from datetime import timedelta

from fxhost._app.functions import Retry
from fxhost._invoke.binding_type import Bound
from fxhost._invoke.delivery import deliver
from fxhost._invoke.invocation import Delivery
from fxhost._invoke.pipeline import Attempt, Pipeline
from fxhost._triggers.failures import Failures

__tracebackhide__ = True


class Listener(ABC):
    """The source of work for one function."""

    checkpoint: tuple[str, ...] = ()
    """What Azure keeps the reader's position under, with first the name of the part to vary."""

    def __init__(self, trigger: Bound, pipeline: Pipeline, failures: Failures) -> None:
        self.trigger = trigger
        self.name = trigger.function.name
        self.failures = failures
        self.busy = False
        """Whether a retry is awaited. Until then the function gets nothing else."""
        self._pipeline = pipeline
        self.prepare()

    @abstractmethod
    def prepare(self) -> None:
        """Read the binding and the options. This is part of every start, so keep it cheap."""

    @abstractmethod
    def backlog(self) -> int: ...

    @abstractmethod
    def step(self) -> int: ...

    def run(self, payload: object) -> BaseException | None:
        """Run the function once, and return its error."""
        return self._pipeline.run(self.trigger.function, deliver(self.trigger, payload)).error

    def run_with_retries(self, payload: object) -> None:
        """Run the function under its retry policy, if it has one."""
        self._attempt(deliver(self.trigger, payload), 0, None)

    def _attempt(self, delivery: Delivery, count: int, last_error: BaseException | None) -> None:
        self.busy = False
        function, clock = self.trigger.function, self.trigger.clock
        policy = function.retry
        attempt = policy and Attempt(count, policy.max_count, last_error)
        error = self._pipeline.run(function, delivery, attempt=attempt).error
        if error is None:
            self.failures.recovered(self)
        elif policy and count != policy.max_count:
            when = clock.after(_delay(policy, count))
            fate = f"{self.name!r} failed, and its retry policy runs it again at {when}."
            self.failures.retrying(self, error, fate)
            clock.call_at(when, lambda: self._attempt(delivery, count + 1, error))
            self.busy = True
        else:
            reason = f"on all {count + 1} attempts" if policy else "and has no retry policy"
            self.failures.final(error, f"{self.name!r} failed {reason}.", self)


def at_least_one(text: str) -> int:
    """Parse a count from `host.json`."""
    if not text.strip().isdecimal() or int(text) < 1:
        raise ValueError("write a whole number, 1 or more")
    return int(text)


def _delay(policy: Retry, count: int) -> timedelta:
    """Return the wait after an attempt. Azure's random spread of a fifth is left out."""
    if policy.strategy == "fixedDelay" or count == 0:
        return policy.minimum
    seconds = policy.minimum.total_seconds() * (1 + 2 ** min(count - 1, 64))
    return timedelta(seconds=min(seconds, policy.maximum.total_seconds()))
