"""JSON-RPC 2.0 over a socket."""

import json
import select
import socket
import threading
from collections.abc import Iterator
from contextlib import suppress
from enum import IntEnum
from typing import Any, NamedTuple, TypeGuard

from fxhost_runner.server.framing import FrameError, FrameParser, frame

MAX_PAUSE = 10.0
"""The seconds of silence allowed inside a frame. A length that is too great would else hang."""

Id = int | str
Json = dict[str, Any]


class ErrorCode(IntEnum):
    PARSE_ERROR = -32700
    INVALID_REQUEST = -32600
    METHOD_NOT_FOUND = -32601
    INVALID_PARAMS = -32602
    INTERNAL_ERROR = -32603
    NOT_INITIALIZED = -32002
    CANCELED = -32800
    SESSION_FAILED = -31000


class RpcError(Exception):
    """The answer to a request that cannot be met."""

    def __init__(self, code: ErrorCode, message: str, **data: object) -> None:
        super().__init__(message)
        self.json = {"code": code, "message": message, **({"data": data} if data else {})}


class Call(NamedTuple):
    """A request or, with no id, a notification."""

    method: str
    params: object
    id: Id | None


def is_id(value: object) -> TypeGuard[Id]:
    return type(value) in (int, str)


class Connection:
    """The server's end. One thread reads the calls, and any thread may send."""

    def __init__(self, stream: socket.socket) -> None:
        # Otherwise a response waits some 40 ms for the client to acknowledge the update before it.
        stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._stream = stream
        self._sending = threading.Lock()
        self._open = True

    def calls(self) -> Iterator[Call]:
        """Yield calls until the client hangs up. Whatever is not a call is answered with an error.

        A broken frame is answered too, and then raised as `FrameError`.
        """
        try:
            for body in self._bodies():
                if call := self._parse(body):
                    yield call
        except FrameError as error:
            self.answer(None, RpcError(ErrorCode.PARSE_ERROR, str(error)))
            raise

    def notify(self, method: str, params: Json) -> None:
        self._send(method=method, params=params)

    def answer(self, id: Id | None, answer: Json | RpcError) -> None:
        if isinstance(answer, RpcError):
            self._send(id=id, error=answer.json)
        else:
            self._send(id=id, result=answer)

    def close(self) -> None:
        """Hang up, which ends `calls` and frees any thread that is stuck sending."""
        self._open = False
        with suppress(OSError):
            self._stream.shutdown(socket.SHUT_RDWR)

    def _bodies(self) -> Iterator[bytes]:
        parser = FrameParser()
        with suppress(ConnectionError):
            while self._open:
                if not select.select([self._stream], [], [], MAX_PAUSE)[0]:
                    if parser.in_frame:
                        raise FrameError(
                            f"A frame stopped for {MAX_PAUSE:g} s before its end. "
                            "Content-Length must be the size of the body in bytes."
                        )
                elif data := self._stream.recv(1 << 16):
                    yield from parser.feed(data)
                elif parser.in_frame and self._open:
                    raise FrameError("The client hung up in the middle of a frame.")
                else:
                    return

    def _parse(self, body: bytes) -> Call | None:
        try:
            message = json.loads(body)
        except (ValueError, RecursionError) as error:
            self.answer(None, RpcError(ErrorCode.PARSE_ERROR, f"The body is not JSON: {error}"))
            return None
        fields = message if isinstance(message, dict) else {}
        id = fields["id"] if is_id(fields.get("id")) else None
        match fields:
            case {"jsonrpc": "2.0", "method": str(method)} if id is not None or "id" not in fields:
                return Call(method, fields.get("params"), id)
        problem = (
            'A message must be one object with "jsonrpc": "2.0", a "method" and, '
            'if it is a request, an integer or a string as its "id".'
        )
        self.answer(id, RpcError(ErrorCode.INVALID_REQUEST, problem))
        return None

    def _send(self, **fields: object) -> None:
        body = json.dumps({"jsonrpc": "2.0", **fields}, separators=(",", ":")).encode()
        # The reading thread is the one to notice that the client has gone.
        with self._sending, suppress(OSError):
            self._stream.sendall(frame(body))
