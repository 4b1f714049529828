"""The gRPC service that 2.x clients call, with no server around it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from durabletask.internal import orchestrator_service_pb2 as pb

from fxhost._durable.clients.requests import Query, Requests, is_between, page
from fxhost._durable.codecs.v2 import (
    STATUSES,
    Fields,
    boxed,
    encode,
    failure_details,
    moment,
    optional,
)
from fxhost._durable.engine.entities import EntityRecord
from fxhost._durable.errors import AlreadyExists, AlreadyFinished, BadRequest, NotFound, WrongState
from fxhost._durable.events import Kind, Status
from fxhost._durable.instance import Instance

__tracebackhide__ = True

_METHODS = pb.DESCRIPTOR.services_by_name["TaskHubSidecarService"].methods_by_name
_CODES = {
    BadRequest: "INVALID_ARGUMENT",
    NotFound: "NOT_FOUND",
    AlreadyExists: "ALREADY_EXISTS",
    AlreadyFinished: "FAILED_PRECONDITION",
    WrongState: "FAILED_PRECONDITION",
    TimeoutError: "DEADLINE_EXCEEDED",
}


def serve(
    requests: Requests, method: str, request: bytes, timeout: float | None
) -> tuple[str, bytes]:
    """Return the name of a status code, and with it the response or the reason."""
    handler = getattr(_Service(requests, timeout), method, None)
    if handler is None:
        return "UNIMPLEMENTED", f"fxhost does not serve {method}.".encode()
    types = _METHODS[method]
    try:
        fields = handler(getattr(pb, types.input_type.name).FromString(request))
    except tuple(_CODES) as error:
        return _CODES[type(error)], str(error).encode()
    return "OK", getattr(pb, types.output_type.name)(**fields or {}).SerializeToString()


@dataclass
class _Service:
    """Each method takes its request, and returns the fields of its response."""

    _requests: Requests
    _timeout: float | None

    def StartInstance(self, request: Any) -> Fields:
        instance = self._requests.start(
            request.name,
            request.instanceId,
            optional(request, "input"),
            version=request.version.value,
            due=moment(request, "scheduledStartTimestamp"),
            tags=request.tags,
        )
        return {"instanceId": instance.id}

    def RestartInstance(self, request: Any) -> Fields:
        new_id = request.restartWithNewInstanceId
        return {"instanceId": self._requests.restart(request.instanceId, new_id=new_id).id}

    def GetInstance(self, request: Any) -> Fields:
        try:
            return _found(self._requests.poll(request.instanceId), request)
        except NotFound:
            return {"exists": False}

    def WaitForInstanceStart(self, request: Any) -> Fields:
        return self._wait(request, lambda instance: instance.status is not Status.PENDING)

    def WaitForInstanceCompletion(self, request: Any) -> Fields:
        return self._wait(request, lambda instance: instance.finished)

    def RaiseEvent(self, request: Any) -> None:
        self._requests.raise_event(request.instanceId, request.name, optional(request, "input"))

    def TerminateInstance(self, request: Any) -> None:
        self._requests.terminate(request.instanceId, optional(request, "output"))

    def SuspendInstance(self, request: Any) -> None:
        self._requests.suspend(request.instanceId, optional(request, "reason"))

    def ResumeInstance(self, request: Any) -> None:
        self._requests.resume(request.instanceId, optional(request, "reason"))

    def RewindInstance(self, request: Any) -> None:
        self._requests.rewind(request.instanceId)

    def PurgeInstances(self, request: Any) -> Fields:
        if request.HasField("purgeInstanceFilter"):
            instances = self._requests.query(_query(request.purgeInstanceFilter))
        else:
            try:
                instances = [self._requests.read(request.instanceId)]
            except NotFound:
                instances = []
        count = self._requests.purge(instances, recursive=request.recursive)
        return {"deletedInstanceCount": count, "isComplete": {"value": True}}

    def QueryInstances(self, request: Any) -> Fields:
        query = request.query
        found = self._requests.query(_query(query)._replace(prefix=query.instanceIdPrefix.value))
        instances, last = page(found, query.continuationToken.value, query.maxInstanceCount)
        states = [_state(self._requests.seen(i), query.fetchInputsAndOutputs) for i in instances]
        return {"orchestrationState": states, "continuationToken": boxed(last)}

    def ListInstanceIds(self, request: Any) -> Fields:
        first, last = moment(request, "completedTimeFrom"), moment(request, "completedTimeTo")
        found = self._requests.query(Query(statuses=_statuses(request.runtimeStatus)))
        if first or last:
            found = [i for i in found if i.finished and is_between(first, i.updated, last)]
        instances, key = page(found, request.lastInstanceKey.value, request.pageSize)
        ids = [self._requests.seen(each).id for each in instances]
        return {"instanceIds": ids, "lastInstanceKey": boxed(key)}

    def StreamInstanceHistory(self, request: Any) -> Fields:
        instance = self._requests.read(request.instanceId)
        events: list[Fields] = []
        end: list[Fields] = []  # No replay needs the end of an episode, so histories keep none.
        for event in instance.history:
            if event.kind is Kind.EPISODE:
                events += end
                end = [{"eventId": -1, "timestamp": event.time, "orchestratorCompleted": {}}]
            events.append(encode(event, instance))
        return {"events": events + end}

    def SignalEntity(self, request: Any) -> None:
        data, due = optional(request, "input"), moment(request, "scheduledTime")
        self._requests.signal(request.instanceId, request.name, data, due)

    def GetEntity(self, request: Any) -> Fields:
        record = self._requests.entities().get(request.instanceId)
        if record is None or record.state is None:
            return {"exists": False}
        return {"exists": True, "entity": _entity(record, request.includeState)}

    def QueryEntities(self, request: Any) -> Fields:
        query = request.query
        name, at, key = query.instanceIdStartsWith.value.removeprefix("@").partition("@")
        first, last = moment(query, "lastModifiedFrom"), moment(query, "lastModifiedTo")
        found = [
            record
            for record in self._requests.entities().values()
            if record.id.startswith(f"@{name.lower()}{at}{key}")
            and is_between(first, record.updated, last)
            and (query.includeTransient or record.state is not None)
        ]
        records, token = page(found, query.continuationToken.value, query.pageSize.value)
        entities = [_entity(record, query.includeState) for record in records]
        return {"entities": entities, "continuationToken": boxed(token)}

    def CleanEntityStorage(self, request: Any) -> Fields:
        """No lock outlives its orchestration here, so there are only empty entities to remove."""
        records = self._requests.entities()
        empty = [r.id for r in records.values() if not (r.state or r.holder or r.awake)]
        removed = [records.pop(id_) for id_ in empty if request.removeEmptyEntities]
        return {"emptyEntitiesRemoved": len(removed)}

    def _wait(self, request: Any, until: Callable[[Instance], bool]) -> Fields:
        if not self._requests.wait(request.instanceId, self._timeout, until):
            raise TimeoutError("Deadline Exceeded")
        return _found(self._requests.find(request.instanceId), request)


def _found(instance: Instance, request: Any) -> Fields:
    return {"exists": True, "orchestrationState": _state(instance, request.getInputsAndOutputs)}


def _state(instance: Instance, with_payloads: bool) -> Fields:
    payloads = {
        "input": boxed(instance.start.data),
        "output": boxed(instance.output),
        "customStatus": boxed(instance.custom_status),
    }
    return {
        "instanceId": instance.id,
        "name": instance.name,
        "version": boxed(instance.start.version),
        "orchestrationStatus": STATUSES[instance.status],
        "createdTimestamp": instance.created,
        "lastUpdatedTimestamp": instance.updated,
        "failureDetails": failure_details(instance.failure),
        "tags": instance.tags,
        **(payloads if with_payloads else {}),
    }


def _entity(record: EntityRecord, with_state: bool) -> Fields:
    return {
        "instanceId": record.id,
        "lastModifiedTime": record.updated,
        "backlogQueueSize": len(record.held),
        "lockedBy": boxed(record.holder.id if record.holder else None),
        "serializedState": boxed(record.state if with_state else None),
    }


def _query(message: Any) -> Query:
    first, last = moment(message, "createdTimeFrom"), moment(message, "createdTimeTo")
    return Query(first, last, _statuses(message.runtimeStatus))


def _statuses(numbers: Iterable[int]) -> list[Status] | None:
    wanted = set(numbers)
    return [status for status, number in STATUSES.items() if number in wanted] if wanted else None
