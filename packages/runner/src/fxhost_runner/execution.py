"""Listing and running tests, each in a process other than the runner's."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any

from fxhost_core.config import Config
from fxhost_core.errors import ConfigError, EngineError, ExitCode, FxhostError
from fxhost_core.runs import Event, Fault, Output, RunRequest, Selected, Selection

if TYPE_CHECKING:
    from fxhost_transport.client import Client

_HOST = "fxhost_runner.testhost"
_ATTEMPTS = 3
"""A host can leave between its welcome and the run, as when another runner replaces it."""


class Cancellation:
    """A request to end a run early. Any thread or signal handler may make it."""

    def __init__(self) -> None:
        self.requested = False
        self._news: SimpleQueue[bool | None] = SimpleQueue()  # Its `put` is safe in a handler.

    def request(self) -> None:
        """Interrupt the running tests, and let their teardowns run."""
        self.requested = True
        self._news.put(False)

    def force(self) -> None:
        """Kill the tests now."""
        self.requested = True
        self._news.put(True)

    @contextmanager
    def _passed_to(self, cancel: Callable[[bool], None]) -> Iterator[None]:
        def forward() -> None:
            while (force := self._news.get()) is not None:
                cancel(force)

        threading.Thread(target=forward, daemon=True).start()
        try:
            yield
        finally:
            self._news.put(None)


def discover(
    config: Config, selection: Selection, cancellation: Cancellation | None = None
) -> Selected:
    """List tests in a throwaway child, whose printing goes to our standard error."""
    from fxhost_runner.testhost import system
    from fxhost_runner.testhost.messages import Exited, Job
    from fxhost_runner.testhost.process import Child, describe_exit

    python, environment = _python(config), _environment()
    reaped = config.test_host.fork and system.CAN_FORK
    child = Child.spawn(python, config.root, environment, reaped=reaped)
    child.send(Job(RunRequest(config, selection), environment, listing=True))
    budget = config.test_host.launch_timeout
    deadline, printed = time.monotonic() + budget, ""
    outcome: Selected | Fault | None = None
    try:
        with (cancellation or Cancellation())._passed_to(lambda force: child.kill()):
            while not isinstance(message := child.hear(deadline), Exited | None):
                if isinstance(message, Output):
                    sys.stderr.write(printed := message.text)
                elif isinstance(message, Selected | Fault) and not isinstance(outcome, Fault):
                    outcome = message
    finally:
        if not child.is_gone:
            child.kill()
            while not isinstance(child.hear(time.monotonic() + budget), Exited | None):
                pass
    if isinstance(outcome, Selected):
        return outcome
    if outcome:
        error = FxhostError(outcome.message)
        error.exit_code = outcome.exit_code
        raise error
    _check_installed(python, printed)
    if message is None:
        raise EngineError(f"Collecting tests took more than {budget:g}s (launch_timeout).")
    raise EngineError(
        f"The tests' process {describe_exit(message.status)} while it collected tests."
    )


def run(
    request: RunRequest, cancellation: Cancellation, *, interactive: bool = False
) -> Iterator[Event]:
    """Run tests in the project's test host, which is launched if need be, and yield what happens.

    `interactive` says that a debugger's prompt may read our standard input.
    """
    from fxhost_transport import locator
    from fxhost_transport.records import Order

    config, accepted = request.config, False
    for attempts_left in reversed(range(_ATTEMPTS)):
        try:
            python = _python(config)
            hello = locator.greeting(config, python, _environment())
            order = Order(os.urandom(8).hex(), request, hello.environment, interactive)
            with locator.host(_HOST, config, python, hello, lambda: cancellation.requested) as host:
                if host and not cancellation.requested:
                    with closing(host.run(order)) as progress:
                        accepted = next(progress, None) is not None
                        yield from _follow(host, order.run_id, progress, cancellation)
            return
        except FxhostError as error:
            if accepted or not attempts_left or error.exit_code != ExitCode.HOST_CRASHED:
                _check_installed([config.test_host.python or sys.executable], str(error))
                yield Fault(str(error), error.exit_code)
                return


def stop_host(config: Config) -> bool:
    """Stop this project's test host and wait until it is gone. Return whether there was one."""
    import psutil

    from fxhost_transport import endpoint
    from fxhost_transport.client import Client

    if (found := endpoint.find(config.root)) is None:
        return False
    try:
        host = psutil.Process(found.pid)
        Client(found).stop()
    except (FxhostError, psutil.Error):
        return False
    else:
        with suppress(psutil.Error):
            for _ in range(1000):  # `wait` alone would never see the end of an unreaped orphan.
                with suppress(psutil.TimeoutExpired):
                    host.wait(0.01)
                if host.status() == psutil.STATUS_ZOMBIE:
                    break
        return True
    finally:
        endpoint.withdraw(config.root, found)
        found.remove_socket()


def describe_host(config: Config) -> list[tuple[str, str]]:
    """Return what `--info` shows of the test host. It launches none."""
    from fxhost_transport import PROTOCOL, endpoint, locator
    from fxhost_transport.records import Greeting

    if found := endpoint.find(config.root):
        with suppress(FxhostError):
            return list(locator.greet(found, Greeting(PROTOCOL))[1].description)
    return [("State", "not running")]


def _follow(
    host: "Client", run_id: str, progress: Iterator[Any], cancellation: Cancellation
) -> Iterator[Event]:
    from fxhost_transport.records import AwaitingInput, Cancel, Reply

    def answer_prompt() -> None:
        # The raw stream has no lock, which this thread would hold as Python exits.
        line = sys.stdin.buffer.raw.readline()  # type: ignore[union-attr]
        host.tell(Reply(run_id, line.decode(sys.stdin.encoding, "replace")))

    with cancellation._passed_to(lambda force: host.tell(Cancel(run_id, force))):
        for batch in progress:
            for event in batch.events:
                if isinstance(event, AwaitingInput):
                    threading.Thread(target=answer_prompt, daemon=True).start()
                else:
                    yield event


def _python(config: Config) -> list[str]:
    """Return the command for the tests' interpreter. `-P` keeps the project from shadowing us."""
    if (name := config.test_host.python) is None:
        flags = ["-O"] * sys.flags.optimize + ["-b"] * sys.flags.bytes_warning
        flags += ["-B"] * sys.flags.dont_write_bytecode + ["-s"] * sys.flags.no_user_site
        flags += [f"-W{option}" for option in sys.warnoptions]
        flags += [f"-X{key}" for key in ("dev", "utf8") if key in sys._xoptions]
        return [sys.executable, *flags, "-P"]
    from shutil import which

    if (python := which(name)) is None:
        raise ConfigError(
            f"{config.file}: test_host.python is {name}, but there is no such program."
        )
    return [os.path.abspath(python), "-P"]


def _environment() -> dict[str, str]:
    environment = dict(os.environ)
    if path := environment.get("PYTHONPATH"):  # Our children start in other folders.
        environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, path.split(os.pathsep)))
    return environment


def _check_installed(python: list[str], printed: str) -> None:
    if "No module named 'fxhost_runner'" in printed or "Unknown option: -P" in printed:
        raise ConfigError(
            f"{python[0]} cannot run tests: it needs Python 3.11 or newer, with fxhost installed. "
            "Install it there, or change test_host.python in testconfig.toml."
        )
