"""Histories, actions and entity batches as the 2.x SDK reads and writes them.

The messages are those of the app's own `durabletask`, so they always suit its version.
"""

import base64
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from durabletask.internal import orchestrator_service_pb2 as pb

from fxhost._app.functions import RETURN
from fxhost._durable.codecs import Codec, Decision, Outcome, encode_past
from fxhost._durable.events import UNSEEN, Event, Failure, Kind, Status
from fxhost._durable.instance import Instance
from fxhost._durable.shims.v2 import Note
from fxhost._errors import RemoteError, sendable
from fxhost._invoke.invocation import Invocation

Fields = dict[str, Any]

STATUSES = {status: getattr(pb, f"ORCHESTRATION_STATUS_{status.name}") for status in Status}

_ENDED_EARLY = (
    "On replay it ended before a step that it took when it first ran. The SDK reports nothing, "
    "and in Azure the instance would stay running."
)


class ProtobufCodec(Codec):
    http_status = "status_code"

    def __init__(self, notes: dict[str, Any]) -> None:
        """The worker puts a `Note` in `notes`, by instance id, just before each reply."""
        self._notes = notes

    def write_replay(self, instance: Instance, new: Sequence[Event]) -> str:
        # Serialised messages merge when they are joined, so the past is never serialised again.
        past = encode_past(instance, lambda event: _request(pastEvents=[encode(event, instance)]))
        events = [encode(event, instance) for event in new if event.kind not in UNSEEN]
        request = b"".join([*past, _request(instanceId=instance.id, newEvents=events)])
        return base64.b64encode(request).decode()

    def read_replay(
        self, source: str, run: Invocation, instance: Instance, new: Sequence[Event]
    ) -> Decision:
        now, note = new[0].time, self._notes.pop(instance.id, Note())
        if run.error is not None:
            return Decision.failing(Failure.of(source, run.error), now)
        reply = pb.OrchestratorResponse.FromString(base64.b64decode(run.wire[RETURN].string))
        commands, ending, carried = [], None, []
        for action in reply.actions:
            if not action.HasField("completeOrchestration"):
                commands.append(_command(action, now))
                continue
            end = action.completeOrchestration
            ending = _ending(end, now)
            carried = [_raised(event.eventRaised, now) for event in end.carryoverEvents]
            if end.HasField("failureDetails"):
                failure = _failure(source, end.failureDetails, note.error)
                origin = _origin(end.failureDetails, [*instance.history, *new])
                ending.failure = replace(failure, origin=origin)
        if note.failed and not ending:
            failure = Failure(source, "NonDeterminismError", _ENDED_EARLY)
            ending = Event(Kind.COMPLETED, now, failure=failure)
        status = optional(reply, "customStatus")
        return Decision(commands, ending, status, carried, note.timers, note.waits, note.changed)

    def write_operation(self, state: str | None, operation: Event) -> str:
        request = pb.EntityBatchRequest(instanceId=operation.target, entityState=boxed(state))
        request.operations.add(
            operation=operation.name, requestId=operation.token, input=boxed(operation.data)
        )
        return base64.b64encode(request.SerializeToString()).decode()

    def read_operation(
        self, source: str, run: Invocation, state: str | None, now: datetime
    ) -> Outcome:
        reply = pb.EntityBatchResult.FromString(base64.b64decode(run.wire[RETURN].string))
        (result,) = reply.results
        if result.HasField("failure"):
            # The SDK keeps the exception to itself, but logs it.
            logged = [record.exc_info[1] for record in run.logs if record.exc_info]
            error = logged[-1] if logged else None
            failure = _failure(source, result.failure.failureDetails, error)
            return Outcome(state, failure=failure)
        commands = [_entity_command(action, now) for action in reply.actions]
        output = result.success.result.value or None
        return Outcome(optional(reply, "entityState"), output, None, commands)


def boxed(text: str | None) -> Fields | None:
    """Return the fields of a `StringValue`."""
    return None if text is None else {"value": text}


def optional(message: Any, name: str) -> str | None:
    """Read a `StringValue`."""
    return getattr(message, name).value if message.HasField(name) else None


def moment(message: Any, name: str) -> datetime | None:
    """Read a `Timestamp`."""
    return getattr(message, name).ToDatetime(UTC) if message.HasField(name) else None


def failure_details(failure: Failure | None) -> Fields | None:
    if failure is None:
        return None
    return {
        "errorType": failure.type,
        "errorMessage": sendable(failure.message),
        "stackTrace": boxed(sendable(failure.stack)),
        "innerFailure": failure_details(failure.origin and failure.root),
    }


def encode(event: Event, instance: Instance) -> Fields:
    """Return the fields of a `HistoryEvent`."""
    if event.command:
        fields = _answer_fields(event, event.command)
    elif event.token:
        fields = _entity_fields(event)
    else:
        fields = _fields(event, instance)
    field = event.kind[0].lower() + event.kind[1:]
    return {"eventId": event.id, "timestamp": event.time, field: fields}


