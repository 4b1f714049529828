"""A generation: the process that imports the project, and runs or lists its tests once."""

import faulthandler
import io
import os
import signal
import sys
import threading
from collections.abc import Sequence
from queue import SimpleQueue
from typing import Any, NoReturn

from fxhost_core.config import Config
from fxhost_core.errors import ConfigError, FxhostError
from fxhost_core.plugins import Plugins
from fxhost_core.provider import Provider
from fxhost_core.results import Result
from fxhost_core.runs import AwaitingDebugger, Fault, Output, Started, Stopped
from fxhost_core.selection import select
from fxhost_core.tree import Leaf, Tree
from fxhost_runner.clipping import clip
from fxhost_runner.exiting import wind_up
from fxhost_runner.testhost import system
from fxhost_runner.testhost.child.link import Link
from fxhost_runner.testhost.messages import Finished, Indivisible, Job, Mismatch, Nudge, Ready
from fxhost_runner.testhost.preloading.finder import PreloadedFinder
from fxhost_transport.records import AwaitingInput

LONGEST_TEXT = 1_000_000
"""Characters kept of each text in a result: the start and the end."""


class Engine:
    """The plugins and the provider, which can be loaded before there is a job."""

    plugins: Plugins
    provider: Provider

    def load(self, config: Config) -> None:
        if not hasattr(self, "provider"):
            self.plugins = Plugins()
            self.provider = self.plugins.load_provider(config)


class Generation:
    """The `Run` that a provider reports to."""

    def __init__(self, job: Job, link: Link, *, reaped: bool) -> None:
        self.stopping = False
        self.interactive = job.interactive
        self._job, self._link, self._reaped = job, link, reaped
        self._failures = 0
        self._sending = self._interrupted = self._interrupt_is_due = False
        self._answers: SimpleQueue[object] = SimpleQueue()

    def carry_out(self, engine: Engine, finder: PreloadedFinder) -> NoReturn:
        request = self._job.request
        try:
            self._take_nudges()
            self._take_surroundings()
            engine.load(request.config)
            finder.serve(self._give_up)
            if request.debug_port is not None:
                self._await_debugger(request.debug_port)
            suite = engine.plugins.prepare(request.config, request.selection)
            if self._job.listing:
                self.select(engine.provider.discover(suite))
            else:
                engine.provider.run(suite, self)
        except FxhostError as error:
            self._send(Fault(str(error), error.exit_code))
        except BaseException as error:
            if not (self.stopping and isinstance(error, KeyboardInterrupt)):
                from traceback import format_exc

                self.fail(f"The {request.config.testing_framework} engine failed.\n{format_exc()}")
        self._interrupted = True
        imports = finder.log.imports()
        wind_up()
        self._send(Finished(imports))
        self._link.exit(reaped=self._reaped)

    def select(self, tree: Tree) -> Sequence[Leaf]:
        request = self._job.request
        if tree.indivisible and request.workers > 1:
            self._give_up(Indivisible(tree.indivisible))
        selected = select(tree, request.selection)
        leaves: Sequence[Leaf] = selected.tree.leaves
        if self._job.partial:
            mine = self.ask(selected) or ()
            leaves = [leaf for leaf in leaves if leaf.uid in mine]
        else:
            self._send(selected)
        first = set(request.first)
        return sorted(leaves, key=lambda leaf: leaf.uid not in first)

    def start(self, uid: str) -> None:
        self._send(Started(uid))

    def finish(self, result: Result) -> None:
        fields = (clip(it, LONGEST_TEXT) if type(it) is str else it for it in result)
        self._send(Result._make(fields))
        self._failures += result.outcome.is_failure
        if self._failures == self._job.request.max_failures:
            self.stopping = True  # The host counts too, but its word would come a leaf late.

    def write(self, text: str) -> None:
        self._send(Output(text))

    def fail(self, message: str) -> None:
        self._send(Fault(message))

    def stop(self, reason: str) -> None:
        self._send(Stopped(reason))

    def ask(self, question: object) -> Any:
        self._send(question)
        return self._link.receive() if self._reaped else self._answers.get()

    def _send(self, message: object) -> None:
        self._sending = True  # Half a message would garble all that follow it.
        try:
            self._link.send(message)
        finally:
            self._sending = False
        if self._interrupt_is_due:
            self._interrupt_is_due = False
            raise KeyboardInterrupt

    def _take_surroundings(self) -> None:
        for name in os.environ.keys() - self._job.environment.keys():
            del os.environ[name]
        os.environ.update(self._job.environment)
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors=stream.errors, line_buffering=True)
        if self.interactive:
            sys.stdin = io.TextIOWrapper(io.BufferedReader(_Keyboard(self)), "utf-8")

    def _take_nudges(self) -> None:
        if self._reaped:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            system.on_nudge(self._on_nudge, self._link.printed)
        else:
            signal.signal(signal.SIGINT, lambda *_: self._on_nudge(Nudge.INTERRUPT))
            threading.Thread(target=self._listen, name="fxhost", daemon=True).start()
        self._send(Ready(os.getpid()))

    def _on_nudge(self, how: Nudge) -> None:
        self.stopping = True
        if how is not Nudge.STOP and not self._interrupted:
            self._interrupted = True  # A second interrupt would break the teardowns.
            if not self._sending:
                raise KeyboardInterrupt
            self._interrupt_is_due = True

    def _listen(self) -> None:
        while (message := self._link.receive()) is not None:
            if not isinstance(message, Nudge):
                self._answers.put(message)
                continue
            self.stopping = True
            if message is Nudge.OVERRUN:
                faulthandler.dump_traceback(self._link.printed)
            if message is not Nudge.STOP:
                system.interrupt_main_thread()
        system.kill_family(os.getpid())
        system.exit_now(1)

    def _give_up(self, why: Mismatch | Indivisible) -> NoReturn:
        """Tear down, for the host to start again in another way."""
        self._send(why)
        self.stopping = True
        if threading.current_thread() is threading.main_thread():
            self._interrupted = True
        raise KeyboardInterrupt

    def _await_debugger(self, port: int) -> None:
        os.environ.setdefault("PYDEVD_DISABLE_FILE_VALIDATION", "1")
        try:
            import debugpy
        except ImportError:
            raise ConfigError(
                f"Debugging needs debugpy. Run: {sys.executable} -m pip install debugpy"
            ) from None
        try:
            _, port = debugpy.listen(("127.0.0.1", port))
        except RuntimeError as error:
            raise ConfigError(
                f"debugpy cannot listen on port {port}: {error}. Choose another with --debug PORT."
            ) from None
        self._send(AwaitingDebugger(port))
        debugpy.wait_for_client()


class _Keyboard(io.RawIOBase):
    """The runner's terminal, a line at a time."""

    def __init__(self, generation: Generation) -> None:
        self._generation = generation
        self._typed = b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: bytearray) -> int:  # type: ignore[override]
        typed = self._typed or (self._generation.ask(AwaitingInput()) or "").encode()
        size = min(len(typed), len(buffer))
        buffer[:size], self._typed = typed[:size], typed[size:]
        return size
