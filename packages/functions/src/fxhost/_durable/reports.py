"""Telling a test what an orchestration did, and why it did not complete."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from fxhost._durable.errors import DurableError, OrchestrationFailedError, OrchestrationStuckError
from fxhost._durable.events import Event, Failure, Kind, Status
from fxhost._durable.history import History, HistoryEvent, describe, summarise
from fxhost._durable.instance import Instance
from fxhost._durable.payloads import loads

_MOST_EVENTS = 20
_MOST_LISTED = 10
_WIDEST_DETAIL = 80
_WRAPPED = frozenset({Kind.STARTED, Kind.CHILD, Kind.CALL, Kind.SIGNAL})
_REWIND = (
    "A rewind erases the failed activities, but not what followed from them, such as a retry's "
    "timers or a clean-up. So Azure cannot rewind this orchestration either."
)


@dataclass
class Reporter:
    _unwrap: Callable[[str], str]
    _redact: Callable[[str], str]

    def history(self, instance: Instance) -> History:
        return History(self._read(e) for e in instance.history if e.kind is not Kind.EPISODE)

    def failed(self, instance: Instance) -> OrchestrationFailedError:
        if instance.failure is None:
            reason = loads(instance.output) or "no reason was given"
            lines = [f"Orchestration {instance} was terminated: {reason}"]
        else:
            *callers, root = instance.failure.chain
            lines = [f"Orchestration {instance} failed in {root.source}: {root}"]
            lines += [f"  called by {each.source}" for each in callers[::-1][:_MOST_LISTED]]
            rewound = any(event.kind is Kind.REWOUND for event in instance.history)
            lines += [_REWIND] if rewound and "determinis" in str(root).lower() else []
        error = OrchestrationFailedError(self._with_timeline(lines, instance))
        error.__cause__ = instance.failure.root.error if instance.failure else None
        return error

    def failed_operation(self, operation: Event, failure: Failure) -> DurableError:
        message = f"The {describe(operation)} failed in {failure.source}: {failure}"
        error = DurableError(self._redact(message))
        error.__cause__ = failure.error
        return error

    def changed_step(self, instance: Instance, command_id: int) -> str:
        command = next(event for event in instance.history if event.id == command_id)
        what = "a timer another time" if command.due else f"{describe(command)} another input"
        return self._redact(
            f"{instance.name!r} gives {what} on replay than when it first ran, which Azure "
            "ignores. An orchestrator takes the time from context.current_utc_datetime, and "
            "anything random from context.new_uuid() or an activity."
        )

    def stuck(self, instance: Instance) -> OrchestrationStuckError:
        family = instance.family
        lines = [
            f"Orchestration {instance} is stuck: nothing that could move it on is left to run."
        ]
        for member in family[:_MOST_LISTED]:
            subject = "It" if member is instance else f"Its sub-orchestration {member}"
            lines += [*(f"{subject} {fact}." for fact in _standing(member)), *member.hints]
        if any(member.waits for member in family):
            lines.append(
                "Call raise_event() before result(). If a timer function or an unrelated "
                "orchestration raises the event, advance the clock to it."
            )
        return OrchestrationStuckError(self._with_timeline(lines, instance))

    def _with_timeline(self, lines: list[str], instance: Instance) -> str:
        timeline = self.history(instance).tail(_MOST_EVENTS)
        return self._redact("\n".join(lines)) + f"\n\n{timeline}"

    def _read(self, event: Event) -> HistoryEvent:
        text = event.data
        data = loads(self._unwrap(text) if text and event.kind in _WRAPPED else text)

        def line() -> str:
            headline, detail = summarise(event, data)
            return f"{headline}: {_clip(self._redact(detail))}" if detail else headline

        return HistoryEvent(event.time, event.kind.value, event.name, data, line)


def _standing(instance: Instance) -> Iterator[str]:
    if instance.status is Status.SUSPENDED:
        yield "is suspended"
    if awaited := [*(f"event {name!r}" for name in instance.waits), *map(describe, instance.open)]:
        yield f"awaits {_listed(awaited)}"
    elif instance.status is Status.RUNNING:
        yield "has yielded what never completes: None, a signal, or on 2.x task_all([])"
    raised = dict.fromkeys(repr(e.name) for e in instance.history if e.kind is Kind.RAISED)
    if instance.waits and raised:
        yield f"has so far been sent {_listed(list(raised))}"


def _listed(items: list[str]) -> str:
    more = len(items) - _MOST_LISTED
    return ", ".join(items[:_MOST_LISTED]) + (f" and {more:,} more" if more > 0 else "")


def _clip(text: str) -> str:
    line = "".join(c if c.isprintable() else " " for c in text[: _WIDEST_DETAIL + 1])
    return line if len(line) <= _WIDEST_DETAIL else f"{line[: _WIDEST_DETAIL - 3]}..."
