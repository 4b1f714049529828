"""What may be asked of a task hub, whether by a client, through a link or by a test."""

import re
import uuid
from collections.abc import Callable, Collection, Mapping
from datetime import datetime, timedelta
from typing import NamedTuple, TypeVar

from fxhost._clock import END_OF_TIME
from fxhost._durable.engine.entities import EntityRecord
from fxhost._durable.engine.functions import Role
from fxhost._durable.engine.orchestrations import Engine
from fxhost._durable.engine.rewind import rewind
from fxhost._durable.errors import AlreadyFinished, BadRequest, NotFound, WrongState
from fxhost._durable.events import Event, Kind, Status
from fxhost._durable.instance import Instance
from fxhost._durable.payloads import split_entity_id
from fxhost._ids import new_guid

__tracebackhide__ = True

Stored = TypeVar("Stored", Instance, EntityRecord)

POLL_INTERVAL = timedelta(seconds=5)
"""What Azure's `Retry-After` asks a poller to wait."""

_LONGEST_READ = 2.0
"""Seconds for which a reader waits on work that another thread is running."""

_VALID_ID = re.compile(r"(?!@)[^/\\#?\x00-\x1f\x7f-\x9f]{1,256}")


class Query(NamedTuple):
    created_from: datetime | None = None
    created_to: datetime | None = None
    statuses: Collection[Status] | None = None
    prefix: str = ""

    def selects(self, instance: Instance) -> bool:
        return (
            is_between(self.created_from, instance.created, self.created_to)
            and (self.statuses is None or instance.status in self.statuses)
            and instance.id.startswith(self.prefix)
        )


