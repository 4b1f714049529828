"""Performing a scheduled task: the app's activity, a test's stub, or an HTTP call."""

import asyncio
import inspect
import json
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any, NamedTuple

import httpx2

from fxhost import _rpc as rpc
from fxhost._app.functions import RETURN, Function
from fxhost._durable.codecs import Codec
from fxhost._durable.engine.functions import Functions, Role
from fxhost._durable.engine.work import WorkQueue
from fxhost._durable.errors import BadRequest
from fxhost._durable.events import HTTP_ACTIVITIES, Event, Failure
from fxhost._durable.history import describe
from fxhost._durable.payloads import dumps, loads
from fxhost._ids import new_guid
from fxhost._invoke.invocation import Delivery, Invocation
from fxhost._worker.threads import submit

__tracebackhide__ = True

Send = Callable[[httpx2.Request], httpx2.Response]

_OWN_HOSTS = ("localhost", "127.0.0.1", "::1")
_OWN_PORTS = (None, 7071)


class Stub(NamedTuple):
    function: Callable[[Any], object]
    duration: timedelta


class Result(NamedTuple):
    data: str | None = None
    failure: Failure | None = None
    duration: timedelta = timedelta()
    """On the virtual clock."""


@dataclass
class Activities:
    _functions: Functions
    _codec: Codec
    _work: WorkQueue
    _send_to_app: Send
    stubs: dict[str, Stub] = field(default_factory=dict)
    """By function name."""
    http_stubs: dict[str, Callable[[httpx2.Request], object]] = field(default_factory=dict)
    """By the start of a URL."""

    def perform(self, task: Event, instance_id: str) -> Result:
        if task.name in HTTP_ACTIVITIES:
            return self._call_http(task)
        try:
            function = self._functions.find(Role.ACTIVITY, task.name)
        except BadRequest as error:
            return Result(None, self._codec.unknown(describe(task), error))
        text = task.data or "null"
        if stub := self.stubs.get(function.name):
            run = self._run_stub(function, stub, text)
        else:
            delivery = Delivery(text, {}, lambda: activity_values(function, text, instance_id))
            run = self._functions.run(function, delivery)
        duration = stub.duration if stub else timedelta()
        if run.error is None:
            return Result(json.dumps(run.return_value), None, duration)
        source = self._functions.source(Role.ACTIVITY, task.name)
        if stub:
            return Result(None, _stub_failure(f"the stub of {source}", run.error), duration)
        return Result(None, Failure.of(source, run.error))

    def _run_stub(self, function: Function, stub: Stub, text: str) -> Invocation:
        invocation = Invocation(function, new_guid())
        self._functions.invocations.append(invocation)
        started = time.perf_counter()
        with self._work.released(calls_back=True):
            try:
                value = _awaited(stub.function(loads(text)))
                invocation.wire[RETURN] = rpc.TypedData(json=dumps(value))
            except Exception as error:
                invocation.error = error
        invocation.duration = time.perf_counter() - started
        return invocation

    def _call_http(self, task: Event) -> Result:
        source = describe(task)
        try:
            request = _http_request(json.loads(task.data or "{}"))
            if (send := self._sender(request.url)) is None:
                advice = (
                    "call_http never opens a connection in a test. Answer it with "
                    "host.durable.stub_http(url, response), or call the app's own routes at "
                    "http://localhost."
                )
                return Result(failure=Failure(source, "", advice, fatal=True))
            with self._work.released(calls_back=True):
                response: httpx2.Response = _awaited(send(request))
                response.read()
        except Exception as error:
            return Result(failure=_stub_failure(source, error))
        headers = {name.title(): value for name, value in response.headers.items()}
        status = {self._codec.http_status: response.status_code}
        return Result(json.dumps({**status, "headers": headers, "content": response.text}))

    def _sender(self, url: httpx2.URL) -> Callable[[httpx2.Request], object] | None:
        # A prefix ends where a part of the URL does: `/orders` does not answer for `/orders2`.
        text = str(url)
        matches = [
            prefix
            for prefix in self.http_stubs
            if text.startswith(prefix)
            and (prefix[-1:] in "/?&=" or text[len(prefix) :][:1] in "/?&")
        ]
        if matches:
            return self.http_stubs[max(matches, key=len)]
        return self._send_to_app if url.host in _OWN_HOSTS and url.port in _OWN_PORTS else None


def activity_values(function: Function, text: str, instance_id: str) -> dict[str, object]:
    """Return what the `{expressions}` of an activity's other bindings may use."""
    value = json.loads(text)
    return {"instanceId": instance_id, "data": value, function.trigger.name: value}


def _stub_failure(source: str, error: BaseException) -> Failure:
    """An assertion in a stub is the test's own, so no orchestrator may catch it or retry."""
    return replace(Failure.of(source, error), fatal=isinstance(error, AssertionError))


def _http_request(call: dict[str, Any]) -> httpx2.Request:
    headers = httpx2.Headers(call.get("headers"))
    if call.get("tokenSource"):
        headers.setdefault("Authorization", "Bearer fxhost")
    if call.get("content") is not None:
        headers.setdefault("Content-Type", "application/json")
    return httpx2.Request(call["method"], call["uri"], headers=headers, content=call.get("content"))


def _awaited(value: Any) -> Any:
    # On another thread, for this one may be running the test's own loop.
    return submit(asyncio.run, value).result() if inspect.iscoroutine(value) else value
