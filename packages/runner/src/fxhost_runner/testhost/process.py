"""A child as its host sees it: three pipes, and a way to end it."""

import codecs
import os
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO, Any

from fxhost_core.runs import Fault, Output
from fxhost_runner.testhost import system
from fxhost_runner.testhost.messages import MARKER, Exited, Nudge, Ready, receive, send
from fxhost_transport import PROTOCOL
from fxhost_transport.system import DETACHED

Listener = Callable[[Any], None]
_MODULE = "fxhost_runner.testhost.child"


class Child:
    """One process. What it says and prints waits to be heard, and `Exited` comes last."""

    def __init__(
        self,
        commands: IO[bytes],
        reports: IO[bytes],
        printed: IO[bytes],
        process: "subprocess.Popen[bytes] | None" = None,
        *,
        reaped: bool = True,
    ) -> None:
        self.commands, self._reports, self._printed = commands, reports, printed
        self.started_early = self.is_gone = False
        self._process, self._reaped = process, reaped
        self._pid: int | None = None
        """Of the generation, once it is ready."""
        self._early_nudges: list[Nudge] = []
        self._unheard: SimpleQueue[Any] = SimpleQueue()
        self._listener: Listener | None = None
        self._sending, self._state = threading.Lock(), threading.RLock()
        threading.Thread(target=self._follow, daemon=True).start()

    @classmethod
    def spawn(
        cls,
        python: Sequence[str],
        root: Path,
        environment: Mapping[str, str],
        *,
        reaped: bool,
        socket: bool = False,
    ) -> "Child":
        """Start a new interpreter. If `reaped`, it runs its job in a fork, under a reaper."""
        if socket:
            from socket import socketpair

            theirs, ours = (end.detach() for end in socketpair())
        else:
            theirs, ours = os.pipe()
        commands = open(ours, "wb")  # noqa: SIM115
        try:
            process = subprocess.Popen(
                [*python, "-m", _MODULE, "reaped" if reaped else "alone"],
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
        return cls(commands, process.stdout, process.stderr, process, reaped=reaped)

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

    @property
    def died_waiting(self) -> bool:
        """Whether it was started ahead of time, and ended before it could begin its job."""
        return self.started_early and self.is_gone and self._pid is None

    def listen(self, listener: Listener) -> None:
        """Pass on all that it has said and will say, from other threads."""
        with self._state:
            while not self._unheard.empty():
                listener(self._unheard.get())
            self._listener = listener

    def hear(self, deadline: float) -> Any:
        """Return its next message, or None if there is none by that monotonic time."""
        with suppress(Empty):
            if (left := deadline - time.monotonic()) > 0:
                return self._unheard.get(timeout=left)
        return None

    def ask(self, question: object, timeout: float) -> Any:
        """Return its answer, which is `Exited` or None if it ends or takes too long."""
        self.send(question)
        deadline = time.monotonic() + (0 if self.is_gone else timeout)
        while isinstance(answer := self.hear(deadline), Output):
            pass
        return answer

    def send(self, message: object) -> None:
        with self._sending, suppress(OSError, ValueError):  # Its exit is reported in its own time.
            send(self.commands, message)

    def nudge(self, how: Nudge) -> None:
        with self._state:
            if self._pid is None:
                self._early_nudges.append(how)
            elif not self._reaped:
                self.send(how)
            elif not self.is_gone:
                system.nudge(self._pid, how)

    def kill(self, *, sparing_forks: bool = False) -> None:
        """End the process and all that it has started, but for any forks that are to be spared."""
        if self._process and self._process.poll() is None and not (self._reaped and self._pid):
            kill = system.kill_group if sparing_forks else system.kill_family
            kill(self._process.pid)
        with suppress(OSError):
            self.commands.close()

    def _tell(self, message: object) -> None:
        with self._state:
            listener = self._listener
            if listener is None:
                self._unheard.put(message)
        if listener:
            listener(message)

    def _follow(self) -> None:
        printing = threading.Thread(target=self._relay_printed, daemon=True)
        printing.start()
        if not self._reaped:
            threading.Thread(target=self._sweep_on_exit, daemon=True).start()
        with self._reports:
            ended = self._relay_reports() if self._speaks_our_protocol() else None
        if ended is None and self._pid:  # No reaper has seen to what it started.
            system.kill_family(self._pid)
        self.is_gone = True
        with suppress(OSError):
            self.commands.close()
        status = self._process.wait() if self._process else None
        printing.join(2)  # Something that got away may hold the pipe open.
        self._tell(ended or Exited(status))

    def _speaks_our_protocol(self) -> bool:
        for line in self._reports:
            noise, marker, protocol = line.partition(MARKER)
            if noise:
                self._tell(Output(noise.decode(errors="replace")))
            if marker and int(protocol) == PROTOCOL:
                return True
            if marker:
                from fxhost_transport.locator import ProtocolError

                error = ProtocolError("the tests' interpreter")
                self._tell(Fault(str(error), error.exit_code))
                break
        return False

    def _relay_reports(self) -> Exited | None:
        while True:
            try:
                message = receive(self._reports)
            except Exception:  # A process that is killed mid-message leaves anything at all.
                return None
            if message is None or isinstance(message, Exited):
                return message
            if isinstance(message, Ready):
                with self._state:
                    self._pid = message.pid
                    for how in self._early_nudges:
                        self.nudge(how)
            else:
                self._tell(message)

    def _relay_printed(self) -> None:
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        with self._printed:
            while data := os.read(self._printed.fileno(), 1 << 16):
                self._tell(Output(decoder.decode(data)))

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
