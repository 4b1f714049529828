"""The stand-ins inside the 2.x SDK, in the process that runs the app."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import chain
from types import SimpleNamespace
from typing import Any

import grpc

from fxhost._durable.shims import ADDRESS, GRPC, NOTE
from fxhost._errors import WorkerError
from fxhost._intercept import Hook
from fxhost._worker import uplink

__tracebackhide__ = True

_ERROR, _CHANGED = "_fxhost_error", "_fxhost_changed"
"""Attributes that the hooks put on the SDK's context, for the `Note` at the end of a replay."""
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


class _Past(list[Any]):
    """A history that has its last commands compared with the replay's, as the SDK comes to them.

    The SDK itself compares only kinds and names. A hook on every event would slow each replay.
    """

    def __iter__(self) -> Iterator[Any]:
        cut = len(self)
        while cut and self[cut - 1].eventId > 0:
            cut -= 1
        return chain(self[:cut], map(_compare, self[cut:]))


def _compare(event: Any) -> Any:
    context, kind = _replaying.get(None), event.WhichOneof("eventType")
    with contextlib.suppress(AttributeError, KeyError):
        action, field = _DETAILS[kind]
        replayed = getattr(context._pending_actions[event.eventId], action)
        if getattr(replayed, field) != getattr(getattr(event, kind), field):
            vars(context).setdefault(_CHANGED, event.eventId)
    return event


def _execute(
    original: Hook, executor: object, instance_id: str, old_events: Any, *rest: Any, **options: Any
) -> object:
    return original(executor, instance_id, _Past(old_events), *rest, **options)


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
    "_OrchestrationExecutor.execute": _execute,
    "task.RetryableTask.compute_next_delay": _compute_next_delay,
}
