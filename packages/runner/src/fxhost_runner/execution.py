"""Listing and running tests, each in a process other than the runner's."""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from typing import IO, Any

from fxhost_core.config import Config
from fxhost_core.errors import ExitCode, FxhostError
from fxhost_core.results import Result
from fxhost_core.runs import Event, Fault, Output, RunRequest, Selected, Selection, Started, Stopped
from fxhost_core.tree import Leaf, Tree


class Cancellation:
    """A request to end a run early. Any thread or signal handler may make it."""

    def __init__(self) -> None:
        self.requested = False
        self._child: subprocess.Popen[bytes] | None = None

    def request(self) -> None:
        """Interrupt the running test, and let the teardowns run."""
        self.requested = True
        if self._child:
            self._child.send_signal(signal.SIGINT)

    def force(self) -> None:
        """Kill the tests now."""
        self.requested = True
        if self._child:
            self._child.kill()


def discover(config: Config, selection: Selection) -> Selected:
    """List tests in a throwaway child."""
    for event in _ask(RunRequest(config, selection), Cancellation(), listing=True):
        if isinstance(event, Selected):
            return event
        if isinstance(event, Fault):
            error = FxhostError(event.message)
            error.exit_code = event.exit_code
            raise error
    raise FxhostError("The listing gave no tree.")


def run(
    request: RunRequest, cancellation: Cancellation, *, interactive: bool = False
) -> Iterator[Event]:
    """Run tests and yield what happens."""
    return _ask(request, cancellation, listing=False)


def stop_host(config: Config) -> bool:
    """Stop this project's test host, and return whether there was one."""
    return False


def describe_host(config: Config) -> list[tuple[str, str]]:
    """Return what `--info` shows of the test host."""
    return [("State", "not running")]


def _ask(request: RunRequest, cancellation: Cancellation, *, listing: bool) -> Iterator[Event]:
    command = [request.config.test_host.python or sys.executable, "-P", "-m", __name__]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
    ) as child:
        assert child.stdin and child.stdout
        cancellation._child = child
        pickle.dump((request, listing), child.stdin)
        child.stdin.close()
        while child.stdout.peek(1):  # type: ignore[attr-defined]
            yield pickle.load(child.stdout)
    if child.returncode and not cancellation.requested:
        yield Fault(f"The tests' process exited with {child.returncode}.", ExitCode.HOST_CRASHED)


class _Run:
    interactive = False

    def __init__(self, request: RunRequest, events: IO[bytes]) -> None:
        self._request, self._events, self._failures = request, events, 0
        self.stopping = False

    def send(self, event: Any) -> None:
        pickle.dump(event, self._events)
        self._events.flush()

    def select(self, tree: Tree) -> Sequence[Leaf]:
        from fxhost_core.selection import select

        selected = select(tree, self._request.selection)
        self.send(selected)
        return selected.tree.leaves

    def start(self, uid: str) -> None:
        self.send(Started(uid))

    def finish(self, result: Result) -> None:
        self.send(result)
        self._failures += result.outcome.is_failure
        if self._failures == self._request.max_failures and not self.stopping:
            self.stopping = True
            self.stop("The maximum number of failed tests was reached.")

    def write(self, text: str) -> None:
        self.send(Output(text))

    def fail(self, message: str) -> None:
        self.send(Fault(message))

    def stop(self, reason: str) -> None:
        self.send(Stopped(reason))


if __name__ == "__main__":
    from fxhost_core.plugins import Plugins

    _request, _listing = pickle.load(sys.stdin.buffer)
    _run = _Run(_request, os.fdopen(os.dup(1), "wb"))
    os.dup2(2, 1)
    sys.path.insert(0, str(_request.config.root))
    try:
        _plugins = Plugins()
        _provider = _plugins.load_provider(_request.config)
        _suite = _plugins.prepare(_request.config, _request.selection)
        if _listing:
            _run.select(_provider.discover(_suite))
        else:
            _provider.run(_suite, _run)
    except FxhostError as _error:
        _run.send(Fault(str(_error), _error.exit_code))
