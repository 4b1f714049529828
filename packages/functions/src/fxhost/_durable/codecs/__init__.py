"""What the engine needs of a line of the SDK: to write a trigger's text, and to read the reply."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from fxhost._durable.events import UNSEEN, Event, Failure, Kind
from fxhost._durable.instance import Instance
from fxhost._invoke.invocation import Invocation


class Decision(NamedTuple):
    """What came of one replay."""

    commands: Sequence[Event] = ()
    ending: Event | None = None
    """An `ExecutionCompleted`, which may hold a failure, or a `ContinueAsNew`."""
    custom_status: str | None = None
    carried: Sequence[Event] = ()
    """The external events that go on to the next execution."""
    timers: Collection[int] | None = None
    """The ids of the timers that are still wanted, if that is known."""
    waits: tuple[str, ...] = ()
    changed: int | None = None
    """The id of an earlier command that it now gave with another input or time."""
    hints: tuple[str, ...] = ()
    warnings: Sequence[str] = ()

    @property
    def failure(self) -> Failure | None:
        return self.ending.failure if self.ending else None

    @classmethod
    def failing(cls, failure: Failure, now: datetime) -> "Decision":
        return cls(ending=Event(Kind.COMPLETED, now, failure=failure))


class Outcome(NamedTuple):
    """What came of one entity operation."""

    state: str | None
    result: str | None = None
    failure: Failure | None = None
    commands: Sequence[Event] = ()
    """Signals to other entities, and an `ExecutionStarted` for each orchestration to start."""


class Codec(ABC):
    """A `source` is how a failure names the function that ran."""

    http_status: str
    """The key of the status code, in the result of `call_http`."""

    @abstractmethod
    def write_replay(self, instance: Instance, new: Sequence[Event]) -> str:
        """Write an instance's history and its `new` events, of which the first is now."""

    @abstractmethod
    def read_replay(
        self, source: str, run: Invocation, instance: Instance, new: Sequence[Event]
    ) -> Decision: ...

    @abstractmethod
    def write_operation(self, state: str | None, operation: Event) -> str: ...

    @abstractmethod
    def read_operation(
        self, source: str, run: Invocation, state: str | None, now: datetime
    ) -> Outcome:
        """Read an invocation that succeeded, though the operation in it may not have."""

    def unknown(self, source: str, error: Exception) -> Failure:
        """Return the failure of a call to a function that the app does not have."""
        return Failure(source, "", str(error))

    def wrap(self, text: str) -> str:
        """Return JSON text as this line stores the input of an orchestrator or an entity."""
        return text

    def unwrap(self, text: str) -> str:
        """Undo `wrap`, for display."""
        return text


def encode_past(instance: Instance, encode: Callable[[Event], Any]) -> list[Any]:
    """Return the instance's history as `encode` writes it, encoding only what is new."""
    encoded = instance.cache.setdefault("encoded", [])
    encoded += [None if e.kind in UNSEEN else encode(e) for e in instance.history[len(encoded) :]]
    return list(filter(None, encoded))
