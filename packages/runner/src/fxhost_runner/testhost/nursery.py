"""Where generations come from: a standby, a fork of the warm parent, or a new interpreter."""

import os
import threading
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from fxhost_core.config import Config
from fxhost_core.runs import Output
from fxhost_runner.testhost import system
from fxhost_runner.testhost.freshness import Stamp, changed_paths, discard_bytecode
from fxhost_runner.testhost.messages import Fork, Lesson, Prepare, Spoiled, Unfit, Warm, Warmed
from fxhost_runner.testhost.process import Child, Listener
from fxhost_transport.launch import Charter


class _Parent:
    """A child that preloads. Without fork, it then becomes a generation itself."""

    def __init__(self, child: Child) -> None:
        self.child = child
        self.heir: Listener | None = None
        self.gone = False
        self._answers: SimpleQueue[Any] = SimpleQueue()
        child.listen(self._hear)

    def ask(self, message: object, timeout: float) -> Any:
        self.child.send(message)
        try:
            return None if self.gone else self._answers.get(timeout=timeout)
        except Empty:
            return None

    def _hear(self, message: Any) -> None:
        if self.heir:
            self.heir(message)
        elif not isinstance(message, Output):
            self.gone = not isinstance(message, Warmed | Fork)
            self._answers.put(message)


class Nursery:
    """Learns from each run what to preload, and does so between runs."""

    def __init__(self, charter: Charter) -> None:
        self.variables: frozenset[str] = frozenset()
        """Those that preloaded modules read."""
        self.preloaded = 0
        self.banned: dict[str, str] = {}
        """Why each of these modules is never preloaded."""
        self._charter = charter
        self._stamps: dict[str, Stamp] = {}
        self._verified = self._stamps
        self._kept = charter.fork and system.CAN_FORK
        # Forks share their parent's hash seed.
        self._forks = self._kept and os.environ.get("PYTHONHASHSEED") != "random"
        self._config = Config(Path(charter.root), testing_framework=charter.testing_framework)
        self._lesson: Lesson = {}
        self._inner: frozenset[str] = frozenset()
        self._taught: tuple[int, int] | None = None
        self._parent: _Parent | None = None
        self._closed = False
        self._lock = threading.Lock()
        self._standby: Child | None = self._spawn()

    def is_warming(self) -> bool:
        return self._lock.locked()

    def changed_paths(self) -> list[str]:
        """Return the files that have changed since they went into a process here."""
        stamps = self._stamps
        if not (changed := changed_paths(stamps)):
            self._verified = stamps
        for path in changed:
            discard_bytecode(path)
        return changed

    def take(self, listener: Listener, *, cold: bool = False) -> tuple[Child, bool]:
        """Return a generation that awaits its job, and whether it was started ahead of time."""
        child = None
        if not cold and self._lock.acquire(timeout=0.05):
            try:
                # What was still being preloaded when the runner said hello is unchecked.
                if self._verified is not self._stamps and self.changed_paths():
                    self._discard()
                child, self._standby = self._standby or self._fork(), None
                if not child and self._parent and not self._forks and not self._parent.gone:
                    parent, self._parent = self._parent, None
                    parent.heir = listener
                    return parent.child, True
            finally:
                self._lock.release()
        early = child is not None
        child = child or self._spawn()
        child.listen(listener)
        return child, early

    def learn(self, lesson: Lesson) -> None:
        self._lesson = self._lesson | {n: c for n, c in lesson.items() if n not in self._lesson}

    def ban(self, unfit: Unfit) -> None:
        self.banned = self.banned | {unfit.module: unfit.reason}

    def refill(self, timeout: float) -> None:
        """Get ready for the next run, in the background."""

        def work() -> None:
            try:
                self._warm(timeout)
                self._standby = self._standby or self._fork()
            except OSError:  # The project's folder or the interpreter is gone.
                self._discard()
            finally:
                self._lock.release()

        if self._lock.acquire(blocking=False):
            threading.Thread(target=work, daemon=True).start()

    def close(self) -> None:
        self._closed = True
        self._discard()

    def _warm(self, timeout: float) -> None:
        while not self._closed:
            lesson, banned = self._lesson, frozenset(self.banned)
            if self._parent and not self._parent.gone and self._taught:
                if self._taught == (len(lesson), len(banned)):
                    return
                self._discard(keep_parent=self._taught[1] == len(banned))
            else:
                self._discard()
            parent = self._parent = self._parent or _Parent(self._spawn(socket=self._forks))
            match parent.ask(Warm(lesson, banned, self._inner), timeout):
                case Warmed(modules, stamps, variables):
                    self._stamps = {**stamps, **self._stamps}
                    self.preloaded, self.variables = modules, variables
                    self._taught = len(lesson), len(banned)
                case Spoiled(unfit, inner):
                    self.banned = self.banned | unfit
                    self._inner |= inner
                case _:
                    # It crashed or hung, on what we cannot tell: keep only the engine warm.
                    self._discard()
                    if lesson.keys() <= banned:
                        return
                    self.banned = dict.fromkeys(lesson, "preloading failed") | self.banned
        self._discard()

    def _discard(self, *, keep_parent: bool = False) -> None:
        standby, self._standby = self._standby, None
        if standby:
            standby.listen(lambda message: None)
            standby.kill()
        if (parent := self._parent) and not keep_parent:
            self._parent, self.preloaded = None, 0
            parent.child.kill()

    def _fork(self) -> Child | None:
        parent = self._parent
        if parent and self._forks and isinstance(parent.ask(Fork(), 10), Fork):
            return Child.fork(parent.child)
        return None

    def _spawn(self, *, socket: bool = False) -> Child:
        python, root = self._charter.python, self._config.root
        child = Child.spawn(python, root, os.environ, kept=self._kept, socket=socket)
        child.send(Prepare(self._config))
        return child
