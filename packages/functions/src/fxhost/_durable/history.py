"""A history as a test reads it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from fxhost._durable.events import HTTP_ACTIVITIES, Event, Kind
from fxhost._durable.payloads import loads

_HTTP_ORCHESTRATOR = "BuiltIn__HttpPollOrchestrator"
_VERBS = {
    Kind.STARTED: "started",
    Kind.COMPLETED: "completed",
    Kind.TERMINATED: "terminated",
    Kind.SUSPENDED: "suspended",
    Kind.RESUMED: "resumed",
    Kind.REWOUND: "rewound",
    Kind.TASK: "scheduled",
    Kind.CHILD: "started",
    Kind.TIMER: "set",
    Kind.TIMER_FIRED: "fired",
    Kind.SENT: "sent",
    Kind.RAISED: "raised",
    Kind.CALL: "called",
    Kind.SIGNAL: "signalled",
    Kind.LOCK: "requested",
    Kind.LOCK_GRANTED: "granted",
    Kind.UNLOCK: "released",
}


@dataclass(frozen=True)
class HistoryEvent:
    """One thing that happened to an orchestration."""

    time: datetime
    kind: str
    """As Azure names it: `TaskScheduled`, `TimerFired`, `EventRaised`..."""
    name: str
    """Of the function, the external event or the entity operation."""
    data: Any
    """The input or the result."""
    _line: Callable[[], str] = field(repr=False, compare=False)

    def __str__(self) -> str:
        return self._line()


class History(tuple[HistoryEvent, ...]):
    """The events of an orchestration's latest execution. It prints as a timeline."""

    def __repr__(self) -> str:
        return self.tail(len(self))

    def tail(self, count: int) -> str:
        """Return the end of the timeline."""
        if not self:
            return "(not started)"
        shown, start = self[-count:], self[0].time
        offsets = [_offset(event.time - start) for event in shown]
        width = max(map(len, offsets))
        lines = [
            f"{offset:>{width}}  {event}" for offset, event in zip(offsets, shown, strict=True)
        ]
        left_out = [f"({len(self) - count:,} earlier events)"] if count < len(self) else []
        return "\n".join([f"{start:%Y-%m-%d %H:%M:%S} UTC", *left_out, *lines])


def describe(event: Event) -> str:
    """Name what an event is about."""
    match (command := event.command or event).kind:
        case Kind.TASK | Kind.CHILD if _is_http(command):
            call = loads(command.data) or {}
            # The query may hold a key.
            return f"call_http {call.get('method')} {str(call.get('uri')).partition('?')[0]!r}"
        case Kind.TASK:
            return f"activity {command.name!r}"
        case Kind.CHILD:
            return f"sub-orchestration {command.name!r}"
        case Kind.TIMER:
            return f"timer for {command.due:%Y-%m-%d %H:%M:%S}"
        case Kind.SENT | Kind.RAISED:
            return f"event {command.name!r}"
        case Kind.CALL | Kind.SIGNAL:
            return f"operation {command.name!r} of {command.target!r}"
        case Kind.LOCK | Kind.UNLOCK:
            return f"lock on {', '.join(map(repr, command.locks or [command.target]))}"
        case Kind.STARTED:
            return f"orchestration {command.name!r}"
    return "orchestration"


def summarise(event: Event, data: object) -> tuple[str, str]:
    """Return what happened, and the detail of it."""
    if event.failure:
        return f"{describe(event)} failed", str(event.failure.root)
    headline = f"{describe(event)} {_VERBS.get(event.kind, 'returned')}"
    if event.kind in (Kind.SUSPENDED, Kind.RESUMED):
        return headline, event.name
    if _is_http(event) and isinstance(data, dict):  # Its headers may hold a key.
        return headline, str(data.get("statusCode") or data.get("status_code") or "")
    return headline, "" if data is None else repr(data)


def _is_http(event: Event) -> bool:
    return event.name in HTTP_ACTIVITIES or event.name == _HTTP_ORCHESTRATOR


def _offset(elapsed: timedelta) -> str:
    minutes, seconds = divmod(round(elapsed.total_seconds()), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    return f"+{f'{days}d ' if days else ''}{hours:02}:{minutes:02}:{seconds:02}"
