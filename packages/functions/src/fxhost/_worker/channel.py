"""What the host needs of a worker, wherever it runs."""

from collections.abc import Callable
from logging import LogRecord
from typing import NamedTuple, Protocol

from fxhost import _rpc as rpc

LogSink = Callable[[LogRecord], object]


class Reply(NamedTuple):
    """A worker's answer to one message."""

    message: rpc.StreamingMessage
    error: BaseException | None = None
    """Set on any failure: the app's own exception, or the nearest thing to it."""


class Channel(Protocol):
    """A started worker. Any thread may use it, and many at once."""

    def invoke(self, message: rpc.StreamingMessage, log: LogSink) -> Reply:
        """Run an `invocation_request` to its end. A crash or a timeout is a failed reply."""

    def close(self) -> None:
        """Stop the worker, and put back whatever it changed."""
