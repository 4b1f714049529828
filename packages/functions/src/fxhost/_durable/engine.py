"""Running orchestrations: an episode at a time, and then the commands that it gave."""

import uuid
from dataclasses import replace
from datetime import timedelta
from functools import partial

from fxhost._durable.activities import Activities
from fxhost._durable.agenda import Agenda
from fxhost._durable.catalog import Catalog, Role
from fxhost._durable.codec import Codec, Decision
from fxhost._durable.entities import Entities, EntityRecord
from fxhost._durable.errors import AlreadyExists, BadRequest, DurableError
from fxhost._durable.events import ANSWERS, Event, Failure, Kind, Status
from fxhost._durable.history import describe
from fxhost._durable.instance import Caller, Instance
from fxhost._durable.reports import Reporter
from fxhost._errors import warn

__tracebackhide__ = True

_LONGEST_KEY = 1024
_TICK = timedelta(microseconds=1)


class Engine:
    """Its callers hold the agenda's lock."""

    def __init__(
        self,
        catalog: Catalog,
        codec: Codec,
        agenda: Agenda,
        activities: Activities,
        reporter: Reporter,
    ) -> None:
        self.catalog = catalog
        self.codec = codec
        self.agenda = agenda
        self.activities = activities
        self.reporter = reporter
        self.entities = Entities(catalog, codec, agenda, self, self._lose_operation)
        self.instances: dict[str, Instance] = {}
        self.unreported: dict[Instance | EntityRecord, DurableError] = {}
        """The failures that no orchestrator was told of, and no test has seen."""
        self._clock = agenda.clock
        self._warned: set[str] = set()

    def begin(self, instance_id: str, start: Event, parent: Caller | None = None) -> Instance:
        """Create an instance, in place of any finished one that has its id."""
        earlier = self.instances.get(instance_id)
        if earlier and not earlier.finished:
            raise AlreadyExists(
                f"An orchestration with the id {instance_id!r} exists, and is {earlier.status}."
            )
        instance = Instance(instance_id, start, start.time, start.time, parent, inbox=[start])
        if earlier:
            instance.skew = _skew_after(earlier, start)
        self.instances[instance_id] = instance
        instance.awake = True
        self.agenda.at(start.due, partial(self._run_episode, instance))
        return instance

    def deliver(self, instance: Instance, event: Event) -> None:
        instance.inbox.append(event)
        self.wake(instance)

    def answer(
        self, instance: Instance, command: Event, data: str | None, failure: Failure | None
    ) -> None:
        """Deliver the answer to a command, unless the execution that gave it is over."""
        if command in instance.open:
            del instance.open[command]
            self.deliver(instance, command.answer(self._clock.now, data, failure))

    def wake(self, instance: Instance) -> None:
        if instance.inbox and not instance.awake:
            instance.awake = True
            self.agenda.soon(partial(self._run_episode, instance))

    def dispatch(self, instance: Instance, command: Event) -> None:
        """Set about what a command asks for."""
        if command.kind in ANSWERS:
            instance.open[command] = None
        match command.kind:
            case Kind.TASK:
                self.agenda.soon(partial(self._run_task, instance, command))
            case Kind.TIMER:
                assert command.due
                fire = partial(self.answer, instance, command, None, None)
                instance.open[command] = self.agenda.at(command.due - instance.skew, fire)
            case Kind.CHILD:
                self._begin_child(instance, command)
            case Kind.SENT:
                recipient = self.instances.get(command.target)
                if recipient and not recipient.finished:
                    self.deliver(recipient, replace(command, kind=Kind.RAISED, id=-1, target=""))
            case _:
                self.entities.send(command, instance)

    def finish(self, instance: Instance, ending: Event) -> None:
        """End an instance with an `ExecutionCompleted` or an `ExecutionTerminated`."""
        failure, terminated = ending.failure, ending.kind is Kind.TERMINATED
        ended = Status.FAILED if failure else Status.COMPLETED
        instance.status = Status.TERMINATED if terminated else ended
        instance.output, instance.failure, instance.updated = ending.data, failure, ending.time
        instance.history.append(ending)
        instance.inbox, instance.waits, instance.encoded = [], (), []
        instance.abandon_commands()
        if terminated or failure:
            self.entities.release(instance)
        if terminated:
            reason = f"The sub-orchestration was terminated: {ending.data or 'no reason given'}"
            failure = Failure(self.catalog.source(Role.ORCHESTRATOR, instance.name), "", reason)
        if (parent := instance.parent) and parent.command in parent.instance.open:
            self.answer(*parent, ending.data, failure)
        elif instance.failure:
            self.unreported[instance] = self.reporter.failed(instance)

    def _run_episode(self, instance: Instance) -> None:
        try:
            if instance.inbox and instance.status is not Status.SUSPENDED:
                self._replay(instance)
        finally:
            instance.awake = False
            if instance.status is not Status.SUSPENDED:
                self.wake(instance)

    def _replay(self, instance: Instance) -> None:
        self.agenda.recent.append(instance.name)
        if instance.replays >= self.agenda.limits.replays:
            instance.replays = 0
            raise self.agenda.halt(f"{instance} kept going", "replays")
        instance.replays += 1
        instance.status = Status.RUNNING
        new = [Event(Kind.EPISODE, self._clock.now + instance.skew), *instance.inbox]
        decision = self._decide(instance, new)
        if instance.finished:
            return  # It was terminated while it ran.
        del instance.inbox[: len(new) - 1]
        instance.history += [*new, *decision.commands]
        instance.updated = self._clock.now
        instance.waits, instance.hints = decision.waits, decision.hints
        if decision.custom_status or not (decision.ending and decision.ending.failure):
            instance.custom_status = decision.custom_status or instance.inherited_status
        for command in decision.commands:
            self.dispatch(instance, command)
        if decision.timers is not None:
            instance.abandon_timers(but=decision.timers)
        if decision.ending and decision.ending.kind is Kind.CONTINUED:
            self._continue(instance, decision.ending, list(decision.carried))
        elif decision.ending:
            self.finish(instance, decision.ending)
        for warning in decision.warnings:
            self._warn(instance, warning)

    def _decide(self, instance: Instance, new: list[Event]) -> Decision:
        try:
            callee = self.catalog.callee(Role.ORCHESTRATOR, instance.name)
        except BadRequest as error:
            failure = self.codec.unknown(f"orchestrator {instance.name!r}", error)
        else:
            fatal = next((e.failure for e in new if e.failure and e.failure.fatal), None)
            if fatal is None:
                return self.codec.replay(callee, instance, new)
            failure = replace(fatal, source=callee.source, origin=fatal)
        return Decision(ending=Event(Kind.COMPLETED, self._clock.now, failure=failure))

    def _continue(self, instance: Instance, ending: Event, carried: list[Event]) -> None:
        version = ending.version or instance.start.version
        now = self._clock.now
        start = Event(Kind.STARTED, now, name=instance.name, data=ending.data, version=version)
        instance.abandon_commands()
        instance.skew = _skew_after(instance, start)
        instance.start, instance.execution = start, uuid.uuid4().hex
        instance.history, instance.encoded, instance.replays = [], [], 0
        instance.inherited_status = instance.custom_status
        arrived = [event for event in instance.inbox if event.kind is Kind.RAISED]
        instance.inbox = [start, *carried, *arrived]

    def _run_task(self, instance: Instance, task: Event) -> None:
        data, failure, duration = self.activities.perform(task, instance.id)
        if duration and task in instance.open:
            answer = partial(self.answer, instance, task, data, failure)
            instance.open[task] = self.agenda.at(self._clock.after(duration), answer)
        else:
            self.answer(instance, task, data, failure)

    def _begin_child(self, parent: Instance, command: Event) -> None:
        start = replace(command, kind=Kind.STARTED, time=self._clock.now, id=-1, target="")
        try:
            if command.target.startswith("@"):
                raise BadRequest("An id that starts with @ is an entity's.")
            if len(command.target) > _LONGEST_KEY:
                raise BadRequest("Its id is too long for Azure to store. Is the nesting endless?")
            self.begin(command.target, start, Caller(parent, command))
        except DurableError as error:
            failure = Failure(describe(command), "", str(error), fatal=True)
            self.answer(parent, command, None, failure)

    def _lose_operation(self, entity: EntityRecord, operation: Event, failure: Failure) -> None:
        self.unreported.setdefault(entity, self.reporter.failed_operation(operation, failure))

    def _warn(self, instance: Instance, warning: str) -> None:
        if warning not in self._warned:
            self._warned.add(warning)
            function = self.catalog.find(Role.ORCHESTRATOR, instance.name)
            warn(warning, function.file, function.line)


def _skew_after(earlier: Instance, start: Event) -> timedelta:
    """`new_uuid()` hashes the id and the time, so two executions must not begin at one time."""
    return earlier.skew + _TICK if earlier.start.time == start.time else timedelta()
