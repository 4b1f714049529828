"""Histories, replies and entity batches as the 1.x SDK reads and writes them."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import chain
from typing import Any

from fxhost._app.functions import RETURN
from fxhost._durable.codecs import Codec, Decision, Outcome, encode_past
from fxhost._durable.codecs.v1_actions import Interpreter, NonDeterministic
from fxhost._durable.events import UNSEEN, Event, Failure, Kind
from fxhost._durable.instance import Instance
from fxhost._durable.payloads import split_entity_id, timestamp
from fxhost._errors import RemoteError
from fxhost._invoke.invocation import Invocation

_MARKER = "\n\n$OutOfProcData$:"
_LARGEST_CUSTOM_STATUS = 16 * 1024
_FEATURES = {
    "upperSchemaVersion": 1,
    "upperSchemaVersionNew": 2,
    "maximumShortTimerDuration": "6.00:00:00",
    "longRunningTimerIntervalDuration": "3.00:00:00",
}
_EVENT_TYPES = {
    Kind.STARTED: 0,
    Kind.TASK: 4,
    Kind.TASK_COMPLETED: 5,
    Kind.TASK_FAILED: 6,
    Kind.CHILD: 7,
    Kind.CHILD_COMPLETED: 8,
    Kind.CHILD_FAILED: 9,
    Kind.TIMER: 10,
    Kind.TIMER_FIRED: 11,
    Kind.EPISODE: 12,
    Kind.CALL: 14,
    Kind.SIGNAL: 14,
    Kind.RAISED: 15,
    Kind.CALL_COMPLETED: 15,
    Kind.CALL_FAILED: 15,
}
_BEHIND = (
    "The orchestrator has gone further, but on 1.x Azure starts a step only when the one before "
    "it has finished. A task_any counts only the tasks that are new to it, and a timer of more "
    "than 6 days cannot be cancelled."
)


class JsonCodec(Codec):
    http_status = "statusCode"

    def __init__(self, default_version: str) -> None:
        self._default_version = default_version

    def write_replay(self, instance: Instance, new: Sequence[Event]) -> str:
        events = encode_past(instance, lambda event: _encode(event, played=True))
        envelope = {
            "instanceId": instance.id,
            "parentInstanceId": instance.parent and instance.parent.instance.id,
            "isReplaying": bool(events),
            "input": json.loads(instance.start.data or "null"),
            **_FEATURES,
        }
        events += [_encode(event, played=False) for event in new if event.kind not in UNSEEN]
        return f'{{"history": [{",".join(events)}], {json.dumps(envelope)[1:]}'

    def read_replay(
        self, source: str, run: Invocation, instance: Instance, new: Sequence[Event]
    ) -> Decision:
        now = new[0].time
        reply, failure = _read_reply(source, run)
        if reply is None:
            return Decision(ending=Event(Kind.COMPLETED, now, failure=failure))
        try:
            player = self._play(list(chain.from_iterable(reply["actions"])), instance, new)
        except NonDeterministic as error:
            raised = f" It then raised {failure}" if failure else ""
            message = f"Non-Deterministic workflow detected: {error}.{raised}"
            return Decision.failing(Failure(source, "", message), now)
        status = _text(reply.get("customStatus"))
        if status and len(status.encode("utf-16-le", "surrogatepass")) > _LARGEST_CUSTOM_STATUS:
            message = "The custom status is over 16 KB, counted in UTF-16."
            return Decision.failing(Failure(source, "", message), now)

        ending = None
        if failure and player.exhausted:
            origin = _origin(reply["error"], [*instance.history, *new])
            ending = Event(Kind.COMPLETED, now, failure=replace(failure, origin=origin))
        elif reply["isDone"] and player.exhausted:
            ending = player.continuation or Event(
                Kind.COMPLETED, now, data=_text(reply.get("output"))
            )
        ahead = player.behind or reply["isDone"] or failure
        return Decision(
            list(player.commands.values()),
            ending,
            status,
            player.carried,
            player.open,
            player.waits,
            player.changed,
            (_BEHIND,) if ahead else (),
            list(_warnings(instance, player)),
        )

    def write_operation(self, state: str | None, operation: Event) -> str:
        name, key = split_entity_id(operation.target)
        signal = operation.kind is Kind.SIGNAL
        request = {
            "self": {"name": name, "key": key},
            "exists": state is not None,
            "state": state,
            "batch": [{"name": operation.name, "input": operation.data, "isSignal": signal}],
        }
        return json.dumps(request)

    def read_operation(
        self, source: str, run: Invocation, state: str | None, now: datetime
    ) -> Outcome:
        reply = json.loads(run.wire[RETURN].json)
        state = reply["entityState"] if reply["entityExists"] else None
        (result,) = reply["results"]
        if result["isError"]:
            return Outcome(state, failure=Failure(source, "", json.loads(result["result"])))
        return Outcome(state, result["result"])

    def unknown(self, source: str, error: Exception) -> Failure:
        # Azure tells the orchestrator nothing, and leaves it running for good.
        return Failure(source, "", str(error), fatal=True)

    def wrap(self, text: str) -> str:
        return json.dumps(text)

    def unwrap(self, text: str) -> str:
        inner = json.loads(text)
        try:
            json.loads(inner)
        except (TypeError, ValueError):
            return text  # It came through a webhook, which encodes once.
        return str(inner)

    def _play(self, actions: list[Any], instance: Instance, new: Sequence[Event]) -> Interpreter:
        """Play the actions against the history, going on from the last replay if that is sound."""
        player: Interpreter | None = instance.cache.get("player")
        if player and player.leads_to(actions):
            player.play(actions, new, new[0].time)
        else:
            player = Interpreter(instance.execution, self._default_version)
            player.play(actions, chain(instance.history, new), new[0].time)
        instance.cache["player"] = player
        return player


def _encode(event: Event, *, played: bool) -> str:
    return json.dumps(
        {
            "EventType": _EVENT_TYPES[event.kind],
            "EventId": event.id,
            "IsPlayed": played,
            "Timestamp": timestamp(event.time),
            **(_answer_fields(event, event.command) if event.command else _fields(event)),
        }
    )


def _fields(event: Event) -> dict[str, object]:
    match event.kind:
        case Kind.EPISODE:
            return {}
        case Kind.TIMER:
            return {"FireAt": event.due and timestamp(event.due)}
        case Kind.CALL | Kind.SIGNAL:
            message = json.dumps({"id": event.token, "op": event.name, "input": event.data})
            return {"InstanceId": event.target, "Name": "op", "Input": message}
    return {"Name": event.name, "Input": event.data, "Version": event.version}


def _answer_fields(event: Event, command: Event) -> dict[str, object]:
    if command.kind is Kind.TIMER:
        return {"TimerId": command.id, **_fields(command)}
    if command.kind is Kind.CALL:
        response = {"result": event.data or "null"}
        if event.failure:
            response = {"result": json.dumps(event.failure.message), "exceptionType": "Error"}
        return {"Name": command.token, "Input": json.dumps(response)}
    if event.failure:
        reason, details = _reason(event, event.failure)
        return {"TaskScheduledId": command.id, "Reason": reason, "Details": details}
    return {"TaskScheduledId": command.id, "Result": event.data}


def _reason(event: Event, failure: Failure) -> tuple[str, str]:
    """Return the two texts in which Azure tells an orchestrator that a task failed."""
    if event.kind is Kind.CHILD_FAILED:
        reason, message = failure.output_of(event.name), failure.root.message
    else:
        message = f" {failure}"
        reason = f"Activity function '{event.name}' failed: {message}"
    return reason, json.dumps({"ClassName": "System.Exception", "Message": message})


def _origin(error: str, history: Sequence[Event]) -> Failure | None:
    """Find the failed task whose exception, untouched, is what the orchestrator raised."""
    for event in reversed(history):
        if failure := event.failure:
            entity = event.kind is Kind.CALL_FAILED
            if error == (failure.message if entity else " \n ".join(_reason(event, failure))):
                return failure
    return None


def _read_reply(source: str, invocation: Invocation) -> tuple[Any, Failure | None]:
    """Return the reply, if there is one. An orchestrator that raises sends it in the message."""
    error = invocation.error
    if error is None:
        return json.loads(invocation.wire[RETURN].json), None
    _, marker, text = str(error).rpartition(_MARKER)
    if not marker:
        return None, Failure.of(source, error)
    reply = json.loads(text)
    if isinstance(error, RemoteError):
        error = RemoteError(f"Exception: {reply['error']}", error.traceback.partition(_MARKER)[0])
    cause = error if error.__cause__ is None else error.__cause__
    return reply, replace(Failure.of(source, cause), message=reply["error"])


def _warnings(instance: Instance, player: Interpreter) -> Iterator[str]:
    for name in sorted(player.misread):
        yield (
            f"{instance.name!r} waits more than once for the event {name!r}, which was raised "
            "before it was awaited. The 1.x SDK keeps only the latest such event, and hands it to "
            "every later wait."
        )
    awaited = {name.lower(): name for name in player.waits}
    for name in player.unread:
        if name.lower() in awaited:
            yield (
                f"{instance.name!r} waits for the event {awaited[name.lower()]!r}, and will never "
                f"see {name!r}: in the 1.x SDK the case of an event's name matters."
            )


def _text(value: object) -> str | None:
    return None if value is None else json.dumps(value, ensure_ascii=False, separators=(",", ":"))
