"""Where generations come from: a standby, a fork of the warm parent, or a new interpreter."""

import os
import threading
from contextlib import suppress
from pathlib import Path

from fxhost_core.config import Config
from fxhost_runner.testhost import system
from fxhost_runner.testhost.freshness import Stamp, changed_paths, discard_bytecode
from fxhost_runner.testhost.messages import Fork, Imports, LoadEngine, Preload, Preloaded, Rejected
from fxhost_runner.testhost.process import Child
from fxhost_transport.launch import HostOptions


class Pool:
    """Learns from each run what to preload, and does so between runs. No run waits for that."""

    def __init__(self, options: HostOptions) -> None:
        self.preloaded = Preloaded(0, {}, frozenset())
        self.excluded: dict[str, str] = {}
        """Why each of these modules is never preloaded."""
        self._python = options.python
        self._config = Config(Path(options.root), testing_framework=options.testing_framework)
        self._reaped = options.fork and system.CAN_FORK
        # Forks share their parent's hash seed.
        self._forks = self._reaped and os.environ.get("PYTHONHASHSEED") != "random"
        self._imports: Imports = {}
        self._inside_cycles: frozenset[str] = frozenset()
        self._stamps: dict[str, Stamp] = {}
        self._verified = self._stamps
        self._parent: Child | None = None
        self._parent_has: Preload | None = None
        """What the parent has carried out. While it is at work, nothing."""
        self._standby: Child | None = self._spawn()
        self._closed = False
        self._lock = threading.Lock()
        """For the parent and the standby. It is never held during preloading."""
        self._refills: list[threading.Thread] = []
        self._refilling = threading.Lock()

    def is_warming(self) -> bool:
        return bool(self._refills)

    def changed_paths(self) -> list[str]:
        """Return the files that have changed since they went into a process here."""
        stamps = self._stamps
        if not (changed := changed_paths(stamps)):
            self._verified = stamps
        for path in changed:
            discard_bytecode(path)
        return changed

    def take(self, *, cold: bool = False) -> Child:
        """Return a generation that awaits its job: the warmest that can be had at once."""
        child = None
        with self._lock:
            # What was still being preloaded when the runner said hello is unchecked.
            if not cold and (self._verified is self._stamps or not self.changed_paths()):
                child, self._standby = self._standby or self._from_parent(), None
        if child is None:
            return self._spawn()
        child.started_early = True
        return child

    def learn(self, imports: Imports) -> None:
        self._imports = self._imports | {n: c for n, c in imports.items() if n not in self._imports}

    def exclude(self, module: str, reason: str) -> None:
        self.excluded = self.excluded | {module: reason}

    def refill(self, timeout: float) -> None:
        """Get ready for the next run, in the background."""
        self._refills.append(thread := threading.Thread(target=self._refill, args=(timeout,)))
        thread.daemon = True
        thread.start()

    def has_parent(self) -> bool:
        return self._parent is not None

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._discard()

    def _refill(self, timeout: float) -> None:
        try:
            # `OSError` means that the project's folder or the interpreter is gone.
            with self._refilling, suppress(OSError):
                while (work := self._next_preload()) and self._preload(*work, timeout):
                    pass
        finally:
            self._refills.remove(threading.current_thread())

    def _next_preload(self) -> tuple[Child, Preload] | None:
        """See to a standby, and return what is still to be preloaded, and by whom."""
        with self._lock:
            wanted = Preload(self._imports, frozenset(self.excluded), self._inside_cycles)
            has = self._parent_has
            if self._closed:
                return None
            if (
                not (self._parent and has)
                or self._parent.is_gone
                or has.excluded != wanted.excluded
            ):
                self._discard()
            elif self._forks:  # A run that comes meanwhile gets what there is already.
                self._standby = self._standby or self._from_parent()
            if self._parent_has == wanted:
                return None
            self._parent, self._parent_has = self._parent or self._spawn(socket=self._forks), None
            return self._parent, wanted

    def _preload(self, parent: Child, wanted: Preload, timeout: float) -> bool:
        """Have the parent preload, and say whether there is any use in going on."""
        answer = parent.ask(wanted, timeout)
        with self._lock:
            if isinstance(answer, Preloaded):
                self._discard_standby()
                self._parent_has, self.preloaded = wanted, answer
                self._stamps = {**answer.stamps, **self._stamps}
                return True
            self._discard()
        if isinstance(answer, Rejected):
            self.excluded = self.excluded | answer.excluded
            self._inside_cycles |= answer.inside_cycles
            return True
        # It crashed or hung, on what we cannot tell: keep only the engine warm.
        self.excluded = dict.fromkeys(wanted.imports, "preloading failed") | self.excluded
        return not wanted.excluded.issuperset(wanted.imports)

    def _from_parent(self) -> Child | None:
        """Return a fork of the warm parent or, where there is no fork, the parent itself."""
        if not ((parent := self._parent) and self._parent_has):
            return None
        if self._forks:
            return Child.fork(parent) if isinstance(parent.ask(Fork(), 10), Fork) else None
        self._parent = self._parent_has = None
        return parent

    def _spawn(self, *, socket: bool = False) -> Child:
        root = self._config.root
        child = Child.spawn(self._python, root, os.environ, reaped=self._reaped, socket=socket)
        child.send(LoadEngine(self._config))
        return child

    def _discard(self) -> None:
        self._discard_standby()
        if self._parent:
            self._parent.kill(sparing_forks=self._forks)
        self._parent = self._parent_has = None
        self.preloaded = self.preloaded._replace(modules=0)

    def _discard_standby(self) -> None:
        if self._standby:
            self._standby.kill()
        self._standby = None