class Requests:
    """A request that changes something runs nothing. One that reads first runs what is ready.

    Its callers hold the lock of the engine's work queue.
    """

    def __init__(self, engine: Engine, replaces_any: bool) -> None:
        self.engine = engine
        self._work = engine.work
        self._clock = engine.work.clock
        self._replaces_any = replaces_any

    def start(
        self,
        name: str,
        instance_id: str | None,
        data: str | None,
        *,
        version: str | None = None,
        due: datetime | None = None,
        tags: Mapping[str, str] = {},
    ) -> Instance:
        instance_id = instance_id or uuid.uuid4().hex
        if not _VALID_ID.fullmatch(instance_id):
            raise BadRequest(
                f"Azure does not take the instance id {instance_id[:300]!r}. An id has at most 256 "
                r"characters, does not start with @, and has none of / \ # ? or control characters."
            )
        earlier = self.engine.instances.get(instance_id)
        if earlier and not earlier.finished and self._replaces_any:
            self.terminate(instance_id, None)
        version = version or self.engine.versions.default
        start = Event(Kind.STARTED, self._clock.now, -1, name, data, due=due, version=version)
        instance = self.engine.begin(instance_id, start)
        instance.tags = dict(tags)
        return instance

    def restart(self, instance_id: str, *, new_id: bool) -> Instance:
        earlier = self.find(instance_id)
        name, data, version = earlier.name, earlier.start.data, earlier.start.version
        instance_id = "" if new_id else instance_id
        return self.start(name, instance_id, data, version=version, tags=earlier.tags)

    def raise_event(self, instance_id: str, name: str, data: str | None) -> None:
        event = Event(Kind.RAISED, self._clock.now, name=name, data=data)
        self.engine.deliver(self._unfinished(instance_id), event)

    def terminate(self, instance_id: str, output: str | None) -> None:
        ending = Event(Kind.TERMINATED, self._clock.now, data=output)
        self.engine.finish(self._unfinished(instance_id), ending)
        self._work.halted = False

    def suspend(self, instance_id: str, reason: str | None) -> None:
        instance = self._unfinished(instance_id)
        if instance.status is Status.SUSPENDED:
            raise WrongState(f"Orchestration {instance} is suspended already.")
        self._mark(instance, Status.SUSPENDED, Kind.SUSPENDED, reason)

    def resume(self, instance_id: str, reason: str | None) -> None:
        instance = self._unfinished(instance_id)
        if instance.status is not Status.SUSPENDED:
            raise WrongState(f"Orchestration {instance} is {instance.status}, not suspended.")
        self._mark(instance, Status.RUNNING, Kind.RESUMED, reason)
        self.engine.wake(instance)

    def rewind(self, instance_id: str) -> None:
        instance = self.read(instance_id)
        if instance.status is not Status.FAILED:
            refusal = AlreadyFinished if instance.finished else WrongState
            raise refusal(f"Orchestration {instance} is {instance.status}, and has not failed.")
        rewind(self.engine, instance)

    def purge(self, instances: Collection[Instance], *, recursive: bool = False) -> int:
        """Forget instances, and return how many. What an unfinished one began, goes on."""
        doomed, purged = list(instances), 0
        while doomed:
            instance = self.seen(doomed.pop())
            if self.engine.is_stored(instance):
                del self.engine.instances[instance.id]
                purged += 1
                if not instance.finished:
                    self.engine.finish(instance, Event(Kind.TERMINATED, self._clock.now))
                if recursive:
                    doomed += instance.children.values()
        return purged

    def signal(self, entity_id: str, name: str, data: str | None, due: datetime | None) -> None:
        self.engine.functions.find(Role.ENTITY, split_entity_id(entity_id)[0])
        now = self._clock.now
        signal = Event(Kind.SIGNAL, now, -1, name, data, entity_id, due, token=new_guid())
        self.engine.entities.send(signal)

    def find(self, instance_id: str) -> Instance:
        try:
            return self.engine.instances[instance_id]
        except KeyError:
            raise NotFound(f"There is no orchestration with the id {instance_id!r}.") from None

    def read(self, instance_id: str) -> Instance:
        self.catch_up()
        return self.seen(self.find(instance_id))

    def query(self, query: Query) -> list[Instance]:
        self.catch_up()
        return list(filter(query.selects, self.engine.instances.values()))

    def entities(self) -> dict[str, EntityRecord]:
        self.catch_up()
        return self.engine.entities.records

    def poll(self, instance_id: str, run_app: Callable[[], object] = lambda: None) -> Instance:
        """Read an instance. For one who asks again when nothing has happened, more is done.

        The rest of the app runs, and then time passes, though not while an event is awaited:
        a timeout must not beat the test's own event.
        """
        instance = self.read(instance_id)
        if instance.polled == self._work.rounds and not (instance.finished or self._work.busy):
            run_app()
            listens = any(each.waits for each in instance.family)
            if instance.polled == self._work.rounds and not listens:
                self.wait(instance_id, POLL_INTERVAL.total_seconds())
        instance.polled = self._work.rounds
        return self.seen(instance)

    def wait(
        self,
        instance_id: str,
        seconds: float | None,
        until: Callable[[Instance], bool] = lambda instance: instance.finished,
    ) -> bool:
        """Wait on the virtual clock, and return whether what was awaited came about."""
        end = END_OF_TIME if seconds is None else self._clock.after(timedelta(seconds=seconds))
        first = self._work.rounds
        while not until(instance := self.read(instance_id)):
            self._work.check_steps(first)
            due = self._work.next_due
            if not (due and instance.sleeping and self._clock.now < min(due, end)):
                return False
            self._clock.move_to(min(due, end))
        return True

    def catch_up(self) -> None:
        if not self._work.halted:
            self._work.settle(_LONGEST_READ)

    def seen(self, instance: Instance) -> Instance:
        """Note that someone was shown how an instance stands, its failure included."""
        self.engine.unreported.pop(instance, None)
        return instance

    def _unfinished(self, instance_id: str) -> Instance:
        instance = self.find(instance_id)
        if instance.finished:
            raise AlreadyFinished(f"Orchestration {instance} is {instance.status} already.")
        return instance

    def _mark(self, instance: Instance, status: Status, kind: Kind, reason: str | None) -> None:
        instance.status, instance.updated = status, self._clock.now
        instance.history.append(Event(kind, self._clock.now, name=reason or ""))


def page(found: list[Stored], after: str, size: int) -> tuple[list[Stored], str | None]:
    """Return up to `size`, in order of id, and if more are left the token that leads to them."""
    rest = sorted((each for each in found if each.id > after[1:]), key=lambda each: each.id)
    # A token is never a bare id, for the 2.x client takes "0" to mean the end.
    return (rest[:size], f">{rest[size - 1].id}") if 0 < size < len(rest) else (rest, None)


def is_between(first: datetime | None, time: datetime, last: datetime | None) -> bool:
    return (first or time) <= time <= (last or time)
