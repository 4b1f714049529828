"""The test host's end of the link."""

import hmac
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, Protocol

from fxhost_transport.codec import SERVICE, decode, encode
from fxhost_transport.endpoint import LOOPBACK, Endpoint, private_addresses
from fxhost_transport.launch import LaunchError
from fxhost_transport.lean import grpc
from fxhost_transport.records import Cancel, Done, Greeting, Order, Progress, Reply, Welcome

_THREADS = 256
"""Each run holds one, and they are made on demand."""


class Service(Protocol):
    """What a host does for its runners. Calls come on many threads at once."""

    def hello(self, greeting: Greeting) -> Welcome: ...

    def run(self, order: Order, on_end: Callable[[Callable[[], None]], bool]) -> Iterator[Progress]:
        """`on_end` takes what to call when the stream closes. It is false if it already has."""

    def cancel(self, cancel: Cancel) -> None: ...

    def reply(self, reply: Reply) -> None: ...

    def stop(self) -> None: ...


class Server:
    """Offers a service on a private socket or, where there can be none, on loopback."""

    def __init__(self, service: Service) -> None:
        self._secret = os.urandom(16).hex()
        handlers = {
            "Hello": self._unary(Greeting, service.hello),
            "Cancel": self._unary(Cancel, service.cancel),
            "Reply": self._unary(Reply, service.reply),
            "Stop": self._unary(Done, lambda _: service.stop()),
            "Run": grpc.unary_stream_rpc_method_handler(
                self._guarded(lambda order, context: service.run(order, context.add_callback)),
                partial(decode, Order),
                encode,
            ),
        }
        self._server = grpc.server(
            ThreadPoolExecutor(_THREADS),
            [grpc.method_handlers_generic_handler(SERVICE, handlers)],
            options=[("grpc.max_receive_message_length", -1), ("grpc.so_reuseport", 0)],
        )
        self.endpoint = Endpoint(os.getpid(), self._secret, self._bind())
        self._server.start()

    def close(self) -> None:
        self._server.stop(grace=0.5).wait()
        self.endpoint.remove_socket()

    def _bind(self) -> str:
        for address in private_addresses():
            with suppress(RuntimeError):
                port = self._server.add_insecure_port(address)
                return f"{LOOPBACK}:{port}" if address.startswith(LOOPBACK) else address
        raise LaunchError("The test host can open neither a socket nor a loopback port.")

    def _unary(self, kind: type, answer: Callable[[Any], Any]) -> Any:
        return grpc.unary_unary_rpc_method_handler(
            self._guarded(lambda message, _: answer(message) or Done()),
            partial(decode, kind),
            encode,
        )

    def _guarded(self, behaviour: Callable[[Any, grpc.ServicerContext], Any]) -> Any:
        def handle(message: Any, context: grpc.ServicerContext) -> Any:
            secret = str(dict(context.invocation_metadata()).get("secret"))
            if not hmac.compare_digest(secret.encode(), self._secret.encode()):
                context.abort(grpc.StatusCode.UNAUTHENTICATED, "wrong secret")
            return behaviour(message, context)

        return handle
