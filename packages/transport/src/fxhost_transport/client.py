"""The runner's end of the link."""

from collections.abc import Generator
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from fxhost_core.errors import ExitCode, FxhostError
from fxhost_transport.codec import SERVICE, decode, encode
from fxhost_transport.endpoint import Endpoint
from fxhost_transport.lean import grpc
from fxhost_transport.records import Cancel, Done, Greeting, Order, Progress, Reply, Welcome

_Answer = TypeVar("_Answer")
_PATIENCE = 10.0
_OPTIONS = [
    ("grpc.max_receive_message_length", -1),
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
]


class HostLostError(FxhostError):
    """The test host does not answer."""

    exit_code = ExitCode.HOST_CRASHED


class Client:
    """A channel to one host. Any thread may use it."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._metadata = (("secret", endpoint.secret),)
        address = endpoint.address
        target = address if address.startswith("unix:") else f"ipv4:{address}"
        self._channel = grpc.insecure_channel(target, _OPTIONS)

    def hello(self, greeting: Greeting) -> Welcome:
        return self._call("Hello", greeting, Welcome)

    def run(self, order: Order) -> Generator[Progress, None, None]:
        """Yield a run's progress, the first of it as soon as the host has accepted the run."""
        method = self._channel.unary_stream(f"/{SERVICE}/Run", encode, partial(decode, Progress))
        stream = method(order, metadata=self._metadata)
        try:
            yield from stream
        except grpc.RpcError as error:
            raise self._lost(error) from error
        finally:
            stream.cancel()

    def tell(self, message: Cancel | Reply) -> None:
        """Steer a run. If the host is gone, the run's own stream says so."""
        with suppress(HostLostError):
            self._call(type(message).__name__, message, Done)

    def stop(self) -> None:
        """Make the host kill its runs and exit."""
        self._call("Stop", Done(), Done)

    def _call(self, name: str, message: Any, answer: type[_Answer]) -> _Answer:
        method = self._channel.unary_unary(f"/{SERVICE}/{name}", encode, partial(decode, answer))
        try:
            return method(message, timeout=_PATIENCE, metadata=self._metadata)
        except grpc.RpcError as error:
            raise self._lost(error) from error

    def _lost(self, error: grpc.RpcError) -> HostLostError:
        return HostLostError(
            f"The test host (process {self.endpoint.pid}) was lost: {error.details()}. "
            "The next run starts a new one."
        )
