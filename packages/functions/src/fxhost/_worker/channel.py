"""What the host needs of a worker, wherever it runs."""

import json
from collections.abc import Callable, Iterable
from datetime import timedelta
from logging import LogRecord
from typing import NamedTuple, Protocol

from fxhost import _rpc as rpc
from fxhost._errors import FunctionTimeoutError

LogSink = Callable[[LogRecord], object]

PLACE = "fxhost.place"
"""The property of a function's metadata that holds its file and line, as JSON."""

FIND_MODULE = "fxhost.find_module"
"""The id in a load request that asks only whether a module could be imported."""


class Finding(NamedTuple):
    """A likely bug that the worker saw. It travels as a log entry on a result."""

    message: str
    file: str
    line: int


def attach(result: rpc.StatusResult, findings: Iterable[Finding]) -> None:
    for finding in findings:
        result.logs.add(level=rpc.RpcLog.Warning, properties=json.dumps(finding))


def findings_in(result: rpc.StatusResult) -> list[Finding]:
    return [Finding(*json.loads(log.properties)) for log in result.logs]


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


def failed(error: BaseException) -> Reply:
    """Return the reply that stands for one which never came."""
    return Reply(rpc.StreamingMessage(), error)


def timed_out(seconds: float | None) -> Reply:
    return failed(
        FunctionTimeoutError(
            f"Timeout value of {timedelta(seconds=seconds or 0)} was exceeded. Azure stops a "
            "function after the functionTimeout of host.json."
        )
    )
