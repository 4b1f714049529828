"""The management HTTP API, which serves the 1.x client and the links of both lines."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from urllib.parse import quote, unquote, urlencode

import httpx2

from fxhost._clock import as_utc
from fxhost._durable.clients.requests import POLL_INTERVAL, Query, Requests, page
from fxhost._durable.engine.functions import Role
from fxhost._durable.errors import AlreadyExists, AlreadyFinished, BadRequest, NotFound, WrongState
from fxhost._durable.events import ANSWERS, Kind, Status
from fxhost._durable.instance import Instance
from fxhost._durable.payloads import entity_id, timestamp
from fxhost._errors import BindingError

__tracebackhide__ = True

ORIGIN = "http://localhost"
ROOT = "/runtime/webhooks/durabletask"

_PAGE = 100
_CONTINUATION = "x-ms-continuation-token"
_REFUSALS = {
    BadRequest: 400,
    NotFound: 404,
    AlreadyFinished: 410,
    AlreadyExists: 500,
    WrongState: 500,
}


class Links:
    """The URLs that Azure hands out for an instance."""

    def __init__(self, task_hub: str, key: str) -> None:
        self.task_hub = task_hub
        self.query = urlencode({"taskHub": task_hub, "connection": "Storage", "code": key})

    def require_own_hub(self, name: str) -> None:
        if name.lower() not in ("", self.task_hub.lower()):
            raise BindingError(
                f"The task hub {name!r} is not this app's, {self.task_hub!r}, and a test has no "
                "other. If it is the app's in Azure, name it in extensions.durableTask.hubName, "
                "in host.json or the host_json option."
            )

    def of(self, instance_id: str, origin: str) -> dict[str, str]:
        base = f"{origin}{ROOT}/instances/{quote(instance_id, '')}"
        reasoned = ("terminate", "rewind", "suspend", "resume")
        return {
            "id": instance_id,
            "statusQueryGetUri": f"{base}?{self.query}",
            "sendEventPostUri": f"{base}/raiseEvent/{{eventName}}?{self.query}",
            "purgeHistoryDeleteUri": f"{base}?{self.query}",
            "restartPostUri": f"{base}/restart?{self.query}",
            **{f"{op}PostUri": f"{base}/{op}?reason={{text}}&{self.query}" for op in reasoned},
        }


@dataclass
class Exchange:
    """One request, and the ways of answering it."""

    _requests: Requests
    _links: Links
    _request: httpx2.Request
    _run_app: Callable[[], object]
    """Runs the app's other functions, for a poller who would otherwise see no progress."""

    def respond(self) -> httpx2.Response:
        self._options = {name.lower(): value for name, value in self._request.url.params.items()}
        self._links.require_own_hub(self._options.get("taskhub", ""))
        path = self._request.url.raw_path.decode().partition("?")[0][len(ROOT) :]
        try:
            return self._route(*(unquote(part) for part in path.split("/") if part))
        except tuple(_REFUSALS) as error:
            body = {"Message": str(error), "ExceptionMessage": str(error), "StackTrace": ""}
            body["ExceptionType"] = "System.InvalidOperationException"
            return _json(_REFUSALS[type(error)], body)

    def _route(self, collection: str = "", *path: str) -> httpx2.Response:
        match (self._request.method, collection.lower(), *path):
            case ("POST", "orchestrators", _) | ("POST", "orchestrators", _, _):
                return self._start(*path)
            case ("GET", "instances"):
                return self._list()
            case ("GET", "instances", _):
                return self._status(self._requests.poll(path[0], self._run_app))
            case ("DELETE", "instances") | ("DELETE", "instances", _):
                return self._purge(*path)
            case ("POST", "instances", _, _, *_):
                return self._command(*path)
            case ("GET" | "POST", "entities", _) | ("GET" | "POST", "entities", _, _):
                return self._entity(*path)
        raise self._no_such_api()

    def _command(self, instance_id: str, verb: str, *rest: str) -> httpx2.Response:
        reason = self._options.get("reason")
        match (verb.lower(), *rest):
            case ["raiseevent", _]:
                if "application/json" not in self._request.headers.get("content-type", "").lower():
                    raise BadRequest("Only application/json request content is supported.")
                self._requests.raise_event(instance_id, rest[0], self._body())
            case ["terminate"]:
                self._requests.terminate(instance_id, reason and json.dumps(reason))
            case ["suspend"]:
                self._requests.suspend(instance_id, reason)
            case ["resume"]:
                self._requests.resume(instance_id, reason)
            case ["rewind"]:
                self._requests.rewind(instance_id)
            case ["restart"]:
                return self._restart(instance_id)
            case _:
                raise self._no_such_api()
        return httpx2.Response(202)

    def _start(self, name: str, instance_id: str = "") -> httpx2.Response:
        self._requests.engine.functions.find(Role.ORCHESTRATOR, name)
        version = self._options.get("version")
        return self._accept(self._requests.start(name, instance_id, self._body(), version=version))

    def _restart(self, instance_id: str) -> httpx2.Response:
        new_id = self._flag("restartWithNewInstanceId", default=True)
        try:
            return self._accept(self._requests.restart(instance_id, new_id=new_id))
        except NotFound as error:
            raise BadRequest(str(error)) from None

    def _accept(self, instance: Instance) -> httpx2.Response:
        url = self._request.url
        links = self._links.of(instance.id, f"{url.scheme}://{url.netloc.decode()}")
        return _json(202, links, {"Location": links["statusQueryGetUri"], "Retry-After": "10"})

    def _status(self, instance: Instance) -> httpx2.Response:
        if not instance.finished:
            headers = {
                "Location": str(self._request.url),
                "Retry-After": str(POLL_INTERVAL.seconds),
            }
            return _json(202, self._describe(instance), headers)
        as_error = instance.failure and self._flag("returnInternalServerErrorOnFailure")
        return _json(500 if as_error else 200, self._describe(instance))

    def _list(self) -> httpx2.Response:
        after = unquote(self._request.headers.get(_CONTINUATION, ""))
        top = self._options.get("top", "")[:9]
        size = (top.isdecimal() and int(top)) or _PAGE
        found, last = page(self._requests.query(self._query()), after, size)
        headers = {_CONTINUATION: quote(last)} if last else {}
        return _json(200, [self._describe(instance) for instance in found], headers)

    def _purge(self, instance_id: str = "") -> httpx2.Response:
        if instance_id:
            instances = [self._requests.read(instance_id)]
        elif (query := self._query()).created_from is None:
            raise BadRequest("A purge needs createdTimeFrom.")
        elif not (instances := self._requests.query(query)):
            raise NotFound("No orchestration fits the query.")
        return _json(200, {"instancesDeleted": self._requests.purge(instances)})

    def _entity(self, name: str, key: str = "") -> httpx2.Response:
        id_ = entity_id(name, key)
        if self._request.method == "POST":
            self._requests.signal(id_, self._options.get("op", ""), self._body(), None)
            return httpx2.Response(202)
        record = self._requests.entities().get(id_)
        if record is None or record.state is None:
            raise NotFound(f"The entity {id_} has no state.")
        return _json(200, json.loads(record.state))

    def _describe(self, instance: Instance) -> dict[str, object]:
        failure = self._requests.seen(instance).failure
        shows_input = self._flag("showInput", default=True)
        body = {
            "name": instance.name,
            "instanceId": instance.id,
            "runtimeStatus": instance.status,
            "input": _parsed(instance.start.data) if shows_input else None,
            "customStatus": _parsed(instance.custom_status),
            "output": failure.output_of(instance.name) if failure else _parsed(instance.output),
            "createdTime": timestamp(instance.created.replace(microsecond=0)),
            "lastUpdatedTime": timestamp(instance.updated.replace(microsecond=0)),
        }
        if self._flag("showHistory"):
            body["historyEvents"] = list(self._history(instance))
        return body

    def _history(self, instance: Instance) -> Iterator[dict[str, object]]:
        """Azure folds each command into its answer."""
        answered = {event.command for event in instance.history}
        for event in instance.history:
            if event.kind is Kind.EPISODE or event in answered:
                continue
            entry: dict[str, object] = {"EventType": event.kind, "Timestamp": timestamp(event.time)}
            command = event.command or event
            if event.name:
                called = command.kind in (Kind.STARTED, Kind.TASK, Kind.CHILD)
                entry["FunctionName" if called else "Name"] = event.name
            if event.command:
                entry["ScheduledTime"] = timestamp(command.time)
            if command.due:
                entry["FireAt"] = timestamp(command.due)
            if event.kind is Kind.COMPLETED:
                entry["OrchestrationStatus"] = instance.status
            if event.failure:
                entry["Reason"] = str(event.failure)
            elif self._flag("showHistoryOutput") and event.data and event.kind not in ANSWERS:
                returned = event.command or event.kind is Kind.COMPLETED
                entry["Result" if returned else "Input"] = _parsed(event.data)
            yield entry

    def _query(self) -> Query:
        names = self._options.get("runtimestatus", "").lower().replace(" ", "")
        statuses = [s for s in Status if s.lower() in names.split(",")] if names else None
        prefix = self._options.get("instanceidprefix", "")
        return Query(self._time("createdTimeFrom"), self._time("createdTimeTo"), statuses, prefix)

    def _time(self, name: str) -> datetime | None:
        text = self._options.get(name.lower())
        try:
            return as_utc(datetime.fromisoformat(text)) if text else None
        except (ValueError, OverflowError):
            raise BadRequest(f"{name} must be a time such as 2030-01-31T12:00:00Z.") from None

    def _flag(self, name: str, *, default: bool = False) -> bool:
        return self._options.get(name.lower(), str(default)).lower() == "true"

    def _body(self) -> str | None:
        try:
            text = self._request.content.decode("utf-8-sig").strip() or None
            _parsed(text)
        except (ValueError, RecursionError):
            raise BadRequest("The request's content is not valid JSON.") from None
        return text

    def _no_such_api(self) -> BadRequest:
        return BadRequest(f"No such API: {self._request.method} {self._request.url.path}")


def _parsed(text: str | None) -> Any:
    return json.loads(text) if text else None


def _json(status: int, body: object, headers: dict[str, str] | None = None) -> httpx2.Response:
    headers = {"Content-Type": "application/json; charset=utf-8", **(headers or {})}
    return httpx2.Response(status, headers=headers, content=json.dumps(body))
