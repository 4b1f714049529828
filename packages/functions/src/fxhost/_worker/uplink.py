"""The way back from code in the worker to the host that runs it.

SDK clients expect a network. Their stand-ins call a service of the host by name instead: directly
in the memory worker, and over its private socket from a worker process.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import partial
from threading import Semaphore
from typing import Any

from fxhost._errors import WorkerError
from fxhost._worker.loop import off_loop

Service = Callable[..., Any]
"""Takes and returns values that can be pickled. It may block, and run on any thread."""

services: Mapping[str, Service] = {}
"""Those of the host that now has this process. Empty when none has."""

thread_slot: ContextVar[Semaphore | None] = ContextVar("thread_slot", default=None)
"""What the calling function holds, if `PYTHON_THREADPOOL_THREAD_COUNT` sets a limit."""


@contextmanager
def linked(offered: Mapping[str, Service]) -> Iterator[None]:
    """Lead the uplink to one host's services for a while."""
    global services
    earlier, services = services, offered
    try:
        yield
    finally:
        services = earlier


def call(service: str, *arguments: object) -> Any:
    """Call one of the host's services, and return what it returns or raise what it raises."""
    try:
        serve = services[service]
    except KeyError:
        raise WorkerError(f"The app needs a running FunctionHost for {service}.") from None
    if (slot := thread_slot.get()) is None:
        return serve(*arguments)
    slot.release()  # The host may run other functions before it answers.
    try:
        return serve(*arguments)
    finally:
        slot.acquire()


async def acall(service: str, *arguments: object) -> Any:
    """Call a service without blocking the running loop."""
    return await off_loop(partial(copy_context().run, call, service, *arguments))
