"""A child as its host sees it: three pipes, and a way to end it."""

import codecs
import os
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from fxhost_core.runs import Fault, Output
from fxhost_runner.testhost import system
from fxhost_runner.testhost.messages import MARKER, Born, Exited, Nudge, receive, send
from fxhost_transport import PROTOCOL
from fxhost_transport.system import DETACHED

Listener = Callable[[Any], None]
_MODULE = "fxhost_runner.testhost.child"


class Child:
    """One process. What it says and prints goes to its listener, and `Exited` comes last."""

    def __init__(
        self,
        commands: IO[bytes],
        reports: IO[bytes],
        printed: IO[bytes],
        process: "subprocess.Popen[bytes] | None" = None,
        *,
        kept: bool = True,
    ) -> None:
        self.commands, self._reports, self._printed = commands, reports, printed
        self._process, self._kept = process, kept
        self._pid: int | None = None
        self._lock = threading.Lock()

    @classmethod
    def spawn(
        cls,
        python: Sequence[str],
        root: Path,
        environment: Mapping[str, str],
        *,
        kept: bool,
        socket: bool = False,
    ) -> "Child":
        """Start a new interpreter. If `kept`, it runs its job in a fork, under a keeper."""
        if socket:
            from socket import socketpair

            theirs, ours = (end.detach() for end in socketpair())
        else:
            theirs, ours = os.pipe()
        commands = open(ours, "wb")  # noqa: SIM115
        try:
            process = subprocess.Popen(
                [*python, "-m", _MODULE, "kept" if kept else "alone"],
                cwd=root,
                env=environment,
                stdin=theirs,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                **DETACHED,
            )
        finally:
            os.close(theirs)
        assert process.stdout
        assert process.stderr
        return cls(commands, process.stdout, process.stderr, process, kept=kept)

    @classmethod
    def fork(cls, parent: "Child") -> "Child":
        """Have a warm parent that is waiting for pipes fork onto new ones."""
        (stdin, commands), (reports, stdout), (printed, stderr) = os.pipe(), os.pipe(), os.pipe()
        child = cls(open(commands, "wb"), open(reports, "rb"), open(printed, "rb"))  # noqa: SIM115
        with suppress(OSError):  # If the parent is dead, the child is seen to exit.
            system.offer_pipes(parent.commands, [stdin, stdout, stderr])
        for pipe in (stdin, stdout, stderr):
            os.close(pipe)
        return child

    def listen(self, listener: Listener) -> None:
        threading.Thread(target=self._follow, args=(listener,), daemon=True).start()

    def send(self, message: object) -> None:
        with self._lock, suppress(OSError, ValueError):  # Its exit is reported in its own time.
            send(self.commands, message)

    def nudge(self, how: Nudge) -> None:
        if not self._kept:
            self.send(how)
        elif self._pid:
            system.nudge(self._pid, how)

    def kill(self) -> None:
        """End the process and all that it has started."""
        if self._process and self._process.poll() is None and not (self._kept and self._pid):
            system.kill_family(self._process.pid)
        with suppress(OSError):
            self.commands.close()

    def _follow(self, listener: Listener) -> None:
        printing = threading.Thread(target=self._relay_printed, args=(listener,), daemon=True)
        printing.start()
        if not self._kept:
            threading.Thread(target=self._sweep_on_exit, daemon=True).start()
        with self._reports:
            ended = self._relay_reports(listener) if self._greeted(listener) else None
        if ended is None and self._pid:  # Its keeper was killed.
            system.kill_family(self._pid)
        self._pid = None
        with suppress(OSError):
            self.commands.close()
        status = self._process.wait() if self._process else None
        printing.join(2)  # Something that got away may hold the pipe open.
        listener(ended or Exited(status))

    def _greeted(self, listener: Listener) -> bool:
        for line in self._reports:
            noise, marker, protocol = line.partition(MARKER)
            if noise:
                listener(Output(noise.decode(errors="replace")))
            if marker and int(protocol) == PROTOCOL:
                return True
            if marker:
                from fxhost_transport.locator import ProtocolError

                error = ProtocolError("the tests' interpreter")
                listener(Fault(str(error), error.exit_code))
                break
        return False

    def _relay_reports(self, listener: Listener) -> Exited | None:
        while True:
            try:
                message = receive(self._reports)
            except Exception:  # A process that is killed mid-message leaves anything at all.
                return None
            if message is None or isinstance(message, Exited):
                return message
            if isinstance(message, Born):
                self._pid = message.pid
            listener(message)

    def _relay_printed(self, listener: Listener) -> None:
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        with self._printed:
            while data := os.read(self._printed.fileno(), 1 << 16):
                listener(Output(decoder.decode(data)))

    def _sweep_on_exit(self) -> None:
        assert self._process
        self._process.wait()
        system.kill_family(self._process.pid)


def describe_exit(status: int | None) -> str:
    """Say how a process ended, to follow its name."""
    import signal

    if status is None:
        return "was killed"
    if status >= 0:
        return f"exited with code {status}"
    return f"was killed by signal {-status} ({signal.strsignal(-status)})"