def _fields(event: Event, instance: Instance) -> Fields:
    named = {"name": event.name, "input": boxed(event.data)}
    match event.kind:
        case Kind.TASK | Kind.RAISED:
            return named
        case Kind.CHILD | Kind.SENT:
            return {**named, "instanceId": event.target}
        case Kind.TIMER:
            return {"fireAt": event.due}
        case Kind.STARTED:
            parent = instance.parent
            return {
                **named,
                "version": boxed(event.version or None),
                "tags": instance.tags,
                "orchestrationInstance": _identity(instance),
                "parentInstance": parent and {"orchestrationInstance": _identity(parent.instance)},
            }
        case Kind.COMPLETED:
            return {
                "orchestrationStatus": STATUSES[instance.status],
                "result": boxed(event.data),
                "failureDetails": failure_details(event.failure),
            }
        case Kind.EPISODE | Kind.REWOUND:
            return {}
        case Kind.TERMINATED:
            return {"input": boxed(event.data)}
    return {"input": boxed(event.name)}


def _entity_fields(event: Event) -> Fields:
    if event.kind is Kind.LOCK:
        return {"criticalSectionId": event.token, "lockSet": event.locks}
    target = {"targetInstanceId": boxed(event.target)}
    if event.kind is Kind.UNLOCK:
        return {**target, "criticalSectionId": event.token}
    return {**target, "requestId": event.token, "operation": event.name, "input": boxed(event.data)}


def _answer_fields(event: Event, command: Event) -> Fields:
    if command.kind is Kind.TIMER:
        return {"timerId": command.id, "fireAt": command.due}
    if command.kind is Kind.LOCK:
        return {"criticalSectionId": command.token}
    entity = command.kind is Kind.CALL
    fields: Fields = {"requestId": command.token} if entity else {"taskScheduledId": command.id}
    if event.failure:
        return {**fields, "failureDetails": failure_details(event.failure)}
    return {**fields, "output" if entity else "result": boxed(event.data)}


def _identity(instance: Instance) -> Fields:
    return {"instanceId": instance.id, "executionId": boxed(instance.execution)}


def _request(**fields: Any) -> bytes:
    return bytes(pb.OrchestratorRequest(**fields).SerializeToString())


def _command(action: Any, now: datetime) -> Event:
    which, id_ = action.WhichOneof("orchestratorActionType"), action.id
    body = getattr(action, which)
    match which:
        case "scheduleTask":
            return Event(Kind.TASK, now, id_, body.name, optional(body, "input") or None)
        case "createTimer":
            return Event(Kind.TIMER, now, id_, due=moment(body, "fireAt"))
        case "createSubOrchestration":
            data, version = optional(body, "input") or None, body.version.value
            return Event(Kind.CHILD, now, id_, body.name, data, body.instanceId, version=version)
        case "sendEvent":
            data = optional(body, "data")
            return Event(Kind.SENT, now, id_, body.name, data, body.instance.instanceId)
        case "sendEntityMessage":
            return _entity_message(body, id_, now)
    raise NotImplementedError(f"fxhost does not know the action {which}")


def _entity_message(message: Any, id_: int, now: datetime) -> Event:
    which = message.WhichOneof("EntityMessageType")
    kind, body = Kind(which[0].upper() + which[1:]), getattr(message, which)
    if kind is Kind.LOCK:
        locks = tuple(body.lockSet)
        return Event(kind, now, id_, target=locks[0], token=body.criticalSectionId, locks=locks)
    target = body.targetInstanceId.value
    if kind is Kind.UNLOCK:
        return Event(kind, now, id_, target=target, token=body.criticalSectionId)
    data, due = optional(body, "input"), moment(body, "scheduledTime")
    return Event(kind, now, id_, body.operation, data, target, due, token=body.requestId)


def _entity_command(action: Any, now: datetime) -> Event:
    signal = action.HasField("sendSignal")
    body = action.sendSignal if signal else action.startNewOrchestration
    data, due = optional(body, "input"), moment(body, "scheduledTime")
    return Event(
        Kind.SIGNAL if signal else Kind.STARTED, now, -1, body.name, data, body.instanceId, due
    )


def _raised(body: Any, now: datetime) -> Event:
    return Event(Kind.RAISED, now, name=body.name, data=optional(body, "input"))


def _ending(end: Any, now: datetime) -> Event:
    continued = end.orchestrationStatus == pb.ORCHESTRATION_STATUS_CONTINUED_AS_NEW
    kind = Kind.CONTINUED if continued else Kind.COMPLETED
    return Event(kind, now, data=optional(end, "result") or None, version=end.newVersion.value)


def _failure(source: str, details: Any, error: BaseException | None) -> Failure:
    kind, message, stack = details.errorType, details.errorMessage, details.stackTrace.value
    if error is None:
        error = RemoteError(f"{kind.rpartition('.')[2]}: {message}", stack)
    return Failure(source, kind, message, stack, error)


def _origin(details: Any, history: Sequence[Event]) -> Failure | None:
    """Find the failed task whose `TaskFailedError` is what the orchestrator raised."""
    if not details.errorType.endswith("TaskFailedError"):
        return None
    for event in reversed(history):
        if (failure := event.failure) and (command := event.command):
            subject = command.target if command.kind is Kind.CALL else f"task #{command.id} failed"
            message = details.errorMessage
            if subject in message and message.endswith(sendable(failure.message)):
                return failure
    return None
