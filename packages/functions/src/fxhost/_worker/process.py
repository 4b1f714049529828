"""The worker that runs the app in a process of its own, over `FunctionRpc.EventStream`."""

import json
import logging
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import closing, suppress
from queue import Empty, SimpleQueue

import grpc

from fxhost import _rpc as rpc
from fxhost._app.app import App
from fxhost._errors import FxhostError, RemoteError, WorkerError
from fxhost._guard import unguarded
from fxhost._ids import new_guid
from fxhost._worker.channel import LogSink, Reply, failed, timed_out
from fxhost._worker.handshake import Folders, Index, check_imports, handshake
from fxhost._worker.link import Listener, Messages
from fxhost._worker.logs import from_rpc_log
from fxhost._worker.threads import Promise, spawn
from fxhost._worker.uplink import Service

__tracebackhide__ = True

SHUTDOWN_FAILED = 70
"""The exit code of a worker whose app raised at the end of its lifespan."""

_HANDSHAKE_TIMEOUT = 120.0
_SHUTDOWN_TIMEOUT = 5.0
_HANDSHAKE = ""


class ProcessWorker:
    """Starts a worker process, and another after a crash or a timeout, as Azure does."""

    def __init__(self, app: App, services: Mapping[str, Service], lost: LogSink) -> None:
        self._app, self._services, self._lost = app, services, lost
        self._timeout = app.function_timeout
        self._restart = threading.Lock()
        self._process: _Process | None = None

    def start(self, folders: Folders) -> Index:
        self._folders = folders
        self._process = process = _Process(self._app, self._services, self._lost)
        try:
            return handshake(process.ask, self._app, folders)
        except BaseException:
            process.kill()
            raise

    def invoke(self, message: rpc.StreamingMessage, log: LogSink) -> Reply:
        with self._restart:
            if self._process is None:
                raise WorkerError("This FunctionHost is closed.")
            if self._process.ended:
                self._process.close()
                try:
                    self.start(self._folders)
                except FxhostError as error:
                    return failed(error)
            process = self._process
        try:
            return process.exchange(
                message.invocation_request.invocation_id, message, log, self._timeout
            )
        except Empty:
            process.kill("was restarted because another function timed out")
            return timed_out(self._timeout)

    def close(self) -> None:
        with self._restart:
            process, self._process = self._process, None
        if process and process.close() == SHUTDOWN_FAILED:
            raise WorkerError("The app raised as it shut down. Its traceback is on stderr.")


def trial_start(
    app: App, services: Mapping[str, Service], folders: Folders, imports: Mapping[str, str]
) -> Index:
    """Start the app where no test has been, see that it finds `imports`, and stop it."""
    with closing(_Process(app, services, lambda record: None)) as process:
        index = handshake(process.ask, app, folders)
        check_imports(process.ask, imports)
        return index


class _Process:
    """One life of the worker."""

    def __init__(self, app: App, services: Mapping[str, Service], lost: LogSink) -> None:
        self.ended = ""
        """How it ended, once it has."""
        self._lost = lost
        self._outgoing: SimpleQueue[rpc.StreamingMessage | None] = SimpleQueue()
        self._awaited: dict[str, tuple[Promise[Reply], LogSink]] = {}
        self._listener = Listener(self._event_stream, services)
        with unguarded():  # It has a guard of its own.
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-m", "fxhost._startup.worker"],
                cwd=app.folder,
                env=app.environment,
                stdin=subprocess.PIPE,
            )
        spawn(lambda: self._end(f"ended with exit code {self._child.wait()}"))
        orders = {
            "id": new_guid(),
            "address": self._listener.address,
            "script": str(app.script),
            "guard": (app.allow_hosts, app.web_hosts),
        }
        assert self._child.stdin
        self._lifeline = self._child.stdin
        with suppress(OSError):  # It has already ended, which the handshake will find.
            self._lifeline.write(f"{json.dumps(orders)}\n".encode())
            self._lifeline.flush()

    def ask(self, *messages: rpc.StreamingMessage) -> list[Reply]:
        try:
            return [self.exchange(_HANDSHAKE, m, self._lost, _HANDSHAKE_TIMEOUT) for m in messages]
        except Empty:
            self.kill(f"was silent for {_HANDSHAKE_TIMEOUT:.0f} s")
            return [self._last_reply()] * len(messages)

    def exchange(
        self, key: str, message: rpc.StreamingMessage, log: LogSink, timeout: float | None
    ) -> Reply:
        reply = Promise[Reply]()
        self._awaited[key] = reply, log
        try:
            self._outgoing.put(message)
            return self._last_reply() if self.ended else reply.wait(timeout)
        finally:
            del self._awaited[key]

    def kill(self, reason: str = "was stopped") -> None:
        self._end(reason)
        self._child.kill()

    def close(self) -> int | None:
        """Return its exit code, unless it had ended before."""
        had_ended = self.ended
        with suppress(OSError):
            self._lifeline.close()
        try:
            self._child.wait(_SHUTDOWN_TIMEOUT)
        except subprocess.TimeoutExpired:
            self._child.kill()
            self._child.wait()
        self._end("was closed with its host")
        self._listener.close()
        return None if had_ended else self._child.returncode

    def _end(self, how: str) -> None:
        self.ended = self.ended or how
        self._outgoing.put(None)
        for reply, _ in self._awaited.copy().values():
            reply.fulfil(self._last_reply())

    def _last_reply(self) -> Reply:
        return failed(WorkerError(f"The worker process {self.ended}."))

    def _event_stream(self, incoming: Messages) -> Messages:
        spawn(lambda: self._receive(incoming))
        return iter(self._outgoing.get, None)

    def _receive(self, incoming: Messages) -> None:
        with suppress(grpc.RpcError):
            for message in incoming:
                content = getattr(message, str(message.WhichOneof("content")))
                reply, log = self._awaited.get(
                    getattr(content, "invocation_id", _HANDSHAKE), (None, self._lost)
                )
                if isinstance(content, rpc.RpcLog):
                    _publish(from_rpc_log(content), log)
                elif reply and not isinstance(content, rpc.StartStream):
                    reply.fulfil(Reply(message, _error_in(content.result)))


def _publish(record: logging.LogRecord, log: LogSink) -> None:
    log(record)
    if logging.root.handlers:  # Such as pytest's `caplog`.
        logging.root.handle(record)


def _error_in(result: rpc.StatusResult) -> RemoteError | None:
    if result.status == rpc.StatusResult.Success:
        return None
    return RemoteError(result.exception.message, result.exception.stack_trace)
