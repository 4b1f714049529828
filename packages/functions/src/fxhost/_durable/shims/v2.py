"""The stand-ins inside the 2.x SDK, in the process that runs the app."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from types import SimpleNamespace
from typing import Any

import grpc

from fxhost._durable.shims import ADDRESS, GRPC, NOTE
from fxhost._errors import WorkerError
from fxhost._intercept import Hook
from fxhost._worker import uplink

__tracebackhide__ = True

_ERROR, _CHANGED = "_fxhost_error", "_fxhost_changed"
_DETAILS = {
    "taskScheduled": ("scheduleTask", "input"),
    "subOrchestrationInstanceCreated": ("createSubOrchestration", "input"),
    "timerCreated": ("createTimer", "fireAt"),
}
"""For a kind of past event: the kind of action that it records, and a field that they share."""
_replaying: ContextVar[Any] = ContextVar("replaying")


@dataclass(frozen=True)
class Note:
    """What a replay knows at its end, and the protocol has no place for."""

    waits: tuple[str, ...] = ()
    timers: frozenset[int] | None = None
    changed: int | None = None
    failed: bool = False
    error: BaseException | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        # The app's exception stays in its own process.
        return Note, (self.waits, self.timers, self.changed, self.failed)


class _Method:
    def __init__(
        self, path: str, request_serializer: Any, response_deserializer: Any, **_: object
    ) -> None:
        self._name = path.rpartition("/")[2]
        self._serialize, self._deserialize = request_serializer, response_deserializer

    def call(self, request: object, timeout: float | None = None) -> Any:
        return self._read(*uplink.call(GRPC, self._name, self._serialize(request), timeout))

    async def acall(self, request: object, timeout: float | None = None) -> Any:
        return self._read(*await uplink.acall(GRPC, self._name, self._serialize(request), timeout))

    def stream(self, request: object) -> Iterator[Any]:
        yield self.call(request)

    async def astream(self, request: object) -> AsyncIterator[Any]:
        yield await self.acall(request)

    def _read(self, code: str, content: bytes) -> Any:
        if code != "OK":
            # This is also the `RpcError` that the blocking client expects.
            none = grpc.aio.Metadata()
            raise grpc.aio.AioRpcError(grpc.StatusCode[code], none, none, content.decode())
        return self._deserialize(content)


def _open_channel(
    is_async: bool, original: Hook, host_address: str | None, *arguments: object, **options: object
) -> object:
    if host_address != ADDRESS:
        return original(host_address, *arguments, **options)
    call, stream = (_Method.acall, _Method.astream) if is_async else (_Method.call, _Method.stream)
    return SimpleNamespace(
        unary_unary=lambda path, **codecs: partial(call, _Method(path, **codecs)),
        unary_stream=lambda path, **codecs: partial(stream, _Method(path, **codecs)),
        close=partial(asyncio.sleep, 0) if is_async else lambda: None,
    )


def _run(original: Hook, context: Any, generator: object) -> object:
    _replaying.set(context)
    return original(context, generator)


def _set_failed(original: Hook, context: Any, error: object) -> object:
    if isinstance(error, BaseException):
        vars(context).setdefault(_ERROR, error)
    return original(context, error)


def _process_event(original: Hook, executor: object, context: Any, event: Any) -> object:
    """The SDK compares a past command with the replayed one by kind and name alone."""
    if (id_ := event.eventId) > 0 and (action := context._pending_actions.get(id_)):
        kind, field = _DETAILS.get(past := event.WhichOneof("eventType"), (None, ""))
        if kind and getattr(getattr(action, kind), field) != getattr(getattr(event, past), field):
            vars(context).setdefault(_CHANGED, id_)
    return original(executor, context, event)


def _get_actions(original: Hook, context: Any) -> object:
    from durabletask.task import TimerTask

    error, changed = vars(context).get(_ERROR), vars(context).get(_CHANGED)
    # The SDK may be used with no host, and a later one may keep its state under other names.
    with contextlib.suppress(WorkerError, AttributeError):
        pending = context._pending_tasks.items()
        timers = frozenset(id_ for id_, task in pending if isinstance(task, TimerTask))
        note = Note(tuple(context._pending_events), timers, changed, error is not None, error)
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
    "get_grpc_channel": partial(_open_channel, False),
    "get_async_grpc_channel": partial(_open_channel, True),
}
REPLAY_HOOKS: dict[str, Hook] = {
    "_RuntimeOrchestrationContext.run": _run,
    "_RuntimeOrchestrationContext.set_failed": _set_failed,
    "_RuntimeOrchestrationContext.get_actions": _get_actions,
    "_OrchestrationExecutor.process_event": _process_event,
    "task.RetryableTask.compute_next_delay": _compute_next_delay,
}
