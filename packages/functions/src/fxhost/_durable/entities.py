"""Entities: a state, a queue of operations, and the locks of critical sections."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import NamedTuple, Protocol

from fxhost._durable.agenda import Agenda
from fxhost._durable.catalog import Catalog, Role
from fxhost._durable.codec import Codec, Outcome, split_entity_id
from fxhost._durable.errors import AlreadyExists, BadRequest
from fxhost._durable.events import Event, Failure, Kind
from fxhost._durable.instance import Instance

__tracebackhide__ = True


class Message(NamedTuple):
    event: Event
    sender: Instance | None


@dataclass(eq=False)
class EntityRecord:
    id: str
    updated: datetime
    state: str | None = None
    queue: deque[Message] = field(default_factory=deque)
    holder: Instance | None = None
    """The orchestration that has it locked."""
    held: list[Message] = field(default_factory=list)
    """What came from others while it was locked."""
    awake: bool = False


class Orchestrations(Protocol):
    """What entities need of the engine."""

    def answer(
        self, instance: Instance, command: Event, data: str | None, failure: Failure | None
    ) -> None: ...

    def begin(self, instance_id: str, start: Event) -> Instance: ...


class Entities:
    def __init__(
        self,
        catalog: Catalog,
        codec: Codec,
        agenda: Agenda,
        orchestrations: Orchestrations,
        lost: Callable[[EntityRecord, Event, Failure], object],
    ) -> None:
        """`lost` is told of each failed operation whose answer nobody awaits."""
        self._catalog = catalog
        self._codec = codec
        self._agenda = agenda
        self._orchestrations = orchestrations
        self._lost = lost
        self.records: dict[str, EntityRecord] = {}

    def send(self, event: Event, sender: Instance | None = None) -> None:
        """Queue a call, a signal, a lock or an unlock for its target, when it is due."""
        message = Message(event, sender)
        if event.due and event.due > self._agenda.clock.now:
            self._agenda.at(event.due, partial(self._queue, event.target, message))
        else:
            self._queue(event.target, message)

    def release(self, instance: Instance) -> None:
        """Lift the locks of an orchestration that was ended from outside."""
        for record in self.records.values():
            if record.holder is instance:
                self.send(Event(Kind.UNLOCK, instance.updated, target=record.id), instance)

    def _queue(self, entity_id: str, message: Message) -> None:
        record = self.records.get(entity_id)
        if record is None:
            record = self.records[entity_id] = EntityRecord(entity_id, self._agenda.clock.now)
        record.queue.append(message)
        self._wake(record)

    def _wake(self, record: EntityRecord) -> None:
        if record.queue and not record.awake:
            record.awake = True
            self._agenda.soon(partial(self._serve, record))

    def _serve(self, record: EntityRecord) -> None:
        self._agenda.recent.append(record.id)
        try:
            for _ in range(len(record.queue)):
                event, sender = message = record.queue.popleft()
                if record.holder and sender is not record.holder:
                    record.held.append(message)
                elif event.kind is Kind.LOCK:
                    self._lock(record, message)
                elif event.kind is Kind.UNLOCK:
                    record.queue.extendleft(reversed(record.held))
                    record.holder, record.held = None, []
                else:
                    self._operate(record, message)
        finally:
            record.awake = False
            self._wake(record)

    def _lock(self, record: EntityRecord, message: Message) -> None:
        request, sender = message
        if sender is None or request not in sender.open:
            return
        record.holder = sender
        if rest := request.locks[request.locks.index(record.id) + 1 :]:
            self._queue(rest[0], message)
        else:
            self._orchestrations.answer(sender, request, None, None)

    def _operate(self, record: EntityRecord, message: Message) -> None:
        operation, sender = message
        name, _ = split_entity_id(record.id)
        now = self._agenda.clock.now
        try:
            callee = self._catalog.callee(Role.ENTITY, name)
        except BadRequest as error:
            outcome = Outcome(None, failure=self._codec.unknown(f"entity {name!r}", error))
        else:
            outcome = self._codec.operate(callee, record.state, operation, now)
        record.state, record.updated = outcome.state, now
        for command in outcome.commands:
            if command.kind is Kind.SIGNAL:
                self.send(command)
            else:
                with suppress(AlreadyExists):  # Azure drops such a start, too.
                    self._orchestrations.begin(command.target, command)
        if sender and operation in sender.open:
            self._orchestrations.answer(sender, operation, outcome.result, outcome.failure)
        elif outcome.failure:
            self._lost(record, operation, outcome.failure)
