"""The gRPC connection between a host and its worker process."""

import os
import pickle
import secrets
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import grpc

from fxhost import _rpc as rpc
from fxhost._errors import WorkerError
from fxhost._worker.threads import submit
from fxhost._worker.uplink import Service

Messages = Iterator[rpc.StreamingMessage]

_FUNCTION_RPC = "AzureFunctionsRpcMessages.FunctionRpc"
_UPLINK = "fxhost.Uplink"
_SECRET = "x-fxhost-secret"
_OPTIONS = [
    ("grpc.max_receive_message_length", -1),
    ("grpc.max_send_message_length", -1),
    ("grpc.enable_http_proxy", 0),
]
_LONGEST_SOCKET_PATH = 100


class Address(NamedTuple):
    target: str
    secret: str


class Listener:
    """The host's end: a socket that only this user can reach, else loopback, and a secret."""

    def __init__(
        self, event_stream: Callable[[Messages], Messages], services: Mapping[str, Service]
    ) -> None:
        self._event_stream, self._services = event_stream, services
        self._secret = secrets.token_hex()
        self._folder = tempfile.mkdtemp(prefix="fxhost-")
        stream: Any = grpc.stream_stream_rpc_method_handler(
            self._stream, rpc.StreamingMessage.FromString, rpc.StreamingMessage.SerializeToString
        )
        call: Any = grpc.unary_unary_rpc_method_handler(self._call)
        handlers = [
            grpc.method_handlers_generic_handler(_FUNCTION_RPC, {"EventStream": stream}),
            grpc.method_handlers_generic_handler(_UPLINK, {"Call": call}),
        ]
        # A real pool's threads are joined at exit, which a host left open would hold up for ever.
        threads: Any = SimpleNamespace(submit=submit)
        self._server = grpc.server(threads, handlers, options=_OPTIONS)
        self.address = Address(self._bind(), self._secret)
        self._server.start()

    def close(self) -> None:
        self._server.stop(None).wait()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _bind(self) -> str:
        path = os.path.join(self._folder, "worker")
        if os.name == "posix" and len(os.fsencode(path)) <= _LONGEST_SOCKET_PATH:
            self._server.add_insecure_port(f"unix:{path}")
            return f"unix:{path}"
        return f"127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"

    def _admit(self, context: grpc.ServicerContext) -> None:
        given = dict(context.invocation_metadata()).get(_SECRET, "")
        if not secrets.compare_digest(str(given), self._secret):
            context.abort(grpc.StatusCode.UNAUTHENTICATED, "This is not the host's own worker.")

    def _stream(self, incoming: Messages, context: grpc.ServicerContext) -> Messages:
        self._admit(context)
        # The worker needs no second connection, and a host that is killed cannot tidy up.
        shutil.rmtree(self._folder, ignore_errors=True)
        return self._event_stream(incoming)

    def _call(self, request: bytes, context: grpc.ServicerContext) -> bytes:
        self._admit(context)
        try:
            name, arguments = pickle.loads(request)
            return pickle.dumps((self._services[name](*arguments), None))
        except Exception as error:
            try:
                return pickle.dumps((None, pickle.loads(pickle.dumps(error))))
            except Exception:
                return pickle.dumps((None, WorkerError(f"{type(error).__name__}: {error}")))


class Dialer(dict[str, Service]):
    """The worker's end. As a mapping, it offers the host's services under any name."""

    def __init__(self, address: Address) -> None:
        self._channel = grpc.insecure_channel(address.target, _OPTIONS)
        self._metadata = ((_SECRET, address.secret),)
        self._uplink: Any = self._channel.unary_unary(f"/{_UPLINK}/Call")

    def event_stream(self, outgoing: Messages) -> Messages:
        stream: Any = self._channel.stream_stream(
            f"/{_FUNCTION_RPC}/EventStream",
            rpc.StreamingMessage.SerializeToString,
            rpc.StreamingMessage.FromString,
        )
        incoming: Messages = stream(outgoing, metadata=self._metadata)
        return incoming

    def __missing__(self, name: str) -> Service:
        return partial(self._call, name)

    def _call(self, name: str, *arguments: object) -> object:
        reply = self._uplink(pickle.dumps((name, arguments)), metadata=self._metadata)
        value, error = pickle.loads(reply)
        if error:
            raise error
        return value
