"""What ends a command early: Ctrl+C, a termination signal, a time limit, a watched process."""

import _thread
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Self

from fxhost_core.errors import UsageError
from fxhost_runner.terminal.screen import complain

if TYPE_CHECKING:
    from fxhost_runner.execution import Cancellation

GRACE = 10.0
"""Seconds that teardowns get after a time limit, as nobody is there to press Ctrl+C again."""

_POLL = 0.1


class Interrupts:
    """Cancels the run that is under way. With none, it raises `KeyboardInterrupt` instead."""

    def __init__(self, watched_pid: int | None) -> None:
        self.watched_process_exited = False
        self.timed_out = False
        self._watched_pid = watched_pid
        self._cancellation: Cancellation | None = None
        self._undo = ExitStack()

    def __enter__(self) -> Self:
        if self._watched_pid is not None:
            self._undo.enter_context(_in_background(self._watcher(self._watched_pid)))
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                self._undo.callback(signal.signal, number, signal.signal(number, self._on_signal))
        return self

    def __exit__(self, *exception: object) -> None:
        self._undo.close()

    @contextmanager
    def cancelling(self, cancellation: "Cancellation") -> Iterator[None]:
        """Within the block, an interrupt requests `cancellation` and a further Ctrl+C forces it."""
        self._cancellation = cancellation
        try:
            yield
        finally:
            self._cancellation = None

    @contextmanager
    def limit(self, seconds: float | None) -> Iterator[None]:
        """Interrupt the block when it has taken this long."""
        self.timed_out = False

        def count_down(done: threading.Event) -> None:
            if not done.wait(seconds):
                self.timed_out = True
                complain(f"The time limit of {seconds:g}s that --timeout set was reached.")
                self._stop(force=False)
                if not done.wait(GRACE):
                    self._stop(force=True)

        with ExitStack() as stack:
            if seconds is not None:
                stack.enter_context(_in_background(count_down))
            yield

    def _on_signal(self, number: int, frame: object) -> None:
        if self._cancellation is None:
            raise KeyboardInterrupt
        # Supervisors often send SIGTERM twice at once, to the process and to its group.
        self._stop(force=self._cancellation.requested and number == signal.SIGINT)

    def _stop(self, *, force: bool) -> None:
        if (cancellation := self._cancellation) is None:
            _interrupt_main()
        elif force:
            cancellation.force()
        else:
            cancellation.request()

    def _watcher(self, pid: int) -> Callable[[threading.Event], None]:
        import psutil

        try:
            process = psutil.Process(pid)
        except psutil.Error:
            raise UsageError(f"--exit-on-process-exit: there is no process {pid}.") from None

        def alive() -> bool:
            try:
                return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
            except psutil.NoSuchProcess:
                return False

        def watch(done: threading.Event) -> None:
            while not done.wait(_POLL):
                if not alive():
                    self.watched_process_exited = True
                    complain(f"Process {pid}, which --exit-on-process-exit named, has ended.")
                    self._stop(force=True)
                    return

        return watch


@contextmanager
def _in_background(work: Callable[[threading.Event], None]) -> Iterator[None]:
    """Do `work` on a thread. Its argument is set when the block ends."""
    done = threading.Event()
    thread = threading.Thread(target=work, args=[done], daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def _interrupt_main() -> None:
    # Only a real signal wakes a thread from a blocking call, and Windows cannot send one.
    if hasattr(signal, "pthread_kill") and (thread := threading.main_thread().ident):
        signal.pthread_kill(thread, signal.SIGINT)
    else:
        _thread.interrupt_main()
