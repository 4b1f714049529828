"""One orchestration instance: what has happened to it, and what it still awaits."""

import uuid
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from fxhost._durable.events import Event, Failure, Status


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
    cache: dict[str, Any] = field(default_factory=dict)
    """What the codec keeps between replays, so that it handles no event twice."""
    children: "dict[Event, Instance]" = field(default_factory=dict)
    """By the command that began each."""
    inbox: list[Event] = field(default_factory=list)
    open: dict[Event, Callable[[], object] | None] = field(default_factory=dict)
    """The commands that await an answer, each with a way to take it off the clock."""
    waits: tuple[str, ...] = ()
    """The external events that the orchestrator listens for."""
    hints: tuple[str, ...] = ()
    """What may explain it, should the instance get no further."""
    replays: int = 0
    depth: int = 0
    """How many orchestrations are above it."""
    skew: timedelta = timedelta()
    """How far the orchestrator's time is ahead of the clock."""
    awake: bool = False
    """A replay is queued or running."""
    polled: int = -1
    """The round in which its status was last asked for."""

    @property
    def name(self) -> str:
        return self.start.name

    @property
    def finished(self) -> bool:
        return self.status in (Status.COMPLETED, Status.FAILED, Status.TERMINATED)

    @property
    def has_work(self) -> bool:
        return bool(self.inbox) and self.status is not Status.SUSPENDED

    @property
    def family(self) -> "list[Instance]":
        """Itself and all the instances that it awaits, parents first."""
        family = [self]
        for member in family:
            family += filter(None, map(member.children.get, member.open))
        return family

    @property
    def sleeping(self) -> bool:
        """Whether the passing of time would give one of its family something to do."""
        return any(
            (each.status is Status.PENDING and each.start.due)
            or (each.status is Status.RUNNING and any(each.open.values()))
            for each in self.family
        )

    def mentions(self, instance_id: str) -> bool:
        """Whether it was told another's id, or began it."""
        events = (self.start, *self.history)
        return any(instance_id == e.target or instance_id in (e.data or "") for e in events)

    def abandon(self, commands: Iterable[Event]) -> None:
        for command in list(commands):
            if call_off := self.open.pop(command):
                call_off()

    def __str__(self) -> str:
        return f"{self.name!r} ({self.id})"
