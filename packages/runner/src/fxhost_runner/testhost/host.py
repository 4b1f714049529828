"""The test host's service: who may use it, for how long it stays, and the runs that it has."""

import os
import platform
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from fxhost_core import __version__
from fxhost_core.config import HostConfig
from fxhost_runner.testhost import freshness
from fxhost_runner.testhost.messages import SHELL_VARIABLES
from fxhost_runner.testhost.pool import Pool
from fxhost_runner.testhost.supervisor import Supervisor
from fxhost_transport import PROTOCOL, endpoint
from fxhost_transport.launch import READY, HostOptions
from fxhost_transport.records import Cancel, Greeting, Order, Progress, Reply, Welcome
from fxhost_transport.server import Server

_INCIDENTAL = ("COLUMNS", "LINES", "PWD", "WINDOWID")
_INCIDENTAL_PREFIXES = (
    "ITERM_",
    "KITTY_",
    "SSH_",
    "TERM_",
    "TMUX",
    "VSCODE_",
    "WT_",
    "XDG_SESSION",
)
"""These differ between two terminals, and count only if a preloaded module reads them."""


class Host:
    """Serves one project. Runs are independent of each other, so none has to wait its turn."""

    def __init__(self, options: HostOptions, pool: Pool, started: int) -> None:
        self._options, self._pool = options, pool
        self._root = Path(options.root)
        self._runs: dict[str, Supervisor] = {}
        self._served = 0
        self._budgets = HostConfig()
        self._idle_since = time.monotonic()
        self._held, self._stopping = True, False
        self._wake = threading.Event()
        self._stamps = freshness.stamp(freshness.interpreter_sources(), started)
        self._environment: dict[str, str] | None = None
        self._server = Server(self)

    def serve(self) -> None:
        """Tell the launcher where we listen, and stay until there is no reason to."""
        here = self._server.endpoint
        try:
            if self._options.resident:
                endpoint.publish(self._root, here)
            print(f"{READY}{here}", flush=True)
            with open(os.devnull, "wb") as nothing:
                os.dup2(nothing.fileno(), 1)
                os.dup2(nothing.fileno(), 2)
            threading.Thread(target=self._await_release, daemon=True).start()
            while self._runs or self._is_wanted():
                self._wake.wait(0.5)
                self._wake.clear()
        finally:
            endpoint.withdraw(self._root, here)
            self._server.close()
            self._pool.close()

    def hello(self, greeting: Greeting) -> Welcome:
        if greeting.origin:  # Only a runner that means to run says how it would start a host.
            self._idle_since = time.monotonic()
            return Welcome(PROTOCOL, self._staleness(greeting))
        return Welcome(PROTOCOL, description=tuple(self._describe()))

    def run(self, order: Order, on_end: Callable[[Callable[[], None]], bool]) -> Iterator[Progress]:
        self._budgets = order.request.config.test_host
        supervisor = self._runs[order.run_id] = Supervisor(order, self._pool)
        self._served += 1
        progress = supervisor.progress()
        has_next_run = self._options.resident or self._served > 1

        def drain() -> None:
            try:
                for _ in progress:
                    pass
            finally:
                if has_next_run:
                    self._pool.refill(self._budgets.launch_timeout)
                self._idle_since = time.monotonic()
                del self._runs[order.run_id]
                self._wake.set()

        try:
            supervisor.start()
            has_idle_core = order.request.workers < (os.cpu_count() or 1)
            if has_next_run and has_idle_core and not self._pool.has_parent():
                self._pool.refill(self._budgets.launch_timeout)  # So the next is never quite cold.
            if not on_end(supervisor.lose_runner):
                supervisor.lose_runner()
            yield Progress()
            for batch in progress:  # noqa: UP028 - Closing the stream must not close the run.
                yield batch
        except GeneratorExit:
            supervisor.lose_runner()
            threading.Thread(target=drain, daemon=True).start()
            raise
        except BaseException:
            supervisor.abort()
            drain()
            raise
        drain()

    def cancel(self, cancel: Cancel) -> None:
        if supervisor := self._runs.get(cancel.run_id):
            supervisor.post(cancel)

    def reply(self, reply: Reply) -> None:
        if supervisor := self._runs.get(reply.run_id):
            supervisor.post(reply)

    def stop(self) -> None:
        self._stopping = True
        for supervisor in list(self._runs.values()):
            supervisor.abort()
        self._wake.set()

    def _await_release(self) -> None:
        while os.read(0, 1):
            pass
        self._held = False
        self._wake.set()

    def _is_wanted(self) -> bool:
        if self._stopping or self._held:
            return not self._stopping
        return (
            self._served > 0  # Otherwise its launcher died while it waited.
            and time.monotonic() - self._idle_since < self._budgets.idle_timeout
            and endpoint.find(self._root) == self._server.endpoint
            and self._root.is_dir()
        )

    def _staleness(self, greeting: Greeting) -> str | None:
        for name, value in greeting.origin.items():
            if self._options.origin.get(name) != value:
                return f"{name} changed"
        # The first greeting is the launcher's. Our own environment has what Python added to it.
        theirs = dict(greeting.environment)
        ours = self._environment = self._environment or theirs
        for name in sorted({*ours, *theirs}.difference(SHELL_VARIABLES)):
            incidental = name in _INCIDENTAL or name.startswith(_INCIDENTAL_PREFIXES)
            matters = not incidental or name in self._pool.preloaded.variables
            if matters and ours.get(name) != theirs.get(name):
                return f"the environment variable {name} changed"
        changed = self._pool.changed_paths() + freshness.changed_paths(self._stamps)
        return f"{max(changed, key=len)} changed" if changed else None

    def _describe(self) -> Iterator[tuple[str, str]]:
        pool = self._pool
        yield "State", "busy" if self._runs else "warming" if pool.is_warming() else "idle"
        yield "Process", str(os.getpid())
        yield "Version", f"fxhost {__version__}, Python {platform.python_version()}"
        yield "Interpreter", sys.executable
        yield "Endpoint", self._server.endpoint.address
        yield "Runs", str(self._served)
        yield "Preloaded", f"{pool.preloaded.modules} modules"
        for module, reason in list(pool.excluded.items())[:20]:
            yield "Not preloaded", f"{module}: {reason}"
        yield "Last replaced", self._options.replaces or "never"
