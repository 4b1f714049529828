"""Entities: a state, a queue of operations, and the locks of critical sections."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import NamedTuple

from fxhost._durable.codecs import Codec, Outcome
from fxhost._durable.engine.functions import Functions, Role, conclude
from fxhost._durable.engine.work import WorkQueue
from fxhost._durable.errors import BadRequest
from fxhost._durable.events import Event, Failure, Kind
from fxhost._durable.instance import Instance
from fxhost._durable.payloads import split_entity_id
from fxhost._invoke.invocation import Delivery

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


@dataclass
class Entities:
    _functions: Functions
    _codec: Codec
    _work: WorkQueue
    _done: Callable[[Message, Outcome], object]
    """Is told of each operation that has run, and each lock that is granted."""
    records: dict[str, EntityRecord] = field(default_factory=dict)

    def send(self, event: Event, sender: Instance | None = None) -> None:
        """Queue a call, a signal, a lock or an unlock for its target, when it is due."""
        message = Message(event, sender)
        if event.due and event.due > self._work.clock.now:
            self._work.at(event.due, partial(self._queue, event.target, message))
        else:
            self._queue(event.target, message)

    def release(self, instance: Instance) -> None:
        """Lift the locks of an orchestration that could not do so itself."""
        for id_ in dict.fromkeys(id_ for event in instance.history for id_ in event.locks):
            if id_ in self.records and self.records[id_].holder is instance:
                self.send(Event(Kind.UNLOCK, instance.updated, target=id_), instance)

    def _queue(self, entity_id: str, message: Message) -> None:
        record = self.records.setdefault(entity_id, EntityRecord(entity_id, self._work.clock.now))
        record.queue.append(message)
        self._wake(record)

    def _wake(self, record: EntityRecord) -> None:
        if record.queue and not record.awake:
            record.awake = True
            self._work.soon(partial(self._serve, record))

    def _serve(self, record: EntityRecord) -> None:
        self._work.recent.append(record.id)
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
                    outcome = self._operate(record.state, event)
                    record.state, record.updated = outcome.state, self._work.clock.now
                    self._done(message, outcome)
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
            self._done(message, Outcome(record.state))

    def _operate(self, state: str | None, operation: Event) -> Outcome:
        name, _ = split_entity_id(operation.target)
        source, codec = self._functions.source(Role.ENTITY, name), self._codec
        try:
            function = self._functions.find(Role.ENTITY, name)
        except BadRequest as error:
            return Outcome(None, None, codec.unknown(source, error))
        run = self._functions.run(function, Delivery(codec.write_operation(state, operation)))
        if run.error is not None:
            return Outcome(state, None, Failure.of(source, run.error))
        outcome = codec.read_operation(source, run, state, self._work.clock.now)
        conclude(run, outcome.failure)
        return outcome
