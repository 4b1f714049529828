"""Running orchestrations: a replay at a time, and then the commands that it gave."""

import uuid
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from functools import partial

from fxhost._app.functions import Function
from fxhost._clock import Clock
from fxhost._durable.codecs import Codec, Decision, Outcome
from fxhost._durable.engine import forecast
from fxhost._durable.engine.activities import Activities, Send
from fxhost._durable.engine.entities import Entities, Message
from fxhost._durable.engine.functions import Functions, Role, conclude
from fxhost._durable.engine.versions import Versions
from fxhost._durable.engine.work import WorkQueue
from fxhost._durable.errors import AlreadyExists, BadRequest, DurableError
from fxhost._durable.events import ANSWERS, Event, Failure, Kind, Status
from fxhost._durable.history import describe
from fxhost._durable.instance import Caller, Instance
from fxhost._durable.reports import Reporter
from fxhost._errors import warn
from fxhost._invoke.invocation import Delivery, Invocation
from fxhost._invoke.pipeline import Pipeline

__tracebackhide__ = True

_LONGEST_KEY = 1024
_TICK = timedelta(microseconds=1)


class Engine:
    """All the state of a task hub. Its callers hold the lock of `work`."""

    def __init__(
        self,
        functions: Iterable[Function],
        pipeline: Pipeline,
        clock: Clock,
        codec: Codec,
        versions: Versions,
        send_to_app: Send,
        redact: Callable[[str], str],
    ) -> None:
        self.codec = codec
        self.versions = versions
        self.work = WorkQueue(clock)
        self.functions = Functions(functions, pipeline, self.work)
        self.activities = Activities(self.functions, codec, self.work, send_to_app)
        self.entities = Entities(self.functions, codec, self.work, self._follow_entity)
        self.reporter = Reporter(codec.unwrap, redact)
        self.instances: dict[str, Instance] = {}
        self.awaited: Instance | None = None
        """The instance for whose result a test is now waiting."""
        self.unreported: dict[Instance | str, DurableError] = {}
        """The failures, by instance or entity id, of which no orchestrator or test was told."""
        self._clock = clock
        self._warned: set[str] = set()
        self._unfinished_children: set[Instance] = set()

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
        if parent:
            instance.depth = parent.instance.depth + 1
            self._unfinished_children.add(instance)
        self.instances[instance_id] = instance
        instance.awake = True
        self.work.at(start.due, partial(self._serve, instance))
        return instance

    def is_stored(self, instance: Instance) -> bool:
        """Whether it has been neither purged nor replaced."""
        return self.instances.get(instance.id) is instance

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
        if instance.has_work and not instance.awake:
            instance.awake = True
            self.work.soon(partial(self._serve, instance))

    def dispatch(self, instance: Instance, command: Event) -> None:
        """Set about what a command asks for."""
        if command.kind in ANSWERS:
            instance.open[command] = None
        match command.kind:
            case Kind.TASK:
                self.work.soon(partial(self._run_task, instance, command))
            case Kind.TIMER:
                assert command.due
                fire = partial(self.answer, instance, command, None, None)
                instance.open[command] = self.work.at(command.due - instance.skew, fire)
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
        self._unfinished_children.discard(instance)
        instance.inbox, instance.waits, instance.cache = [], (), {}
        instance.abandon(instance.open)
        if terminated or failure:
            self.entities.release(instance)
        if terminated:
            reason = f"The sub-orchestration was terminated: {ending.data or 'no reason given'}"
            failure = Failure(self._source(instance), "", reason)
        if (parent := instance.parent) and parent.command in parent.instance.open:
            self.answer(*parent, ending.data, failure)
        elif instance.failure:
            self.unreported[instance] = self.reporter.failed(instance)

    def _serve(self, instance: Instance) -> None:
        try:
            if instance.has_work:
                self._check_limits(instance)
                new = [Event(Kind.EPISODE, self._clock.now + instance.skew), *instance.inbox]
                instance.status = Status.RUNNING
                decision = self._decide(instance, new)
                if not instance.finished:  # It may have been terminated while it ran.
                    self._apply(instance, new, decision)
        finally:
            instance.awake = False
            self.wake(instance)

    def _check_limits(self, instance: Instance) -> None:
        self.work.recent.append(instance.name)
        limits = self.work.limits
        if len(self._unfinished_children) > limits.children:
            raise self.work.halt(str(instance), "children")
        if instance.depth > limits.depth:
            raise self.work.halt(str(instance), "depth")
        left = limits.replays - instance.replays
        if left < 0 or (instance.replays == left // 3 and self._would_outlast(instance, left)):
            instance.replays = 0
            raise self.work.halt(str(instance), "replays")
        instance.replays += 1

    def _would_outlast(self, instance: Instance, replays: int) -> bool:
        """Whether it is in a loop that, given the same answers, would go on for so long."""
        lap = forecast.repeating_lap(instance.history)
        kinds = {event.kind for event in lap}
        if Kind.EPISODE not in kinds or Kind.RAISED in kinds:
            return False
        # Unless a test waits for its end, a loop with a timer runs only as far as the clock does.
        takes_time = lap[-1].time > instance.history[-len(lap) - 1].time
        if takes_time and not (self.awaited and instance in self.awaited.family):
            return False
        history = forecast.extend(instance.history, lap, replays)
        future = replace(instance, history=history, cache={})
        run, decision = self._replay(future, [Event(Kind.EPISODE, history[-1].time)])
        self.functions.invocations.remove(run)
        return decision.ending is None

    def _decide(self, instance: Instance, new: list[Event]) -> Decision:
        if cause := next((e.failure for e in new if e.failure and e.failure.fatal), None):
            failure = replace(cause, source=self._source(instance), origin=cause)
        else:
            try:
                return self._replay(instance, new)[1]
            except BadRequest as error:
                failure = self.codec.unknown(self._source(instance), error)
        return Decision.failing(failure, self._clock.now)

    def _replay(self, instance: Instance, new: list[Event]) -> tuple[Invocation, Decision]:
        function = self.functions.find(Role.ORCHESTRATOR, instance.name)
        self.versions.check(instance.start.version)
        run = self.functions.run(function, Delivery(self.codec.write_replay(instance, new)))
        decision = self.codec.read_replay(self._source(instance), run, instance, new)
        conclude(run, decision.failure)
        return run, decision

    def _apply(self, instance: Instance, new: list[Event], decision: Decision) -> None:
        warnings, ending = list(decision.warnings), decision.ending
        if decision.changed is not None and not decision.failure:
            warnings.append(self.reporter.changed_step(instance, decision.changed))
        del instance.inbox[: len(new) - 1]
        instance.history += [*new, *decision.commands]
        instance.updated = self._clock.now
        instance.waits, instance.hints = decision.waits, decision.hints
        if decision.custom_status or not decision.failure:
            instance.custom_status = decision.custom_status or instance.inherited_status
        for command in decision.commands:
            self.dispatch(instance, command)
        if decision.timers is not None:
            timers = (command for command in instance.open if command.kind is Kind.TIMER)
            instance.abandon(timer for timer in timers if timer.id not in decision.timers)
        if ending and ending.kind is Kind.CONTINUED:
            self._continue(instance, ending, decision.carried)
        elif ending:
            self.finish(instance, ending)
        for warning in warnings:
            self._warn(instance, warning)

    def _continue(self, instance: Instance, ending: Event, carried: Iterable[Event]) -> None:
        now, version = self._clock.now, ending.version or instance.start.version
        start = Event(Kind.STARTED, now, name=instance.name, data=ending.data, version=version)
        instance.abandon(instance.open)
        instance.skew = _skew_after(instance, start)
        instance.start, instance.execution, instance.replays = start, uuid.uuid4().hex, 0
        instance.history, instance.children, instance.cache = [], {}, {}
        instance.inherited_status = instance.custom_status
        arrived = [event for event in instance.inbox if event.kind is Kind.RAISED]
        instance.inbox = [start, *carried, *arrived]

    def _run_task(self, instance: Instance, task: Event) -> None:
        data, failure, duration = self.activities.perform(task, instance.id)
        answer = partial(self.answer, instance, task, data, failure)
        if duration and task in instance.open:
            instance.open[task] = self.work.at(self._clock.after(duration), answer)
        else:
            answer()

    def _begin_child(self, parent: Instance, command: Event) -> None:
        start = replace(command, kind=Kind.STARTED, time=self._clock.now, id=-1, target="")
        try:
            if command.target.startswith("@"):
                raise BadRequest("An id that starts with @ is an entity's.")
            if len(command.target) > _LONGEST_KEY:
                raise BadRequest("Its id is too long for Azure to store. Is the nesting endless?")
            parent.children[command] = self.begin(command.target, start, Caller(parent, command))
        except DurableError as error:
            failure = Failure(describe(command), "", str(error), fatal=True)
            self.answer(parent, command, None, failure)

    def _follow_entity(self, message: Message, outcome: Outcome) -> None:
        for command in outcome.commands:
            if command.kind is Kind.SIGNAL:
                self.entities.send(command)
            else:
                with suppress(AlreadyExists):  # Azure drops such a start, too.
                    self.begin(command.target, command)
        event, sender = message
        if sender and event in sender.open:
            self.answer(sender, event, outcome.result, outcome.failure)
        elif outcome.failure:
            error = self.reporter.failed_operation(event, outcome.failure)
            self.unreported.setdefault(event.target, error)

    def _source(self, instance: Instance) -> str:
        return self.functions.source(Role.ORCHESTRATOR, instance.name)

    def _warn(self, instance: Instance, warning: str) -> None:
        if warning not in self._warned:
            self._warned.add(warning)
            function = self.functions.find(Role.ORCHESTRATOR, instance.name)
            warn(warning, function.file, function.line)


def _skew_after(earlier: Instance, start: Event) -> timedelta:
    """`new_uuid()` hashes the id and the time, so two executions must not begin at one time."""
    return earlier.skew + _TICK if earlier.start.time == start.time else timedelta()
