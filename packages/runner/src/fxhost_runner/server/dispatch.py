"""A client's session: which calls are allowed when, and the requests that are in flight."""

import os
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import NamedTuple

from fxhost_core import __version__
from fxhost_core.errors import FxhostError, suggest
from fxhost_core.runs import Fault, RunRequest
from fxhost_runner.execution import Cancellation
from fxhost_runner.server.jobs import (
    Job,
    Params,
    discover_tests,
    read_params,
    run_tests,
    session_failed,
)
from fxhost_runner.server.rpc import Call, Connection, ErrorCode, Id, Json, RpcError, is_id
from fxhost_runner.server.updates import Updates

MAX_IN_FLIGHT = 100
TEARDOWN_SECONDS = 30.0
"""How long the tests of a client that has gone may take to stop, before they are killed."""

_JOBS: dict[str, Job] = {"testing/discoverTests": discover_tests, "testing/runTests": run_tests}
_CAPABILITIES = {
    "testing": {
        "supportsDiscovery": True,
        "experimental_multiRequestSupport": True,
        "vstestProvider": False,
        "attachmentsSupport": False,
        "multipleConnectionProvider": False,
    },
    "fxhost": {"debug": True},
}


class _Flight(NamedTuple):
    future: Future[None]
    cancellation: Cancellation


class Dispatcher:
    """Answers calls. Runs take turns, and so do discoveries, but neither waits for the other."""

    def __init__(self, connection: Connection, read_request: Callable[[], RunRequest]) -> None:
        self._connection = connection
        self._read_request = read_request
        self._lanes = {method: ThreadPoolExecutor(1) for method in _JOBS}
        self._lock = threading.RLock()
        self._flights: dict[Id, _Flight] = {}
        self._initialized = False
        self._exiting = False

    def handle(self, call: Call) -> None:
        with self._lock:
            try:
                if call.id is None:
                    self._notice(call)
                else:
                    self._accept(call.id, call)
            except RpcError as error:
                self._connection.answer(call.id, error)
            self._exit_if_due()

    def abandon(self) -> bool:
        """Cancel what is in flight and let it tear down. Return whether there was anything."""
        with self._lock:
            flights = dict(self._flights)
            for id in flights:
                self._cancel(id)
        try:
            wait([flight.future for flight in flights.values()], TEARDOWN_SECONDS)
        finally:  # A second Ctrl+C ends the wait too.
            for flight in flights.values():
                if not flight.future.done():
                    flight.cancellation.force()
        return bool(flights)

    def _notice(self, call: Call) -> None:
        """Act on a notification. JSON-RPC has no way to refuse one."""
        match call:
            case Call("exit"):
                self._exiting = True
            case Call("$/cancelRequest", {"id": id}) if is_id(id) and id in self._flights:
                self._cancel(id)

    def _accept(self, id: Id, call: Call) -> None:
        if self._exiting:
            raise RpcError(ErrorCode.INVALID_REQUEST, "The server has been told to exit.")
        if call.method == "initialize":
            self._connection.answer(id, self._initialize())
            return
        if not self._initialized:
            raise RpcError(ErrorCode.NOT_INITIALIZED, "The first request must be initialize.")
        if call.method not in _JOBS:
            name = call.method[:100]
            problem = f"Unknown request {name!r}. {suggest(name, _JOBS)}"
            raise RpcError(ErrorCode.METHOD_NOT_FOUND, problem)
        if id in self._flights:
            raise RpcError(ErrorCode.INVALID_REQUEST, "A request with this id is still in flight.")
        if len(self._flights) == MAX_IN_FLIGHT:
            problem = f"The limit of {MAX_IN_FLIGHT} requests in flight has been reached."
            raise RpcError(ErrorCode.INVALID_REQUEST, problem)
        params, cancellation = read_params(call.params), Cancellation()
        lane, job = self._lanes[call.method], _JOBS[call.method]
        future = lane.submit(self._perform, id, job, params, cancellation)
        self._flights[id] = _Flight(future, cancellation)

    def _initialize(self) -> Json:
        if self._initialized:
            raise RpcError(ErrorCode.INVALID_REQUEST, "The server is already initialized.")
        self._initialized = True
        return {
            "processId": os.getpid(),
            "serverInfo": {"name": "fxhost", "version": __version__},
            "capabilities": _CAPABILITIES,
        }

    def _perform(self, id: Id, job: Job, params: Params, cancellation: Cancellation) -> None:
        updates = Updates(self._connection, params.run_id, params.known_leaves)
        answer: Json | RpcError
        try:
            answer = job(params.narrow(self._read_request()), updates, cancellation)
        except RpcError as error:
            answer = error
        except FxhostError as error:
            answer = session_failed([Fault(str(error), error.exit_code)])
        except Exception:  # A request must be answered even after a bug, or its client hangs.
            answer = RpcError(ErrorCode.INTERNAL_ERROR, traceback.format_exc())
        if cancellation.requested:
            updates.flush()
            answer = _canceled()
        else:
            updates.close()
        self._land(id, answer)

    def _cancel(self, id: Id) -> None:
        future, cancellation = self._flights[id]
        if future.cancel():
            self._land(id, _canceled())
        elif not cancellation.requested:
            cancellation.request()

    def _land(self, id: Id, answer: Json | RpcError) -> None:
        with self._lock:
            del self._flights[id]
            self._connection.answer(id, answer)
            self._exit_if_due()

    def _exit_if_due(self) -> None:
        if self._exiting and not self._flights:
            self._connection.close()


def _canceled() -> RpcError:
    return RpcError(ErrorCode.CANCELED, "The request was canceled.")
