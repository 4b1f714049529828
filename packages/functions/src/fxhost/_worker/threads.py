"""Handing work to another thread, and waiting for it.

`concurrent.futures` does both, but a hand-off through it costs as much as the rest of a request,
and its threads are joined at exit, where one function that never returns would hang the test run.
"""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

T = TypeVar("T")

_MOST_IDLE = 8
_idle: list[SimpleQueue[Callable[[], object]]] = []

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


class Promise(Generic[T]):
    """A value that one thread provides and one other awaits. The first value given stands."""

    __slots__ = ("_values",)

    def __init__(self) -> None:
        self._values: SimpleQueue[T] = SimpleQueue()

    def fulfil(self, value: T) -> None:
        self._values.put(value)

    def wait(self, timeout: float | None = None) -> T:
        """Return the value, once. Raise `queue.Empty` after `timeout` seconds."""
        return self._values.get(timeout=timeout)


def spawn(work: Callable[[], object]) -> None:
    """Start `work` at once on a daemon thread, reusing an idle one if there is any."""
    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = SimpleQueue()
        threading.Thread(target=_serve, args=(inbox,), name="fxhost", daemon=True).start()
    inbox.put(work)


def submit(work: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
    """Do as `spawn` does, for those who need a `Future`."""
    outcome: Future[T] = Future()
    spawn(partial(_settle, outcome, partial(work, *args, **kwargs)))
    return outcome


def _settle(outcome: Future[T], work: Callable[[], T]) -> None:
    if outcome.set_running_or_notify_cancel():
        try:
            outcome.set_result(work())
        except StopIteration as error:  # asyncio would refuse it, and leave its awaiter hanging.
            outcome.set_exception(RuntimeError(f"The function raised {error!r}."))
        except BaseException as error:
            outcome.set_exception(error)


def _serve(inbox: SimpleQueue[Callable[[], object]]) -> None:
    while True:
        inbox.get()()
        if len(_idle) >= _MOST_IDLE:
            return
        _idle.append(inbox)
