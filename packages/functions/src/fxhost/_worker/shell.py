"""What Azure's Python worker does around the runtime: the loop, the threads and the logs.

Both workers are this one class. They differ only in how messages reach it.
"""

import asyncio
import json
import os
import sys
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from contextvars import Context, copy_context
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from fxhost import _rpc as rpc
from fxhost._app.folder import is_apps_own
from fxhost._errors import WorkerError, sendable
from fxhost._guard import refusals
from fxhost._isolation.stage import running_invocation
from fxhost._worker import diagnosis, extensions, findings
from fxhost._worker.channel import FIND_MODULE, PLACE, Finding, LogSink, Reply, attach
from fxhost._worker.logs import LogRouter
from fxhost._worker.loop import AppLoop, off_loop
from fxhost._worker.runtime import DECORATORS, FOLDERS, Runtime, end_lifespan, is_asgi
from fxhost._worker.streaming import serve_request
from fxhost._worker.threads import spawn
from fxhost._worker.uplink import thread_slot

__tracebackhide__ = True

_SHUTDOWN_TIMEOUT = 30.0


class Shell:
    """One copy of the runtime, serving one copy of an app."""

    def __init__(self, script: Path, *, streams: bool = False) -> None:
        self._script, self._folder = script, script.parent
        package = DECORATORS if script.is_file() else FOLDERS
        self._runtime = Runtime(package, self._run_plain, streams=streams)
        self._loop = AppLoop()
        self._sinks: dict[str, LogSink] = {}
        self._loaded: set[str] = set()
        self._extensions = extensions.Extensions()
        self._thread_limit: threading.Semaphore | None = None
        if (count := os.environ.get("PYTHON_THREADPOOL_THREAD_COUNT", "")).isdecimal():
            self._thread_limit = threading.Semaphore(int(count) or 1000)

    @property
    def apps(self) -> list[Any]:
        return self._runtime.apps

    @property
    def has_lifespan(self) -> bool:
        return any(map(is_asgi, self.apps))

    def ask(self, *messages: rpc.StreamingMessage) -> list[Reply]:
        """Answer messages of the handshake in turn, on the loop."""

        async def answer_all() -> list[Reply]:
            return [await self._ask(message) for message in messages]

        return self._loop.run(answer_all())

    def invoke(
        self, message: rpc.StreamingMessage, log: LogSink, done: Callable[[Reply], object]
    ) -> None:
        """Start an invocation, and call `done` from another thread when it ends."""
        request = message.invocation_request
        streamed = self._runtime.is_streamed(request.function_id)
        work = self._invoke(message, streamed, log, done)
        if streamed or self._runtime.is_async(request.function_id):
            self._loop.start(work, request.invocation_id)
        else:
            spawn(partial(Context().run, _run_without_loop, work))

    def abandon(self, invocation_id: str) -> None:
        """Cancel an async function. A plain one cannot be stopped."""
        self._loop.cancel(invocation_id)

    def current_sink(self) -> LogSink | None:
        """Return where the calling code's log records go, if it is part of an invocation."""
        on_loop = threading.current_thread() is self._loop.thread
        invocation_id = (
            running_invocation.get() if on_loop else self._runtime.thread_invocation_id()
        )
        return self._sinks.get(invocation_id or "")

    def end_lifespans(self) -> None:
        """Shut ASGI apps down, as their lifespan is that of one host."""
        for app in filter(is_asgi, self.apps):
            self._loop.run(end_lifespan(app), _SHUTDOWN_TIMEOUT)

    def close(self) -> None:
        self._loop.close()

    async def _ask(self, message: rpc.StreamingMessage) -> Reply:
        if message.function_load_request.function_id == FIND_MODULE:
            return _find_module(message.function_load_request.metadata.name)
        was_logging = LogRouter.is_installed()
        reply, error = await self._runtime.answer(message)
        kind = reply.WhichOneof("content")
        result = getattr(reply, str(kind)).result
        attach(result, findings.caught_refusals(error, self._folder, self._sinks))
        if was_logging and not LogRouter.is_installed():
            attach(result, [Finding(findings.LOGS_CUT_OFF, str(self._script), 1)])
        if error is not None:
            _record_failure(result, error, diagnosis.explain_start(error, self._folder))
        elif kind == "function_metadata_response":
            self._annotate(reply.function_metadata_response)
        elif kind == "function_load_response":
            self._extend(message.function_load_request, result)
        return Reply(reply, error)

    def _annotate(self, response: rpc.FunctionMetadataResponse) -> None:
        for metadata in response.function_metadata_results:
            place = diagnosis.place_of(self._runtime.user_function(metadata.function_id))
            if not is_apps_own(place[0], self._folder):
                place = str(self._script), 1  # A library declared it, as AsgiFunctionApp does.
            metadata.properties[PLACE] = json.dumps(place)
        for app in self.apps:
            attach(response.result, findings.unregistered_blueprints(app, self._folder))

    def _extend(self, request: rpc.FunctionLoadRequest, result: rpc.StatusResult) -> None:
        if request.function_id in self._loaded:
            return
        self._loaded.add(request.function_id)
        self._extensions.collect()
        if not extensions.RUN_IN_AZURE:
            attach(result, self._extensions.findings())
        elif self._extensions:
            wrap = partial(
                self._extensions.attach, request.metadata.name, request.metadata.directory
            )
            self._runtime.wrap_function(request.function_id, wrap)

    async def _invoke(
        self,
        message: rpc.StreamingMessage,
        streamed: bool,
        log: LogSink,
        done: Callable[[Reply], object],
    ) -> None:
        request = message.invocation_request
        invocation_id = request.invocation_id
        running_invocation.set(invocation_id)
        self._sinks[invocation_id] = log
        reply, error = await (self._stream if streamed else self._runtime.answer)(message)
        del self._sinks[invocation_id]
        if refusals:
            caught = findings.caught_refusals(error, self._folder, self._sinks)
            attach(reply.invocation_response.result, caught)
        if error is not None:
            if isinstance(error, SystemExit):
                error = _exit_error(error)
            with suppress(Exception):  # Whatever the exception does, `done` must be called.
                function = self._runtime.user_function(request.function_id)
                diagnosis.explain_invocation(error, function, self._folder)
            reply.invocation_response.invocation_id = invocation_id
            _record_failure(reply.invocation_response.result, error)
        done(Reply(reply, error))

    async def _stream(
        self, message: rpc.StreamingMessage
    ) -> tuple[rpc.StreamingMessage, BaseException | None]:
        invocation_id = message.invocation_request.invocation_id
        server = asyncio.ensure_future(serve_request(self._runtime.web_app, invocation_id))
        reply, error = await self._runtime.answer(message)
        if error is not None:
            server.cancel()
        try:
            await server
        except BaseException as failure:
            error = error or failure
        self._runtime.forget_request(invocation_id)
        return reply, error

    async def _run_plain(self, call: Callable[[], Any]) -> Any:
        if threading.current_thread() is self._loop.thread:
            return await off_loop(partial(copy_context().run, self._call_plain, call))
        return self._call_plain(call)

    def _call_plain(self, call: Callable[[], Any]) -> Any:
        asyncio.set_event_loop(None)  # The thread may have served another app.
        if self._thread_limit is None:
            return call()
        thread_slot.set(self._thread_limit)
        with self._thread_limit:
            return call()


def _run_without_loop(work: Coroutine[Any, Any, None]) -> None:
    """Run the invocation of a plain function, which never has to wait, on this very thread.

    Going by way of the loop, as Azure does, would double the hand-offs between threads.
    """
    for _ in work.__await__():
        raise AssertionError("the runtime awaited something on the way to a plain function")


def _find_module(name: str) -> Reply:
    reply = rpc.StreamingMessage()
    reply.function_load_response.result.status = rpc.StatusResult.Success
    if name in sys.modules or find_spec(name):
        return Reply(reply)
    error = ModuleNotFoundError(f"No module named {name!r}")
    _record_failure(reply.function_load_response.result, error)
    return Reply(reply, error)


def _exit_error(cause: SystemExit) -> WorkerError:
    error = WorkerError("The function called sys.exit(), which in Azure ends the whole worker.")
    diagnosis.trim_traceback(cause)
    error.__cause__ = cause
    return error


def _record_failure(result: rpc.StatusResult, error: BaseException, account: str = "") -> None:
    diagnosis.trim_traceback(error)
    result.status, result.result = rpc.StatusResult.Failure, sendable(account)
