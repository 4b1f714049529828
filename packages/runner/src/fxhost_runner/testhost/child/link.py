"""A child's end of the pipes to its host."""

import faulthandler
import os
import threading
from contextlib import suppress
from typing import Any, NoReturn

from fxhost_runner.testhost import system
from fxhost_runner.testhost.messages import MARKER, Exited, receive, send
from fxhost_transport import PROTOCOL


class Link:
    """Takes the standard streams for the host, and leaves in their place some for the tests."""

    def __init__(self) -> None:
        self.commands = open(os.dup(0), "rb")  # noqa: SIM115
        self._reports = open(os.dup(1), "wb")  # noqa: SIM115
        self.printed = os.dup(2)
        """Leads to the host even while an engine captures output."""
        self._lock = threading.RLock()
        self._pid = os.getpid()
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        faulthandler.enable(self.printed)
        self._reports.write(b"%b%d\n" % (MARKER, PROTOCOL))
        self._reports.flush()

    def fork_under_reaper(self) -> None:
        system.fork_under_reaper(self.commands.fileno(), self._reports, (1, 2, self.printed))
        self._pid = os.getpid()

    def receive(self) -> Any:
        return receive(self.commands)

    def send(self, message: object, getpid: Any = os.getpid) -> None:  # Tests may mock `os`.
        if getpid() != self._pid:
            system.exit_now(0)  # A test forked, and its child has strayed back into the engine.
        with self._lock:
            try:
                send(self._reports, message)
            except BrokenPipeError:
                system.exit_now(1)

    def exit(self, *, reaped: bool) -> NoReturn:
        """End a generation. If it can, it says so itself: freeing its memory takes long."""
        with suppress(Exception):  # A test may have left `os` mocked.
            if reaped and system.leaves_nothing_to_reap():
                system.close_files_except(self._reports.fileno())
                self.send(Exited(0))
        system.exit_now(0)

    def close(self) -> None:
        self.commands.close()
        self._reports.close()
        os.close(self.printed)
