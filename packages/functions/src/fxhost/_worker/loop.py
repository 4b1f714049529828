"""The event loop on which an app is imported and its async functions run."""

import asyncio
import contextlib
import sys
import threading
import time
from collections.abc import Callable, Coroutine
from contextvars import Context
from typing import Any, TypeVar

from fxhost._worker.threads import submit

T = TypeVar("T")

_GRACE = 5.0


class AppLoop:
    """A loop on a thread of its own, which lives as long as one copy of the app."""

    def __init__(self) -> None:
        # On Windows, a loop that is made on the main thread takes over its signals' wake-up.
        self._loop = submit(asyncio.new_event_loop).result()
        # A test that freezes time would stop the loop's timers.
        clock = getattr(sys.modules.get("freezegun.api"), "real_monotonic", time.monotonic)
        vars(self._loop)["time"] = clock
        self._tasks: set[asyncio.Task[None]] = set()
        self.thread = threading.Thread(target=self._serve, name="fxhost-loop", daemon=True)
        self.thread.start()

    def start(self, work: Coroutine[Any, Any, None], name: str | None = None) -> None:
        """Run `work` as a task, which inherits no context variable from the calling thread."""
        self._loop.call_soon_threadsafe(self._begin, work, name, context=Context())

    def cancel(self, name: str) -> None:
        """Cancel the task that was started under this name, if it is still running."""
        with contextlib.suppress(RuntimeError):  # The loop has closed, and taken it along.
            self._loop.call_soon_threadsafe(
                lambda: [task.cancel() for task in self._tasks if task.get_name() == name]
            )

    def run(self, work: Coroutine[Any, Any, T], timeout: float | None = None) -> T:
        """Run `work` on the loop, and wait for its result."""
        return asyncio.run_coroutine_threadsafe(work, self._loop).result(timeout)

    def close(self) -> None:
        """Cancel what still runs, and end the thread."""
        self.start(self._finish())
        self.thread.join(_GRACE)

    def _begin(self, work: Coroutine[Any, Any, None], name: str | None) -> None:
        task = self._loop.create_task(work, name=name)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def _serve(self) -> None:
        asyncio.set_event_loop(self._loop)
        with contextlib.closing(self._loop):
            while True:
                # These two stop a loop when a background task of the app raises them.
                with contextlib.suppress(SystemExit, KeyboardInterrupt):
                    return self._loop.run_forever()

    async def _finish(self) -> None:
        if others := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in others:
                task.cancel()
            await asyncio.wait(others, timeout=_GRACE / 2)
        await self._loop.shutdown_asyncgens()
        self._loop.stop()


async def off_loop(work: Callable[[], T]) -> T:
    """Run blocking `work` on another thread. Unlike `asyncio.to_thread`, any number may wait."""
    return await asyncio.wrap_future(submit(work))
