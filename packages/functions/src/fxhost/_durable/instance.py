"""One orchestration instance: what has happened to it, and what it still awaits."""

import uuid
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from fxhost._durable.events import Event, Failure, Kind, Status

FINISHED = frozenset({Status.COMPLETED, Status.FAILED, Status.TERMINATED})


class Caller(NamedTuple):
    """Who awaits an answer, and the command to which it is due."""

    instance: "Instance"
    command: Event


@dataclass(eq=False)
class Instance:
    id: str
    start: Event
    """The start of the current execution, which has the name, the input and the version."""
    created: datetime
    updated: datetime
    parent: Caller | None = None
    tags: Mapping[str, str] = field(default_factory=dict)
    status: Status = Status.PENDING
    custom_status: str | None = None
    inherited_status: str | None = None
    """The custom status that the execution before this one left."""
    output: str | None = None
    failure: Failure | None = None

    execution: str = field(default_factory=lambda: uuid.uuid4().hex)
    history: list[Event] = field(default_factory=list)
    encoded: list[Any] = field(default_factory=list)
    """The history so far as the codec sends it, so that no event is encoded twice."""
    inbox: list[Event] = field(default_factory=list)
    open: dict[Event, Callable[[], object] | None] = field(default_factory=dict)
    """The commands that await an answer, each with a way to take it off the clock."""
    waits: tuple[str, ...] = ()
    """The external events that the orchestrator listens for."""
    hints: tuple[str, ...] = ()
    """What may explain it, should the instance get no further."""
    replays: int = 0
    skew: timedelta = timedelta()
    """How far the orchestrator's time is ahead of the clock."""
    awake: bool = False
    """An episode is queued or running."""
    polled: int = -1
    """The round in which its status was last asked for."""

    @property
    def name(self) -> str:
        return self.start.name

    @property
    def finished(self) -> bool:
        return self.status in FINISHED

    @property
    def sleeping(self) -> bool:
        """Whether the passing of time would give it something to do."""
        if self.status is Status.PENDING:
            return self.start.due is not None
        return self.status is Status.RUNNING and any(self.open.values())

    def abandon_timers(self, *, but: Collection[int]) -> None:
        self._abandon([c for c in self.open if c.kind is Kind.TIMER and c.id not in but])

    def abandon_commands(self) -> None:
        self._abandon(list(self.open))

    def _abandon(self, commands: list[Event]) -> None:
        for command in commands:
            if call_off := self.open.pop(command):
                call_off()

    def __str__(self) -> str:
        return f"{self.name!r} ({self.id})"
