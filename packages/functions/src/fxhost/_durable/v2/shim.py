"""The stand-ins inside the 2.x SDK, in the process that runs the app."""

import contextlib
from collections.abc import AsyncIterator, Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any

import grpc

from fxhost._durable.shims import ADDRESS, NOTE, RPC
from fxhost._errors import WorkerError
from fxhost._intercept import Hook
from fxhost._worker import uplink

__tracebackhide__ = True

_ERROR = "_fxhost_error"
_replaying: ContextVar[Any] = ContextVar("replaying")


@dataclass(frozen=True)
class Note:
    """What a replay knows at its end, and the protocol has no place for."""

    waits: tuple[str, ...] = ()
    timers: frozenset[int] | None = None
    failed: bool = False
    error: BaseException | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        # The app's exception stays in its own process.
        return Note, (self.waits, self.timers, self.failed)


@dataclass
class _Method:
    path: str
    request_serializer: Callable[[Any], bytes]
    response_deserializer: Callable[[bytes], Any]

    def call(self, request: object, timeout: float | None = None) -> Any:
        return self._read(*uplink.call(RPC, *self._write(request), timeout))

    async def acall(self, request: object, timeout: float | None = None) -> Any:
        return self._read(*await uplink.acall(RPC, *self._write(request), timeout))

    def stream(self, request: object) -> Iterator[Any]:
        yield self.call(request)

    async def astream(self, request: object) -> AsyncIterator[Any]:
        yield await self.acall(request)

    def _write(self, request: object) -> tuple[str, bytes]:
        return self.path.rpartition("/")[2], self.request_serializer(request)

    def _read(self, code: str, content: bytes) -> Any:
        if code != "OK":
            # This is also the `RpcError` that the blocking client expects.
            none = grpc.aio.Metadata()
            raise grpc.aio.AioRpcError(grpc.StatusCode[code], none, none, content.decode())
        return self.response_deserializer(content)


def _method(path: str, request_serializer: Any, response_deserializer: Any, **_: object) -> _Method:
    return _Method(path, request_serializer, response_deserializer)


class _Channel:
    def unary_unary(self, path: str, **options: Any) -> object:
        return _method(path, **options).call

    def unary_stream(self, path: str, **options: Any) -> object:
        return _method(path, **options).stream

    def close(self) -> None:
        pass


class _AsyncChannel:
    def unary_unary(self, path: str, **options: Any) -> object:
        return _method(path, **options).acall

    def unary_stream(self, path: str, **options: Any) -> object:
        return _method(path, **options).astream

    async def close(self) -> None:
        pass


def _open_channel(
    stand_in: type, original: Hook, host_address: str | None, *arguments: object, **options: object
) -> object:
    if host_address == ADDRESS:
        return stand_in()
    return original(host_address, *arguments, **options)


def _run(original: Hook, context: Any, generator: object) -> object:
    _replaying.set(context)
    return original(context, generator)


def _set_failed(original: Hook, context: Any, error: object) -> object:
    if isinstance(error, BaseException):
        vars(context).setdefault(_ERROR, error)
    return original(context, error)


def _get_actions(original: Hook, context: Any) -> object:
    from durabletask.task import TimerTask

    error = vars(context).get(_ERROR)
    # The SDK may be used with no host, and a later one may keep its state under other names.
    with contextlib.suppress(WorkerError, AttributeError):
        pending = context._pending_tasks.items()
        timers = frozenset(id_ for id_, task in pending if isinstance(task, TimerTask))
        note = Note(tuple(context._pending_events), timers, error is not None, error)
        uplink.call(NOTE, context.instance_id, note)
    return original(context)


def _compute_next_delay(original: Hook, task: Any) -> object:
    """The SDK holds `retry_timeout` against the real time, so move the task's start to suit."""
    if (context := _replaying.get(None)) is None:
        return original(task)
    started = task._start_time
    task._start_time += datetime.now(UTC).replace(tzinfo=None) - context.current_utc_datetime
    try:
        return original(task)
    finally:
        task._start_time = started


CHANNEL_HOOKS: dict[str, Hook] = {
    "get_grpc_channel": partial(_open_channel, _Channel),
    "get_async_grpc_channel": partial(_open_channel, _AsyncChannel),
}
REPLAY_HOOKS: dict[str, Hook] = {
    "_RuntimeOrchestrationContext.run": _run,
    "_RuntimeOrchestrationContext.set_failed": _set_failed,
    "_RuntimeOrchestrationContext.get_actions": _get_actions,
    "task.RetryableTask.compute_next_delay": _compute_next_delay,
}
