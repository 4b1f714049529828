"""The host's side of HTTP streaming: both bodies pass through chunk by chunk."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any
from urllib.parse import unquote

import httpx2

from fxhost._http.request import Incoming
from fxhost._http.response import respond
from fxhost._invoke.invocation import Invocation
from fxhost._worker.threads import spawn
from fxhost._worker.uplink import Service

__tracebackhide__ = True

KeepFailure = Callable[[BaseException, str], None]
"""Takes a failure that no call of the test's can raise, and what to say of it."""

_CHUNKS_AHEAD = 8
_TIME_TO_NOTICE = 0.1
"""The seconds for which a function may go on before it learns that its client has left."""


class Exchange(httpx2.SyncByteStream):
    """One streamed request, and the body of its response."""

    def __init__(self, incoming: Incoming, invocation_id: str, keep: KeepFailure) -> None:
        raw_path, _, query = incoming.target.partition("?")
        headers = incoming.headers | {"x-ms-invocation-id": invocation_id}
        self._scope = {
            "type": "http",
            "asgi": {"version": "3.0", "spec_version": "2.3"},  # As uvicorn says.
            "http_version": "1.1",
            "method": incoming.method,
            "scheme": "http",
            "path": unquote(raw_path),
            "raw_path": raw_path.encode(),
            "query_string": query.encode(),
            "root_path": "",
            "headers": [(name.encode(), value.encode()) for name, value in headers.items()],
            "client": ("127.0.0.1", 0),
            "server": ("localhost", 80),
        }
        assert isinstance(incoming.request.stream, Iterable)
        self._request_body = iter(incoming.request.stream)
        self._report, self._keep = incoming.report, keep
        self._events: SimpleQueue[dict[str, Any] | Invocation | BaseException] = SimpleQueue()
        self._room = threading.Semaphore(_CHUNKS_AHEAD)
        self._disconnected = threading.Event()
        self._ended = self._outlived_host = False

    def begin(self, invoke: Callable[[], Invocation]) -> httpx2.Response:
        """Start the invocation, and return the response as soon as it has a status."""

        def run() -> None:
            try:
                self._events.put(invoke())
            except BaseException as error:
                self._events.put(error)
            self.hang_up()

        spawn(run)
        if (head := self._next_message()) is None:
            return respond(500, b"Internal Server Error", [("content-type", "text/plain")])
        return httpx2.Response(head["status"], headers=head.get("headers", []), stream=self)

    def __iter__(self) -> Iterator[bytes]:
        while message := self._next_message(has_begun=True):
            yield bytes(message.get("body", b""))

    def close(self) -> None:
        """Let the function end. The garbage collector may be the caller, so nothing is raised."""
        if self._outlived_host:
            return
        try:
            self._run_on()
            self.hang_up()
            while self._next_message():
                pass
        except Exception as error:
            self._keep(error, "The response failed after the test had stopped reading it.")

    def end_with_host(self) -> None:
        self._outlived_host = True
        self.hang_up()

    def hang_up(self) -> None:
        self._disconnected.set()
        self._room.release(_CHUNKS_AHEAD)

    # The worker's side, which it reaches by the uplink.

    def scope(self) -> dict[str, Any]:
        return self._scope

    def receive(self) -> bytes | None:
        return next(self._request_body, None)

    def send(self, message: dict[str, Any]) -> None:
        if not self._disconnected.is_set():
            self._room.acquire()
            self._events.put(message)

    def disconnect(self) -> None:
        self._disconnected.wait()

    def _run_on(self) -> None:
        """Discard a few chunks, so that a failure just ahead does not race with the hang-up."""
        end = time.monotonic() + _TIME_TO_NOTICE
        with suppress(Empty):
            for _ in range(_CHUNKS_AHEAD):
                self._next_message(timeout=max(end - time.monotonic(), 0))

    def _next_message(
        self, *, has_begun: bool = False, timeout: float | None = None
    ) -> dict[str, Any] | None:
        if self._ended:
            return None
        event = self._events.get(timeout=timeout)
        if isinstance(event, dict):
            self._room.release()
            return event
        self._ended = True
        if isinstance(event, BaseException):
            raise event
        self._report(event)
        if event.error is not None and has_begun:
            raise httpx2.RemoteProtocolError("The function failed part way through its response.")
        return None


class Exchanges:
    """The streamed requests under way, which the worker names by their invocations' ids."""

    def __init__(self, keep: KeepFailure) -> None:
        self._keep = keep
        self._open: dict[str, Exchange] = {}

    def begin(
        self, incoming: Incoming, invocation_id: str, invoke: Callable[[], Invocation]
    ) -> httpx2.Response:
        def run() -> Invocation:
            try:
                return invoke()
            finally:
                del self._open[invocation_id]

        exchange = self._open[invocation_id] = Exchange(incoming, invocation_id, self._keep)
        return exchange.begin(run)

    def services(self) -> dict[str, Service]:
        def service(method: Callable[..., object]) -> Service:
            return lambda invocation_id, *arguments: method(self._open[invocation_id], *arguments)

        methods = Exchange.scope, Exchange.receive, Exchange.send, Exchange.disconnect
        return {f"http.{method.__name__}": service(method) for method in methods}

    def close(self) -> None:
        for exchange in list(self._open.values()):
            exchange.end_with_host()
