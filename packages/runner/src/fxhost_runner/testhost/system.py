"""Processes, by operating system: forking and signals on Linux, and what others offer instead."""

import faulthandler
import os
import re
import select
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from typing import IO, Any, NoReturn

from fxhost_runner.testhost.messages import Exited, Nudge, send

CAN_FORK = sys.platform == "linux"
"""macOS can fork too, but not safely once its system libraries have been used."""

exit_now: Callable[[int], NoReturn] = sys.modules[os.name]._exit
"""For a child that may be killed from here on. coverage.py makes `os._exit` write a file first."""

_SET_CHILD_SUBREAPER = 36
_POPULATE_WRITE = 23
_PIECE = 1 << 20
_MOST_PIECES = 256
"""Bounds the memory that a waiting generation takes for itself."""


def interrupt_main_thread() -> None:
    """Act as Ctrl+C does, which on POSIX also ends a blocking call."""
    if sys.platform == "win32":
        signal.raise_signal(signal.SIGINT)
    else:
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)


def kill_family(pid: int) -> None:
    """Kill a process that leads a group, and all that it has started, even if it is ourselves."""
    import psutil

    family = []
    with suppress(psutil.Error):
        family = [*psutil.Process(pid).children(recursive=True), psutil.Process(pid)]
    for member in family:
        if member.pid != os.getpid():
            with suppress(psutil.Error):
                member.kill()
    kill_group(pid)


def kill_group(pid: int) -> None:
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(pid, signal.SIGKILL)


if sys.platform == "linux":
    _SIGNALS = {
        Nudge.STOP: signal.SIGRTMAX - 2,
        Nudge.INTERRUPT: signal.SIGRTMAX - 3,
        Nudge.OVERRUN: signal.SIGRTMAX - 4,
    }

    def nudge(pid: int, how: Nudge) -> None:
        with suppress(ProcessLookupError):
            os.kill(pid, _SIGNALS[how])

    def on_nudge(handle: Callable[[Nudge], None], stacks: int) -> None:
        """Take nudges as signals, so that a generation has no thread that a cold run lacks."""
        for how, number in _SIGNALS.items():
            signal.signal(number, lambda *_, how=how: handle(how))
        # It dumps from C, so also when the test is stuck in an extension that holds the GIL.
        faulthandler.register(_SIGNALS[Nudge.OVERRUN], stacks, chain=True)

    @cache
    def libc() -> Any:
        """Return the C library, or None if Python was built without ctypes."""
        try:
            import ctypes
        except ImportError:
            return None
        library = ctypes.CDLL(None)
        library.madvise.argtypes = ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int
        return library

    def unshare_memory(commands: int) -> None:
        """Until a command comes, copy the pages that this fork shares with its parent.

        Python writes to every object that it reads, so a run would copy them one fault at a time,
        which is a third of a short one.
        """
        pieces = _written_memory()
        with suppress(OSError, StopIteration):
            for _ in range(_MOST_PIECES if libc() else 0):
                if select.select([commands], [], [], 0)[0]:
                    break
                libc().madvise(*next(pieces), _POPULATE_WRITE)

    def _written_memory() -> Iterator[tuple[int, int]]:
        """Yield the start and size of pieces of the private regions that are mostly in use."""
        with open("/proc/self/smaps", "rb") as file:
            regions = re.findall(rb"(?ms)^(\w+)-(\w+) rw-p.*?^Anonymous: +(\d+)", file.read())
        for first, last, kilobytes in regions:
            start, end = int(first, 16), int(last, 16)
            if int(kilobytes) * 1024 >= (end - start) / 2:
                yield from ((at, min(_PIECE, end - at)) for at in range(start, end, _PIECE))

    def fork() -> int:
        import warnings

        # Native thread pools, such as OpenBLAS's, stop for a fork by themselves.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            return os.fork()

    def fork_under_reaper(commands: int, reports: IO[bytes], outputs: Iterable[int]) -> None:
        """Return in a new process, while this one stays behind to outlive it.

        The reaper kills the generation when the host closes `commands` or dies, kills whatever it
        has left running, daemons included, and reports how it ended.
        """
        if (pid := fork()) == 0:
            os.setsid()
            return
        try:
            for output in outputs:  # The host reads them to their end, and our exit is slow.
                os.close(output)
            if library := libc():
                library.prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
            threading.Thread(target=_kill_on_hangup, args=(commands, pid), daemon=True).start()
            while (ended := os.wait())[0] != pid:
                pass
            _kill_adopted()
            send(reports, Exited(os.waitstatus_to_exitcode(ended[1])))
        finally:
            exit_now(0)

    def leaves_nothing_to_reap() -> bool:
        """Say whether a generation is all that is left of the processes under its reaper."""
        reaper = os.getppid()
        with suppress(ChildProcessError):
            os.waitpid(-1, os.WNOHANG)
            return False
        with suppress(OSError), open(f"/proc/{reaper}/task/{reaper}/children", "rb") as children:
            return len(children.read().split()) == 1
        return False

    def close_files_except(kept: int) -> None:
        for file in set(map(int, os.listdir("/proc/self/fd"))) - {kept}:
            with suppress(OSError):
                os.close(file)

    def _kill_on_hangup(pipe: int, pid: int) -> None:
        poller = select.poll()
        poller.register(pipe, 0)
        poller.poll()
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)

    def _kill_adopted() -> None:
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG):
                import psutil

                for child in psutil.Process().children():
                    child.kill()
                    os.waitpid(child.pid, 0)

    def offer_pipes(channel: IO[bytes], pipes: list[int]) -> None:
        """Hand the warm parent the standard streams of its next fork."""
        import socket

        with socket.socket(fileno=os.dup(channel.fileno())) as link:
            socket.send_fds(link, [b"."], pipes)

    def fork_on_offered_pipes(channel: IO[bytes]) -> bool:
        """Fork onto the standard streams that the host hands over. Only the fork gets True."""
        import socket

        with socket.socket(fileno=os.dup(channel.fileno())) as link:
            pipes = socket.recv_fds(link, 1, 3)[1]
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        if is_fork := bool(pipes) and fork() == 0:
            os.setsid()  # It must outlive its parent, which can be replaced during a run.
        for number, pipe in enumerate(pipes):
            if is_fork:
                os.dup2(pipe, number)
            os.close(pipe)
        return is_fork
