"""Finding a project's test host, or launching one."""

import atexit
import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from fxhost_core.config import Config
from fxhost_core.errors import ExitCode, FxhostError
from fxhost_transport import PROTOCOL, endpoint, system
from fxhost_transport.endpoint import Endpoint
from fxhost_transport.records import Greeting, Welcome

if TYPE_CHECKING:
    from fxhost_transport.client import Client
    from fxhost_transport.launch import Launch


class ProtocolError(FxhostError):
    """The host's interpreter has a version of fxhost that this one cannot talk to."""

    exit_code = ExitCode.INCOMPATIBLE_PROTOCOL

    def __init__(self, python: str) -> None:
        super().__init__(
            f"The fxhost that {python} has installed speaks another protocol than this one. "
            "Install the same version in both environments."
        )


_lock = threading.Lock()
_clients: dict[Endpoint, "Client"] = {}
_private: dict[os.PathLike[str], tuple[Endpoint, "Launch"]] = {}
"""The hosts that nobody else can find, and that end with this process, by project root."""


def greeting(config: Config, python: Sequence[str], environment: Mapping[str, str]) -> Greeting:
    origin = {
        "the project's folder": str(config.root),
        "the interpreter": " ".join(python),
        "testing_framework": config.testing_framework,
        "[test_host] fork": str(config.test_host.fork),
        "the umask or a resource limit": system.limits(),
        "the date": time.strftime("%Y-%m-%d"),  # Packages keep it, some of them from C.
    }
    return Greeting(PROTOCOL, origin, tuple(environment.items()))


def greet(found: Endpoint, hello: Greeting) -> tuple["Client", Welcome]:
    """Say hello on the channel that this process keeps for a host, or raise `HostLostError`."""
    from fxhost_transport.client import Client

    client = _clients.get(found) or Client(found)
    _clients.clear()
    _clients[found] = client
    return client, client.hello(hello)


@contextmanager
def host(
    module: str,
    config: Config,
    python: Sequence[str],
    hello: Greeting,
    canceled: Callable[[], bool],
) -> Iterator["Client | None"]:
    """Hold a host that is fit for a run, or none if the launch was canceled.

    A new host is `python -m module`. It is stopped again if the run is canceled.
    """
    with _lock:
        client, replaces = _reuse(config, hello)
        if client is None:
            client, launch = _launch(module, config, python, hello, replaces, canceled)
        else:
            launch = None
    try:
        yield client
    finally:
        if client and launch:
            with _lock:
                if canceled():
                    _dismiss(config, client.endpoint)
                    launch.release()
                    launch.wait()
                elif config.root not in _private:
                    launch.release()


def _is_resident(hello: Greeting) -> bool:
    return dict(hello.environment).get("CI", "").lower() in ("", "0", "false")


def _reuse(config: Config, hello: Greeting) -> tuple["Client | None", str | None]:
    """Return the running host if it will do, and otherwise why it will not."""
    if config.root in _private:
        found = _private[config.root][0]
    elif _is_resident(hello) and (published := endpoint.find(config.root)):
        found = published
    else:
        return None, None
    reason: str | None = "a new host was asked for"
    if not config.test_host.force_launch:
        try:
            client, welcome = greet(found, hello)
        except FxhostError:
            reason = "the previous host had died"
            found.remove_socket()
        else:
            reason = welcome.stale if welcome.protocol == PROTOCOL else "its version was another"
            if reason is None:
                return client, None
    _dismiss(config, found)
    return None, reason


def _launch(
    module: str,
    config: Config,
    python: Sequence[str],
    hello: Greeting,
    replaces: str | None,
    canceled: Callable[[], bool],
) -> tuple["Client | None", "Launch"]:
    from fxhost_transport.launch import HostOptions, Launch

    options = HostOptions(
        python,
        str(config.root),
        config.testing_framework,
        config.test_host.fork,
        hello.origin,
        _is_resident(hello),
        replaces,
    )
    launch = Launch(module, options, dict(hello.environment))
    try:
        __import__("fxhost_transport.client")  # While the host imports gRPC too.
        found = launch.endpoint(config.test_host.launch_timeout, canceled)
        if found is None:
            return None, launch
        client, welcome = greet(found, hello)
        if welcome.protocol != PROTOCOL:
            raise ProtocolError(python[0])
    except BaseException:
        launch.kill()
        raise
    if endpoint.find(config.root) != found:
        _private[config.root] = found, launch
    return client, launch


def _dismiss(config: Config, found: Endpoint) -> None:
    """Have a host leave once the runs that others have on it are done."""
    endpoint.withdraw(config.root, found)
    if config.root in _private and _private[config.root][0] == found:
        _private.pop(config.root)[1].release()


@atexit.register
def _end_private_hosts() -> None:
    for _, launch in _private.values():
        with suppress(OSError):
            launch.release()
        launch.wait()
